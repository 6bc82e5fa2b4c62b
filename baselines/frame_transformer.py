"""A transformer over patches that predicts the next frame by moving what the current one shows."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from baselines.frame_training import SMOKE, FrameLearner, FrameSchedule
from baselines.layers.attention import Block, check_heads
from baselines.layers.networks import mlp
from baselines.recipes import Recipes, When
from baselines.training import Count
from benchmarks.model import Action, Setup, Window

SOURCES = ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2))
"""A patch and its four neighbours, in a 3 × 3 block."""


class FrameTransformer(FrameLearner):
    version = 2
    budgets = {
        "smoke": SMOKE,
        "paper": {"steps": 200_000, "batch": 128, "rate": 5e-4, "width": 256, "layers": 6, "heads": 8}
        | {"adapt_steps": 2_000, "adapt_rate": 1e-4},
    }
    recipes: Recipes = [
        (When(budget="paper"), {"patch": 28}),
        # A block can move only by whole patches.
        (When(domain="blocks", width=4), {"patches": 4, "patch": 16}),
        (When(budget="paper", domain="blocks", width=4), {"patches": 4, "patch": 56}),
    ]

    @dataclass(frozen=True)
    class Settings(FrameSchedule):
        layers: Count = 3
        heads: Count = 2
        patches: Count = 8
        """Along each side of a frame."""
        patch: Count = 8
        """A patch's side in pixels. Frames of another size than `patches × patch` are resized."""

        def __post_init__(self) -> None:
            check_heads(self.width, self.heads)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        settings, width = self.settings, self.settings.width
        self.embed = mlp(self.channels * settings.patch**2, width, width)
        self.film = nn.Linear(self.action_width, 2 * width)
        self.mix = nn.Sequential(nn.ReLU(), nn.Linear(width, width))
        self.place = nn.Parameter(0.02 * torch.randn(settings.patches**2, width))
        self.local = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1, groups=width) for _ in range(settings.layers)
        )
        self.blocks = nn.ModuleList(Block(width, settings.heads) for _ in range(settings.layers))
        self.norm, self.sources = nn.LayerNorm(width), nn.Linear(width, len(SOURCES) + 1)
        # Without actions, things move by less than a patch, which no mix of whole patches can show.
        self.paint = None if setup.action_features else nn.Linear(width, 3 * settings.patch**2)
        if self.paint:
            nn.init.zeros_(self.paint.weight)
            nn.init.zeros_(self.paint.bias)

    def predict(self, frames: Tensor, action: Action | None) -> Tensor:
        count, now = self.settings.patches, frames[:, -1]
        patches = self._cut(now)
        scale, shift = self.film(self.flat(action, now))[:, None].chunk(2, -1)
        tokens = self.embed(patches)
        tokens = tokens + self.mix(tokens * (1 + scale) + shift) + self.place
        for local, block in zip(self.local, self.blocks, strict=True):
            nearby = local(tokens.unflatten(1, (count, count)).permute(0, 3, 1, 2))
            tokens = block(tokens + nearby.permute(0, 2, 3, 1).flatten(1, 2))
        tokens = self.norm(tokens)

        # Each patch becomes a mix of itself, its neighbours and black, which is the last source.
        colours = patches[..., -3 * self.settings.patch**2 :]
        grid = pad(colours.unflatten(1, (count, count)), (0, 0, 1, 1, 1, 1))
        shares = self.sources(tokens).unflatten(1, (count, count)).softmax(-1).split(1, -1)
        following = self.paint(tokens).unflatten(1, (count, count)) if self.paint else tokens.new_zeros(())
        for share, (row, column) in zip(shares, SOURCES, strict=False):
            following = following.addcmul(share, grid[:, row : row + count, column : column + count])
        following = self._join(following)
        return torch.cat([now[:, 3:], following], 1) if self.channels > 3 else following

    def losses(self, window: Window) -> Tensor:
        assert window.pixels is not None
        error = self.predict(window.pixels[:, :1], window.action(0)) - window.pixels[:, 1]
        return error.square().sum((1, 2, 3)) / self.side

    def _cut(self, frames: Tensor) -> Tensor:
        """(batch, channels, side, side) → (batch, patches², channels × patch²)."""
        count, size = self.settings.patches, self.settings.patch
        blocks = _resized(frames, count * size).reshape(len(frames), -1, count, size, count, size)
        return blocks.permute(0, 2, 4, 1, 3, 5).reshape(len(frames), count**2, -1)

    def _join(self, patches: Tensor) -> Tensor:
        count, size = self.settings.patches, self.settings.patch
        blocks = patches.view(-1, count, count, 3, size, size).permute(0, 3, 1, 4, 2, 5)
        return _resized(blocks.reshape(-1, 3, count * size, count * size), self.side)


def _resized(frames: Tensor, side: int) -> Tensor:
    return frames if frames.shape[-1] == side else interpolate(frames, side, mode="bilinear")
