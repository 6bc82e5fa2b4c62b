"""Every figure in the README's table is what the published records give."""

import re
from pathlib import Path

from leaderboard.render.lead import shift_tables
from leaderboard.render.notation import figure
from leaderboard.render.remarks import mark

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
SHIFTS = ("pair", "color", "weight", "two-pairs", "triple", "crowd")


def by_model(table):
    return {row.first.model: row for row in table.rows}


def table_lines(board):
    blocks, particles = shift_tables(board.tables)
    columns = ["val_event_accuracy", *(blocks.shifts(blocks.headline)[shift] for shift in SHIFTS)]
    yield f"| model | training | {' | '.join(SHIFTS)} | `blocks-shifts` ↑ | `particles-shifts` ↓ |"
    yield "| --- |" + " ---: |" * (len(columns) + 2)
    for row in sorted(blocks.rows, key=lambda row: (row.short_of_mastery, row.reference)):
        cells = [f"{row.scores[name].mean:.2f}" for name in columns]
        for table in (blocks, particles):
            own = by_model(table)[row.first.model]
            assert len(own.finished) == 5
            text = figure(own.scores[table.headline], ".3f")
            cells.append(f"**{text}**" if own in table.best else text + mark(own))
        yield f"| `{row.first.model}` | {' | '.join(cells)} |"


def test_the_table_holds_the_published_figures(published_board):
    assert re.search(r"^\| model \|.*\n(?:\|.*\n)+", README, re.MULTILINE)[0].splitlines() == list(
        table_lines(published_board)
    )
