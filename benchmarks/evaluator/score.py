"""How a score is declared. A protocol is a list of these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from benchmarks.evaluator.predictor import Predictor
from benchmarks.evaluator.scores import Scores
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.tasks import Budget

Need = Literal["positions", "objects", "images", "board", "candidates", "picks"]


@dataclass(frozen=True)
class Case:
    """A model on the episodes of one split."""

    predictor: Predictor
    episodes: PerceivedEpisodes
    budget: Budget
    readable: bool = True
    """Whether the probe can read positions from the model's encodings."""

    def has(self, need: Need) -> bool:
        perception, offers = self.episodes.perception, self.predictor.caller.offers
        return {
            "positions": self.readable,
            "objects": perception.slots_are_objects,
            "images": perception.from_images,
            "board": perception.dataset.domain.layout.board,
            "candidates": perception.slots_are_objects and offers("candidates"),
            "picks": offers("picks"),
        }[need]


@dataclass(frozen=True)
class Score:
    measure: Callable[[Case, Scores], None]
    gives: tuple[str, ...]
    """The names of its metrics, in which * stands for any text. `leaderboard.records.metrics` says what
    each one means. One that it does not know is shown without a direction."""
    needs: tuple[Need, ...] = ()
    """It is left out where one of these is missing."""
    also_on_val: bool = False
    """Whether `transitions` also gives it for the training compositions, under the prefix val_."""

    def has(self, metric: str) -> bool:
        return any(fnmatchcase(metric, each) for each in self.gives)


def giving(listed: Iterable[Score], only: str | None) -> list[Score]:
    """Those that give this metric, or all of them."""
    return [score for score in listed if only is None or score.has(only)]


def measure(listed: Iterable[Score], case: Case) -> Scores:
    scores = Scores()
    for score in listed:
        if all(map(case.has, score.needs)):
            own = Scores()
            score.measure(case, own)
            for name in own.metrics:
                assert score.has(name), f"{name} is not declared"
            scores.include(own)
    return scores
