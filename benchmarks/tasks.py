"""The tasks: versioned dataset specs. Importing this loads neither torch nor a simulator."""

from dataclasses import dataclass
from typing import Any

EVALUATOR_VERSION = 1
"""Goes up whenever a change to the protocol or a metric moves any score."""

OBSERVATIONS = ("state", "masks", "shuffled-masks", "sam", "pixels")


@dataclass(frozen=True)
class Task:
    """A domain with its options. All others, the data's seed among them, keep their defaults."""

    domain: str
    options: dict[str, Any]
    summary: str
    version: int = 1


def _blocks(composition: str, objects: int, summary: str, **library: int) -> Task:
    return Task("blocks", {"composition": composition, "objects": objects, **library}, summary)


TASKS = {
    "blocks-entity-3": _blocks("entity", 3, "new colourings of 3 blocks"),
    "blocks-sticky-3": _blocks("sticky", 3, "a new adjacent pair among 3 blocks"),
    "blocks-team-3": _blocks("team", 3, "a new distant pair among 3 blocks"),
    "blocks-entity-5": _blocks("entity", 5, "new colourings of 5 blocks"),
    "blocks-sticky-5": _blocks("sticky", 5, "a new adjacent pair among 5 blocks"),
    "blocks-team-5": _blocks("team", 5, "a new distant pair among 5 blocks"),
    "blocks-library-5": _blocks("entity", 5, "new sets of 5 shapes out of 10", shapes=10),
    "particles": Task("particles", {}, "known forces under a new rule, with one more particle"),
    "traffic": Task("traffic", {}, "a fast car behind a slow one"),
    "hockey": Task("hockey", {}, "a line-up that never played in training"),
}


@dataclass(frozen=True)
class Budget:
    """What a budget decides outside the models. `None` stands for no limit."""

    data: dict[str, int]
    """Options that replace the task's own."""
    transitions: int | None
    """How many fixed transitions the ranking and pixel metrics use."""
    planning_episodes: int | None
    windows: int | None
    """How many fixed windows each rollout or disentanglement score uses."""
    adaptation_sizes: tuple[int, ...] = (1, 2, 5, 10, 20, 50, 100)


BUDGETS = {
    "smoke": Budget({"episodes": 24, "eval_episodes": 12, "size": 64}, 64, 4, 64, (1, 5)),
    "cpu": Budget({}, 2000, 100, 2000),
    "paper": Budget({}, None, None, None),
}
