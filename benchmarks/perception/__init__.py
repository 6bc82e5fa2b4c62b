"""Perception: the slots that every model on a task is given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks.perception.base import Perception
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
    if observation != "state":
        raise InputError("Only --observation state is available.")
    if overrides:
        raise InputError("--observation state has no perception settings. Leave out --set perception.*.")
    return {}


def perceive(
    observation: str,
    dataset: StoredDataset,
    budget: str,
    settings: Mapping[str, Any],
    device: torch.device,
    sam_checkpoint: Path | None,
) -> Perception:
    """The perception that `describe` gave the settings of, trained now or taken from the cache."""
    return State(dataset, device)
