"""Resizing frames by two matrix products, which every device can do and differentiate.

Apple's GPUs pool only between sizes that divide, and have no gradient for an antialiased resize.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate


def resized(frames: Tensor, side: int, mode: str) -> Tensor:
    """(..., size, size) → (..., side, side), as torch's "area" or its antialiased "bilinear" gives it."""
    if frames.shape[-1] == side:
        return frames
    weights = _weights(frames.shape[-1], side, mode, frames.device).to(frames.dtype)
    return weights.T @ frames @ weights


@cache
def _weights(size: int, side: int, mode: str, device: torch.device) -> Tensor:
    """(size, side): what becomes of each pixel of a row."""
    with torch.inference_mode(False):  # The first caller's mode must not bind later ones.
        rows = torch.eye(size, device="cpu")[None, None]
        return interpolate(rows, (size, side), mode=mode, antialias=mode == "bilinear")[0, 0].to(device)
