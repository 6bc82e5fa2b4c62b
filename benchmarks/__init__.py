"""Tasks, the model interface and the evaluator. The functions here do what the `bench` commands do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.checking.check import check_model
    from benchmarks.dataset import ThreadedLoader, WindowDataset
    from benchmarks.model import Action, Data, Diverged, Model, Setup, Window
    from benchmarks.runs.execute import run
    from benchmarks.runs.own_loop import training_data
    from benchmarks.runs.published import weights
    from benchmarks.runs.show import show
    from benchmarks.runs.sweeps.schedule import sweep
    from benchmarks.runs.target import make_data
    from benchmarks.runs.trained import load_model

__all__ = [
    "Action",
    "Data",
    "Diverged",
    "Model",
    "Setup",
    "ThreadedLoader",
    "Window",
    "WindowDataset",
    "check_model",
    "load_model",
    "make_data",
    "run",
    "show",
    "sweep",
    "training_data",
    "weights",
]

# Imported on first use, so that `bench --help` and `bench list` load no torch.
_HOMES = {
    "check_model": "benchmarks.checking.check",
    "load_model": "benchmarks.runs.trained",
    "make_data": "benchmarks.runs.target",
    "show": "benchmarks.runs.show",
    "run": "benchmarks.runs.execute",
    "sweep": "benchmarks.runs.sweeps.schedule",
    "training_data": "benchmarks.runs.own_loop",
    "weights": "benchmarks.runs.published",
    "ThreadedLoader": "benchmarks.dataset",
    "WindowDataset": "benchmarks.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'benchmarks' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "benchmarks.model")), name)
