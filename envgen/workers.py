"""Runs jobs in other processes, in order, with few results in memory and no orphans."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

from envgen.errors import InputError

T = TypeVar("T")

_function: Callable[..., Any]


def ordered_map(
    function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], workers: int
) -> Generator[T, None, None]:
    """`function(*job)` for each job. One worker is this process. Close the generator to stop the others."""
    if workers == 1:
        yield from (function(*job) for job in jobs)
        return

    # Unlike multiprocessing, loky neither forks nor runs the user's script again.
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=(function, os.getpid()), env=one_thread)
    pending: deque[Future[T]] = deque()
    try:
        for job in jobs:
            with _interrupt_blocked():
                pending.append(pool.submit(_run, *job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor as error:
        raise InputError("A worker died, perhaps for want of memory. Try fewer --workers.") from error
    finally:
        # Workers hold nothing to save, and a gentle exit would keep the writer waiting.
        pool.shutdown(kill_workers=True)


@contextmanager
def _interrupt_blocked() -> Iterator[None]:
    """A worker that starts meanwhile inherits the block, so Ctrl-C cannot catch it before `_start`."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Left to loky, its start would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(function: Callable[..., Any], parent: int) -> None:
    global _function
    _function = function
    # Ctrl-C reaches the whole process group. The parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _run(*job: Any) -> Any:
    return _function(*job)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
