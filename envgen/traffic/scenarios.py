"""The four environments, and how an episode of one starts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from envgen.domain import Bools, Floats, Ints
from envgen.traffic.rules import start_speed
from envgen.traffic.scene import CAR_LENGTH, CYCLE, GREEN, LANES, lamp


class Environment(NamedTuple):
    name: str
    slow: tuple[bool, bool]
    """Whether the orange and the blue car keep to the slow limit."""
    obeys: bool
    """Whether the cars stop for the light."""


TRAINING = (
    Environment("normal", (False, False), True),
    Environment("slow", (True, True), True),
    Environment("ignore-light", (False, False), False),
)
UNSEEN = Environment("slow-orange", (True, False), True)
ENVIRONMENTS = {"train": TRAINING, "val": TRAINING, "eval": (UNSEEN,), "adapt": (UNSEEN,)}

REAR_X = (-17.5, -14.0)
GAP = (3.0, 14.0)
LINE_X = (11.0, 16.0)
SHARE_OF_LIMIT = (0.4, 1.2)
SAME_LANE = 0.75


class Scenarios(NamedTuple):
    """The starts of some episodes. Arrays are (episodes, 2) for the cars and (episodes,) otherwise."""

    x: Floats
    y: Floats
    speed: Floats
    slow: Bools
    obeys: Bools
    line: Floats
    """The x of the light, and so of the line that a car's nose must not pass on red."""
    clock: Ints


def sample(environments: Sequence[Environment], generators: Sequence[np.random.Generator]) -> Scenarios:
    """One scenario for each environment, from its own generator alone."""
    draws = np.array([generator.random(10) for generator in generators])
    rear, gap, order, lane, apart, side, line, clock = draws[:, :8].T
    unseen = np.array([environment == UNSEEN for environment in environments])
    slow = np.array([environment.slow for environment in environments])

    # The unseen environment is about catching up with a slow car, so there it is always in the way.
    orange_leads = unseen | (order < 0.5)
    same_lane = unseen | (apart < SAME_LANE)
    leads = np.stack([orange_leads, ~orange_leads], axis=1)
    x = _within(REAR_X, rear)[:, None] + leads * (CAR_LENGTH + _within(GAP, gap))[:, None]
    orange_lane = (lane * len(LANES)).astype(int)
    shift = np.where(same_lane, 0, 1 + (side * (len(LANES) - 1)).astype(int))
    y = np.array(LANES)[np.stack([orange_lane, (orange_lane + shift) % len(LANES)], axis=1)]

    line, clock = _within(LINE_X, line), (clock * CYCLE).astype(int)
    share = _within(SHARE_OF_LIMIT, draws[:, 8:])
    speed = start_speed(x, y, share, slow, line, lamp(clock)[0] != GREEN)
    obeys = np.array([environment.obeys for environment in environments])
    return Scenarios(x, y, speed, slow, obeys, line, clock)


def _within(bounds: tuple[float, float], share: Floats) -> Floats:
    return bounds[0] + (bounds[1] - bounds[0]) * share
