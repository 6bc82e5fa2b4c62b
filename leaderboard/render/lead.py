"""What the site leads with: the tasks with shifts, and what their records show."""

from collections.abc import Iterable
from statistics import fmean

from leaderboard.records.metrics import VAL
from leaderboard.render.glossary import WORDS, is_reference
from leaderboard.statistics.intervals import merit
from leaderboard.statistics.tables import Table

BEST = {"higher": "highest accuracy", "lower": "lowest error"}
OUTCOMES = {
    "better": "The difference is significant.",
    "equivalent": "The difference is too small to matter.",
}


def shift_tables(tables: Iterable[Table]) -> list[Table]:
    """The first current table of each built-in task with shifts, without its labelled variants."""
    first: dict[str, Table] = {}
    for table in tables:
        if table.official and not table.earlier and table.first.task in WORDS["shifts"]:
            first.setdefault(table.first.task, table)
    tables = (
        Table(rows)
        for table in first.values()
        if (rows := [row for row in table.rows if not row.first.label])
    )
    return [table for table in tables if table.shifts(table.headline)]


def finding(table: Table) -> str:
    """Which learned model has the best mean, and on which shift the others do worst. Empty with under two."""
    rows = [row for row in table.rows if row.finished and not is_reference(row)]
    if len(rows) < 2:
        return ""
    best, *others = rows
    metric, shifts = table.headline, table.shifts(table.headline)
    test = best.against(others[0], metric, table.direction)
    ours = " (our own model)" if best.entrant == "relational" else ""
    sentences = [
        f"{best.name}{ours} has the {BEST[table.direction]}, {best.scores[metric].mean:.3f}, against "
        f"{others[0].scores[metric].mean:.3f} for the next model, {others[0].name}.",
        OUTCOMES.get(test.outcome if test else "", "The seeds so far do not decide between them."),
    ]
    means = {
        name: fmean(row.scores[name].mean for row in others)
        for name in (*shifts.values(), VAL + metric)
        if all(name in row.scores for row in others)
    }
    if scored := [shift for shift, name in shifts.items() if name in means]:
        worst = min(scored, key=lambda shift: merit(means[shifts[shift]], table.direction))
        seen = (
            f", against {means[VAL + metric]:.2f} on scenes like those of training"
            if VAL + metric in means
            else ""
        )
        subject = f"The other {len(others)} models do" if len(others) > 1 else "That model does"
        sentences.append(
            f"{subject} worst on the shift “{worst}”, with a mean of {means[shifts[worst]]:.2f}{seen}."
        )
    return " ".join(sentences)
