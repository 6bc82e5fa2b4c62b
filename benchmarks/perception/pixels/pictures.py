"""Pictures as a model is given them: stored frames, and boards that never occurred."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from isal import isal_zlib
from torch import Tensor
from torch.nn.functional import interpolate

from envgen.domain import Images, Ints
from envgen.storage.read import StoredDataset

SMALL = 64
"""Up to this side, every block in every cell takes at most 100 MB."""
REDUCED_AT_ONCE = 32
"""So few full frames stay in the processor's cache."""


def reduced(frames: Images, side: int) -> Images:
    """(n, size, size, 3) → (n, side, side, 3)."""
    if frames.shape[1] == side:
        return frames
    small = interpolate(torch.from_numpy(frames).movedim(-1, 1), side, mode="bilinear", antialias=True)
    return small.movedim(1, -1).numpy()


class _Kept:
    """Reducing a frame costs far more than a training step spends on it, so each is kept."""

    def __init__(self, make: Callable[[list[Any]], Images], side: int, compressed: bool = True) -> None:
        self._make, self._side = make, side
        self._pack = partial(isal_zlib.compress, level=1) if compressed else bytes
        self._unpack = isal_zlib.decompress if compressed else bytes
        self._planes: dict[Hashable, bytes] = {}

    def __call__(self, keys: Sequence[Hashable]) -> Images:
        """(keys, 3, side, side)."""
        new = [key for key in dict.fromkeys(keys) if key not in self._planes]
        for start in range(0, len(new), REDUCED_AT_ONCE):
            part = new[start : start + REDUCED_AT_ONCE]
            for key, frame in zip(part, reduced(self._make(part), self._side), strict=True):
                self._planes[key] = self._pack(frame.transpose(2, 0, 1).tobytes())
        content = bytearray().join(self._unpack(self._planes[key]) for key in keys)
        return np.frombuffer(content, np.uint8).reshape(-1, 3, self._side, self._side)


class Pictures:
    """A split's frames, each after the `lead` frames before it."""

    def __init__(self, dataset: StoredDataset, split: str, side: int, lead: int) -> None:
        self._dataset, self._split, self._side, self._lead = dataset, split, side, lead
        self._kept = _Kept(self._stored, side)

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
            planes = self._kept(wanted.tolist())
        return torch.from_numpy(planes).view(*rows.shape, -1, self._side, self._side)

    def _stored(self, rows: list[int]) -> Images:
        return self._dataset.rows(self._split, rows, ["pixels"])["pixels"]


class Boards:
    """Draws any board by adding up pictures of its blocks, each of which is drawn and reduced only once.

    Where the blurred edges of two neighbours meet, the sum may differ from a stored frame by 1/255.
    """

    def __init__(self, dataset: StoredDataset, side: int) -> None:
        self._domain, self._side, self._alone = dataset.domain, side, _Kept(self._draw, side, side > SMALL)

    def __call__(self, state: Tensor, step: Tensor, movers: Tensor) -> Tensor:
        """(n, boards, 3, side, side) in [0, 1], with the arguments of `Perception.boards`."""
        shown, layers = self._layers(state, step, movers)
        return (shown @ layers).clamp_(max=1).unflatten(-1, (3, self._side, self._side))

    def distances(self, frames: Tensor, state: Tensor, step: Tensor, movers: Tensor) -> Tensor:
        """(n, boards), from (n, pixels) frames. The layers' products give them without drawing any board."""
        shown, layers = self._layers(state, step, movers)
        # From the unchanged board, so that a good prediction's small errors are not lost in rounding.
        unchanged = (torch.arange(shown.shape[-1]) < state.shape[1]).float()
        error, change = frames - unchanged @ layers, (shown - unchanged).double()
        along, overlaps = (layers @ error[..., None]).double(), (layers @ layers.mT).double()
        squared = ((change @ overlaps - 2 * along.mT) * change).sum(-1) + error.square().sum(1, keepdim=True)
        return squared.clamp(min=0).sqrt()

    def _layers(self, state: Tensor, step: Tensor, movers: Tensor) -> tuple[Tensor, Tensor]:
        """Which layers each board shows, and the layers: every block where it is, then where it would be."""
        moved = torch.cat([state[..., :2] + step[:, None], state[..., 2:]], -1)
        cells = moved[:, None, :, :2].where(movers[..., None], state[:, None, :, :2])
        covered = (cells[:, :, :, None] == cells[:, :, None]).all(-1).triu(1).any(-1)
        shown = torch.cat([~movers & ~covered, movers & ~covered], -1)
        blocks = torch.cat([state, moved], 1).flatten(0, 1).numpy()
        layers = torch.from_numpy(self._alone([block.tobytes() for block in blocks])).float().div_(255)
        return shown.float(), layers.view(len(state), shown.shape[-1], -1)

    def _draw(self, blocks: list[bytes]) -> Images:
        return self._domain.draw_alone(np.frombuffer(b"".join(blocks), np.float32).reshape(len(blocks), -1))[
            0
        ]


def as_shares(pictures: Tensor) -> Tensor:
    """Bytes as numbers in [0, 1]. Pictures travel to a device as bytes, which are a quarter of the size."""
    return pictures.float().div_(255)
