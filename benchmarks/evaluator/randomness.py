"""Seeds, saves and restores the random generators that a model may draw from."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.evaluator.object_graph import reachable

GENERATORS = (torch.Generator, np.random.BitGenerator, random.Random)
MOST_ITEMS = 200
"""A container with more items is a buffer of data, and is searched no further."""

State = tuple[Callable[[Any], Any], Any]
"""A generator's state, after the function that sets it."""


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def own_generators(model: object) -> list[Any]:
    return [
        each
        for each in reachable(model, MOST_ITEMS)
        if isinstance(each, GENERATORS) and not isinstance(each, random.SystemRandom)
    ]


@contextmanager
def seeded(model: object, seed: int) -> Iterator[None]:
    """Seeds every generator for this block, so that a model which samples scores as its checkpoint does."""
    own = own_generators(model)
    with randomness_kept(own):
        seed_everything(seed)
        for number, each in enumerate(own, seed + 1):
            if isinstance(each, np.random.BitGenerator):
                each.state = type(each)(number).state
            else:
                (each.manual_seed if isinstance(each, torch.Generator) else each.seed)(number)
        yield


@contextmanager
def randomness_kept(own: Iterable[Any] = ()) -> Iterator[None]:
    """Puts the global generators, and those given, back as they were when the block ends."""
    rewind = rewinder(own)
    try:
        yield
    finally:
        rewind()


def rewinder(own: Iterable[Any]) -> Callable[[], None]:
    """Returns a function that puts the global generators, and those given, back as they are now."""
    return partial(_put_back, list(_states(own)))


def random_state(own: Iterable[Any]) -> list[Any]:
    """Returns a value that changes whenever a global generator, or one of those given, is drawn from."""

    def plain(state: Any) -> Any:
        if isinstance(state, torch.Tensor | np.ndarray):
            return np.asarray(state).tobytes()
        parts = state.values() if isinstance(state, dict) else state
        return list(map(plain, parts)) if isinstance(state, dict | list) else state

    return [plain(state) for _, state in _states(own)]


class RandomStream:
    """Lends a model the global generators for a block at a time. Each block goes on where the last ended,
    and the caller's own numbers are not disturbed."""

    def __init__(self) -> None:
        self._saved: list[State] = []

    @contextmanager
    def resumed(self) -> Iterator[None]:
        with randomness_kept():
            _put_back(self._saved)
            yield
            self._saved = list(_states(()))


def _put_back(saved: list[State]) -> None:
    for setter, state in saved:
        setter(state)


def _states(own: Iterable[Any]) -> Iterator[State]:
    yield np.random.set_state, np.random.get_state(legacy=False)
    if torch.cuda.is_initialized():
        yield torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()
    elif torch.cuda.is_available():  # Until CUDA starts, its state is only the seed that torch was given.
        yield torch.cuda.manual_seed_all, torch.initial_seed()
    if torch.backends.mps.is_available():
        yield torch.mps.set_rng_state, torch.mps.get_rng_state()
    yield random.setstate, random.getstate()
    for each in (torch.default_generator, *own):
        if isinstance(each, torch.Generator):
            yield each.set_state, each.get_state()
        elif isinstance(each, np.random.BitGenerator):
            yield partial(setattr, each, "state"), each.state
        else:
            yield each.setstate, each.getstate()
