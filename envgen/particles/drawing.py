"""Anti-aliased discs at sub-pixel positions. Only the patch round each disc is computed.

One step's acceleration moves a disc by a fraction of a pixel, which whole pixels would hide.
"""

from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from envgen.domain import Floats, Images, Ints
from envgen.particles.rules import COLORS, HALF_WIDTH

RGB = {"red": (255, 40, 40), "blue": (40, 100, 255), "green": (40, 220, 60)}
RADIUS = 1 / 16
"""As a share of the picture's side."""
FRAME_WIDTH = 2 * HALF_WIDTH / (1 - 2 * RADIUS)
"""In the box's units. A margin of one radius keeps a disc at the wall whole."""


def draw_discs(position: Floats, color: Ints, size: int) -> tuple[Images, Images]:
    """Pixels and masks for (frames, particles, 2) positions. x runs right and y down; later discs on top."""
    count, particles = color.shape
    pixels = np.zeros((count, size, size * 3), np.uint8)
    masks = np.zeros((count, size, size), np.uint8)
    radius = RADIUS * size
    side = min(ceil(2 * radius + 1), size)
    pixel_patches = sliding_window_view(pixels, (side, side * 3), axis=(1, 2), writeable=True)[:, :, ::3]
    mask_patches = sliding_window_view(masks, (side, side), axis=(1, 2), writeable=True)
    # A colour repeated along a patch's row lets numpy blend whole rows, not three channels at a time.
    inks = np.tile(np.array([RGB[name] for name in COLORS], np.uint16), side)[:, None, :]

    centre = (position.astype(np.float64) / FRAME_WIDTH + 0.5) * size
    corner = np.clip(np.floor(centre - radius), 0, size - side).astype(np.int64)
    squares = np.square((corner - centre)[..., None] + np.arange(side) + 0.5).astype(np.float32)
    for index in range(particles):
        distance = np.sqrt(squares[:, index, 0, None, :] + squares[:, index, 1, :, None])
        opacity = np.rint(255 * np.clip(radius + 0.5 - distance, 0, 1)).astype(np.uint16)
        place = (np.arange(count), corner[:, index, 1], corner[:, index, 0])
        mask_patches[place] = np.maximum(mask_patches[place], (opacity > 0) * np.uint8(index + 1))
        opacity = np.stack([opacity] * 3, axis=-1).reshape(count, side, side * 3)
        blend = pixel_patches[place] * (255 - opacity) + inks[color[:, index]] * opacity
        pixel_patches[place] = (blend + 127) // 255
    return pixels.reshape(count, size, size, 3), masks
