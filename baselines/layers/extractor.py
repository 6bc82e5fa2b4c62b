"""C-SWM's own perception: one feature map an object, each encoded by a shared network."""

from torch import Tensor, nn

from baselines.layers.resizing import resized

SIDE, PATCH = 64, 8
"""Frames are averaged down to SIDE pixels, and each PATCH × PATCH block becomes one cell of a map."""
CHANNELS = 32


class ObjectExtractor(nn.Module):
    def __init__(self, channels: int, slots: int, width: int, features: int) -> None:
        super().__init__()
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
            nn.Linear(width, features),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, channels, height, width) → (batch, slots, features)."""
        return self.encoder(self.maps(resized(pixels, SIDE, "area")).flatten(2))
