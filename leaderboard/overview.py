"""Every model against every task, for one observation and budget."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from leaderboard.tables import Row, Table


@dataclass(frozen=True)
class Standing:
    entrant: str
    rows: list[Row | None]
    """One for each task. None is a gap."""
    mean_rank: tuple[float, float] | None
    """The means of its first and last possible places. Only a model with a score on every task has them."""

    @property
    def tasks(self) -> int:
        return sum(1 for row in self.rows if row and row.finished)


@dataclass(frozen=True)
class Overview:
    tables: list[Table]
    """Each task's table, cut down to the one row that stands for each model."""
    standings: list[Standing]


def make_overviews(tables: Iterable[Table]) -> list[Overview]:
    groups = defaultdict(list)
    for table in tables:
        if table.ranked and not table.own_data:
            chosen = {table.representative(entrant) for entrant in {row.entrant for row in table.rows}}
            if rows := [row for row in table.rows if row in chosen]:
                observation = table.first.observation
                setting = (observation != "state", observation, table.first.budget)
                groups[setting].append(Table(rows, table.distinction))
    return [_overview(groups[setting]) for setting in sorted(groups)]


def _overview(tables: list[Table]) -> Overview:
    by_entrant = [{row.entrant: row for row in table.rows} for table in tables]
    standings = []
    for entrant in sorted(set().union(*by_entrant)):
        rows = [column.get(entrant) for column in by_entrant]
        ranks = [table.ranks[row] for table, row in zip(tables, rows, strict=True) if row in table.ranks]
        mean_rank = None
        if ranks and all(row and row.finished for row in rows):
            mean_rank = fmean(rank.first for rank in ranks), fmean(rank.last for rank in ranks)
        standings.append(Standing(entrant, rows, mean_rank))
    # Coverage comes first, so leaving out a task can only move a model down.
    standings.sort(key=lambda standing: (-standing.tasks, sum(standing.mean_rank or ())))
    return Overview(tables, standings)
