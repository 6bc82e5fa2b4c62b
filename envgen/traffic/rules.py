"""How the built-in cars drive. Arrays are (episodes, 2) for the cars and (episodes,) otherwise.

Only arithmetic and square roots are used. IEEE 754 fixes their results, so no batch size can change a bit.
"""

import numpy as np

from envgen.domain import Bools, Floats, Ints
from envgen.traffic.scene import (
    BRAKE,
    CAR_LENGTH,
    CRUISE,
    FOLLOW,
    KMH,
    LANE_WIDTH,
    OTHER_CAR,
    SLOW,
    STEP_SECONDS,
    STOPPED,
)

NORMAL_LIMIT, SLOW_LIMIT = 30 * KMH, 10 * KMH
CREEP = 0.5 * KMH
"""A car stands rather than drive more slowly than this."""

ACCELERATION, BRAKING, HARD_BRAKING = (rate * STEP_SECONDS**2 for rate in (3.0, 4.0, 6.0))
GAIN = 0.15
"""The share of the way to its limit that a free car's speed goes in one step."""
HEADWAY = 3.0
"""The steps of travel that a car keeps between itself and its leader, on top of `QUEUE_GAP`."""
QUEUE_GAP, LINE_GAP = 1.5, 0.5


def limit(slow: Bools) -> Floats:
    return np.where(slow, SLOW_LIMIT, NORMAL_LIMIT)


def safe_speed(room: Floats, obstacle_speed: Floats | float, delay: float) -> Floats:
    """The speed v at which a car that brakes after `delay` steps just stops behind a braking obstacle.

    It solves v × delay + v² / 2b = room + obstacle_speed² / 2b.
    """
    lost = BRAKING * delay
    return np.sqrt(lost * lost + obstacle_speed * obstacle_speed + 2 * BRAKING * np.maximum(room, 0)) - lost


def gap_to_leader(x: Floats, y: Floats) -> Floats:
    """From bumper to bumper, and infinite for a car with no other ahead of it in its lane."""
    ahead = x[:, OTHER_CAR] - x
    same_lane = np.abs(y[:, OTHER_CAR] - y) < LANE_WIDTH / 2
    return np.where(same_lane & (ahead > 0), ahead - CAR_LENGTH, np.inf)


def gap_to_line(x: Floats, line: Floats) -> Floats:
    """From the nose to the stop line, and negative once the nose is over it."""
    return line[:, None] - x - CAR_LENGTH / 2


def following_speed(x: Floats, y: Floats, speed: Floats) -> Floats:
    return safe_speed(gap_to_leader(x, y) - QUEUE_GAP, speed[:, OTHER_CAR], HEADWAY)


def braking_speed(x: Floats, line: Floats) -> Floats:
    return safe_speed(gap_to_line(x, line) - LINE_GAP, 0.0, 1.0)


def start_speed(x: Floats, y: Floats, share: Floats, slow: Bools, line: Floats, closed: Bools) -> Floats:
    """A share of each car's limit, lowered so that no episode starts with an emergency."""
    speed = np.minimum(share * limit(slow), np.where(closed[:, None], braking_speed(x, line), np.inf))
    return np.minimum(speed, following_speed(x, y, speed))


def drive(
    x: Floats, y: Floats, speed: Floats, slow: Bools, line: Floats, closed: Bools
) -> tuple[Floats, Ints]:
    """Each car's next speed and its mechanism: the law that asks for the lowest speed wins.

    `closed` is true where the lamp is not green and the cars heed it.
    """
    free = speed + np.minimum(GAIN * (limit(slow) - speed), ACCELERATION)
    braking = braking_speed(x, line)
    can_stop = (gap_to_line(x, line) > 0) & (speed - braking <= HARD_BRAKING)
    braking = np.where(closed[:, None] & can_stop, braking, np.inf)

    wishes = np.stack([free, braking, following_speed(x, y, speed)])
    mechanism = np.choose(wishes.argmin(axis=0), [np.where(slow, SLOW, CRUISE), BRAKE, FOLLOW])
    next_speed = wishes.min(axis=0)
    stands = next_speed < CREEP
    return np.where(stands, 0.0, next_speed), np.where(stands, STOPPED, mechanism)
