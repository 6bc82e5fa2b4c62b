"""C-SWM's own perception: one feature map an object, each encoded by a shared network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from baselines.layers.resizing import resized
from benchmarks.model import Roles

SIDE, PATCH = 64, 8
"""Frames are averaged down to SIDE pixels, and each PATCH × PATCH block becomes one cell of a map."""
CHANNELS = 32
SHARPNESS, FAINT = 4, 1e-3
"""A cell counts by this power of its distance from the map's median. A map whose cells sum to less than FAINT
has found no object, and reads as nearly zero."""
CELL = 0.5
"""The distance between two cells in a slot's position."""


def read_roles(channels: int) -> Roles:
    """Of the features that `ObjectExtractor.read` gives."""
    return Roles(position=(0, 1), constant=tuple(range(2, 2 + channels)))


class ObjectExtractor(nn.Module):
    """With `reads`, a slot begins with the place and the colour of the cell where its map stands out."""

    places: Tensor

    def __init__(self, channels: int, slots: int, width: int, embedding: int, reads: bool) -> None:
        super().__init__()
        self.reads = reads
        line = CELL * torch.arange(SIDE // PATCH)
        self.register_buffer("places", torch.cartesian_prod(line, line) - line.mean(), persistent=False)
        self.maps = nn.Sequential(
            nn.Conv2d(channels, CHANNELS, PATCH, stride=PATCH),
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, slots, 1),
            nn.Sigmoid(),
        )
        self.encoder = nn.Sequential(
            nn.Linear((SIDE // PATCH) ** 2, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.LayerNorm(width),
            nn.ReLU(),
            nn.Linear(width, embedding),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, channels, height, width) → (batch, slots, features)."""
        pixels = resized(pixels, SIDE, "area")
        maps = self.maps(pixels).flatten(2)
        codes = self.encoder(maps)
        return torch.cat([self.read(maps.detach(), pixels), codes], -1) if self.reads else codes

    def read(self, maps: Tensor, pixels: Tensor) -> Tensor:
        weights = (maps - maps.median(-1, keepdim=True).values) ** SHARPNESS
        weights = weights / (weights.sum(-1, keepdim=True) + FAINT)
        return torch.cat([weights @ self.places, weights @ max_pool2d(pixels, PATCH).flatten(2).mT], -1)
