"""A perception that is trained once for a task, from images and masks alone, and shared by all models."""

import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.episodes import fixed_subset
from benchmarks.model import Roles, Symbols
from benchmarks.perception.base import Perception
from benchmarks.perception.descent import repeatable
from benchmarks.perception.frames import Frames
from benchmarks.perception.patches import PatchAutoencoder
from benchmarks.perception.probe import LinearProbe
from benchmarks.perception.settings import encoder_settings
from benchmarks.perception.store import Tensors, cached, digest, entry
from benchmarks.perception.symbols import DistilledSymbols, name_crops, vocabulary
from benchmarks.perception.tracker import Tracker
from envgen.domain import Ints
from envgen.progress import progress
from envgen.storage.read import StoredDataset

log = logging.getLogger(__name__)

PROBE_FRAMES, REPORT_FRAMES = 20_000, 2000


class Frozen(Perception):
    """Position and velocity get unit spread, with one scale for both axes, as with `state`."""

    def __init__(
        self,
        dataset: StoredDataset,
        device: torch.device,
        settings: Mapping[str, Any],
        ordered: bool,
        frames: Callable[[StoredDataset, str], Frames] = Frames,
    ) -> None:
        super().__init__(dataset, device)
        self.settings, self.ordered, self.frames = settings, ordered, frames
        layout = dataset.domain.layout
        self.lead, self.decodes = int(bool(layout.velocity)), not layout.velocity
        encoder_type = Tracker if layout.velocity else PatchAutoencoder
        train = frames(dataset, "train")

        def learn() -> Tensors:
            log.info("Training perception, once for this data")
            with repeatable():
                return encoder_type.learn(train, settings)

        weights = cached(entry("encoders", train.key, encoder_settings(settings)), learn)
        self.encoder: Tracker | PatchAutoencoder = encoder_type(weights)
        self._key = [digest(weights), settings["version"]]
        self._splits: dict[str, Tensors] = {}

        usable = self._encoded("train")["seen"] & torch.from_numpy(train.step >= self.lead)[:, None]
        seen = self._encoded("train")["slots"][usable]
        self.features = seen.shape[1]
        self.centre, self.scale = torch.zeros(self.features), torch.ones(self.features)
        self.centre[:2] = seen[:, :2].mean(0)
        velocity = (2, 3) if layout.velocity else ()
        for group in filter(None, ([0, 1], list(velocity))):
            self.scale[group] = float((seen[:, group] - self.centre[group]).square().mean().sqrt()) or 1.0
        looks_last = all(set(group) <= set(layout.constant) for group in layout.attributes.values())
        self.roles = Roles(
            position=(0, 1),
            velocity=velocity,
            constant=tuple(range(2 + len(velocity), self.features)) if looks_last else (),
            velocity_gain=float(self.scale[2] / self.scale[0]) if velocity else 1.0,
        )

    def slots(self, split: str, rows: Ints) -> Tensor:
        return (self._encoded(split)["slots"][rows] - self.centre) / self.scale

    def locate(self, slots: Tensor) -> Tensor:
        return self._probe(slots[..., self._probed])

    def decode(self, slots: Tensor) -> Tensor:
        assert isinstance(self.encoder, PatchAutoencoder)
        return self.encoder.decode(slots * self.scale + self.centre, self.dataset.spec["size"])

    def symbols(self) -> Symbols:
        return self._symbols

    def report(self, split: str) -> dict[str, tuple[float, int]]:
        if "symbols_model" not in self.settings:
            return {}
        rows, seen = self._sample(split, REPORT_FRAMES)
        logits, _ = self._symbols(self.slots(split, rows)[seen].to(self.device))
        truth = self.dataset.rows(split, rows, vocabulary(self.dataset.names(split)))
        named = zip(logits, truth.values(), strict=True)
        right = np.stack([each.argmax(-1).cpu().numpy() == true[seen.numpy()] for each, true in named])
        return {"symbol_accuracy": (float(right.mean()), right.size)}

    @cached_property
    def _symbols(self) -> Symbols:
        words = vocabulary(self.dataset.names("train"))
        labels = name_crops(self.settings["symbols_model"], self.encoder.crops, words)
        return DistilledSymbols(self.encoder.codes, labels, tuple(map(len, words.values())), self.device)

    @property
    def _probed(self) -> list[int]:
        """The code says how far a shape's centroid lies from its centre. The velocity has no part in that."""
        return [feature for feature in range(self.features) if feature not in self.roles.velocity]

    @cached_property
    def _probe(self) -> LinearProbe:
        rows, seen = self._sample("train", PROBE_FRAMES)
        position = torch.from_numpy(self.dataset.columns("train", ["state"])["state"][rows, :, :2])
        return LinearProbe(self.slots("train", rows)[seen][:, self._probed], position[seen])

    def _sample(self, split: str, count: int) -> tuple[Ints, Tensor]:
        """Some rows, and which objects their masks show."""
        seen = self._encoded(split)["seen"]
        rows = fixed_subset(torch.arange(len(seen)), count)
        return rows.numpy(), seen[rows]

    def _encoded(self, split: str) -> Tensors:
        if split not in self._splits:
            frames = self.frames(self.dataset, split)
            self._splits[split] = cached(entry("slots", frames.key, self._key), lambda: self._encode(frames))
        return self._splits[split]

    def _encode(self, frames: Frames) -> Tensors:
        parts = []
        with progress(f"Encoding the {frames.split} frames", len(frames)) as advance:
            for rows in frames.batches():
                parts.append(self.encoder.encode(*frames.read(rows), frames.objects, frames.step[rows]))
                advance(len(rows))
        slots, seen = map(torch.cat, zip(*parts, strict=True))
        return {"slots": slots, "seen": seen}
