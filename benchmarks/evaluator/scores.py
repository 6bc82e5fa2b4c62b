"""What an evaluation collects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from benchmarks.model import Diverged
from envgen.domain import Images
from leaderboard.record import Matrix
from leaderboard.records.metrics import BY_SHIFT, of_shift


@dataclass
class Scores:
    metrics: dict[str, float] = field(default_factory=dict)
    samples: dict[str, int] = field(default_factory=dict)
    curves: dict[str, dict[int, float]] = field(default_factory=dict)
    matrices: dict[str, Matrix] = field(default_factory=dict)
    sheet: Images | None = None
    """Current, predicted and true frames, from a run on images."""
    unreadable: str | None = None
    """Why the metrics that need the probe are left out."""

    def add(self, name: str, value: float, samples: int) -> None:
        if not np.isfinite(value):  # Finite predictions can still overflow a decoder.
            raise Diverged(f"{name} is not finite")
        self.metrics[name], self.samples[name] = float(value), samples

    def add_mean(self, name: str, values: Tensor) -> None:
        """The mean of one value a sample. With no samples there is no score."""
        if len(values):
            self.add(name, float(values.double().mean()), len(values))

    def add_curve(self, name: str, values: Tensor) -> None:
        """The mean of (samples, steps) at each step, from 1. NaN marks what is not scored."""
        means = values.double().nanmean(0).tolist()
        self.curves[name] = {step: mean for step, mean in enumerate(means, 1) if not np.isnan(mean)}

    def include(self, other: "Scores", prefix: str = "") -> None:
        for kind in ("metrics", "samples", "curves", "matrices"):
            getattr(self, kind).update({prefix + name: each for name, each in getattr(other, kind).items()})
        self.sheet = other.sheet if self.sheet is None else self.sheet

    def leave_out(self, stems: tuple[str, ...]) -> None:
        """Drop the metrics and curves whose names begin so."""
        for kept in (self.metrics, self.samples, self.curves):
            for name in [name for name in kept if name.startswith(stems)]:
                del kept[name]

    def add_shifts(self, parts: Mapping[str, "Scores"]) -> None:
        """After `add_means`: each shift's own value of the metrics that are given by shift."""
        for metric in (name for name in BY_SHIFT if name in self.metrics):
            for shift in (name for name in parts if name and metric in parts[name].metrics):
                self.add(of_shift(metric, shift), parts[shift].metrics[metric], parts[shift].samples[metric])

    def add_means(self, parts: Sequence["Scores"], pooled: Collection[str] = ()) -> None:
        """Each score averaged over the parts that have it: equally or, if `pooled`, by their samples."""
        for name in dict.fromkeys(name for part in parts for name in part.metrics):
            values, samples = zip(
                *((p.metrics[name], p.samples[name]) for p in parts if name in p.metrics), strict=True
            )
            self.add(
                name, float(np.average(values, weights=samples if name in pooled else None)), sum(samples)
            )
        for name in dict.fromkeys(name for part in parts for name in part.curves):
            curves = [part.curves[name] for part in parts if name in part.curves]
            shared = [step for step in curves[0] if all(step in curve for curve in curves)]
            self.curves[name] = {step: float(np.mean([curve[step] for curve in curves])) for step in shared}
        sheets = [part.sheet for part in parts if part.sheet is not None]
        self.sheet = sheets[0] if sheets else self.sheet
