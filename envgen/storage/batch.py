"""A worker's job: simulate some episodes, draw them, and compress the frames."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import isal_zlib

from envgen.domain import Columns, Domain, Images
from envgen.storage.manifest import IMAGES

TYPES = {
    "ep_len": np.int32,
    "ep_offset": np.int64,
    "episode_idx": np.int32,
    "step_idx": np.int32,
    "env_id": np.int32,
    "state": np.float32,
    "visible": np.int8,
    "color": np.int8,
    "shape": np.int8,
    "action": np.float32,
    "action_id": np.int16,
    "mechanism": np.int8,
    "context": np.int8,
    "event": np.int8,
    "novel": np.int8,
    "look": np.float32,
    "pixels": np.uint8,
    "masks": np.uint8,
}
PER_EPISODE = ("ep_len", "ep_offset")
PER_TRANSITION = ("action", "action_id", "mechanism", "context", "event", "novel")
"""These say what happens next, so they are blank in an episode's last row."""

# Frames are drawn this many bytes at a time, so that they are compressed while still in the cache.
DRAW_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Batch:
    split: str
    columns: Columns
    """All non-image columns but `ep_offset`, which depends on the batches before."""
    chunks: dict[str, list[bytes]]
    """Each image column's frames, deflated."""


def make_batch(domain: Domain[Any], split: str, episodes: range) -> Batch:
    simulated = domain.simulate(split, episodes)
    columns = {name: np.ascontiguousarray(values, TYPES[name]) for name, values in simulated.items()}
    recorded = {name: columns.pop(name) for name in IMAGES if name in columns}
    columns |= index_columns(domain, split, episodes, columns["ep_len"])
    if not domain.spec.pixels:
        return Batch(split, columns, {})
    chunks: dict[str, list[bytes]] = {name: [] for name in IMAGES}
    stride = max(1, DRAW_BYTES // (4 * domain.spec.size**2))
    for start in range(0, len(columns["state"]), stride):
        rows = slice(start, start + stride)
        images = [recorded[name][rows] for name in IMAGES] if recorded else domain.draw(frames(columns, rows))
        for name, stack in zip(IMAGES, images, strict=True):
            chunks[name] += deflate(stack)
    return Batch(split, columns, chunks)


def deflate(images: Images) -> list[bytes]:
    """Each frame as HDF5's standard filter would store it. ISA-L is several times quicker than zlib."""
    return [isal_zlib.compress(frame.data, 1) for frame in np.ascontiguousarray(images, np.uint8)]


def index_columns(domain: Domain[Any], split: str, episodes: range, lengths: Any) -> Columns:
    """The columns that follow from the episodes' numbers and lengths."""
    steps = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return {
        "episode_idx": np.repeat(np.array(episodes, np.int32), lengths),
        "step_idx": steps.astype(np.int32),
        "env_id": np.repeat(domain.environments(split, episodes).astype(np.int32), lengths),
    }


def frames(columns: Columns, rows: Any) -> Columns:
    """Some rows of the per-frame columns."""
    return {name: values[rows] for name, values in columns.items() if name not in PER_EPISODE}
