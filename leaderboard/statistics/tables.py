"""A table: the rows that can be compared with each other."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from leaderboard.record import Record
from leaderboard.records.metrics import Direction, by_shift, declared
from leaderboard.statistics.contest import Contest, contest
from leaderboard.statistics.intervals import Rank, merit
from leaderboard.statistics.rows import Row


@dataclass(eq=False)
class Table:
    rows: list[Row]
    """The ceiling, and then the best mean first. Those that have not mastered training follow the others."""
    distinction: str = ""
    """The options that set this table's data apart from that of others with the same title."""
    _contests: dict[str, Contest] = field(default_factory=dict, init=False, repr=False)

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
    def anchor(self) -> str:
        """Names the table in a link. Neither its rows nor other tables change it."""
        first = self.first
        words = re.sub(r"[^a-z0-9]+", "-", f"{first.task[:40]}-{first.observation}-{first.budget}".lower())
        return f"{words.strip('-')}-{hashlib.sha256(_setting(first).encode()).hexdigest()[:6]}"

    def shifts(self, metric: str) -> dict[str, str]:
        """Each shift that the metric is given for, with the name of the metric on that shift."""
        names = by_shift(metric, dict.fromkeys(name for row in self.rows for name in row.scores))
        return {name.removeprefix(f"{metric}_").replace("_", "-"): name for name in sorted(names)}

    def direction_of(self, metric: str) -> Direction | None:
        return self.direction if metric == self.headline else declared(metric).direction

    @cached_property
    def none_mastered(self) -> bool:
        """Whether the learning gate leaves only references, the best of which must not pass for a winner."""
        learned = [row for row in self.rows if row.finished and not row.reference]
        return bool(learned) and all(row.short_of_mastery for row in learned)

    def contest(self, metric: str) -> Contest:
        if metric not in self._contests:
            direction = self.direction_of(metric)
            held = self.ranked and direction and not self.none_mastered
            entered = [row for row in self.rows if not row.short_of_mastery] if held else []
            self._contests[metric] = contest(entered, metric, direction or "higher")
        return self._contests[metric]

    @property
    def ranks(self) -> dict[Row, Rank]:
        return self.contest(self.headline).ranks

    @property
    def best(self) -> set[Row]:
        return self.contest(self.headline).best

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


def make_tables(rows: Iterable[Row], task_order: Sequence[str]) -> list[Table]:
    groups = defaultdict(list)
    for row in rows:
        groups[_setting(row.first)].append(row)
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


def _setting(record: Record) -> str:
    """Equal for the records of one table."""
    data = record.data_key, record.data_options, record.trained_on and record.trained_on.data_key
    protocol = record.protocol, record.evaluator_version, record.observation, record.budget, record.split
    return json.dumps([data, protocol, record.headline.metric, record.headline.direction], sort_keys=True)


def _standing(row: Row) -> tuple[bool, bool, bool, float, str, str]:
    score = row.scores.get(row.first.headline.metric)
    return (
        not row.first.ceiling,
        score is None,
        row.short_of_mastery,
        -merit(score.mean, row.first.headline.direction) if score else 0,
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
