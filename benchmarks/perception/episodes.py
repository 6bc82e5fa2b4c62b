"""A split's episodes with the slots that a perception makes of them."""

from functools import cached_property

import torch
from torch import Tensor

from benchmarks.data.episodes import Episodes, View
from benchmarks.perception.base import Perception
from envgen.domain import Ints


class PerceivedEpisodes(Episodes):
    def __init__(self, perception: Perception, split: str, only: Ints | None = None) -> None:
        view = View(
            perception.lead, perception.ordered, perception.slots_are_objects, perception.actions_by_shape
        )
        super().__init__(perception.dataset, split, view, only)
        self.perception = perception

    @cached_property
    def slots(self) -> Tensor:
        return self.perception.shuffled_slots(self)

    def slots_at(self, index: Tensor) -> Tensor:
        """A model's own encodings may be as large as frames, so they are made anew each time."""
        if self.view.slots_are_objects:
            return self.slots[index]
        return self.perception.slots(self.split, self.rows[index.flatten().numpy()]).unflatten(0, index.shape)

    def forget_slots(self) -> None:
        """After the encoder has changed."""
        self.__dict__.pop("slots", None)

    def history(self, index: Tensor, frames: int) -> Tensor:
        """The slots up to each of these frames. Before an episode's start, its first frame is repeated."""
        back = torch.arange(frames - 1, -1, -1).minimum(self.step[index, None])
        return self.slots_at(index[:, None] - back)
