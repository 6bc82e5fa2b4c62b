"""Discrete choices that gradients pass through."""

import torch
from torch import Tensor
from torch.nn.functional import gumbel_softmax


def choose(logits: Tensor, *, training: bool, soft: bool = False) -> Tensor:
    """Weights over the last axis: a Gumbel sample in training, and otherwise the largest logit, one-hot.

    Unless `soft`, the sample is one-hot too, with the soft one's gradient (straight-through).
    """
    if training:
        return gumbel_softmax(logits, hard=not soft)
    return torch.zeros_like(logits).scatter_(-1, logits.argmax(-1, keepdim=True), 1.0)
