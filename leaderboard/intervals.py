"""Means over seeds, their 95% intervals, and the ranks that those intervals allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from scipy.special import stdtrit

from leaderboard.metrics import Direction


@dataclass(frozen=True, slots=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the width of the 95% interval. One seed has none."""
    seeds: int
    diverged: int = 0
    """Seeds that gave no score, and so are missing from the mean."""

    def beats(self, other: "Estimate", direction: Direction) -> bool:
        """Whether this interval lies wholly on the better side of the other.

        A mean that leaves out diverged seeds flatters its model, so it can lose but never win.
        """
        if self.margin is None or other.margin is None or self.diverged:
            return False
        return merit(self.mean, direction) - self.margin > merit(other.mean, direction) + other.margin


class Rank(NamedTuple):
    """The first and the last place that a row could hold."""

    first: int
    last: int

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}–{self.last}"


def merit(value: float, direction: Direction) -> float:
    return value if direction == "higher" else -value


def estimate(values: Sequence[float], diverged: int = 0) -> Estimate | None:
    """The mean of one value a seed, with Student's t interval."""
    count = len(values)
    if count == 0:
        return None
    if count == 1:
        return Estimate(values[0], None, 1, diverged)
    # Summing offsets keeps the mean of equal values exact, so rounding never separates two equal rows.
    mean = values[0] + math.fsum(value - values[0] for value in values) / count
    standard_error = math.dist(values, [mean] * count) / math.sqrt(count * (count - 1))
    return Estimate(mean, _t_quantile(count - 1) * standard_error, count, diverged)


def ranks(scores: Sequence[Estimate], direction: Direction) -> list[Rank]:
    """Each score's range of places. `beats` is transitive, so scores it cannot separate share a place."""
    ahead = [0] * len(scores)
    behind = [0] * len(scores)
    for i, score in enumerate(scores):
        for j, other in enumerate(scores):
            if score.beats(other, direction):
                behind[i] += 1
                ahead[j] += 1
    return [Rank(1 + better, len(scores) - worse) for better, worse in zip(ahead, behind, strict=True)]


def best(scores: Sequence[Estimate], direction: Direction) -> list[bool]:
    """Marks the best mean and the scores that it does not beat, provided that it beats some other."""
    whole = [score for score in scores if not score.diverged]
    leader = max(whole, key=lambda score: merit(score.mean, direction), default=None)
    if leader is None or not any(leader.beats(score, direction) for score in scores):
        return [False] * len(scores)
    return [
        score.margin is not None
        and not score.diverged
        and not any(other.beats(score, direction) for other in whole)
        for score in scores
    ]


@cache
def _t_quantile(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))
