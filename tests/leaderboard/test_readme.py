"""Every figure in the README is what the published records give."""

import re
from collections import Counter
from itertools import combinations
from pathlib import Path

from leaderboard.records.learning import MASTERY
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


def statements(board):
    blocks, particles = tables = shift_tables(board.tables)
    rows = by_model(blocks)

    def mean(model, metric):
        return f"{rows[model].scores[metric].mean:.2f}"

    yield f"right on {mean('transformer', 'val_event_accuracy')} of steps in scenes like those of training"
    yield f"on only {mean('transformer', 'event_accuracy_color')} when"
    yield f"`cswm` falls from {mean('cswm', 'val_event_accuracy')} to {mean('cswm', 'event_accuracy_color')}"
    weakest = min(mean("relational", name) for name in blocks.shifts(blocks.headline).values())
    yield f"at least {weakest} on every shift"
    ours, second, *_ = (row for row in particles.rows if not row.reference)
    share = ours.scores[particles.headline].mean / second.scores[particles.headline].mean
    yield f"its error is {share:.0%} of that of `{second.name}`"
    assert ours.name == "relational"

    outcomes = Counter()
    for table in tables:
        learned = [row for row in table.ranks if not row.reference]
        outcomes.update(
            row.against(other, table.headline, table.direction).outcome
            for row, other in combinations(learned, 2)
        )
    yield f"decide {outcomes.total() - outcomes['undecided']} of the {outcomes.total()} pairs"
    verdicts = Counter(finding.paper.verdict for finding in board.findings)
    yield f"{len(board.findings)} claims of the two papers"
    yield f"all {verdicts['not tested']} are not tested"
    yield f"is under {MASTERY}"
    yield f"this one of {len((ROOT / 'examples/my_model.py').read_text(encoding='utf-8').splitlines())} lines"


def test_the_table_holds_the_published_figures(published_board):
    assert re.search(r"^\| model \|.*\n(?:\|.*\n)+", README, re.MULTILINE)[0].splitlines() == list(
        table_lines(published_board)
    )


def test_the_figures_are_called_earlier_exactly_while_they_are(published_board):
    blocks, particles = shift_tables(published_board.tables)
    text = " ".join(README.split())
    assert ("earlier version of the particles score" in text) == particles.earlier
    assert ("earlier versions of the learned models" in text) == any(row.earlier_model for row in blocks.rows)


def test_the_text_holds_the_published_figures_and_no_others(published_board):
    text = " ".join(line for line in README.splitlines() if not line.startswith("|"))
    text = " ".join(text.partition("## Credit")[0].split())
    for statement in statements(published_board):
        assert statement in text
        text = text.replace(statement, "")
    assert re.findall(r"\d+\.\d+|\d+%", text) == ["95%", "3.11"]
