"""Each fold's puzzles in the cache. They are quick to make, so a cache that fails only costs time."""

import json
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from envgen.cache import cache_folder, cache_key, making
from envgen.domain import Puzzles
from envgen.errors import InputError
from envgen.files import write_whole

log = logging.getLogger(__name__)


def cached_puzzles(split: str, depends_on: Any, make: Callable[[], Puzzles]) -> Puzzles:
    """`depends_on` is all that decides the puzzles, as JSON."""
    path = cache_folder() / "puzzles" / f"{split}-{cache_key(depends_on)}.json"
    if (puzzles := _read(path)) is not None:
        return puzzles
    with ExitStack() as lock:
        # The lock only saves two processes from doing the same work, since the file appears whole.
        with suppress(OSError, InputError):
            lock.enter_context(making(path, log))
        if (puzzles := _read(path)) is None:
            puzzles = make()
            _write(path, puzzles)
    return puzzles


def _read(path: Path) -> Puzzles | None:
    try:
        checksum, content = json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    if checksum != cache_key(path.name, content):
        return None
    start, goal, solution = (
        np.array(values, dtype).reshape(axes) for dtype, axes, values in content["arrays"]
    )
    return Puzzles(start, goal, solution, content["scenes"])


def _write(path: Path, puzzles: Puzzles) -> None:
    arrays = [
        (each.dtype.name, each.shape, each.ravel().tolist())
        for each in (puzzles.start, puzzles.goal, puzzles.solution)
    ]
    content = {"arrays": arrays, "scenes": puzzles.scenes}
    try:
        write_whole(path, json.dumps([cache_key(path.name, content), content]).encode())
    except OSError as error:
        log.info("The puzzles are not kept, because %s cannot be written: %s.", path, error.strerror)
