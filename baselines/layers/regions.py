"""Objects as regions of a frame's figure. Nothing here is learned, and nothing knows of a grid."""

from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import pad

from baselines.layers.resizing import resized

CORE = 0.6
"""The cover from which a pixel is well inside an object. Where two objects meet, it falls below this."""
OUTLINE, MOST_CORES = 8, 32
WITHIN_A_FRAME = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def find_objects(frames: Tensor, cover: Tensor, size: int, most: int) -> Tensor:
    """(batch, most, features): for each object, a 1, its centre in pixels, its colour, and its cover in a
    window of `size` pixels. The slots that are left over come last, and are all zeros."""
    centres, found = _centres(cover[:, 0].cpu().numpy(), size, most)
    corner = torch.from_numpy(np.rint(centres - (size - 1) / 2)).long().to(frames.device)
    rows, columns = (corner[..., None] + size + torch.arange(size, device=frames.device)).unbind(2)
    planes = pad(torch.cat([cover, frames], 1), (size,) * 4).movedim(1, -1)
    each = torch.arange(len(frames), device=frames.device)[:, None, None, None]
    outline, colors = planes[each, rows[..., None], columns[..., None, :]].flatten(2, 3).split([1, 3], -1)
    inside = outline**8 + 1e-9
    color = (inside * colors).sum(2) / inside.sum(2)
    centre = corner + (size - 1) / 2
    slots = torch.cat(
        [
            torch.ones_like(centre[..., :1]),
            centre,
            color,
            resized(outline.view(*corner.shape[:2], size, size), OUTLINE, "area").flatten(2),
        ],
        -1,
    )
    return slots * torch.from_numpy(found).to(slots)[..., None]


def usual_size(cover: Tensor) -> int:
    """A window, in pixels, that most objects fit into."""
    sides = [max(each.stop - each.start for each in box) for box in _cores(cover[:, 0].cpu().numpy())]
    return int(np.quantile(sides or [OUTLINE], 0.9)) + 2


def _cores(cover: np.ndarray) -> list[tuple[slice, ...]]:
    """The frame, the rows and the columns of each connected region that is well inside the figure."""
    return ndimage.find_objects(ndimage.label(cover > CORE, WITHIN_A_FRAME)[0])


def _parts(span: slice, size: int) -> list[tuple[float, float]]:
    """The first and last pixel of each object along a core. Two that touch all along a side have one core."""
    count = max(1, round((span.stop - span.start) / size))
    return [(span.start + size * each, span.stop - 1 - size * (count - 1 - each)) for each in range(count)]


def _centres(cover: np.ndarray, size: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each object's bounding box, (batch, most, 2), and whether there is such an object."""
    boxes = np.zeros((len(cover), MOST_CORES, 2, 2))
    counts = np.zeros(len(cover), int)
    for frame, rows, columns in _cores(cover):
        for (top, bottom), (left, right) in product(_parts(rows, size), _parts(columns, size)):
            if (place := counts[frame.start]) < MOST_CORES:
                boxes[frame.start, place] = (top, left), (bottom, right)
                counts[frame.start] += 1
    boxes = boxes[:, : max(most, counts.max())]
    real = np.arange(boxes.shape[1]) < counts[:, None]
    low = np.minimum(boxes[:, :, None, 0], boxes[:, None, :, 0])
    high = np.maximum(boxes[:, :, None, 1], boxes[:, None, :, 1])
    # Two cores are parts of one object if they fit into its window together.
    joined = ((high - low).max(-1) < size - 1) & real[:, None] | np.eye(boxes.shape[1], dtype=bool)
    first = real & (joined.argmax(-1) == np.arange(boxes.shape[1]))
    middle = (
        np.where(joined[..., None], low, np.inf).min(2) + np.where(joined[..., None], high, -np.inf).max(2)
    ) / 2
    order = np.argsort(~first, axis=1, kind="stable")[:, :most]
    return np.take_along_axis(middle, order[..., None], 1), np.take_along_axis(first, order, 1)
