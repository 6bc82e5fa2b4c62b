"""Getting data to a GPU without making the host wait for it."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """CUDA copies in the background only from pinned memory. Apple's GPUs cannot do so safely at all."""
    staged = tensor.pin_memory() if device.type == "cuda" else tensor
    return staged.to(device, non_blocking=device.type != "mps")


def columns(features: Iterable[int], like: Tensor) -> Tensor:
    """An index of these features on `like`'s device. Indexing by a list would copy it there every time."""
    return _columns(tuple(features), like.device)


@cache
def _columns(features: tuple[int, ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # The first caller's mode must not bind later ones.
        return torch.tensor(features, dtype=torch.long, device=device)


def take(values: Tensor, features: Iterable[int]) -> Tensor:
    return values[..., columns(features, values)]


class ReadAhead:
    """Reads, in a thread, the frames that are expected to be wanted next. A wrong guess costs only time."""

    def __init__(self, read: Callable[[Tensor], list[Tensor]], device: torch.device) -> None:
        self._read, self._device, self._pool = read, device, ThreadPoolExecutor(1)
        self._expected: tuple[Tensor, Future[list[Tensor]]] | None = None

    def expect(self, index: Tensor) -> None:
        self._expected = index, self._pool.submit(self._read, index)

    def __call__(self, index: Tensor) -> list[Tensor]:
        expected, self._expected = self._expected, None
        read = expected[1].result() if expected and expected[0].equal(index) else self._read(index)
        return [send(each, self._device) for each in read]
