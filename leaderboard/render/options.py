"""A figure of a score against an option that a sweep varied."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from leaderboard.errors import LeaderboardError
from leaderboard.record import Record
from leaderboard.render.figures import LOG_RATIO, MOST_ROWS, Figure, Series
from leaderboard.selection import choose
from leaderboard.statistics.rows import Row
from leaderboard.statistics.tables import Table

DATA, PERCEPTION = "data.", "perception."


def against_option(tables: Sequence[Table], option: str | None, metric: str | None) -> dict[str, Figure]:
    """A figure for each task and setting. An option of the data gives each of its values a table."""
    panels: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    titles = {}
    for table in tables:
        first = table.first
        place = first.task, first.observation, first.budget, first.split, table.earlier, table.headline
        panels[place] += table.rows
        split, earlier = " · val" * (first.split == "val"), " · earlier" * table.earlier
        titles[place] = f"{first.task} · {first.observation} · {first.budget}{split}{earlier}"
    rows = [row for table in tables for row in table.rows]
    given = sorted({name for row in rows for name in _changes(row.first)})
    varied = [name for name in given if any(_lines(each, name) for each in panels.values())]
    if not varied:
        raise LeaderboardError("No option varies between these records. Vary one with `bench sweep --grid`.")
    if not option and len(varied) > 1:
        raise LeaderboardError(f"Several options vary. Give one with --option: {', '.join(varied)}.")
    option = min(choose("varied option", [option] if option else [], varied))
    figures = {titles[place]: _figure(each, option, metric or place[-1]) for place, each in panels.items()}
    return {title: figure for title, figure in figures.items() if figure}


def _figure(rows: list[Row], option: str, metric: str) -> Figure | None:
    lines = [line for line in _lines(rows, option) if any(metric in row.scores for row in line)][:MOST_ROWS]
    if not lines:
        return None
    values = {_text(value): value for line in lines for row in line for value in [_value(row.first, option)]}
    numbers = {text: value for text, value in values.items() if type(value) in (int, float)}
    categories = [] if numbers == values else sorted(values, key=lambda text: (numbers.get(text, 0), text))
    places = {text: categories.index(text) if categories else value for text, value in values.items()}
    series = []
    for line in lines:
        at = {_text(_value(row.first, option)): row for row in line}
        points = {places[text]: row.scores[metric] for text, row in at.items() if metric in row.scores}
        in_order = sorted(at.items(), key=lambda item: places[item[0]])
        failed = ", ".join(f"{row.seeds} seeds at {text}" for text, row in in_order if row.diverged)
        name = _name(line, lines, option) + (f" ({failed})" if failed else "")
        series.append(Series(name, dict(sorted(points.items())), line[0].reference))
    log = not categories and 0 < LOG_RATIO * min(numbers.values()) <= max(numbers.values())
    return Figure(metric, option, series, categories, log)


def _lines(rows: list[Row], option: str) -> list[list[Row]]:
    """The groups of rows that differ in this option alone. Each value may have a label of its own."""
    groups = defaultdict(list)
    for row in rows:
        first = row.first
        others = {name: value for name, value in _changes(first).items() if name != option}
        source = first.trained_on and first.trained_on.data_key
        groups[row.entrant, first.model_version, first.perception_version, source, _text(others)].append(row)
    lines = []
    for group in groups.values():
        # A default of None has no place on a scale, so it is shown only beside a single other value.
        stated = [row for row in group if _value(row.first, option) is not None]
        group = stated if len(stated) > 1 else group
        parts = defaultdict(list)
        repeats = len({_text(_value(row.first, option)) for row in group}) < len(group)
        for row in group:
            parts[row.first.label if repeats else None].append(row)
        lines += [
            part for part in parts.values() if len({_text(_value(row.first, option)) for row in part}) > 1
        ]
    return lines


def _name(line: list[Row], lines: list[list[Row]], option: str) -> str:
    """The model, and the other options that tell this line from the model's other lines."""
    row = line[0]
    title = row.title if all(each.title == row.title for each in line) else row.title.removesuffix(row.tag)
    siblings = [_changes(each[0].first) for each in lines if each[0].entrant == row.entrant]
    own = {
        name: value
        for name, value in _changes(row.first).items()
        if name != option and any(other.get(name) != value for other in siblings)
    }
    return ", ".join([title, *(f"{name}={_text(value):.30}" for name, value in own.items())])


def _changes(record: Record) -> dict[str, Any]:
    return {**record.overrides, **{DATA + name: record.spec.get(name) for name in record.varied}}


def _value(record: Record, option: str) -> Any:
    for prefix, values in ((DATA, record.spec), (PERCEPTION, record.perception)):
        if option.startswith(prefix) and option not in record.settings:
            return values.get(option.removeprefix(prefix))
    return record.settings.get(option)


def _text(value: Any) -> str:
    if value is None:
        return "default"
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
