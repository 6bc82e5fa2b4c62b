"""Group records: the seeds of one run make a row, and rows that can be compared make a table."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any

from leaderboard.record import Record
from leaderboard.records.checks import Versions
from leaderboard.records.metrics import Direction, declared
from leaderboard.statistics.differences import Difference, Sample, difference
from leaderboard.statistics.intervals import Estimate, Rank, estimate, merit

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
    ambiguous: bool = False
    """Set when another row of the table has the same model and label."""
    _samples: dict[str, Sample] = field(default_factory=dict, init=False, repr=False)

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def entrant(self) -> str:
        return self.first.model + (" (yours)" if self.yours else "")

    @property
    def name(self) -> str:
        label = f" [{self.first.label}]" if self.first.label else ""
        return self.entrant + label + (f" #{self.first.key[:6]}" if self.ambiguous else "")

    @cached_property
    def finished(self) -> list[Record]:
        """Those that have the headline. The others diverged, or the probe could not read them."""
        return [record for record in self.records if record.headline.metric in record.metrics]

    @property
    def diverged(self) -> int:
        return len(self.records) - len(self.finished)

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

    def curve(self, name: str) -> dict[int, Estimate]:
        def point(step: int) -> Estimate | None:
            return self.measure(lambda record: record.curves.get(name, {}).get(step))

        steps = sorted({step for record in self.finished for step in record.curves.get(name, {})})
        return {step: score for step in steps if (score := point(step))}

    def samples(self, metric: str) -> list[int]:
        return [record.samples[metric] for record in self.records if metric in record.samples]


@dataclass(eq=False)
class Table:
    rows: list[Row]
    """The ceiling, and then the best mean first."""
    distinction: str = ""
    """The options that set this table's data apart from that of others with the same title."""

    @property
    def first(self) -> Record:
        """Stands for all the records in what they share: task, spec, observation, budget, split, headline."""
        return self.rows[0].first

    @property
    def headline(self) -> str:
        return self.first.headline.metric

    @property
    def direction(self) -> Direction:
        return self.first.headline.direction

    @property
    def own_data(self) -> bool:
        return self.first.task_origin == "data"

    @property
    def earlier(self) -> bool:
        return self.rows[0].earlier

    @property
    def official(self) -> bool:
        """Whether it is a ranked table of a built-in task, as overviews and verdicts need."""
        return self.first.task_origin == "builtin" and self.first.trained_on is None and self.ranked

    @cached_property
    def unanswerable(self) -> bool:
        return any(record.answerable is False for row in self.rows for record in row.records)

    @property
    def ranked(self) -> bool:
        return self.first.budget != "smoke" and self.first.split == "eval"

    @property
    def task(self) -> str:
        first = self.first
        remarks = [
            {"builtin": "", "file": "own task", "data": "own data"}[first.task_origin],
            *(f"{name}={first.spec.get(name)!s:.30}" for name in first.varied),
            "earlier" if self.earlier else "",
            "not answerable" if self.unanswerable and self.ranked else "",
            f"trained on {first.trained_on.task}" if first.trained_on else "",
            self.distinction,
        ]
        return f"{first.task} ({', '.join(filter(None, remarks))})" if any(remarks) else first.task

    @property
    def title(self) -> str:
        split = " · val" if self.first.split == "val" else ""
        return f"{self.task} · {self.first.observation} · {self.first.budget}{split}"

    @cached_property
    def metrics(self) -> set[str]:
        return {self.headline}.union(*(row.scores for row in self.rows))

    @cached_property
    def ranks(self) -> dict[Row, Rank]:
        """From one more than the rows that are better, to the number of rows less those that are worse."""
        winners, losers = Counter(pair[0] for pair in self._wins), Counter(pair[1] for pair in self._wins)
        return {row: Rank(1 + losers[row], len(self._contest) - winners[row]) for row in self._contest}

    @cached_property
    def best(self) -> set[Row]:
        """The rows that nothing beats, provided that the best mean beats some other."""
        whole = [row for row in self._contest if not row.diverged]
        if not any(winner in whole[:1] for winner, _ in self._wins):
            return set()
        return {
            row
            for row in whole
            if row.scores[self.headline].margin is not None and self.ranks[row].first == 1
        }

    @cached_property
    def namesakes(self) -> dict[tuple[str, str | None], list[Row]]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.entrant, row.first.label or None].append(row)
        return groups

    def representative(self, entrant: str, label: str | None = None) -> Row | None:
        """The row that stands for a model, chosen without looking at any score.

        Of several, that is the newest version at its default settings. If that leaves a choice, none stands.
        """
        rows = self.namesakes.get((entrant, label), [])
        if len(rows) > 1 and label is None:
            rows = [row for row in rows if not row.first.overrides]
        if rows and all(row.first.model_version.isdecimal() for row in rows):
            newest = max(float(row.first.model_version) for row in rows)
            rows = [row for row in rows if float(row.first.model_version) == newest]
        if rows:
            newest = max(row.first.perception_version for row in rows)
            rows = [row for row in rows if row.first.perception_version == newest]
        return rows[0] if len(rows) == 1 else None

    @cached_property
    def _wins(self) -> list[tuple[Row, Row]]:
        wins = []
        for row, other in combinations(self._contest, 2):
            found = row.against(other, self.headline, self.direction)
            if found and (outcome := found.outcome) in ("better", "worse"):
                wins.append((row, other) if outcome == "better" else (other, row))
        return wins

    @cached_property
    def _contest(self) -> list[Row]:
        rows = [row for row in self.rows if row.finished and not row.first.ceiling]
        return rows if self.ranked and len(rows) > 1 else []


def make_rows(records: Iterable[Record], current: Versions, yours: bool = False) -> list[Row]:
    seeds = defaultdict(list)
    for record in sorted(records, key=lambda record: record.seed):
        seeds[
            record.key, _text(record.data_options), record.headline.metric, record.headline.direction
        ].append(record)
    return [Row(group, yours, current.is_earlier(group[0])) for group in seeds.values()]


def make_tables(rows: Iterable[Row], task_order: Sequence[str]) -> list[Table]:
    groups = defaultdict(list)
    for row in rows:
        record = row.first
        data = (record.data_key, _text(record.data_options), record.trained_on and record.trained_on.data_key)
        protocol = (
            record.protocol,
            record.evaluator_version,
            record.observation,
            record.budget,
            record.split,
        )
        groups[data, protocol, record.headline.metric, record.headline.direction].append(row)
    tables = [Table(sorted(group, key=_standing)) for group in groups.values()]
    _tell_apart(tables)

    def position(table: Table) -> tuple[bool, int, str, bool, bool, str]:
        builtin = table.first.task_origin == "builtin"
        task = task_order.index(table.first.task) if builtin else len(task_order)
        return (
            table.earlier,
            task,
            table.task,
            not table.ranked,
            table.first.observation != "state",
            table.title,
        )

    return sorted(tables, key=position)


def _text(options: dict[str, Any]) -> str:
    return json.dumps(options, sort_keys=True)


def _standing(row: Row) -> tuple[bool, float, str, str]:
    score = row.scores.get(row.first.headline.metric)
    return (
        not row.first.ceiling,
        (-merit(score.mean, row.first.headline.direction) if score else float("inf")),
        row.name,
        row.first.key,
    )


def _tell_apart(tables: list[Table]) -> None:
    by_title = defaultdict(list)
    for table in tables:
        by_title[table.title].append(table)
        for rows in table.namesakes.values():
            for row in rows:
                row.ambiguous = len(rows) > 1
    for group in by_title.values():
        specs = [_particulars(table) for table in group]
        names_used = sorted(set().union(*specs))
        options = [name for name in names_used if any(spec.get(name) != specs[0].get(name) for spec in specs)]
        for number, (table, spec) in enumerate(zip(group, specs, strict=True), start=1):
            text = ", ".join(f"{name}={spec.get(name)}" for name in options)
            # A whole scenes or rules file can be one option's value.
            table.distinction = text if len(text) <= 60 else f"spec {number}"


def _particulars(table: Table) -> dict[str, Any]:
    """All that may differ between two tables with one title."""
    first, source = table.first, table.first.trained_on
    versions = {
        "task": first.task_version,
        "generator": first.generator_version,
        "evaluator": first.evaluator_version,
    }
    return {
        **first.spec,
        **({"seed": None} if first.folds > 1 else {}),
        **{f"{name} version": version for name, version in versions.items()},
        **({f"training {name}": value for name, value in source.spec.items()} if source else {}),
        "folds": first.folds,
        "adaptation_sizes": first.adaptation_sizes,
        "protocol": first.protocol,
        "headline": f"{table.direction} {table.headline}",
    }
