"""What shows that a model has learned: the scores that the learning gate reads, and the references."""

from leaderboard.record import Record
from leaderboard.records.metrics import VAL

TRIVIAL = ("copy", "constant-velocity", "constant-acceleration")
"""The references that a model must beat before a verdict may rest on it."""
REFERENCES = ("simulator", *TRIVIAL, "no-interaction")
"""The built-in models that learn nothing."""
MASTERY = 0.9
"""The accuracy on the training compositions from which a model has mastered them."""


def is_reference(record: Record) -> bool:
    """Whether its model learns nothing."""
    return record.ceiling or record.model in REFERENCES


def mastery_metric(record: Record) -> str | None:
    """The accuracy on the compositions that the model trained on. None where mastery is not asked for.

    Weights that were trained on other data are never scored on their own training compositions.
    """
    if record.spec.get("domain") != "blocks" or record.trained_on or is_reference(record):
        return None
    accuracy = "choice_accuracy" if record.observation == "pixels" else "event_accuracy"
    # A tuning run is scored on the training compositions alone, so its metrics have no prefix.
    return accuracy if record.split == "val" else VAL + accuracy


def is_mastery(accuracy: float) -> bool:
    # The mean of 0.85 and 0.95 must not fall short by its last bit.
    return round(accuracy, 9) >= MASTERY
