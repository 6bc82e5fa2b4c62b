"""Keeps Ctrl-C and SIGTERM from being lost.

Python drops an exception that is raised inside a finaliser, and h5py runs one after nearly every call, just
where a signal that came during the call is handled.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def kept_interrupts() -> Iterator[Callable[[], None]]:
    """Yields a function that raises any interrupt that was dropped. The block's end does so too."""
    dropped: list[BaseException] = []
    previous = sys.unraisablehook

    def keep(event: "sys.UnraisableHookArgs") -> None:
        if isinstance(event.exc_value, KeyboardInterrupt | SystemExit):
            dropped.append(event.exc_value)
        else:
            previous(event)

    def raise_dropped() -> None:
        if dropped:
            raise dropped.pop()

    sys.unraisablehook = keep
    try:
        yield raise_dropped
    finally:
        sys.unraisablehook = previous
    raise_dropped()
