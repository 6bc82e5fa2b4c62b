"""A joint-embedding predictor: one vector a frame, predicted in its own space, with no decoder.

VICReg's variance and covariance terms (Bardes et al., 2022) keep the vector from collapsing.
"""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from baselines.frame_training import SMOKE, FrameLearner, FrameSchedule
from baselines.layers.networks import mlp
from baselines.layers.resizing import resized
from baselines.training import Count, Size
from benchmarks.model import Action, Setup, Window

SIDE, PATCH = 64, 8


class JEPA(FrameLearner):
    version = 2
    budgets = {
        "smoke": {**SMOKE, "latent": 8, "channels": 4},
        "paper": {"steps": 200_000, "batch": 512, "rate": 5e-4, "width": 1024, "latent": 128, "channels": 128}
        | {"adapt_steps": 2_000, "adapt_rate": 1e-4},
    }

    @dataclass(frozen=True)
    class Settings(FrameSchedule):
        steps: NonNegativeInt = 20_000
        batch: Size = 64
        width: Size = 256
        latent: Size = 24
        channels: Size = 32
        layers: Count = 2
        variance: NonNegativeFloat = 0.03
        covariance: NonNegativeFloat = 0.003
        """The weights of VICReg's two terms, against the prediction's mean squared error."""
        inverse: NonNegativeFloat = 0.01
        """The weight of guessing the action from two frames' vectors."""

    moments: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        width, latent, channels = self.settings.width, self.settings.latent, self.settings.channels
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
        """Each feature of the patches is summed over the frame: plain, by its row and by its column."""
        pixels = resized(pixels, SIDE, "area")
        patches = pixels.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 1, 4, 5)
        features = self.patches(patches.flatten(3).flatten(1, 2)) - self.patches(
            pixels.new_zeros(patches.shape[3:]).flatten()
        )
        return self.project((features.mT @ self.moments).flatten(1))[:, None]

    def predict(self, slots: Tensor, action: Action | None) -> Tensor:
        now = slots[:, -1, 0]
        scale, shift = self.film(self.flat(action, now)).chunk(2, -1)
        return (now + self.rest(self.first(now) * (1 + scale) + shift))[:, None]

    def losses(self, window: Window) -> Tensor:
        assert window.pixels is not None
        settings, action = self.settings, window.action(0)
        slots = self.encode(window.pixels.flatten(0, 1)).unflatten(0, (-1, 2))
        now, then = slots[:, :, 0].unbind(1)
        errors = (self.predict(slots[:, :1], action)[:, 0] - then).square().mean(1)
        # These terms are the whole batch's, so that the replay goes by the prediction's error alone.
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
