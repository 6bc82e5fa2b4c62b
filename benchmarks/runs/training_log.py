"""Keeps what a model writes while it trains: its curves, and a scratch folder that outlives a killed run."""

import json
import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
import torch

from benchmarks.data.windows import Tally
from envgen.errors import InputError

MOST_CURVES, MOST_POINTS, LONGEST_NAME = 50, 200, 100
FIT = 0

Files = dict[str, str]


class TrainingLog:
    """Implements `setup.log` and `setup.scratch`.

    Nothing reaches the disk until a model asks for its scratch folder. From then on, each entry is also
    appended to a file beside that folder, so that a resumed run has the curves, the counts and the input
    files of the whole run.
    """

    def __init__(self, folder: Path, signature: str = "") -> None:
        """`signature` is a hash of the settings and the data. Saved progress is of no use once it changes."""
        self.files: Files = {}
        """The files that the model has read in any attempt. A resumed model need not read them again."""
        self._folder, self._signature = folder, signature
        self._file, self._scratch = folder / "journal.jsonl", folder / "scratch"
        self._aside = folder / "aside"
        self._curves: dict[str, dict[int, float]] = {}
        self._on_disk = False
        self._started: float | None = None
        self._earlier_seconds = 0.0
        self._owner = FIT
        """The call whose files are in the scratch folder. Adaptations are numbered from 1."""
        self.drawn, self.resumed = Tally(), 0

    def resume(self, has_weights: bool, are_unchanged: Callable[[Files], bool]) -> bool:
        """Returns whether the run can go on from what an earlier attempt left. If not, that is deleted."""
        entries = self._stored()
        files = {name: found for entry in entries for name, found in entry.get("files", {}).items()}
        trained = any("trained" in entry or entry.get("owner", FIT) != FIT for entry in entries)
        usable = entries[:1] == [{"signature": self._signature}] and (has_weights or not trained)
        has_progress = any(self._scratch.glob("*")) or any(self._aside.glob("*/*"))
        if not (usable and has_progress and are_unchanged(files)):
            self.remove()
            return False
        for entry in entries:
            for name, step, value in entry.get("points", ()):
                self._curves.setdefault(name, {})[step] = value
            self._earlier_seconds = entry.get("seconds", self._earlier_seconds)
            self.drawn.windows = entry.get("windows", self.drawn.windows)
            self._owner = entry.get("owner", self._owner)
        self.resumed, self._on_disk = 1 + sum("resumed" in entry for entry in entries), True
        self.files |= files
        self._append({"resumed": True})
        self._hand_scratch_to(FIT)
        return True

    @contextmanager
    def training(self) -> Iterator[None]:
        """Times the training. Points are kept only in this block, as each adaptation starts from step 0."""
        self._started = time.perf_counter()
        try:
            yield
        finally:
            self._earlier_seconds, self._started = self.seconds, None

    def add_files(self, files: Files) -> None:
        self.files |= files
        self._append({"files": files})

    def mark_trained(self) -> None:
        self._append({"trained": True})

    @property
    def seconds(self) -> float:
        """The time spent on training, over all attempts."""
        return self._earlier_seconds + (0 if self._started is None else time.perf_counter() - self._started)

    def log(self, step: int, values: Mapping[str, SupportsFloat]) -> None:
        if not isinstance(step, Integral) or not 0 <= int(step) < 2**63:
            raise InputError(f"setup.log() was given the step {step!r:.40}. Give a whole number, 0 or more.")
        points = [(name, int(step), _number(name, value)) for name, value in values.items()]
        # A loss that is not finite is the model's to act on, and JSON cannot hold it.
        points = [point for point in points if math.isfinite(point[2])]
        if self._started is None:
            return
        for name, at, value in points:
            self._curves.setdefault(name, {})[at] = value
        if len(self._curves) > MOST_CURVES:
            raise InputError(f"A record keeps at most {MOST_CURVES} training curves. Log fewer names.")
        self._append_points(points)

    def scratch(self) -> Path:
        self._scratch.mkdir(parents=True, exist_ok=True)
        if not self._on_disk:
            self._on_disk = True
            self._append({"signature": self._signature})
            self._append({"owner": self._owner})
            self.add_files(self.files)
            self._append_points(
                [(name, *point) for name, curve in self._curves.items() for point in curve.items()]
            )
        return self._scratch

    def begin_adaptation(self) -> None:
        """Sets aside what is in the scratch folder, so that no adaptation resumes from another's files.

        Adaptations come in a fixed order, so each finds its own files again when a killed run goes on.
        """
        self._hand_scratch_to(self._owner + 1)

    def curves(self) -> dict[str, dict[int, float]]:
        """Returns each curve, thinned to evenly spread points that include its first and its last."""
        thinned = {}
        for name, curve in self._curves.items():
            steps = sorted(curve)
            kept = np.linspace(0, len(steps) - 1, min(len(steps), MOST_POINTS)).round().astype(int)
            thinned[name] = {steps[index]: curve[steps[index]] for index in kept}
        return thinned

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _hand_scratch_to(self, owner: int) -> None:
        """The folder's path never changes, as a model may keep it. A kill between these steps is safe."""
        if self._on_disk:
            self._aside.mkdir(exist_ok=True)
            if self._scratch.exists():
                self._scratch.rename(self._aside / str(self._owner))
            self._append({"owner": owner})
            (self._aside / str(owner)).mkdir(exist_ok=True)
            (self._aside / str(owner)).rename(self._scratch)
        self._owner = owner

    def _append_points(self, points: list[tuple[str, int, float]]) -> None:
        self._append({"points": points, "seconds": self.seconds, "windows": self.drawn.windows})

    def _append(self, entry: dict[str, Any]) -> None:
        if self._on_disk:
            # The break comes first, so that a line which a kill cut short does not spoil the next.
            with suppress(OSError), self._file.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps(entry))

    def _stored(self) -> list[dict[str, Any]]:
        entries = []
        with suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):
                    entries.append(json.loads(line))
        return entries


def _number(name: str, value: SupportsFloat) -> float:
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(
            f"The name of a training curve must be one line of at most {LONGEST_NAME} characters."
        )
    try:
        return float(value.detach() if isinstance(value, torch.Tensor) else value)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(
            f"setup.log() was given {name}={value!r:.40}. Give one number for each name."
        ) from error
