"""What each protocol needs and gives. `benchmarks.evaluator` carries them out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envgen.domain import Domain


@dataclass(frozen=True)
class Protocol:
    version: int
    """Goes up whenever a change to the protocol or to one of its metrics moves any score."""
    headlines: tuple[str, ...]
    """The metrics that may rank a task. The first is the default."""
    adapts: bool = False
    needs_actions: bool = False

    def splits_read(self, domain: "Domain[Any]", split: str) -> list[str]:
        """`train` comes first. A run with --split val never opens the held-out data."""
        scored = ["adapt", "eval"] if self.adapts else ["eval"]
        read = scored if split == "eval" else scored[:-1]
        if not domain.shifts:
            return ["train", "val", *read]
        names, tuning = (domain.shift_names(tuning=wanted) for wanted in (False, True))
        if split == "val" and tuning:
            names, read = tuning, scored
        return ["train", "val", *(f"{use}-{name}" for name in names for use in read)]


PROTOCOLS = {
    "transitions": Protocol(
        version=2,
        headlines=(
            *("event_accuracy", "choice_accuracy", "accuracy", "hits_at_1", "mrr"),
            *("planning_l1", "planning_l1_executed", "goal_success", "goal_success_open_loop"),
        ),
        needs_actions=True,
    ),
    "adaptation": Protocol(version=3, headlines=("adaptation_error",), adapts=True),
}
