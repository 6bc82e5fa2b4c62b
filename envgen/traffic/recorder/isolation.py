"""Keeps CARLA's client in a process of its own.

When a server dies, the client's threads can abort their process, past any `except`
(https://github.com/carla-simulator/carla/issues/4577). And when this process is killed, the other one is
still there to put the server back as it was.
"""

import faulthandler
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from envgen.workers import Producer, in_a_process

T = TypeVar("T")

HANG_SECONDS = 900.0
"""Longer than loading a town and recording an episode."""
DIED = (
    "CARLA's client crashed or hung, as it does when the server dies or is not CARLA. "
    "Restart CARLA, and check --host and --port."
)


def isolated(produce: Callable[..., Generator[T, None, None]], *arguments: Any) -> Generator[T, None, None]:
    """The items of `produce(*arguments)`, made in another process. Closing this closes that generator."""
    limited = partial(_without_hanging, partial(produce, *arguments), HANG_SECONDS)
    with in_a_process(limited, DIED, patience=HANG_SECONDS) as items:
        yield from items


def _without_hanging(produce: Producer[T], seconds: float) -> Generator[T, None, None]:
    """Ends the process if an item or the clean-up takes longer, even in a call that never lets Python run."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    with closing(produce()) as items:
        for item in items:
            faulthandler.cancel_dump_traceback_later()
            try:
                yield item
            finally:
                faulthandler.dump_traceback_later(seconds, exit=True)
