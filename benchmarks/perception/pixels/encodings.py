"""The perception of a model that brings its own. Without an encoder, a whole frame is its one slot."""

import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from math import prod
from typing import Any

import torch
from torch import Tensor

from benchmarks.answers import Shape, all_finite, check_answer, check_forgetful
from benchmarks.data.devices import ReadAhead, send
from benchmarks.data.episodes import Episodes
from benchmarks.data.windows import Windows
from benchmarks.model import Diverged, Model
from benchmarks.perception.base import Perception
from benchmarks.perception.pixels.pictures import Boards, Pictures, as_shares
from benchmarks.perception.pixels.probes import Probe, probe_frames, probe_slots
from envgen.domain import Ints
from envgen.storage.read import StoredDataset

log = logging.getLogger(__name__)

NUMBERS_AT_ONCE, FRAMES_AT_ONCE = 3 * 2**18, 8


class Pixels(Perception):
    features = 0
    slots_are_objects = False
    image: tuple[int, int, int]
    any_order = False

    def __init__(self, dataset: StoredDataset, device: torch.device, settings: Mapping[str, Any]) -> None:
        super().__init__(dataset, device)
        self.settings, side = settings, settings["side"]
        self.lead = int(bool(dataset.domain.layout.velocity))
        self.image = 3 * (1 + self.lead), side, side
        self.at_once = min(512, max(1, NUMBERS_AT_ONCE // prod(self.image)))
        self._pictures = {split: Pictures(dataset, split, side, self.lead) for split in dataset.splits}
        self._boards = Boards(dataset, side)
        self._probed: Episodes | None = None
        self._bad_decoder = False

    def windows(self, episodes: Episodes, seed: int) -> Windows:
        return PixelWindows(self._pictures[episodes.split], episodes, seed, self.device)

    def follow(self, model: Model, probed_on: Episodes) -> bool:
        self._model = model
        self.frame = None if callable(getattr(model, "encode", None)) else self.image
        self.any_order = not self.frame and getattr(model, "unordered", False) is True
        self._size: Shape = ("slots", "features")
        if not self.frame or probed_on is not self._probed:  # Learning changes an encoder, but no frame.
            self.__dict__.pop("_probe", None)
        self._probed = probed_on
        if not self.frame:
            check_forgetful(model, "encode", self._probed_slots, len(probed_on.rows))
        self.decodes = bool(self.frame) or self._has_decoder()
        return True

    def slots(self, split: str, rows: Ints) -> Tensor:
        parts = (rows[start : start + self.at_once] for start in range(0, len(rows), self.at_once))
        if self.frame:
            return as_shares(self._pictures[split](rows)).flatten(1)[:, None]
        return torch.cat(
            [self._encode(as_shares(send(self._pictures[split](part), self.device))) for part in parts]
        )

    def distances(
        self, predicted: Tensor, episodes: Episodes, index: Tensor, step: Tensor, movers: Tensor
    ) -> Tensor:
        if not self.frame:
            return super().distances(predicted, episodes, index, step, movers)
        parts = (
            each.split(FRAMES_AT_ONCE) for each in (predicted[:, 0], episodes.state[index], step, movers)
        )
        return torch.cat(list(map(self._boards.distances, *parts)))

    def boards(self, episodes: Episodes, index: Tensor, step: Tensor, movers: Tensor) -> Tensor:
        pictures = self._boards(episodes.state[index], step, movers)
        return self._encode(pictures.flatten(0, 1).to(self.device)).unflatten(0, movers.shape[:2])

    def locate(self, slots: Tensor) -> Tensor:
        return self._probe(slots)

    def decode(self, slots: Tensor) -> Tensor:
        pictures = slots.reshape(-1, *self.image) if self.frame else self._ask("decode", slots, self.image)
        return pictures[:, -3:].clamp(0, 1).movedim(1, -1)

    @cached_property
    def _probe(self) -> Probe:
        assert self._probed is not None
        steps = self.settings["probe_steps"]
        if self.frame:
            return probe_frames(self._probed, self._probed_slots, self.frame, steps)
        return probe_slots(self._probed, self._probed_slots, not self.any_order, steps)

    def _has_decoder(self) -> bool:
        """A class may have a `decode` for purposes of its own, which must not cost it the run."""
        if not callable(getattr(self._model, "decode", None)) or self._bad_decoder:
            return False
        slots = self._probed_slots(torch.arange(2))
        try:
            self.decode(slots)
        except Exception as error:
            log.warning("mse is left out, as decode(slots) gives no pictures. %.300s", error)
            self._bad_decoder = True
        return not self._bad_decoder

    def _probed_slots(self, index: Tensor) -> Tensor:
        assert self._probed is not None
        return self.slots(self._probed.split, self._probed.rows[index.numpy()])

    def _encode(self, pictures: Tensor) -> Tensor:
        """Every answer must have the size of the first, or no two could be compared."""
        slots = self._ask("encode", pictures, self._size)
        self._size = tuple(slots.shape[1:])
        return slots

    @torch.no_grad()
    def _ask(self, method: str, given: Tensor, size: Shape) -> Tensor:
        ask: Callable[[Tensor], Any] = getattr(self._model, method)
        given = given.to(self.device, copy=method == "decode")  # Slots are used again, and pictures are not.
        answer = check_answer(method, ask(given), (len(given), *size), given)
        answer = answer.to("cpu", torch.float32, copy=True)
        if not all_finite(answer):
            raise Diverged(f"{method}() gave NaN or infinity")
        return answer


class PixelWindows(Windows):
    def __init__(self, pictures: Pictures, episodes: Episodes, seed: int, device: torch.device) -> None:
        actions = episodes.all_actions()
        empty = torch.empty(*episodes.visible.shape, 0)
        super().__init__(empty, actions, episodes.visible, episodes.scored, episodes.remaining, seed, device)
        self.frames = ReadAhead(lambda index: [pictures(episodes.rows[index.numpy()])], device)

    def observe(self, index: Tensor, there: Tensor) -> tuple[Tensor, Tensor | None]:
        assert self.frames
        return self._slots[there], as_shares(*self.frames(index))
