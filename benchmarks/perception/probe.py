"""The probe: the only part of a perception that is fitted on true positions, and no model sees it."""

import torch
from torch import Tensor
from torch.nn.functional import pad

RIDGE = 1e-8
"""Enough to settle features that never vary."""


class LinearProbe:
    def __init__(self, inputs: Tensor, targets: Tensor) -> None:
        """Least squares from (n, features) to (n, outputs)."""
        design = pad(inputs.double(), (0, 1), value=1.0)
        normal = design.T @ design + RIDGE * len(design) * torch.eye(design.shape[1])
        self.weights = torch.linalg.solve(normal, design.T @ targets.double()).float()

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weights[:-1] + self.weights[-1]
