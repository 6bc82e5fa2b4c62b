"""Hashes a class as it stands in memory. The hash is part of the version of a class passed as an object."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType

from benchmarks.evaluator.object_graph import imported_modules, memory_hash, reachable

_hash_before_run: dict[str, str] = {}
"""Maps the hash that a run left a class with to the hash that the class had before any run."""


def starting_hash(model_type: type) -> str:
    """Returns the class's hash without what its own runs changed, such as a global list of losses."""
    now = memory_hash(model_type)
    return _hash_before_run.get(now, now)


@contextmanager
def keeping_version(model_type: type) -> Iterator[None]:
    """Whatever the class changes in itself or its globals during this block leaves its version as it was."""
    before = starting_hash(model_type)
    try:
        yield
    finally:
        _hash_before_run[memory_hash(model_type)] = before


def imported_when_run(model_type: type) -> list[str]:
    """Returns the modules that are named by import statements inside the functions that the class uses."""
    codes = (value for value in reachable(model_type) if isinstance(value, CodeType))
    return [name for code in codes for name in imported_modules(code)]
