"""The slot autoencoder at a size that a CPU can train. It is frozen, and its slots hold no centroid."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from benchmarks.perception.learned.neural import Neural
from benchmarks.perception.learned.resnet import SlotAutoencoder
from benchmarks.perception.settings import REDUCED_SIDE
from benchmarks.precision import exact_convolutions
from envgen.domain import Images


class Reduced(Neural):
    network: SlotAutoencoder

    @property
    def side(self) -> int:
        return min(REDUCED_SIDE, super().side)

    def masked(self, pixels: Images | Tensor, masks: Images | Tensor, objects: int) -> Tensor:
        """Pixels are picked and not averaged, so that no object's colour bleeds into its neighbour's mask."""
        pixels, masks = torch.as_tensor(pixels), torch.as_tensor(masks)
        kept = ((torch.arange(self.side, device=masks.device) + 0.5) * masks.shape[-1] / self.side).long()
        pixels = pixels.index_select(-3, kept).index_select(-2, kept)
        return super().masked(pixels, masks.index_select(-2, kept).index_select(-1, kept), objects)

    @torch.no_grad()
    def decode(self, slots: Tensor) -> Tensor:
        with exact_convolutions(self.device):
            drawn = self.network.decode(slots.to(self.device) * self.spread + self.centre)
        return interpolate(drawn, super().side, mode="bilinear").clamp(0, 1).movedim(1, -1).cpu()
