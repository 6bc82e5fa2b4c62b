"""Building a model and letting it learn, repeatably."""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from benchmarks.episodes import Episodes
from benchmarks.model import Model, Setup


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def build(model_type: type, train: Episodes, budget: str, settings: Mapping[str, Any], seed: int) -> Model:
    perception = train.perception
    domain = perception.dataset.domain
    setup = Setup(
        features=perception.features,
        objects=train.order.shape[1],
        action_features=len(domain.layout.moves),
        key_features=0 if perception.ordered else len(train.names.shape),
        ordered=perception.ordered,
        roles=perception.roles,
        symbols=perception.symbols() if getattr(model_type, "uses_symbols", False) else None,
        image=perception.image,
        horizon=domain.layout.window,
        adapts="adapt" in domain.splits,
        seed=seed,
        device=perception.device,
        budget=budget,
        settings=dict(settings),
    )
    seed_everything(seed)
    model = model_type(setup)
    if isinstance(model, torch.nn.Module):
        model.to(setup.device).eval()
    return model


def learn(model: Model, method: str, episodes: Episodes, seed: int) -> int:
    """Call `fit` or `adapt`. Returns how many episodes were too short for the windows that it asked for."""
    data = episodes.perception.windows(episodes, seed)
    # Another stream than the one that drew the initial weights and the one that draws the windows.
    seed_everything(random.Random(seed).getrandbits(32))
    if isinstance(model, torch.nn.Module):
        model.train()
    getattr(model, method)(data)
    if isinstance(model, torch.nn.Module):
        model.eval()
    return episodes.count_shorter(data.longest_window)
