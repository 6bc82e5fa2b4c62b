"""What the user chose to see: tasks, observations, models and metrics, and the models' display names."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from leaderboard.errors import LeaderboardError
from leaderboard.statistics.rows import Row
from leaderboard.statistics.tables import Table

MOST_COLUMNS = 20
HEADLINE, SHIFTS = "headline", "shifts"
"""In a list of metrics, these stand for each table's own headline, and for that headline on each shift."""


def choose(kind: str, asked: Sequence[str], known: Collection[str]) -> set[str]:
    """The known names that were asked for, in any letter case. Asking for none gives all."""
    for name in asked:
        if name.casefold() not in map(str.casefold, known):
            raise LeaderboardError(f"No record has the {kind} {name!r}. Choose from: {', '.join(known)}.")
    wanted = set(map(str.casefold, asked or known))
    return {name for name in known if name.casefold() in wanted}


def plain(name: str) -> str:
    """Equal for two ways of typing a row's name."""
    return re.sub(r"\s", "", name).casefold()


def of_models(rows: Sequence[Row], asked: Sequence[str], variants: bool) -> list[Row]:
    """`comet [paper]` names one variant. `comet` names all or, without `variants`, the unlabelled one."""
    chosen = set() if asked else set(rows)
    for name in asked:
        exact = [row for row in rows if plain(name) in map(plain, _exact_names(row))]
        every = [row for row in rows if plain(name) in map(plain, (row.first.model, row.entrant))]
        if not exact and not every:
            known = sorted({row.first.model + row.tag * ("[" in name) for row in rows})
            raise LeaderboardError(f"No record has the model {name!r}. Choose from: {', '.join(known)}.")
        chosen.update((every or exact) if variants else (exact or every))
    return [row for row in rows if row in chosen]


def rename(rows: Sequence[Row], names: Mapping[str, str]) -> None:
    """A key is a model, or a row as a table names it. The most exact one counts."""
    given = {plain(name): text for name, text in names.items()}
    known: set[str] = set()
    for row in rows:
        model, yours = row.first.model, row.entrant.removeprefix(row.first.model)
        # What is kept of the row's own name, after the text that each way of naming it replaces.
        kept = dict.fromkeys(_exact_names(row), "") | {model + row.tag: yours}
        kept |= {row.entrant: row.tag, model: yours + row.tag}
        known |= {row.entrant, row.entrant + row.tag}
        row.alias = next((given[plain(name)] + kept[name] for name in kept if plain(name) in given), "")
    for name in names:
        if plain(name) not in map(plain, known):
            raise LeaderboardError(
                f"No record has the model {name!r}. Choose from: {', '.join(sorted(known))}."
            )


def _exact_names(row: Row) -> list[str]:
    return [f"{row.entrant}{row.tag} #{row.first.key[:6]}", row.entrant + row.tag, row.first.model + row.tag]


def current(tables: Sequence[Table]) -> list[Table]:
    """Without the earlier tables that a current one has replaced."""

    def place(table: Table) -> tuple[str, ...]:
        return table.first.task, table.first.observation, table.first.budget, table.first.split

    replaced = {place(table) for table in tables if not table.earlier}
    return [table for table in tables if not table.earlier or place(table) not in replaced]


def columns(tables: Sequence[Table], asked: Sequence[str]) -> dict[Table, list[str]]:
    """The metrics that each table has of those asked for, in that order. A name may hold the wildcard *."""
    tables = current(tables)
    found: dict[Table, list[str]] = {table: [] for table in tables}
    for name in asked:
        matches = {table: _matching(table, name.casefold()) for table in tables}
        if not any(matches.values()):
            known = ", ".join([HEADLINE, *sorted(set().union(*(table.metrics for table in tables)))])
            raise LeaderboardError(f"No record has the metric {name!r}. Choose from: {known}.")
        for table, metrics in matches.items():
            found[table] += [metric for metric in metrics if metric not in found[table]]
    if (count := sum(map(len, found.values()))) > MOST_COLUMNS:
        raise LeaderboardError(
            f"That is {count:,} columns, and the table holds at most {MOST_COLUMNS}. "
            "Choose fewer with --metrics, --tasks or --observations."
        )
    return {table: metrics for table, metrics in found.items() if metrics}


def _matching(table: Table, name: str) -> list[str]:
    if name == HEADLINE:
        return [table.headline]
    if name == SHIFTS:
        return list(table.shifts(table.headline).values())
    return sorted(metric for metric in table.metrics if fnmatchcase(metric.casefold(), name))
