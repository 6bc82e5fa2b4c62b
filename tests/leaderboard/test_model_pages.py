"""The manual's tables of results are what the published records give."""

from pathlib import Path
from statistics import fmean

import pytest

from leaderboard.render.grids import ARROWS
from leaderboard.render.notation import figure

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tables(published_board):
    return {(table.first.task, table.first.observation): table for table in published_board.tables}


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def named(table, name):
    return next(row for row in table.rows if row.stem == name)


def outcome(table, row, other):
    return row.against(other, table.headline, table.direction).outcome


@pytest.mark.parametrize(
    ("task", "observation"),
    [
        ("particles", "state"),
        ("particles", "masks"),
        ("traffic", "state"),
        ("traffic", "masks"),
        ("hockey", "state"),
    ],
)
def test_our_model_stands_beside_the_best_baseline(tables, task, observation):
    table = tables[task, observation]
    ours = named(table, "relational")
    whole = (row for row in table.rows if row.first.label in (None, "paper") and not row.reference)
    best = next(row for row in whole if row is not ours)
    own, theirs = (figure(row.scores[table.headline], ".3f") for row in (ours, best))
    line = f"| `{task}` | `{observation}` | {own} | `{best.stem}`, {theirs} | {outcome(table, ours, best)} |"
    assert line in page("models/relational.md")


def test_every_ablation_of_our_model_is_listed(tables):
    lines = []
    for table in tables.values():
        for row in (row for row in table.rows if row.name.startswith("relational [")):
            whole, seeds = named(table, "relational"), {record.seed for record in row.records}
            mean = fmean(each.metrics[table.headline] for each in whole.records if each.seed in seeds)
            lines.append(
                f"| `{row.first.label}` | `{table.first.task}`{ARROWS[table.direction]} | {mean:.3f} "
                f"| {row.scores[table.headline].mean:.3f} | {outcome(table, whole, row)} |"
            )
    assert len(lines) == 7
    assert [line for line in lines if line not in page("models/relational.md")] == []


@pytest.mark.parametrize("task", ["blocks-sticky-5", "particles"])
def test_each_run_with_a_learned_encoder_is_listed(tables, task):
    table = tables[task, "masks"]
    for encoder in {row.first.label for row in table.rows} - {None}:
        rows = [row for row in table.rows if row.first.label == encoder]
        scores = ", ".join(f"`{row.first.model}` {row.scores[table.headline].mean:.2f}" for row in rows)
        assert f"| `{encoder}` | {scores} |" in page("perception.md")


@pytest.mark.parametrize(("form", "suffix"), [("ours", ""), ("the paper's", " [paper]")])
def test_the_large_data_limit_is_listed(tables, form, suffix):
    table = tables["particles-large-data", "state"]
    scores = (named(table, model + suffix).scores[table.headline] for model in ("comet", "nps", "cswm"))
    assert f"| {form} | {' | '.join(figure(each, '.3f') for each in scores)} |" in page("models/comet.md")
