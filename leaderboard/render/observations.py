"""The table that sets the observations side by side, on the one score that every kind of model has."""

from collections import defaultdict
from collections.abc import Iterable

from leaderboard.render import remarks
from leaderboard.render.grids import Cell, Grid, score_cell
from leaderboard.render.notation import GAP, notation
from leaderboard.statistics.overview import Overview

METRIC = "choice_accuracy"
ALWAYS, OTHERS = ("state", "masks", "pixels"), ("shuffled-masks", "sam")
CAPTION = (
    "choice_accuracy ↑ is how often, of up to 32 next boards, the true one is nearest to the prediction in "
    "the model's own space. It forgives a blurred or imprecise prediction. With state a model is given each "
    "block's true features, with masks a slot made from each block's masked image, and with pixels only "
    "whole frames. Labelled variants are left out, and a dash has not been scored."
)


def side_by_side(overviews: Iterable[Overview]) -> Grid | None:
    """A line for each task and model, the best first. None if no record has the score."""
    cells: dict[tuple[str, str, str], dict[str, Cell]] = defaultdict(dict)
    leaked = set()
    tables = [table for overview in overviews for table in overview.tables if not table.earlier]
    for table in tables:
        task = table.task if table.first.budget == "cpu" else f"{table.task} · {table.first.budget}"
        for row in table.rows:
            if score := row.scores.get(METRIC):
                cell = score_cell(table, row, METRIC, notation(METRIC, [score]), with_seeds=True)
                cells[task, row.entrant, row.title][table.first.observation] = Cell(
                    cell.text + remarks.mark(row), cell.value, False, cell.detail
                )
                if row.leak:
                    leaked.add((task, row.entrant, row.title))
    if not cells:
        return None
    shown = [*ALWAYS, *(name for name in OTHERS if any(name in line for line in cells.values()))]
    tasks = list(dict.fromkeys(task for task, _, _ in cells))

    def order(key: tuple[str, str, str]) -> tuple[int, bool, float]:
        return tasks.index(key[0]), key in leaked, -max(cell.value or 0 for cell in cells[key].values())

    body = [
        [Cell(key[0]), Cell(key[2]), *(cells[key].get(name, Cell(GAP)) for name in shown)]
        for key in sorted(cells, key=order)
    ]
    rows = [row for table in tables for row in table.rows if METRIC in row.scores]
    caption = " ".join([CAPTION, *remarks.on_rows(rows)])
    return Grid("From states, masks and pixels", caption, ["task", "model", *shown], body)
