"""A row: the seeds of one run, and what they give together."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from leaderboard.record import Record
from leaderboard.records.checks import Versions
from leaderboard.records.learning import is_mastery, is_reference, mastery_metric
from leaderboard.records.metrics import Direction, declared
from leaderboard.statistics.differences import Difference, Sample, difference
from leaderboard.statistics.intervals import Estimate, estimate

Reader = Callable[[Record], float | None]
"""Reads one figure from a record that has it."""


@dataclass(eq=False)
class Row:
    records: list[Record]
    """One for each seed, in order."""
    yours: bool = False
    """Set on a user's runs when they stand beside the published ones."""
    earlier: bool = False
    """Set where the task or the protocol has had a new version since."""
    earlier_model: bool = False
    """Set where the model has had a new version since."""
    ambiguous: bool = False
    """Set when another row of the table has the same model and label."""
    alias: str = ""
    """What the user asked to see in place of the model and its label."""
    _samples: dict[str, Sample] = field(default_factory=dict, init=False, repr=False)

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def entrant(self) -> str:
        return self.first.model + (" (yours)" if self.yours else "")

    @property
    def tag(self) -> str:
        return f" [{self.first.label}]" if self.first.label else ""

    @property
    def title(self) -> str:
        """The name without what tells it from its namesakes."""
        return self.alias or self.entrant + self.tag

    @property
    def name(self) -> str:
        return self.title + (f" #{self.first.key[:6]}" if self.ambiguous else "")

    @property
    def seeds(self) -> str:
        """Such as 2/3 where one of three has no score."""
        return f"{len(self.finished)}/{len(self.records)}" if self.diverged else str(len(self.records))

    @cached_property
    def finished(self) -> list[Record]:
        """Those that have the headline. The others diverged, or the probe could not read them."""
        return [record for record in self.records if record.headline.metric in record.metrics]

    @property
    def diverged(self) -> int:
        return len(self.records) - len(self.finished)

    @property
    def reference(self) -> bool:
        return is_reference(self.first)

    @cached_property
    def mastered(self) -> bool | None:
        """Whether it has mastered training. None where that is not asked, or its records do not tell."""
        metric = mastery_metric(self.first)
        return is_mastery(self.scores[metric].mean) if metric and metric in self.scores else None

    @property
    def short_of_mastery(self) -> bool:
        return self.mastered is False

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        names = {name for record in self.records for name in record.metrics}
        return {name: score for name in names if (score := self.score(name))}

    def score(self, metric: str) -> Estimate | None:
        return self.measure(lambda record: record.metrics.get(metric))

    def measure(self, value: Reader) -> Estimate | None:
        sample = self.sample(value)
        score = estimate(list(sample.values.values()), sample.failures)
        if score and self.first.folds > 1:
            return replace(score, seeds=sum(value(record) is not None for record in self.records))
        return score

    def sample(self, value: Reader) -> Sample:
        """Seeds of one fold share their data, so each fold counts once."""
        found = [(record, each) for record in self.records if (each := value(record)) is not None]
        failures = sum(
            value(record) is None for record in self.records if record.headline.metric not in record.metrics
        )
        if self.first.folds == 1:
            return Sample({record.seed: each for record, each in found}, failures)
        folds = defaultdict(list)
        for record, each in found:
            folds[record.fold].append(each)
        return Sample({fold: fmean(folds[fold]) for fold in sorted(folds)}, failures)

    def pairs(self, own: Sample, other: Sample) -> bool:
        """Whether two samples of this row's table are compared seed by seed, or fold by fold."""
        if self.first.folds > 1:
            return True
        # A seed picks the episodes to adapt on. A row that does not vary has nothing to pair.
        shared = len(own.values.keys() & other.values.keys())
        return self.first.protocol == "adaptation" and shared > 1 and own.moments[1] > 0 < other.moments[1]

    def against(self, other: "Row", metric: str, direction: Direction) -> Difference | None:
        own, theirs = self._sample_of(metric), other._sample_of(metric)
        return difference(own, theirs, declared(metric), direction, self.pairs(own, theirs))

    def _sample_of(self, metric: str) -> Sample:
        if metric not in self._samples:
            self._samples[metric] = self.sample(lambda record: record.metrics.get(metric))
        return self._samples[metric]

    def curve(self, name: str, training: bool = False) -> dict[int, Estimate]:
        def points(record: Record) -> dict[int, float]:
            return (record.training.curves if training else record.curves).get(name, {})

        def point(step: int) -> Estimate | None:
            return self.measure(lambda record: points(record).get(step))

        steps = sorted({step for record in self.finished for step in points(record)})
        return {step: score for step in steps if (score := point(step))}

    def samples(self, metric: str) -> list[int]:
        return [record.samples[metric] for record in self.records if metric in record.samples]


def make_rows(records: Iterable[Record], current: Versions, yours: bool = False) -> list[Row]:
    seeds = defaultdict(list)
    for record in sorted(records, key=lambda record: record.seed):
        options = json.dumps(record.data_options, sort_keys=True)
        seeds[record.key, options, record.headline.metric, record.headline.direction].append(record)
    return [
        Row(group, yours, current.is_earlier(group[0]), current.is_earlier_model(group[0]))
        for group in seeds.values()
    ]
