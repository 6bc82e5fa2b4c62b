"""Time, memory and disk of generating data, each beside its baseline.

Every `envgen` figure is the whole command, start-up included. Memory is the peak of the resident sets summed
over all its processes, so shared libraries count once for each. Needs psutil and 3 GB of temporary disk.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path
from statistics import median

import click
import h5py
import psutil
from usage import children_seconds

import envgen
from envgen.particles.rules import CONDITIONS, MECHANISMS
from envgen.registry import SUMMARIES
from envgen.specs import make_domain

STICKY = ("blocks", "--composition", "sticky", "--objects", "5")


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor: float
    memory: int
    disk: int
    frames: int
    episodes: int

    def __str__(self) -> str:
        sizes = f"{self.memory / 1e6:.0f} MB of memory, {self.disk / 1e6:.0f} MB on disk"
        return (
            f"{self.frames:,} frames in {self.seconds:.1f} s ({self.processor:.1f} s of processor), {sizes}"
        )


def generate(out: Path, command: tuple[str, ...], scale: float, workers: int) -> Cost:
    spec = make_domain(command[0]).spec
    counts = {"--episodes": spec.episodes, "--eval-episodes": spec.eval_episodes}
    options = [f"{flag}={max(1, round(count * scale))}" for flag, count in counts.items()]
    shutil.rmtree(out, ignore_errors=True)
    program = Path(sys.executable).with_name("envgen")
    start, processor_start, peak = time.perf_counter(), children_seconds(), 0
    process = psutil.Popen(
        [program, command[0], *options, *command[1:], f"--workers={workers}", f"--out={out}"],
        stdout=subprocess.DEVNULL,
    )
    while process.returncode is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children()]))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
    seconds, processor = time.perf_counter() - start, children_seconds() - processor_start
    if process.returncode:
        raise SystemExit(process.returncode)
    splits = envgen.inspect(out)["splits"].values()
    disk = sum(path.stat().st_size for path in out.iterdir())
    return Cost(
        seconds,
        processor,
        peak,
        disk,
        *(sum(split[key] for split in splits) for key in ("frames", "episodes")),
    )


def h5py_gzip_seconds(folder: Path) -> float:
    """Only the time inside h5py's writes of the stored frames: no start-up, simulation or drawing."""
    data, seconds = envgen.open_dataset(folder), 0.0
    for split in data.splits:
        count = int(data.columns(split, ["ep_len"])["ep_len"].sum())
        with h5py.File(folder / "baseline.h5", "w") as file:
            for start in range(0, count, 64):
                rows = range(start, min(count, start + 64))
                for name, images in zip(("pixels", "masks"), data.images(split, rows), strict=True):
                    frame = images.shape[1:]
                    layout = {"chunks": (1, *frame), "compression": "gzip"}
                    dataset = file.require_dataset(name, (count, *frame), "u1", **layout)
                    before = time.perf_counter()
                    dataset[rows.start : rows.stop] = images
                    # HDF5 compresses a chunk only when it leaves the cache.
                    dataset.flush()
                    seconds += time.perf_counter() - before
    return seconds


def defaults(out: Path, scale: float) -> None:
    for command in [STICKY, *((name,) for name in SUMMARIES if name != STICKY[0])]:
        print(f"envgen {' '.join(command)}, two workers: {generate(out, command, scale, 2)}")


def gzip(out: Path, scale: float) -> None:
    cost = generate(out, STICKY, scale, 1)
    print(f"blocks, one worker: {cost}")
    seconds = h5py_gzip_seconds(out)
    print(f"  h5py's default gzip, writing alone: {seconds:.1f} s, {seconds / cost.seconds:.1f}× ours")


def workers(out: Path, scale: float) -> None:
    pairs = [[generate(out, STICKY, scale, count).seconds for count in (1, 2)] for _ in range(3)]
    one, two = (median(seconds) for seconds in zip(*pairs, strict=True))
    print(f"blocks, median of 3: {one:.1f} s with one worker, {two:.1f} s with two, {one / two:.2f}× faster")


def hockey(out: Path, scale: float) -> None:
    cost = generate(out, ("hockey",), scale, 1)
    print(f"hockey, one worker: {(cost.frames - cost.episodes) / cost.seconds:,.0f} ticks/s ({cost})")


def tenfold(out: Path, scale: float) -> None:
    small, large = (generate(out, STICKY, scale * factor, 2) for factor in (1, 10))
    print(f"blocks, two workers: {small}\n  ten times the data: {large}")
    print(f"  {large.seconds / small.seconds:.1f}× the time, {large.memory / small.memory:.2f}× the memory")


def worlds(out: Path, scale: float) -> None:
    print(f"worlds, one worker: {generate(out, ('worlds',), scale, 1)}")
    bare = ("worlds", "--no-pixels")
    usual = generate(out, bare, scale, 1)
    print(f"  without pictures: {usual}")
    print(f"  and ten times the episodes: {generate(out, bare, 10 * scale, 1)}")
    print(f"  and 150 training worlds: {generate(out, (*bare, '--train-worlds=150'), scale, 1)}")


def environments(out: Path, scale: float) -> None:
    pairs = product(product(MECHANISMS[1:], repeat=2), permutations(CONDITIONS[:-1], 2))
    listed = [[f"{c[0]}: {m[0]}", f"{c[1]}: {m[1]}", "else: straight"] for m, c in pairs]
    rules = out.with_name("rules.toml")
    for count in (6, 200):
        rules.write_text(f"[train]\nenvironments = {json.dumps(listed[:count])}")
        episodes = (f"--episodes={max(1, round(scale * 12_000 / count))}", "--eval-episodes=1")
        cost = generate(out, ("particles", f"--rules={rules}", "--no-pixels", *episodes), scale, 1)
        print(f"particles, one worker, {count} environments: {cost}")


PARTS = {part.__name__: part for part in (defaults, gzip, workers, hockey, tenfold, worlds, environments)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--scale", default=1.0, help="A share of the default episode counts, for a quick trial.")
def main(parts: tuple[str, ...], scale: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in parts or PARTS:
            PARTS[name](Path(scratch, "data"), scale)


if __name__ == "__main__":
    main()
