import numpy as np
import pytest
import torch

import envgen
from benchmarks.perception import describe, perceive, symbols
from envgen.blocks.library import RGB
from envgen.storage.read import open_dataset

SPECS = {
    "blocks": {
        "composition": "sticky",
        "objects": 3,
        "size": 32,
        "episodes": 12,
        "eval_episodes": 4,
        "steps": 4,
    },
    "particles": {"episodes": 3, "eval_episodes": 3, "steps": 24},
    "traffic": {"episodes": 6, "eval_episodes": 3},
}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """`data(domain, **changes)` is a tiny dataset with pixels, made once."""
    made = {}

    def make(domain, **changes):
        key = domain, *sorted(changes.items())
        if key not in made:
            out = tmp_path_factory.mktemp("data") / domain
            made[key] = envgen.generate(domain=domain, out=out, workers=1, **SPECS[domain] | changes)
        return open_dataset(made[key])

    return make


@pytest.fixture(scope="session")
def see():
    """`see(dataset, observation, **settings)` is its perception at the smoke budget."""

    def make(dataset, observation="masks", uses_symbols=False, **overrides):
        settings = describe(observation, dataset.domain, "smoke", overrides, uses_symbols, None)
        return perceive(observation, dataset, settings, torch.device("cpu"), None)

    return make


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPWORLD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "perception"


@pytest.fixture
def stand_in_labeller(monkeypatch, extras_installed):
    """The settings that select a labeller which gets every block's colour right and calls it a square."""

    def ask(model_name, crops, prompts):
        assert model_name == "stand-in"
        ink = crops.amax((1, 2)).numpy().astype(int)
        color = np.abs(ink[:, None] - list(RGB.values())[: len(prompts["color"])]).sum(-1).argmin(1)
        return {"color": torch.from_numpy(color), "shape": torch.zeros(len(crops), dtype=torch.long)}

    monkeypatch.setattr(symbols, "_ask", ask)
    return {"symbols_model": "stand-in"}
