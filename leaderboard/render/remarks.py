"""What a caption must say of some rows: that they have not mastered training, or are of earlier versions."""

from collections.abc import Iterable

from leaderboard.records.learning import MASTERY, mastery_metric
from leaderboard.render.notation import listed
from leaderboard.statistics.rows import Row

MARK = "†"


def mark(row: Row) -> str:
    """Follows the name or the figure of a row that has not mastered training."""
    return f" {MARK}" if row.short_of_mastery else ""


def on_mastery(rows: Iterable[Row]) -> list[str]:
    """Explains the mark, if one of these rows has it."""
    metrics = sorted({str(mastery_metric(row.first)) for row in rows if row.short_of_mastery})
    if not metrics:
        return []
    return [
        f"{MARK} marks a row that has not mastered training: its {' or '.join(metrics)} is under "
        f"{MASTERY}, so it has no rank."
    ]


def on_versions(rows: Iterable[Row]) -> list[str]:
    """Names those of the rows whose model has had a new version since."""
    learned = [row for row in rows if not row.reference or row.earlier_model]
    names = list(dict.fromkeys(row.name for row in learned if row.earlier_model))
    if len(names) > 3 and all(row.earlier_model for row in learned):
        return ["Every learned model here has had a new version since these runs."]
    if not names:
        return []
    return [f"{listed(names)} {'have' if names[1:] else 'has'} had a new version since these runs."]
