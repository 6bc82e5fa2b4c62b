"""Streams batches into format 1's files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from envgen.domain import Domain
from envgen.storage.batch import Batch
from envgen.storage.manifest import FORMAT_VERSION, MANIFEST, Fingerprint, Manifest, seal

CHUNK_BYTES = 32 * 2**10
METADATA_CACHE_BYTES = 2**20


def write_dataset(folder: Path, domain: Domain[Any], batches: Iterable[Batch]) -> None:
    """Fill an empty folder from batches that come in order. dataset.json is written last."""
    fingerprint = Fingerprint()
    checksums = {}
    for split, group in groupby(batches, lambda batch: batch.split):
        path = folder / f"{split}.h5"
        _write_split(path, domain, group, fingerprint)
        checksums[path.name] = seal(path)
    for name, text in domain.side_files().items():
        (folder / name).write_bytes(text.encode())
        checksums[name] = seal(folder / name)
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        generator_version=domain.version,
        fingerprint=fingerprint.hexdigest(),
        checksums=checksums,
        spec=domain.spec.model_dump(mode="json"),
    )
    manifest.write(folder / MANIFEST)


def _write_split(path: Path, domain: Domain[Any], batches: Iterable[Batch], fingerprint: Fingerprint) -> None:
    split, size = path.stem, domain.spec.size
    frame_shapes = {"pixels": (size, size, 3), "masks": (size, size)}
    with new_file(path) as file:
        file.attrs["metadata"] = json.dumps(
            {
                "format_version": FORMAT_VERSION,
                "domain": domain.spec.domain,
                "split": split,
                "spec": domain.spec.model_dump(mode="json"),
                "names": domain.names(split).model_dump(),
            }
        )
        written = 0
        for batch in batches:
            lengths = batch.columns["ep_len"]
            columns = batch.columns | {"ep_offset": written + np.cumsum(lengths, dtype=np.int64) - lengths}
            fingerprint.update(split, columns)
            for name, values in columns.items():
                _append_rows(file, name, values)
            for name, chunks in batch.chunks.items():
                _append_chunks(file, name, frame_shapes[name], chunks)
            written += int(lengths.sum())


def _append_rows(file: h5py.File, name: str, values: np.ndarray) -> None:
    if name not in file:
        row = values.shape[1:]
        rows = max(1, CHUNK_BYTES // values[0].nbytes)
        file.create_dataset(name, (0, *row), values.dtype, maxshape=(None, *row), chunks=(rows, *row))
    dataset = file[name]
    start = len(dataset)
    dataset.resize(start + len(values), axis=0)
    dataset[start:] = values


def _append_chunks(file: h5py.File, name: str, frame: tuple[int, ...], chunks: list[bytes]) -> None:
    if name not in file:
        layout = {"maxshape": (None, *frame), "chunks": (1, *frame)}
        file.create_dataset(name, (0, *frame), np.uint8, compression="gzip", compression_opts=1, **layout)
    dataset = file[name]
    start = len(dataset)
    dataset.resize(start + len(chunks), axis=0)
    write, corner = dataset.id.write_direct_chunk, (0,) * len(frame)
    for row, chunk in enumerate(chunks, start):
        write((row, *corner), chunk)


@contextmanager
def new_file(path: Path, **options: Any) -> Iterator[h5py.File]:
    try:
        # HDF5 1.10's chunk index is an array, which is quicker to append to and to read than the older tree.
        with h5py.File(path, "w", libver=("v110", "v110"), locking=False, rdcc_nbytes=0, **options) as file:
            # Left alone, HDF5 keeps more of that index in memory as the file grows.
            config = file.id.get_mdc_config()
            config.set_initial_size = True
            config.initial_size = config.min_size = config.max_size = METADATA_CACHE_BYTES
            file.id.set_mdc_config(config)
            yield file
    except (RuntimeError, ValueError) as error:
        # h5py picks the exception by what HDF5 was doing. A failed system call shows only in the text.
        if failure := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(failure[1]), os.strerror(int(failure[1])), str(path)) from error
        raise
