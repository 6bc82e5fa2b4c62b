"""The slot autoencoder at a size that a CPU can train. It is frozen, and its slots hold no centroid."""

import torch
from torch import Tensor

from benchmarks.perception.learned.drawing import Drawing
from benchmarks.perception.settings import REDUCED_SIDE
from envgen.domain import Images


class Reduced(Drawing):
    @property
    def side(self) -> int:
        return min(REDUCED_SIDE, super().side)

    def masked(self, pixels: Images | Tensor, masks: Images | Tensor, objects: int) -> Tensor:
        """Pixels are picked and not averaged, so that no object's colour bleeds into its neighbour's mask."""
        pixels, masks = torch.as_tensor(pixels), torch.as_tensor(masks)
        kept = ((torch.arange(self.side, device=masks.device) + 0.5) * masks.shape[-1] / self.side).long()
        pixels = pixels.index_select(-3, kept).index_select(-2, kept)
        return super().masked(pixels, masks.index_select(-2, kept).index_select(-1, kept), objects)
