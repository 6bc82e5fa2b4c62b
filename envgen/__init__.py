"""Simulators and datasets. The functions here do what the `envgen` commands do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from envgen.errors import InputError

if TYPE_CHECKING:
    from envgen.generation import generate, rebuild
    from envgen.storage.read import open_dataset

__all__ = ["InputError", "generate", "open_dataset", "rebuild"]

# Imported on first use, so that `envgen --help` loads neither numpy nor HDF5.
_HOMES = {
    "generate": "envgen.generation",
    "open_dataset": "envgen.storage.read",
    "rebuild": "envgen.generation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'envgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
