"""All that an encoder may see of a dataset: images, masks and where episodes begin."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from envgen.domain import Images, Ints
from envgen.storage.read import StoredDataset

PIXELS_AT_ONCE = 2**22


class Frames:
    """One split's frames, with the dataset's own masks."""

    def __init__(self, dataset: StoredDataset, split: str) -> None:
        self._dataset, self.split = dataset, split
        self.step: Ints = dataset.columns(split, ["step_idx"])["step_idx"]
        with dataset.hdf5(split) as file:
            self.objects: int = file["state"].shape[1]
        self.size: int = dataset.spec["size"]
        self.key: list[Any] = [dataset.checksums[f"{split}.h5"]]
        """What the frames depend on, for the cache."""

    def __len__(self) -> int:
        return len(self.step)

    def read(self, rows: Ints) -> tuple[Images, Images]:
        """Pixels and masks, in the shape that `rows` has."""
        return self._dataset.images(self.split, rows)

    def read_matched(self, rows: Ints) -> tuple[Images, Images]:
        """The same, with mask k + 1 on the stored object k. The evaluator needs that, and then shuffles."""
        return self.read(rows)

    def prepare(self) -> None:
        """Make the masks, where they are not the dataset's own."""

    def report(self) -> dict[str, tuple[float, int]]:
        """Scores of the masks, each with its sample count."""
        return {}

    def some_rows(self, count: int) -> Ints:
        """At most `count`, and the same in every run."""
        return np.sort(np.random.default_rng(0).permutation(len(self))[:count])

    def sample(self, count: int) -> Iterator[tuple[Images, Images]]:
        """The frames of `some_rows`, a few at a time."""
        rows = self.some_rows(count)
        for part in np.array_split(rows, min(len(rows), 1 + len(rows) * self.size**2 // PIXELS_AT_ONCE)):
            yield self.read(part)


def whole_episodes(step: Ints, size: int) -> list[Ints]:
    """All rows, a few whole episodes at a time."""
    starts = np.flatnonzero(step == 0)
    _, first = np.unique(starts * size**2 // PIXELS_AT_ONCE, return_index=True)
    return [np.arange(start, end) for start, end in pairwise([*starts[first], len(step)])]


def with_earlier(rows: Ints, step: Ints, lead: int) -> Ints:
    """(..., lead + 1): each row after those before it. An episode's first frame stands for earlier ones."""
    return rows[..., None] - np.minimum(np.arange(lead, -1, -1), step[rows, None])
