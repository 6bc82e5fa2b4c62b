"""Checks a stored dataset against its checksums, the format and its domain's rules."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from envgen.domain import Columns, Domain
from envgen.errors import InputError
from envgen.progress import progress
from envgen.sizing import BATCH_STORED_BYTES
from envgen.storage.batch import PER_EPISODE, frames
from envgen.storage.invariants import layout_faults, value_faults
from envgen.storage.manifest import IMAGES, MANIFEST, Fingerprint, checksum
from envgen.storage.read import StoredDataset, dataset_folder

SAMPLED_FRAMES = 64
MOST_FAULTS_A_FILE = 10


@dataclass
class _Seen:
    """What is kept of the episodes as they stream past."""

    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    starts: dict[str, Columns] = field(default_factory=dict)
    digests: dict[str, list[bytes]] = field(default_factory=dict)


def verify(folder: Path | str) -> list[str]:
    """The dataset's faults, a sentence each. An empty list means that it is sound."""
    folder = dataset_folder(folder)
    try:
        data = StoredDataset(folder)
        domain = data.domain
    except InputError as error:
        return [str(error)]
    faults = list(_checksum_faults(data))
    if data.generator_version != domain.version:
        versions = f"version {data.generator_version} of its generator, and this is version {domain.version}"
        return [*faults, f"The data came from {versions}, which cannot replay it. Make the data again."]

    seen = _Seen()
    total = sum(domain.episode_count(split) for split in domain.splits)
    with progress("Episodes checked", total) as advance:
        for split in domain.splits:
            if split not in data.splits:
                continue
            try:
                found = _split_faults(data, split, seen, advance)
            except InputError as error:
                faults.append(str(error))
                continue
            faults += [f"{split}.h5: {fault}" for fault in found[:MOST_FAULTS_A_FILE]]
            if len(found) > MOST_FAULTS_A_FILE:
                faults.append(f"{split}.h5: and {len(found) - MOST_FAULTS_A_FILE:,} more faults.")
    if len(seen.starts) == len(domain.splits):
        if seen.fingerprint.hexdigest() != data.fingerprint:
            faults.append(f"The columns do not have the fingerprint in {MANIFEST}.")
        faults += _shared_episodes(domain, seen.digests)
        try:
            faults += domain.check_splits(data.folder, seen.starts)
        except (OSError, ValueError, LookupError, TypeError) as error:
            faults.append(f"The splits cannot be compared: {error}")
    return faults


def _checksum_faults(data: StoredDataset) -> Iterator[str]:
    needed = [*(f"{split}.h5" for split in data.domain.splits), *data.domain.side_files()]
    yield from (f"{name}: {MANIFEST} does not list it." for name in needed if name not in data.checksums)
    for name, expected in data.checksums.items():
        if not (data.folder / name).is_file():
            yield f"{name}: the file is missing."
        elif checksum(data.folder / name) != expected:
            yield f"{name}: the checksum is not the one in {MANIFEST}, so the file was changed or cut short."


def _split_faults(data: StoredDataset, split: str, seen: _Seen, advance: Callable[[int], None]) -> list[str]:
    domain = data.domain
    with data.hdf5(split) as file:
        if faults := layout_faults(file, domain, split):
            return faults
    if data.names(split) != domain.names(split):
        faults.append("Its `names` are not the domain's.")
    starts, digests = [], []
    for episodes, columns in _batches(data, split):
        seen.fingerprint.update(split, columns)
        starts.append(frames(columns, columns["ep_offset"] - columns["ep_offset"][0]))
        digests += _digests(columns)
        # Domains count rows from the batch's first, and may rely on values being in range.
        columns["ep_offset"] -= columns["ep_offset"][0]
        faults += value_faults(domain, split, episodes, columns) or domain.check(split, episodes, columns)
        advance(len(episodes))
    seen.starts[split] = {name: np.concatenate([start[name] for start in starts]) for name in starts[0]}
    seen.digests[split] = digests
    return faults or (_image_faults(data, split) if data.has_pixels else [])


def _batches(data: StoredDataset, split: str) -> Iterator[tuple[range, Columns]]:
    with data.hdf5(split) as file:
        stored: dict[str, h5py.Dataset] = {name: file[name] for name in file if name not in IMAGES}
        bounds = np.append(file["ep_offset"][:], len(file["state"]))
        everything = range(len(bounds) - 1)
        size = max(
            1, BATCH_STORED_BYTES * len(everything) // sum(column.nbytes for column in stored.values())
        )
        for start in everything[::size]:
            episodes = everything[start : start + size]
            rows = slice(bounds[start], bounds[episodes.stop])
            own = slice(start, episodes.stop)
            yield episodes, {name: stored[name][own if name in PER_EPISODE else rows] for name in stored}


def _image_faults(data: StoredDataset, split: str) -> list[str]:
    count = int(data.columns(split, ["ep_len"])["ep_len"].sum())
    names = [name for name in data.column_names(split) if name not in PER_EPISODE]
    for row in np.unique(np.linspace(0, count - 1, SAMPLED_FRAMES, dtype=np.int64)):
        frame = data.rows(split, [row], names)
        pixels, masks = frame.pop("pixels"), frame.pop("masks")
        place = f"Episode {frame['episode_idx'][0]}, step {frame['step_idx'][0]}"
        if masks.max() > frame["state"].shape[1]:
            return [f"{place}: the mask names an object that does not exist."]
        if data.domain.replayable and not all(map(np.array_equal, (pixels, masks), data.domain.draw(frame))):
            return [f"{place}: the image does not show the state."]
    return []


def _digests(columns: Columns) -> list[bytes]:
    """One for each episode, of all that a model can see in it."""
    bounds = np.cumsum(columns["ep_len"])[:-1]
    parts = [np.split(columns[name], bounds) for name in ("state", "action_id") if name in columns]
    return [
        hashlib.sha256(b"".join(map(np.ndarray.tobytes, part))).digest() for part in zip(*parts, strict=True)
    ]


def _shared_episodes(domain: Domain[Any], digests: dict[str, list[bytes]]) -> Iterator[str]:
    first: dict[bytes, tuple[str, int]] = {}
    for split, own in digests.items():
        for episode, digest in enumerate(own):
            other, twin = first.setdefault(digest, (split, episode))
            if other != split and not _chance_twin(domain, digest, {other: twin, split: episode}):
                yield f"{split}.h5: episode {episode} is the same as episode {twin} of {other}.h5."
                break


def _chance_twin(domain: Domain[Any], digest: bytes, places: dict[str, int]) -> bool:
    """On a grid, short episodes of the training compositions can coincide though each has its own seed."""
    if set(places) != {"train", "val"} or not domain.layout.moves or not domain.replayable:
        return False
    return all(_digests(domain.simulate(split, range(i, i + 1))) == [digest] for split, i in places.items())
