"""Keeps CARLA's client in a process of its own.

When a server dies, the client's threads can abort their process, past any `except`
(https://github.com/carla-simulator/carla/issues/4577). And when this process is killed, the other one is
still there to put the server back as it was.
"""

import os
import signal
import traceback
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any, TypeVar

from envgen.errors import InputError

T = TypeVar("T")

SILENCE_SECONDS = 900.0
"""Longer than loading a town and recording an episode. The Traffic Manager waits with no time-out."""
CLEAN_UP_SECONDS = 300.0


def isolated(produce: Callable[..., Generator[T, None, None]], *arguments: Any) -> Generator[T, None, None]:
    """The items of `produce(*arguments)`, made in another process. Closing this closes that generator."""
    # Unlike multiprocessing, loky neither forks nor runs the user's script again.
    from loky.backend import get_context

    context = get_context("loky")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_all, args=(sender, produce, arguments))
    process.start()
    sender.close()
    patience = CLEAN_UP_SECONDS
    try:
        while True:
            kind, content = _receive(receiver)
            if kind == "item":
                yield content
                continue
            # The other side has cleaned up or is past it, and the client's threads may never let it exit.
            patience = 0
            if kind == "error":
                raise content
            return
    finally:
        receiver.close()
        process.join(patience)
        if process.is_alive():
            os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            process.join()


def _receive(receiver: Any) -> tuple[str, Any]:
    with suppress(EOFError, OSError):
        if receiver.poll(SILENCE_SECONDS):
            return receiver.recv()
    return "error", InputError(
        "CARLA's client crashed or hung, as it does when the server dies or is not CARLA. "
        "Restart CARLA, and check --host and --port."
    )


def _send_all(sender: Any, produce: Callable[..., Generator[Any, None, None]], arguments: tuple[Any]) -> None:
    # These reach the whole process group. The parent answers them, and its closed pipe then stops us.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    last: tuple[str, Exception | None] = "end", None
    try:
        with closing(produce(*arguments)) as items:
            for item in items:
                sender.send(("item", item))
    except InputError as error:
        last = "error", error
    except Exception:
        last = "error", RuntimeError(f"The recorder failed:\n{traceback.format_exc()}")
    with suppress(BrokenPipeError):
        sender.send(last)
