"""Batches in which the rare, hard steps come round again. No label is used: hard means a high loss."""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from benchmarks.model import Action, Window

CAPACITY = 4096
MOST_NUMBERS = 2**26
"""Windows with pictures are large, so the ring holds fewer of them."""
KEPT = 0.1
"""The share of each batch's fresh windows that is kept, the worst first."""


class Source(Protocol):
    def sample(self, batch: int, frames: int) -> Window: ...


class Pool:
    """Windows without pictures that were costly to make, to be drawn from many times."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.tensors = [torch.cat(parts) for parts in zip(*map(_tensors, windows), strict=True)]

    def sample(self, batch: int, frames: int) -> Window:
        rows = torch.randint(len(self.tensors[0]), (batch,), device=self.tensors[0].device)
        slots, visible, scored, *actions = (each[rows] for each in self.tensors)
        return Window(slots, Action(*actions) if actions else None, visible, scored)


class Replay:
    """Draws `share` of each batch from a ring of the windows that were lately predicted worst.

    This suits rules that the state fully decides. Elsewhere the worst steps are noise, and it biases a model.
    """

    def __init__(self, data: Source, batch: int, frames: int, share: float) -> None:
        self.data, self.frames = data, frames
        self.replayed = min(int(batch * share), batch - 1)
        self.fresh = batch - self.replayed
        self.ring: list[Tensor] = []
        self.written = 0

    def mean(self, losses: Callable[[Window], Tensor]) -> Tensor:
        """The mean of `losses`, which gives one value a window, over the next batch."""
        with torch.no_grad():
            window = self.data.sample(self.fresh, self.frames)
        if not self.replayed:
            return losses(window).mean()
        fresh = _tensors(window)
        if self.written:
            again = torch.randint(
                min(self.written, len(self.ring[0])), (self.replayed,), device=self.ring[0].device
            )
            window = _joined(window, [old[again] for old in self.ring])
        else:
            capacity = min(CAPACITY, MOST_NUMBERS // sum(each[0].numel() for each in fresh))
            self.ring = [each.new_zeros(capacity, *each.shape[1:]) for each in fresh]
        each, capacity = losses(window), len(self.ring[0])
        worst = each[: self.fresh].topk(min(capacity, max(1, int(KEPT * self.fresh)))).indices
        places = (self.written + torch.arange(len(worst), device=worst.device)) % capacity
        for old, new in zip(self.ring, fresh, strict=True):
            old[places] = new[worst]
        self.written += len(worst)
        return each.mean()


def _tensors(window: Window) -> list[Tensor]:
    actions = [] if window.actions is None else [window.actions.values, window.actions.keys]
    tensors = (window.slots, window.visible, window.scored, *actions, window.pixels)
    return [each for each in tensors if each is not None]


def _joined(window: Window, more: list[Tensor]) -> Window:
    slots, visible, scored, *rest = (torch.cat(pair) for pair in zip(_tensors(window), more, strict=True))
    pixels = None if window.pixels is None else rest.pop()
    return Window(slots, Action(*rest) if rest else None, visible, scored, pixels)
