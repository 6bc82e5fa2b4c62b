"""Building a model and letting it learn, repeatably."""

import random
from collections.abc import Mapping
from typing import Any

import torch

from benchmarks.data.windows import Tally
from benchmarks.model import Data, Model, Setup
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.plugins.conformance import MalformedModel, check_methods, history_of
from benchmarks.plugins.journal import Journal
from benchmarks.plugins.plugin import for_seed
from benchmarks.randomness import seed_everything


def setup_for(
    train: PerceivedEpisodes,
    budget: str,
    settings: Mapping[str, Any],
    seed: int,
    adapts: bool,
    journal: Journal | None,
    uses_symbols: bool,
) -> Setup:
    perception = train.perception
    domain = perception.dataset.domain
    return Setup(
        features=perception.features,
        objects=train.order.shape[1],
        action_features=len(domain.layout.moves),
        key_features=0 if perception.ordered else len(train.names.shape),
        ordered=perception.ordered,
        roles=perception.roles,
        symbols=perception.symbols() if uses_symbols else None,
        image=perception.image,
        horizon=domain.layout.window,
        adapts=adapts,
        seed=seed,
        device=perception.device,
        budget=budget,
        settings=for_seed(dict(settings), seed),  # A copy: the run's key and record keep the original.
        mechanisms=len(train.names.mechanism),
        action_rows=train.action_rows,
        _scaling=perception.scaling,
        _journal=journal,
    )


def build(model_type: type, setup: Setup) -> Model:
    seed_everything(setup.seed)
    model = model_type(setup)
    if isinstance(model, torch.nn.Module):
        if not hasattr(model, "training"):
            raise MalformedModel("The model is an nn.Module. Begin its __init__ with super().__init__().")
        model.to(setup.device).eval()
    check_methods(model, pixels=setup.image is not None)
    history_of(model)
    return model


def learn(
    model: Model, method: str, episodes: PerceivedEpisodes, seed: int, drawn: Tally | None = None
) -> int:
    """Call `fit` or `adapt`. Returns how many episodes were too short for the windows that it asked for."""
    data = episodes.perception.windows(episodes, seed)
    data.drawn = drawn or data.drawn
    learn_from(model, method, data, seed)
    return episodes.count_shorter(data.longest_window)


def learn_from(model: Model, method: str, data: Data, seed: int) -> None:
    # Another stream than the one that drew the initial weights and the one that draws the windows.
    seed_everything(random.Random(seed).getrandbits(32))
    if isinstance(model, torch.nn.Module):
        model.train()
    try:
        getattr(model, method)(data)
    finally:
        if isinstance(model, torch.nn.Module):
            model.eval()
