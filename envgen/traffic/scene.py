"""The road, its objects and their state, as both back ends share them.

Lengths are in metres and time is in steps. The frame's centre is the origin, the cars drive along +x, and
y grows down the picture.
"""

import numpy as np

from envgen.domain import Bools, Floats, Ints

STEP_SECONDS = 0.2
KMH = STEP_SECONDS / 3.6
"""One km/h, in metres a step."""

WIDTH = 40.0
LANE_WIDTH = 3.5
LANES = (-LANE_WIDTH, 0.0, LANE_WIDTH)
CAR_LENGTH, CAR_WIDTH = 4.6, 2.0
LAMP_Y, LAMP_RADIUS = -8.0, 1.8

LIGHT = 2
"""The light's index among the objects. The orange car is 0 and the blue car 1."""
OTHER_CAR = [1, 0]

COLORS = ["orange", "blue", "green", "yellow", "red"]
ORANGE, BLUE, GREEN, YELLOW, RED = range(5)
MECHANISMS = ["cruise", "slow", "brake", "stopped", "follow", "signal"]
CRUISE, SLOW, BRAKE, STOPPED, FOLLOW, SIGNAL = range(6)
EVENTS = ["ordinary", "switch", "exit", "red-run"]
ORDINARY, SWITCH, EXIT, RED_RUN = range(4)

FEATURES = ["x", "y", "vx", "vy", *COLORS, "countdown", "in_frame"]
POSITION, VELOCITY, COLOR, COUNTDOWN, IN_FRAME = slice(0, 2), slice(2, 4), slice(4, 9), 9, 10

PHASES = {GREEN: 30, YELLOW: 10, RED: 25}
"""How many steps the lamp shows each colour. Yellow outlasts any car that is too close to stop."""
_CYCLE_COLOR = np.repeat(list(PHASES), list(PHASES.values()))
_CYCLE_COUNTDOWN = np.concatenate([np.arange(steps, 0, -1) for steps in PHASES.values()])
CYCLE = len(_CYCLE_COLOR)


def lamp(clock: Ints | int) -> tuple[Ints, Ints]:
    """The lamp's colour, and the steps until it changes, `clock` steps after it turned green."""
    return _CYCLE_COLOR[clock % CYCLE], _CYCLE_COUNTDOWN[clock % CYCLE]


def in_frame(position: Floats) -> Bools:
    """Whether any part of a car that points along the road is in the frame. Positions are (..., 2)."""
    return (np.abs(position) < (WIDTH + np.array([CAR_LENGTH, CAR_WIDTH])) / 2).all(axis=-1)
