"""Exports to the replay buffer that C-SWM's loader reads (Kipf et al., 2020; github.com/tkipf/c-swm)."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from rich.filesize import decimal

from envgen.domain import Columns, Images
from envgen.errors import InputError, unknown
from envgen.progress import progress
from envgen.sizing import check_room
from envgen.storage.destination import Destination
from envgen.storage.manifest import FORMAT_VERSION, MANIFEST, read_manifest, seal
from envgen.storage.read import StoredDataset, open_dataset
from envgen.storage.write import new_file

EXPORT_MANIFEST = "export.json"
WARN_BYTES = 8 * 10**9


def export(
    folder: Path | str, out: Path | str | None = None, *, format: str = "cswm", force: bool = False
) -> Path:
    """Write each split in another project's layout, and return the new folder."""
    if format != "cswm":
        raise unknown("format", format, ["cswm"])
    data = open_dataset(folder)
    if not data.has_pixels:
        raise InputError(
            f"{data.folder} has no pixels, and C-SWM reads nothing else. Make it again with --pixels."
        )
    out = Path(f"{data.folder.resolve()}-{format}" if out is None else out)
    index = {split: data.columns(split, ["ep_len", "ep_offset"]) for split in data.splits}
    files = {split: f"{split}.h5" for split in data.splits}
    with Destination(out, files.values(), force, EXPORT_MANIFEST).staging() as staging:
        transitions = {split: int((own["ep_len"] - 1).sum()) for split, own in index.items()}
        sample = data.rows("train", index["train"]["ep_offset"][:8], ["pixels"])["pixels"]
        check_room(staging, 2 * sum(transitions.values()) * min(len(_deflate(frame)) for frame in sample))
        loaded = 2 * transitions["train"] * sample[0].size * np.dtype(np.float32).itemsize
        if loaded > WARN_BYTES:
            logging.getLogger(__name__).warning(
                "C-SWM's loader holds a whole file in memory: %s for train.h5. Its own data has --size 50.",
                decimal(loaded),
            )
        with progress("Episodes exported", sum(len(own["ep_len"]) for own in index.values())) as advance:
            for split, name in files.items():
                _write_split(staging / name, data, split, index[split], advance)
        checksums = {name: seal(staging / name) for name in files.values()}
        source = read_manifest(data.folder / MANIFEST)
        source.model_copy(update={"checksums": checksums}).write(staging / EXPORT_MANIFEST)
    return out


def _write_split(
    path: Path, data: StoredDataset, split: str, index: Columns, advance: Callable[[], None]
) -> None:
    has_actions = "action_id" in data.column_names(split)
    frame = (3, data.spec["size"], data.spec["size"])
    # The loader numbers the groups in the order in which it meets them, which would else be 0, 1, 10, 11.
    # h5py before 3.12 gives that order anyway, which changes no episode's content.
    with new_file(path, track_order=True) as file:
        file.attrs["metadata"] = json.dumps(
            {"format_version": FORMAT_VERSION, "export": "cswm", "split": split}
        )
        for episode, (offset, length) in enumerate(zip(index["ep_offset"], index["ep_len"], strict=True)):
            rows = range(offset, offset + length)
            chunks = [_deflate(data.rows(split, row, ["pixels"])["pixels"]) for row in rows]
            actions = data.rows(split, rows, ["action_id"])["action_id"] if has_actions else np.zeros(length)
            group = file.create_group(str(episode))
            group["action"] = actions[:-1].astype(np.int64)
            _store(group, "obs", frame, chunks[:-1])
            _store(group, "next_obs", frame, chunks[1:])
            advance()


def _deflate(pixels: Images) -> bytes:
    """The loader does not scale, so frames are stored as it wants them: channels first, from 0 to 1."""
    channels = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    return isal_zlib.compress(np.divide(channels, 255, dtype=np.float32).data, 1)


def _store(group: h5py.Group, name: str, frame: tuple[int, ...], chunks: list[bytes]) -> None:
    dataset = group.create_dataset(
        name, (len(chunks), *frame), np.float32, chunks=(1, *frame), compression="gzip"
    )
    for step, chunk in enumerate(chunks):
        dataset.id.write_direct_chunk((step, 0, 0, 0), chunk)
