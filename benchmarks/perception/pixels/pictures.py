"""Pictures as a model is given them: stored frames, and scenes that no file holds."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from isal import isal_zlib
from torch import Tensor
from torch.nn.functional import interpolate

from envgen.domain import Columns, Domain, Images, Ints
from envgen.storage.batch import frames
from envgen.storage.read import StoredDataset

REDUCED_AT_ONCE = 16
"""So few full frames stay in the processor's cache."""


def reduced(pixels: Images, side: int) -> Images:
    """(n, size, size, 3) → (n, side, side, 3)."""
    if pixels.shape[1] == side:
        return pixels
    small = interpolate(torch.from_numpy(pixels).movedim(-1, 1), side, mode="bilinear", antialias=True)
    return small.movedim(1, -1).numpy()


def drawn(domain: Domain[Any], scenes: Columns, side: int) -> Tensor:
    """(n, 3, side, side), in bytes. Scenes that come with their `pixels` are not drawn again."""
    parts = (
        slice(start, start + REDUCED_AT_ONCE) for start in range(0, len(scenes["state"]), REDUCED_AT_ONCE)
    )
    small = np.concatenate(
        [
            reduced(
                scenes["pixels"][rows] if "pixels" in scenes else domain.draw(frames(scenes, rows))[0], side
            )
            for rows in parts
        ]
    )
    return torch.from_numpy(small).movedim(-1, 1).contiguous()


class Pictures:
    """A split's frames, each after the `lead` frames before it."""

    def __init__(self, dataset: StoredDataset, split: str, side: int, lead: int) -> None:
        self._dataset, self._split, self._side, self._lead = dataset, split, side, lead
        self._deflated: dict[int, bytes] = {}

    @cached_property
    def episode(self) -> Tensor:
        """Of each row."""
        return torch.from_numpy(self._dataset.columns(self._split, ["episode_idx"])["episode_idx"])

    def __call__(self, rows: Ints) -> Tensor:
        """(*rows.shape, channels, side, side), in bytes."""
        wanted = (rows[..., None] + np.arange(-self._lead, 1)).ravel()
        if self._side == self._dataset.spec["size"]:
            distinct, which = np.unique(wanted, return_inverse=True)  # A window's pictures share frames.
            planes = np.ascontiguousarray(self._stored(distinct.tolist()).transpose(0, 3, 1, 2))[which]
        else:
            planes = self._reduced(wanted.tolist())
        return torch.from_numpy(planes).view(*rows.shape, -1, self._side, self._side)

    def _reduced(self, rows: list[int]) -> Images:
        """Reducing a frame costs far more than a training step spends on it, so each is kept."""
        new = [row for row in dict.fromkeys(rows) if row not in self._deflated]
        for start in range(0, len(new), REDUCED_AT_ONCE):
            part = new[start : start + REDUCED_AT_ONCE]
            for row, frame in zip(part, reduced(self._stored(part), self._side), strict=True):
                self._deflated[row] = isal_zlib.compress(frame.transpose(2, 0, 1).tobytes(), 1)
        return np.frombuffer(
            bytearray().join(isal_zlib.decompress(self._deflated[row]) for row in rows), np.uint8
        )

    def _stored(self, rows: list[int]) -> Images:
        return self._dataset.rows(self._split, rows, ["pixels"])["pixels"]


def as_shares(pictures: Tensor) -> Tensor:
    """Bytes as numbers in [0, 1]. Pictures travel to a device as bytes, which are a quarter of the size."""
    return pictures.float().div_(255)
