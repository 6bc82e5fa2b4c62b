"""Collects the metrics, curves and matrices of one evaluation, and averages them over shifts."""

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
    """A run on images has a picture of some current, predicted and true frames."""
    unreadable: str | None = None
    """If the probe cannot read positions, this says why, and the metrics that need positions are missing."""
    first_answers: Tensor | None = None
    """An exam keeps the outcome of its first adaptation here, so that a repeat can be compared with it."""
    leak: str | None = None
    """If one adaptation affected another, this says so, as a record's `leak` words it."""

    def add(self, name: str, value: float, samples: int) -> None:
        if not np.isfinite(value):  # Finite predictions can still overflow a decoder.
            raise Diverged(f"{name} is not finite")
        self.metrics[name], self.samples[name] = float(value), samples

    def add_mean(self, name: str, values: Tensor) -> None:
        """Adds the mean of one value for each sample. With no samples, nothing is added."""
        if len(values):
            self.add(name, float(values.double().mean()), len(values))

    def add_curve(self, name: str, values: Tensor) -> None:
        """Adds the mean of (samples, steps) values at each step, counted from 1. NaN values are skipped."""
        means = values.double().nanmean(0).tolist()
        self.curves[name] = {step: mean for step, mean in enumerate(means, 1) if not np.isnan(mean)}

    def add_with_curve(self, name: str, curve: dict[int, float], samples: int, curve_name: str = "") -> None:
        """Adds a curve, and its mean as the metric `name`. By default the curve has that name too."""
        self.curves[curve_name or name] = curve
        self.add(name, float(np.mean(list(curve.values()))), samples)

    def include(self, other: "Scores", prefix: str = "") -> None:
        for kind in ("metrics", "samples", "curves", "matrices"):
            getattr(self, kind).update({prefix + name: each for name, each in getattr(other, kind).items()})
        self.sheet = other.sheet if self.sheet is None else self.sheet

    def leave_out(self, stems: tuple[str, ...]) -> None:
        """Drops every metric and curve whose name starts with one of the stems."""
        for kept in (self.metrics, self.samples, self.curves):
            for name in [name for name in kept if name.startswith(stems)]:
                del kept[name]

    def add_shifts(self, parts: Mapping[str, "Scores"]) -> None:
        """Adds each shift's own value of the metrics in `BY_SHIFT`. Call `add_means` first."""
        for metric in (name for name in BY_SHIFT if name in self.metrics):
            for shift in (name for name in parts if name and metric in parts[name].metrics):
                self.add(of_shift(metric, shift), parts[shift].metrics[metric], parts[shift].samples[metric])

    def add_means(self, parts: Sequence["Scores"], pooled: Collection[str] = ()) -> None:
        """Adds each score's mean over the parts that have it.

        Parts count equally, except that a metric in `pooled` weighs each part by its number of samples.
        """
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
