"""Shuffled batches of 224 px windows from `WindowDataset`, beside plain h5py reading the same ones."""

import tempfile
import time
from pathlib import Path

import click
import h5py
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

import envgen
from benchmarks.dataset import WindowDataset

FRAMES, BATCH = 2, 64
COLUMNS = ("pixels", "masks")


class PlainH5py(Dataset):
    """The usual way: one open file, its datasets looked up once, and a slice for each window."""

    def __init__(self, path: Path) -> None:
        file = h5py.File(path)
        self.columns = {name: file[name] for name in COLUMNS}
        spans = zip(file["ep_offset"][:], file["ep_len"][:], strict=True)
        self.starts = np.concatenate([offset + np.arange(length - FRAMES + 1) for offset, length in spans])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        start = self.starts[index]
        return {
            name: torch.from_numpy(column[start : start + FRAMES]) for name, column in self.columns.items()
        }


def frames_a_second(dataset: Dataset, batches: int) -> tuple[float, dict[str, torch.Tensor]]:
    loader = iter(DataLoader(dataset, BATCH, shuffle=True, generator=torch.Generator().manual_seed(0)))
    batch = next(loader)
    start = time.perf_counter()
    for _ in range(batches):
        batch = next(loader)
    return batches * BATCH * FRAMES / (time.perf_counter() - start), batch


@click.command(help=__doc__)
@click.option("--episodes", default=3000, help="Training episodes to read from.")
@click.option("--batches", default=200, help="Batches to time.")
def main(episodes: int, batches: int) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = envgen.generate(
            "blocks", Path(scratch, "data"), composition="sticky", episodes=episodes, eval_episodes=1
        )
        ours, our_batch = frames_a_second(WindowDataset(folder, frames=FRAMES, columns=COLUMNS), batches)
        plain, plain_batch = frames_a_second(PlainH5py(folder / "train.h5"), batches)
    assert all(torch.equal(our_batch[name], plain_batch[name]) for name in COLUMNS)
    print(f"pixels and masks, batches of {BATCH} windows of {FRAMES} frames, in one process:")
    print(
        f"  WindowDataset {ours:,.0f} frames/s, plain h5py {plain:,.0f} frames/s, {ours / plain:.1f}× faster"
    )


if __name__ == "__main__":
    main()
