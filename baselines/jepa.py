"""A joint-embedding predictor: it predicts its own codes of a frame, and has no decoder.

VICReg's variance and covariance terms (Bardes et al., 2022) keep the codes from collapsing.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from baselines.frame_training import SMOKE, FrameLearner, FrameSchedule
from baselines.layers.attention import check_heads
from baselines.layers.networks import mlp
from baselines.layers.patches import PatchMoves, cut
from baselines.layers.resizing import resized
from baselines.recipes import Recipes, When
from baselines.training import Count, Size
from benchmarks.model import Action, Setup, Window

SIDE, PATCH = 64, 8
CODE_GAIN = 0.3
"""Most patches are empty, so at unit variance an object's code is several times too large for a network."""

BY_PATCH: dict[str, float] = {"patches": 8, "steps": 6000, "batch": 32, "width": 48, "layers": 3}
BY_PATCH |= {"variance": 1.0, "covariance": 1.0}
PAPER = {"steps": 200_000, "rate": 5e-4, "latent": 128, "adapt_steps": 2_000, "adapt_rate": 1e-4}


class JEPA(FrameLearner):
    version = 3
    budgets = {"smoke": {**SMOKE, "latent": 8, "channels": 4}, "paper": PAPER}
    recipes: Recipes = [
        (When(budget="paper"), {"batch": 512, "width": 1024, "channels": 128}),
        (When(budget=None, form="improved", domain="blocks"), BY_PATCH),
        (When(budget=None, form="improved", domain="blocks", width=4), {"patches": 4}),
        (When(budget="paper", form="improved", domain="blocks"), {"batch": 128, "width": 256, "layers": 6}),
    ]

    @dataclass(frozen=True)
    class Settings(FrameSchedule):
        form: Literal["improved", "vector"] = "improved"
        """`vector` keeps to one vector a frame on blocks too."""
        patches: Annotated[int, Field(ge=0, le=SIDE)] = 0
        """With a code for each patch: their number along each side. 0 gives one vector a frame."""
        steps: NonNegativeInt = 20_000
        batch: Size = 64
        width: Size = 256
        latent: Size = 24
        channels: Size = 32
        layers: Count = 2
        heads: Count = 2
        variance: NonNegativeFloat = 0.03
        covariance: NonNegativeFloat = 0.003
        """The weights of VICReg's two terms, against the prediction's mean squared error."""
        inverse: NonNegativeFloat = 0.01
        """With one vector: the weight of guessing the action from two frames' vectors."""

        def __post_init__(self) -> None:
            if self.patches:
                check_heads(self.width, self.heads)

    moments: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        width, latent, channels = self.settings.width, self.settings.latent, self.settings.channels
        if count := self.settings.patches:
            self.code = nn.Linear(self.channels * (SIDE // count) ** 2, latent)
            self.moves = PatchMoves(latent, self.action_width, self.settings)
            self.blank = nn.Parameter(torch.zeros(latent))
            """The code of a patch that an object has left."""
            return
        self.patches = nn.Sequential(mlp(self.channels * PATCH**2, channels, channels), nn.ReLU())
        line = torch.linspace(-2, 2, SIDE // PATCH)
        self.register_buffer(
            "moments", pad(torch.cartesian_prod(line, line), (1, 0), value=1.0), persistent=False
        )
        self.project = nn.Linear(3 * channels, latent)
        self.first, self.film = nn.Linear(latent, width), nn.Linear(self.action_width, 2 * width)
        self.rest = nn.Sequential(nn.ReLU(), mlp(*[width] * self.settings.layers, latent))
        self.inverse = mlp(2 * latent, width, self.action_width)

    def encode(self, pixels: Tensor) -> Tensor:
        """For one vector, each feature of the patches is summed: plain, by its row and by its column."""
        if count := self.settings.patches:
            return self.code(cut(resized(pixels, SIDE // count * count, "area"), count))
        patches = cut(resized(pixels, SIDE, "area"), SIDE // PATCH)
        features = self.patches(patches) - self.patches(torch.zeros_like(patches[0, 0]))
        return self.project((features.mT @ self.moments).flatten(1))[:, None]

    def predict(self, slots: Tensor, action: Action | None) -> Tensor:
        if self.settings.patches:
            now = slots[:, -1] - self.blank
            return self.moves(self.moves.embed(CODE_GAIN * now), self.flat(action, now))[1] @ now + self.blank
        now = slots[:, -1, 0]
        scale, shift = self.film(self.flat(action, now)).chunk(2, -1)
        return (now + self.rest(self.first(now) * (1 + scale) + shift))[:, None]

    def losses(self, window: Window) -> Tensor:
        assert window.pixels is not None
        settings, action = self.settings, window.action(0)
        slots = self.encode(window.pixels.flatten(0, 1)).unflatten(0, (-1, 2))
        errors = (self.predict(slots[:, :1], action) - slots[:, 1]).square().mean((1, 2))
        now, then = slots[:, 0].flatten(0, 1), slots[:, 1].flatten(0, 1)
        # The other terms are the whole batch's, so that the replay goes by the prediction's error alone.
        if settings.patches:
            return errors + self.regulariser(now)
        shared = self.regulariser(now) + self.regulariser(then)
        if action is not None:
            guessed = self.inverse(torch.cat([now, then - now], 1))
            shared = shared + settings.inverse * cross_entropy(guessed, self.flat(action, now))
        return errors + shared

    def regulariser(self, vectors: Tensor) -> Tensor:
        """A hinge that holds each feature's deviation at 1 or more, and the squared covariances."""
        centred = vectors - vectors.mean(0)
        covariance = centred.T @ centred / max(1, len(vectors) - 1)
        variance = covariance.diagonal()
        hinge = torch.relu(1 - (variance + 1e-4).sqrt()).mean()
        between = (covariance.square().sum() - variance.square().sum()) / len(variance)
        return self.settings.variance * hinge + self.settings.covariance * between
