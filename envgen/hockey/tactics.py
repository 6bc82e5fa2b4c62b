"""What the three kinds of player decide to do (COMET B.3.1–B.3.3)."""

from enum import IntEnum

import numpy as np

from envgen.domain import Bools, Floats, Ints
from envgen.hockey.rink import (
    HALF_SIZE,
    NOBODY,
    OPPONENTS,
    OWN_NET,
    PLAYERS,
    PUCK,
    TARGET_NET,
    TEAM,
    TEAMMATE,
    Games,
    dot,
    length,
    unit,
)


class Style(IntEnum):
    SIMPLE = 0
    DEFENSIVE = 1
    SHY = 2


class Mechanism(IntEnum):
    ADVANCE = 0
    BLOCK = 1
    CHASE = 2
    RETREAT = 3
    FLEE = 4
    WAIT = 5
    CARRIED = 6
    FLIGHT = 7


COURSES = np.array(
    [  # The puck is with: the player, its teammate, an opponent, nobody.
        [Mechanism.ADVANCE, Mechanism.ADVANCE, Mechanism.BLOCK, Mechanism.CHASE],
        [Mechanism.ADVANCE, Mechanism.RETREAT, Mechanism.RETREAT, Mechanism.RETREAT],
        [Mechanism.FLEE, Mechanism.RETREAT, Mechanism.RETREAT, Mechanism.RETREAT],
    ]
)
"""A ready player's course of action, with one row for each `Style`."""

# How STS2's own player judges a shot or a pass.
SHOOTING_RANGE = 0.3 * length(2 * HALF_SIZE)
SURE_SHOT_DISTANCE = 4.0
WORTHWHILE_SHOT = 0.3
LANE_HALF_WIDTH = 3.5
LANE_WIDENING = 0.05


def choose_courses(games: Games, styles: Ints) -> tuple[Ints, Ints]:
    """Each player's mechanism and partner, both (games, 4)."""
    carrier = games.carrier[:, None]
    situation = np.select([carrier == NOBODY, carrier == PLAYERS, TEAM[carrier] == TEAM], [3, 0, 1], 2)
    course = np.where(games.timer > 0, Mechanism.WAIT, COURSES[styles, situation])
    partner = np.select([course == Mechanism.BLOCK, course == Mechanism.CHASE], [carrier, PUCK], NOBODY)
    return course, partner


def aims(games: Games, course: Ints) -> Floats:
    """Where each player wants to go from where it is, (games, 4, 2). A carrier is where the puck is."""
    puck = games.puck[:, None]
    destinations = {
        Mechanism.ADVANCE: TARGET_NET,
        Mechanism.BLOCK: (puck + OWN_NET) / 2,
        Mechanism.CHASE: puck,
        Mechanism.RETREAT: OWN_NET,
        Mechanism.FLEE: 2 * games.position - TARGET_NET,
    }
    chosen = [(course == mechanism)[..., None] for mechanism in destinations]
    return np.select(chosen, list(destinations.values()), games.position) - games.position


def accuracy(to_net: Floats) -> Floats:
    """The chance that a shot is on target: lower from afar and from the side."""
    depth = np.abs(to_net[..., 1])
    return np.abs(unit(to_net)[..., 1]) * SURE_SHOT_DISTANCE / np.maximum(depth, SURE_SHOT_DISTANCE)


def lane_is_clear(lane: Floats, to_opponents: Floats, ready: Bools) -> Bools:
    """Whether no ready opponent could cut out a pass along `lane` (games, 2)."""
    heading = unit(lane)[:, None]
    along = np.minimum(dot(to_opponents, heading), length(lane)[:, None])
    aside = length(to_opponents - along[..., None] * heading)
    threat = ready & (along > 0) & (aside <= LANE_HALF_WIDTH + LANE_WIDENING * along)
    return ~(threat[:, 0] | threat[:, 1])


def choose_release(games: Games) -> tuple[Bools, Bools]:
    """The games whose carrier shoots, and those whose carrier passes."""
    rows, carrier = np.arange(len(games.carrier)), games.carrier
    ready = games.timer == 0
    acting = (carrier != NOBODY) & ready[rows, carrier]
    teammate = rows, TEAMMATE[carrier]
    opponents = rows[:, None], OPPONENTS[carrier]
    to_net = TARGET_NET[carrier] - games.puck
    to_teammate = games.position[teammate] - games.puck
    to_opponents = games.position[opponents] - games.puck[:, None]

    # STS2's player also wants a clear lane. The paper asks for none, and blockers seldom leave one.
    shoots = acting & (length(to_net) < SHOOTING_RANGE) & (accuracy(to_net) > WORTHWHILE_SHOT)
    better_placed = ready[teammate] & (length(to_net - to_teammate) < length(to_net))
    unmarked = lane_is_clear(to_teammate, to_opponents, ready[opponents])
    return shoots, acting & ~shoots & better_placed & unmarked
