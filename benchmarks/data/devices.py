"""Getting data to a GPU without making the host wait for it."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import compress
from typing import Any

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


def arithmetic(device: torch.device) -> dict[str, str]:
    """What decides the last bits of a result there. TF32 is a shorter float that some GPUs may use."""
    if device.type != "cuda":
        return {"device": device.type}
    backends: Any = torch.backends
    if hasattr(backends, "fp32_precision"):  # From torch 2.9 on, the older switches may refuse to be read.
        used = [each.fp32_precision == "tf32" for each in (backends.cuda.matmul, backends.cudnn.conv)]
    else:
        used = [backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32]
    tf32 = " and ".join(compress(("products", "convolutions"), used)) or "no"
    return {"device": torch.cuda.get_device_name(device), "tf32": tf32}
