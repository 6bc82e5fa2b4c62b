"""How players move and collide under STS2's standard rules."""

from itertools import permutations

import numpy as np

from envgen.domain import Bools, Floats
from envgen.hockey.rink import (
    CHECKED_TICKS,
    GAINED_TICKS,
    HALF_SIZE,
    PLAYER_RADIUS,
    TEAM,
    Games,
    dot,
    length,
    unit,
)

ACCELERATION = 0.05
TOP_SPEED = 0.5
DEAD_ZONE = 0.01
"""An aim no longer than this is no aim."""


def skate(position: Floats, velocity: Floats, aim: Floats, ready: Bools) -> tuple[Floats, Floats, Bools]:
    """One tick's position and velocity, and who hit the boards. Vectors are (..., 2)."""
    steering = ready & (length(aim) > DEAD_ZONE)
    push = unit(np.round(unit(aim))) * steering[..., None]
    velocity = velocity + push * (ACCELERATION * (1 - dot(velocity, push) / TOP_SPEED))[..., None]
    velocity = velocity * (TOP_SPEED / np.maximum(length(velocity), TOP_SPEED))[..., None]
    moved = position + velocity
    limit = HALF_SIZE - PLAYER_RADIUS
    stopped = np.abs(moved) > limit
    return np.clip(moved, -limit, limit), np.where(stopped, 0.0, velocity), stopped[..., 0] | stopped[..., 1]


def collide(games: Games) -> tuple[Games, Bools, Bools]:
    """Part players who touch and settle their checks. Also says which games had a touch, and a check."""
    position, velocity = games.position.copy(), games.velocity.copy()
    timer, carrier = games.timer.copy(), games.carrier.copy()
    touched, checked = np.zeros((2, len(carrier)), bool)
    # STS2 visits every pair twice, in this order, which decides how a pile-up of three comes apart.
    for a, b in permutations(range(4), 2):
        gap = position[:, a] - position[:, b]
        rows = np.flatnonzero(length(gap) <= 2 * PLAYER_RADIUS)
        if not rows.size:
            continue
        touched[rows] = True
        gap = gap[rows]
        offset = 1.01 * PLAYER_RADIUS * np.where(gap.any(axis=1, keepdims=True), unit(gap), [1.0, 0.0])
        middle = (position[rows, a] + position[rows, b]) / 2
        position[rows, a], position[rows, b] = middle + offset, middle - offset
        velocity[rows, a] = velocity[rows, b] = (velocity[rows, a] + velocity[rows, b]) / 2
        if TEAM[a] == TEAM[b]:
            continue
        for loser, winner in (a, b), (b, a):
            won = rows[(carrier[rows] == loser) & (timer[rows, winner] == 0)]
            carrier[won], checked[won] = winner, True
            timer[won, loser], timer[won, winner] = CHECKED_TICKS, GAINED_TICKS
    # A collision may leave a player leaning into the boards until the next tick, but never beyond them.
    position = np.clip(position, -HALF_SIZE, HALF_SIZE)
    parted = games._replace(position=position, velocity=velocity, timer=timer, carrier=carrier)
    return parted, touched, checked
