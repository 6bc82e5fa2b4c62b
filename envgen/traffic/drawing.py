"""Anti-aliased frames: a still road, with one small patch blended in for each object."""

from functools import cache
from math import ceil

import numpy as np

from envgen.domain import Floats, Images, Ints
from envgen.traffic.scene import (
    CAR_LENGTH,
    CAR_WIDTH,
    COLOR,
    LAMP_RADIUS,
    LANE_WIDTH,
    LANES,
    LIGHT,
    POSITION,
    WIDTH,
)

PALETTE = np.array([(255, 128, 0), (30, 90, 255), (0, 200, 40), (255, 240, 0), (235, 15, 15)], np.uint8)
"""In the order of `scene.COLORS`. The road has only greys, so that a colour always means an object."""
VERGE, ASPHALT, PAINT = 24, 64, 150
LINE_WIDTH, DASH_LENGTH, DASH_PERIOD = 0.3, 2.5, 5.0


def draw(state: Floats, size: int) -> tuple[Images, Images]:
    """Pixels and masks for (frames, 3, features) states."""
    pixels = np.repeat(_road(size)[None], len(state), axis=0)
    masks = np.zeros(pixels.shape[:3], np.uint8)
    scale = size / WIDTH
    for car in range(LIGHT):
        x, y = _to_pixels(state[:, car, POSITION], size)
        columns, across = _span(x, CAR_LENGTH / 2 * scale, size)
        rows, down = _span(y, CAR_WIDTH / 2 * scale, size)
        cover = down[:, :, None] * across[:, None, :]
        _blend(pixels, masks, rows, columns, cover, state[:, car], car)
    draw_lamp(pixels, masks, state)
    return pixels, masks


def draw_lamp(pixels: Images, masks: Images, state: Floats) -> None:
    """Add the light to these frames, as a disc of its current colour."""
    size = pixels.shape[1]
    x, y = _to_pixels(state[:, LIGHT, POSITION], size)
    reach = LAMP_RADIUS * size / WIDTH + 0.5
    (columns, across), (rows, down) = _span(x, reach, size), _span(y, reach, size)
    dx, dy = columns + 0.5 - x[:, None], rows + 0.5 - y[:, None]
    cover = np.clip(reach - np.sqrt(dy[:, :, None] ** 2 + dx[:, None, :] ** 2), 0, 1)
    cover *= (down > 0)[:, :, None] & (across > 0)[:, None, :]
    _blend(pixels, masks, rows, columns, cover, state[:, LIGHT], LIGHT)


def _to_pixels(position: Floats, size: int) -> Floats:
    return (position.astype(np.float64).T / WIDTH + 0.5) * size


def _overlap(pixel: Ints, low: Floats | float, high: Floats | float) -> Floats:
    """The share of each pixel that lies between `low` and `high`."""
    return np.maximum(np.minimum(pixel + 1, high) - np.maximum(pixel, low), 0)


def _span(centre: Floats, reach: float, size: int) -> tuple[Ints, Floats]:
    """Along one axis, the pixels within `reach` of each centre and how far each is covered in the frame."""
    low, high = centre[:, None] - reach, centre[:, None] + reach
    pixel = np.floor(low).astype(int) + np.arange(ceil(2 * reach) + 1)
    return pixel, _overlap(pixel, np.maximum(low, 0), np.minimum(high, size))


def _blend(
    pixels: Images, masks: Images, rows: Ints, columns: Ints, cover: Floats, state: Floats, index: int
) -> None:
    """Paint object `index` over each frame's patch, as far as it covers each pixel."""
    frame, row, column = touched = np.nonzero(cover)
    where = frame, rows[frame, row], columns[frame, column]
    color = PALETTE[state[:, COLOR].argmax(axis=-1)][frame]
    under = pixels[where].astype(np.float32)
    pixels[where] = np.rint(under + cover[touched].astype(np.float32)[:, None] * (color - under))
    masks[where] = index + 1


@cache
def _road(size: int) -> Images:
    def band(centre: float, width: float) -> Floats:
        low, high = ((centre + side * width / 2) / WIDTH + 0.5 for side in (-1, 1))
        return _overlap(np.arange(size), low * size, high * size)

    dash_centres = np.arange((DASH_PERIOD - WIDTH) / 2, WIDTH / 2, DASH_PERIOD)
    dashes = np.sum([band(x, DASH_LENGTH) for x in dash_centres], axis=0)
    dividers = np.sum([band(y + LANE_WIDTH / 2, LINE_WIDTH) for y in LANES[:-1]], axis=0)
    grey = VERGE + (ASPHALT - VERGE) * band(0, len(LANES) * LANE_WIDTH)[:, None]
    grey = grey + (PAINT - ASPHALT) * np.outer(dividers, dashes)
    return np.repeat(np.rint(grey).astype(np.uint8)[..., None], 3, axis=-1)
