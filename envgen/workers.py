"""Runs generators in other processes. This file is also such a process's program.

Each process sends its items down a pipe of its own. A full pipe holds it back, so few items are in memory,
and a broken pipe tells either side that the other has gone. multiprocessing would fork, or run the user's
script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import current_process
from typing import IO, Any, TypeVar

import cloudpickle

from envgen.errors import InputError

T = TypeVar("T")
Producer = Callable[[], Generator[T, None, None]]

THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
READY = b"The worker's items follow.\n"


def in_turns(producers: Sequence[Producer[T]]) -> Generator[T, None, None]:
    """An item of each in turn, until one has no more. Each has a process, unless there is only one."""
    if len(producers) == 1:
        yield from producers[0]()
        return
    died = "A worker died, perhaps for want of memory. Try fewer --workers."
    with ExitStack() as stack, suppress(StopIteration):
        streams = [stack.enter_context(in_a_process(produce, died)) for produce in producers]
        while True:
            for stream in streams:
                yield next(stream)


@contextmanager
def in_a_process(produce: Producer[T], died: str, patience: float = 0) -> Iterator[Iterator[T]]:
    """The items of `produce()`. If its process dies, they end in an InputError with the message `died`.

    Once the block ends or this process dies, the generator is closed at its next item. The block's end waits
    `patience` seconds for that, and then kills the process.
    """
    orders = cloudpickle.dumps(produce)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **dict.fromkeys(THREADS, "1"), "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C reaches a whole process group, and we alone answer it.
    )
    assert process.stdin and process.stdout
    try:
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(orders)
        yield _received(process.stdout, died)
    finally:
        process.stdout.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        process.kill()
        process.wait()


def _received(pipe: IO[bytes], died: str) -> Iterator[Any]:
    any(line.endswith(READY) for line in pipe)  # Skips whatever a site's hooks print as Python starts.
    try:
        while not isinstance(item := pickle.load(pipe), Exception):
            yield item
    except (EOFError, pickle.UnpicklingError):
        raise InputError(died) from None
    if not isinstance(item, StopIteration):
        raise item


def _send_all(pipe: IO[bytes]) -> None:
    """The items, and then the exception that ended them."""
    end: Exception = StopIteration()
    try:
        with closing(pickle.load(sys.stdin.buffer)()) as items:
            for item in items:
                pickle.dump(item, pipe)
                pipe.flush()
    except (InputError, OSError) as error:
        end = error
    except Exception:
        end = RuntimeError(f"A worker failed:\n{traceback.format_exc()}")
    pickle.dump(end, pipe)


def _main() -> None:
    current_process().name = "Worker"
    # A scheduler signals every process of a job, and the generator must still get to clean up.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    with suppress(OSError), os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # What the generator prints must stay out of the pipe.
        pipe.write(READY)
        _send_all(pipe)
        sys.stdout.flush()
    os._exit(0)  # An ordinary exit would wait for a library's threads.


if __name__ == "__main__":
    _main()
