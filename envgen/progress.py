"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from envgen.interrupts import kept_interrupts

LOG_SECONDS = 30.0


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `advance(n=1)`. Work that ends within `LOG_SECONDS` leaves nothing in a log."""
    display = _bar if sys.stderr.isatty() else _log_lines
    with kept_interrupts() as raise_dropped, display(description, total) as show:

        def advance(n: int = 1) -> None:
            raise_dropped()
            show(n)

        yield advance


@contextmanager
def _bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda n: bar.advance(task, n)


@contextmanager
def _log_lines(description: str, total: int) -> Iterator[Callable[[int], None]]:
    done, last = 0, time.monotonic()

    def show(n: int) -> None:
        nonlocal done, last
        done += n
        if time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            print(f"{description}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    yield show
