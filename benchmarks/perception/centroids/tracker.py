"""The encoder for objects that move freely: a sub-pixel centroid, its change, and a code of the look.

The code is that of the object's kind, so it does not flicker between frames. An object that touches another,
or the frame's edge, is located by fitting the kinds' templates to its visible part.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.perception.centroids.ripple import learn_ripple, without_ripple
from benchmarks.perception.centroids.templates import Templates, learn_template
from benchmarks.perception.masks.frames import Frames
from benchmarks.perception.masks.regions import Regions
from benchmarks.perception.store import Tensors
from envgen.domain import Bools, Floats, Images, Ints
from envgen.errors import InputError

ALIKE = 0.15
"""Objects are of one kind when their summed colours differ by less than this share of the usual sum."""
TEMPLATE_PATCHES = 300
BORDER_TRUST = 0.01
"""An object's pixel beside another object may be a blend of the two."""
FAINT = 0.1
"""A sliver with less ink than this is too faint to place, and counts as unseen."""
FITS_AT_ONCE = 256


class Tracker:
    """A slot is (row, column, their change since the last frame, code). It reads no later frame."""

    def __init__(self, weights: Tensors) -> None:
        self.background, self.sums = weights["background"].numpy(), weights["sums"].numpy()
        self.crops, self.codes = weights["crops"], weights["codes"]
        """One masked patch of each kind of object, and that kind's code."""
        self.ripple = weights["ripple"].numpy()
        self.reach = self.crops.shape[1] // 2
        self.templates = Templates(weights["templates"], self.reach)

    @staticmethod
    def learn(frames: Frames, settings: Mapping[str, Any]) -> Tensors:
        pixels, masks = (
            np.concatenate(each) for each in zip(*frames.sample(settings["frames"]), strict=True)
        )
        bare = masks == 0
        background = pixels.sum(0, where=bare[..., None]) / np.maximum(bare.sum(0), 1)[..., None] / 255
        background = background.astype(np.float32)
        regions = Regions(pixels, masks, frames.objects)
        ink, centroid, sums = _measure(regions, background)
        ripple = _ripple(frames, background, settings["frames"])
        centroid = without_ripple(centroid, ripple)
        whole, centres = regions.whole(), centroid.round().astype(np.intp)
        if not whole.any():
            raise InputError(
                "No training frame shows an object clear of the others and of the frame's edge. "
                "Use data with more --episodes or a larger --size."
            )
        reach = regions.reach(centres, whole) + 1
        patches, offsets = regions.patches(ink, centres, reach)[whole], (centroid - centres)[whole]
        leaders = _leaders(sums[whole], settings["kinds"])
        kind = _nearest(sums[whole], sums[whole][leaders])
        members = [np.flatnonzero(kind == each)[:TEMPLATE_PATCHES] for each in range(len(leaders))]
        templates = np.stack([learn_template(patches[each], offsets[each]) for each in members])
        weights = {
            "background": background,
            "ripple": ripple,
            "sums": np.stack([sums[whole][each].mean(0) for each in members]),
            "templates": templates.astype(np.float32),
            "codes": _principal_codes(templates, settings["code"]).astype(np.float32),
            "crops": regions.patches(regions.color, centres, reach)[whole][leaders],
        }
        return {name: torch.from_numpy(value) for name, value in weights.items()}

    def encode(self, pixels: Images, masks: Images, objects: int, step: Ints) -> tuple[Tensor, Tensor]:
        """Slots (frames, objects, features) of whole episodes, in pixels, and whether each object is seen."""
        regions = Regions(pixels, masks, objects)
        _, position, sums = _measure(regions, self.background)
        position = without_ripple(position, self.ripple)
        whole, seen = regions.whole(), np.abs(sums).sum(1) > FAINT
        kind = np.where(whole & seen, _nearest(sums, self.sums), -1)
        known = _remember(kind.reshape(-1, objects), step).ravel()
        partial = np.flatnonzero(seen & ~whole)
        for start in range(0, len(partial), FITS_AT_ONCE):
            some = partial[start : start + FITS_AT_ONCE]
            centres = position[some].round().astype(np.intp)
            patches, trust = self._evidence(pixels, masks, *np.divmod(some, objects), centres)
            found, offset = self.templates.fit(patches, trust, torch.from_numpy(known[some]))
            kind[some], position[some] = found.numpy(), centres + offset.numpy()
        kind, seen = _remember(kind.reshape(-1, objects), step), seen.reshape(-1, objects)
        motion = _motion(position.reshape(-1, objects, 2), seen, kind >= 0, step, regions.size)
        codes = self.codes[kind] * torch.from_numpy(kind >= 0)[..., None]
        return torch.cat([torch.from_numpy(motion).float(), codes], -1), torch.from_numpy(seen)

    def _evidence(
        self, pixels: Images, masks: Images, frame: Ints, slot: Ints, centres: Ints
    ) -> tuple[Tensor, Tensor]:
        """The objects' patches less the background, and how far each pixel can be trusted."""
        size = masks.shape[1]
        wanted = centres[..., None] + np.arange(-self.reach, self.reach + 1)
        place = wanted.clip(0, size - 1)
        inside = (place == wanted)[:, 0, :, None] & (place == wanted)[:, 1, None, :]
        within = place[:, 0, :, None] * size + place[:, 1, None, :]
        index = frame[:, None, None] * size**2 + within
        label = masks.ravel().take(index)
        own = label == slot[:, None, None] + 1
        other = (label > 0) & ~own
        near = np.pad(other, ((0, 0), (1, 1), (1, 1)))
        near = near[:, :-2] | near[:, 1:-1] | near[:, 2:]
        near = near[..., :-2] | near[..., 1:-1] | near[..., 2:]
        trust = np.where(own & near, np.float32(BORDER_TRUST), np.float32(1)) * (inside & ~other)
        ink = _ink(pixels.reshape(-1, 3).take(index, axis=0), self.background, within) * own[..., None]
        return torch.from_numpy(ink).flatten(1, 2), torch.from_numpy(trust).flatten(1)


def _ink(color: Images, background: Floats, place: Ints) -> Floats:
    """What an object adds to the background. At its rim that is in proportion to the pixel's cover."""
    return color / np.float32(255) - background.reshape(-1, 3).take(place, axis=0)


def _measure(regions: Regions, background: Floats) -> tuple[Floats, Floats, Floats]:
    """Each pixel's ink, then each region's centroid by intensity and its summed ink."""
    ink = _ink(regions.color, background, regions.row * regions.size + regions.column)
    # The least weight gives a centroid to a sliver that is too faint to differ from the background.
    weight = np.abs(ink[:, 0]) + np.abs(ink[:, 1]) + np.abs(ink[:, 2]) + np.float32(1e-6)
    return ink, regions.centroid(weight), np.stack([regions.total(channel) for channel in ink.T], 1)


def _ripple(frames: Frames, background: Floats, count: int) -> Floats:
    rows = np.arange(min(count, len(frames)))
    regions = Regions(*frames.read(rows), frames.objects)
    centroids = _measure(regions, background)[1].reshape(len(rows), -1, 2)
    return learn_ripple(centroids, regions.whole().reshape(len(rows), -1), frames.step[rows])


def _nearest(sums: Floats, kinds: Floats) -> Ints:
    return np.square(sums[:, None] - kinds).sum(-1).argmin(1)


def _leaders(sums: Floats, most: int) -> list[int]:
    """One object of each kind: the next is always the one least like those already chosen."""
    leaders, alike = [0], ALIKE * np.median(np.linalg.norm(sums, axis=1))
    while len(leaders) < most:
        distance = np.linalg.norm(sums[:, None] - sums[leaders], axis=-1).min(1)
        if distance.max() <= alike:
            break
        leaders.append(int(distance.argmax()))
    return leaders


def _principal_codes(templates: Floats, most: int) -> Floats:
    """Each kind's coordinates along the templates' principal axes, with unit spread."""
    flat = templates.reshape(len(templates), -1)
    codes = np.linalg.svd(flat - flat.mean(0), full_matrices=False)[0] * np.sqrt(len(flat))
    return codes[:, : min(most, max(len(flat) - 1, 1))]


def _remember(kind: Ints, step: Ints) -> Ints:
    """Replaces each −1 in (frames, objects) by the object's last kind in the same episode, if it has one."""
    source = np.where((kind >= 0) | (step == 0)[:, None], np.arange(len(kind))[:, None], 0)
    return np.take_along_axis(kind, np.maximum.accumulate(source), 0)


def _motion(position: Floats, seen: Bools, met: Bools, step: Ints, size: int) -> Floats:
    """Position and velocity. An object that is lost coasts on; one that was never met waits off the frame."""
    position = np.where(seen[..., None], position, -size / 2)
    velocity = np.zeros_like(position)
    for now in range(1, step.max() + 1):
        rows = np.flatnonzero(step == now)
        before, followed = position[rows - 1], met[rows - 1, :, None]
        coasted = (before + velocity[rows - 1]).clip(-size / 2, 3 * size / 2)
        position[rows] = np.where(seen[rows, :, None], position[rows], coasted)
        velocity[rows] = (position[rows] - before) * followed
    return np.concatenate([position, velocity], -1)
