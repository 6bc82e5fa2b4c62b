"""A transformer that moves what a grid of patches holds, as an action asks."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from baselines.layers.attention import Block
from baselines.layers.networks import mlp

SOURCES = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
"""A patch and its four neighbours."""


class PatchMoves(nn.Module):
    def __init__(self, inputs: int, action_width: int, settings: Any) -> None:
        super().__init__()
        width, self.count = settings.width, settings.patches
        self.embed = mlp(inputs, width, width)
        self.film = nn.Linear(action_width, 2 * width)
        self.mix = nn.Sequential(nn.ReLU(), nn.Linear(width, width))
        self.place = nn.Parameter(0.02 * torch.randn(self.count**2, width))
        self.local = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1, groups=width) for _ in range(settings.layers)
        )
        self.blocks = nn.ModuleList(Block(width, settings.heads) for _ in range(settings.layers))
        self.norm, self.sources = nn.LayerNorm(width), nn.Linear(width, len(SOURCES) + 1)

    def forward(self, tokens: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """From embedded patches: their last tokens, and the (batch, patches, patches) matrix that moves them.

        Each patch becomes a mix of itself, its neighbours and nothing, which is the last source.
        """
        scale, shift = self.film(action)[:, None].chunk(2, -1)
        tokens = tokens + self.mix(tokens * (1 + scale) + shift) + self.place
        for local, block in zip(self.local, self.blocks, strict=True):
            nearby = local(tokens.unflatten(1, (self.count, self.count)).permute(0, 3, 1, 2))
            tokens = block(tokens + nearby.permute(0, 2, 3, 1).flatten(1, 2))
        tokens = self.norm(tokens)
        shares = self.sources(tokens).mT.softmax(1).mT[..., :-1]
        source, on_grid = _sources(self.count, tokens.device)
        matrix = tokens.new_zeros(len(tokens), self.count**2, self.count**2)
        return tokens, matrix.scatter_add_(2, source.expand_as(shares), shares * on_grid)


def cut(frames: Tensor, count: int) -> Tensor:
    """(batch, channels, side, side) → (batch, count², channels × patch²)."""
    blocks = frames.unflatten(3, (count, -1)).unflatten(2, (count, -1))
    return blocks.permute(0, 2, 4, 1, 3, 5).reshape(len(frames), count**2, -1)


def join(patches: Tensor, count: int, size: int) -> Tensor:
    blocks = patches.view(len(patches), count, count, -1, size, size).permute(0, 3, 1, 4, 2, 5)
    return blocks.reshape(len(patches), -1, count * size, count * size)


@cache
def _sources(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """(patches, sources): the number of each source, and whether there is such a patch."""
    with torch.inference_mode(False):  # The first caller's mode must not bind later ones.
        line = torch.arange(count, device="cpu")
        cells = torch.cartesian_prod(line, line).view(-1, 1, 2) + torch.tensor(SOURCES, device="cpu")
        inside = cells.clamp(0, count - 1)
        return (inside[..., 0] * count + inside[..., 1]).to(device), (inside == cells).all(-1).to(device)
