"""Perception: the slots that every model on a task is given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks.perception.base import Perception
from benchmarks.perception.frozen import Frozen
from benchmarks.perception.pretrained import require
from benchmarks.perception.settings import ENCODERS, SMOKE, SYMBOLS, VERSION, with_overrides
from benchmarks.perception.state import State
from envgen.domain import Domain
from envgen.errors import InputError
from envgen.storage.read import StoredDataset


def describe(
    observation: str,
    domain: Domain[Any],
    budget: str,
    overrides: Mapping[str, Any],
    uses_symbols: bool,
    sam_checkpoint: Path | None,
) -> dict[str, Any]:
    """The perception's full settings, as a record keeps them. Refuses what cannot work, before any work."""
    if observation == "state":
        if overrides:
            raise InputError("--observation state has no perception settings. Leave out --set perception.*.")
        return {}
    if observation not in ("masks", "shuffled-masks") or budget == "paper":
        raise InputError(f"--observation {observation} is not available at budget {budget}.")
    if observation != "masks" and not domain.layout.moves:
        raise InputError(f"--observation {observation} is for blocks alone. Use --observation masks.")
    encoder = "template" if domain.layout.velocity else "patch"
    defaults = {"encoder": encoder, **ENCODERS[encoder], **SYMBOLS}
    if budget == "smoke":
        defaults |= {name: value for name, value in SMOKE.items() if name in defaults}
    settings = {"version": VERSION, **with_overrides(defaults, overrides)}
    if uses_symbols:
        require("vision", "Naming symbols from images")
    else:
        del settings["symbols_model"]
    return settings


def perceive(
    observation: str,
    dataset: StoredDataset,
    budget: str,
    settings: Mapping[str, Any],
    device: torch.device,
    sam_checkpoint: Path | None,
) -> Perception:
    """The perception that `describe` gave the settings of, trained now or taken from the cache."""
    if observation == "state":
        return State(dataset, device)
    return Frozen(dataset, device, settings, ordered=observation == "masks")
