"""Reads single rows straight from where HDF5 put them.

No HDF5 handle stays open, so a reader can be forked, pickled and shared between threads, and takes no lock.
"""

import os
from typing import Any, BinaryIO

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray


class ChunkIndex:
    """Where one column's chunks lie in its file."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.rows, *row_shape = dataset.shape
        self.row_shape, self.dtype = tuple(row_shape), dataset.dtype
        self.deflated = dataset.compression == "gzip"
        filters = dataset.id.get_create_plist().get_nfilters()
        if not dataset.chunks or dataset.chunks[1:] != self.row_shape or filters != self.deflated:
            raise ValueError(f"{dataset.name} is not chunked as format 1 asks")
        self.rows_per_chunk = dataset.chunks[0]
        if self.deflated and self.rows_per_chunk != 1:
            raise ValueError(f"{dataset.name} does not hold one frame a chunk")
        self.places = np.zeros((-(-self.rows // self.rows_per_chunk), 2), np.int64)

        def note(chunk: Any) -> None:
            self.places[chunk.chunk_offset[0] // self.rows_per_chunk] = chunk.byte_offset, chunk.size

        dataset.id.chunk_iter(note)
        if not self.places.all():
            raise ValueError(f"{dataset.name} has rows that were never written")

    def read(self, file: BinaryIO, rows: list[int]) -> NDArray[Any]:
        values = np.empty((len(rows), *self.row_shape), self.dtype)
        if not rows:
            return values
        target = values.data.cast("B")
        width = len(target) // len(rows)
        for slot, row in enumerate(rows):
            if not 0 <= row < self.rows:
                raise IndexError(f"Row {row} is outside 0 to {self.rows - 1}.")
            chunk, within = divmod(row, self.rows_per_chunk)
            offset, size = self.places[chunk].tolist()
            file.seek(offset + within * width, os.SEEK_SET)
            content = (
                isal_zlib.decompress(file.read(size), bufsize=width) if self.deflated else file.read(width)
            )
            target[slot * width : (slot + 1) * width] = content
        return values
