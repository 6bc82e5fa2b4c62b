"""A torch `Dataset` over stored episodes, for training outside `bench`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from envgen.errors import InputError, unknown
from envgen.storage.batch import PER_EPISODE, PER_TRANSITION
from envgen.storage.read import open_dataset

OBSERVED = ("state", "visible", "action", "action_id", "pixels", "masks")


class WindowDataset(Dataset[dict[str, Tensor]]):
    """Every run of `frames` consecutive frames that lies within one episode.

    An item maps column names to tensors in the stored types. Columns of frames have `frames` rows; those of
    transitions (`action`, `action_id`, `mechanism`, `context`, `event`) have the `frames - 1` between them.
    By default there are no labels, only states, actions and images.
    """

    def __init__(
        self, folder: Path | str, split: str = "train", frames: int = 2, columns: Iterable[str] | None = None
    ) -> None:
        self._data = open_dataset(folder)
        self.split, self.frames = split, frames
        stored = [name for name in self._data.column_names(split) if name not in PER_EPISODE]
        wanted = [columns] if isinstance(columns, str) else columns
        self.columns = [name for name in OBSERVED if name in stored] if wanted is None else list(wanted)
        for name in self.columns:
            if name not in stored:
                raise unknown("column", name, stored)

        index = self._data.columns(split, PER_EPISODE)
        longest = int(index["ep_len"].max())
        if not 1 <= frames <= longest:
            raise InputError(
                f"No episode of {split}.h5 holds a window of {frames} frames. Choose 1 to {longest}."
            )
        windows = np.maximum(index["ep_len"].astype(np.int64) - frames + 1, 0)
        self.skipped = int((windows == 0).sum())
        """How many episodes are shorter than a window."""
        self._ends = np.cumsum(windows)
        self._shifts = index["ep_offset"] - (self._ends - windows)
        # Finds the chunks now, so that loader workers inherit their places rather than each finding them.
        self._data.rows(split, [0], self.columns)

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        number = range(len(self))[index]
        start = number + self._shifts[np.searchsorted(self._ends, number, side="right")]
        window = self._data.rows(self.split, start + np.arange(self.frames), self.columns)
        return {
            name: torch.from_numpy(rows[:-1] if name in PER_TRANSITION else rows)
            for name, rows in window.items()
        }
