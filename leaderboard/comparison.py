"""Two models against each other, on every table that has both."""

from collections.abc import Sequence
from dataclasses import dataclass

from leaderboard.errors import LeaderboardError
from leaderboard.selection import plain
from leaderboard.statistics.differences import Difference
from leaderboard.statistics.rows import Row
from leaderboard.statistics.tables import Table


@dataclass(frozen=True)
class Line:
    table: Table
    rows: tuple[Row, Row]
    metric: str
    shift: str | None
    difference: Difference | None
    """None where a row has no score, or the two share no fold."""


def compare(tables: Sequence[Table], first: str, second: str) -> list[Line]:
    """A line for each table's headline, and one for each of its shifts."""
    found = [{table: row for table in tables if (row := _named(table, name))} for name in (first, second)]
    for name, rows in zip((first, second), found, strict=True):
        if not rows:
            known = ", ".join(sorted({row.name for table in tables for row in table.rows}))
            raise LeaderboardError(f"No record has the model {name!r}. Choose from: {known}.")
    lines = []
    for table in filter(found[1].__contains__, found[0]):
        own, other = found[0][table], found[1][table]
        if own is other:
            raise LeaderboardError(f"{first!r} and {second!r} are the same row. Name two models.")
        for shift, metric in ((None, table.headline), *table.shifts(table.headline).items()):
            lines.append(
                Line(table, (own, other), metric, shift, own.against(other, metric, table.direction))
            )
    if not lines:
        own_tables, other_tables = ("; ".join(table.title for table in rows) for rows in found)
        raise LeaderboardError(f"No table has both. {first} has: {own_tables}. {second} has: {other_tables}.")
    return lines


def _named(table: Table, name: str) -> Row | None:
    """By the name that the table shows. Without a `#key`, the row that stands for the model, and without
    `(yours)`, the user's only where there is no published one."""
    wanted = plain(name)
    if exact := next((row for row in table.rows if plain(row.name) == wanted), None):
        return exact
    for yours in (False, True):
        for (entrant, label), rows in table.namesakes.items():
            names = {plain(f"{each}[{label}]" if label else each) for each in (entrant, rows[0].first.model)}
            if rows[0].yours == yours and wanted in names:
                return table.representative(entrant, label)
    return None
