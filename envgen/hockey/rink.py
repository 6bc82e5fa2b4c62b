"""The rink, who is on it, and a batch of games at one instant.

The rules use only +, −, ×, ÷ and square roots, element by element. These round in one way only, so a game
does not depend on the others in its batch.
"""

from typing import NamedTuple

import numpy as np

from envgen.domain import Bools, Floats, Ints

HALF_SIZE = np.array([9.0, 18.0])
PLAYER_RADIUS = 0.75
PUCK_RADIUS = 0.4
NET_HALF_WIDTH = 1.5

PLAYERS = np.arange(4)
PUCK = 4
NOBODY = -1
TEAM = np.array([0, 0, 1, 1])
TEAMMATE = np.array([1, 0, 3, 2])
OPPONENTS = np.array([[2, 3], [2, 3], [0, 1], [0, 1]])
OWN_NET = np.array([[0, 1], [0, 1], [0, -1], [0, -1]]) * HALF_SIZE
TARGET_NET = -OWN_NET

# Ticks for which a player cannot act.
CHECKED_TICKS = 20
GAINED_TICKS = 15
RELEASED_TICKS = 10


class Games(NamedTuple):
    """One row a game. Players are (games, 4, ...), the home team first; vectors end in (x, z)."""

    position: Floats
    velocity: Floats
    timer: Ints
    puck: Floats
    puck_velocity: Floats
    carrier: Ints
    """The player who has the puck, or `NOBODY` while it flies."""

    def take(self, rows: Bools | Ints) -> "Games":
        return Games._make(field[rows] for field in self)


def dot(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1]


def length(vector: Floats) -> Floats:
    return np.sqrt(dot(vector, vector))


def unit(vector: Floats) -> Floats:
    """The vector's direction; zero for a zero vector."""
    return vector / np.maximum(length(vector), 1e-12)[..., None]
