"""The puck, which STS2 does not have: it follows its carrier, or flies straight at a constant speed."""

import numpy as np

from envgen.domain import Bools, Floats
from envgen.hockey.rink import (
    GAINED_TICKS,
    HALF_SIZE,
    NET_HALF_WIDTH,
    NOBODY,
    PLAYER_RADIUS,
    PLAYERS,
    PUCK_RADIUS,
    RELEASED_TICKS,
    TARGET_NET,
    TEAMMATE,
    Games,
    length,
    unit,
)
from envgen.hockey.tactics import accuracy

PUCK_SPEED = 1.0
REACH = PLAYER_RADIUS + PUCK_RADIUS


def fly(games: Games) -> tuple[Games, Bools, Bools]:
    """Move the loose pucks. Also says which scored, and which bounced. A goal stops on the line."""
    loose = games.carrier == NOBODY
    moved = games.puck + games.puck_velocity * loose[:, None]
    outside = np.abs(moved) > HALF_SIZE
    boards = np.sign(moved) * HALF_SIZE
    overshoot = (moved - boards)[:, 1] / np.where(outside[:, 1], games.puck_velocity[:, 1], np.inf)
    crossing = moved[:, 0] - overshoot * games.puck_velocity[:, 0]
    scored = outside[:, 1] & (np.abs(crossing) <= NET_HALF_WIDTH)
    bounced = outside & ~scored[:, None]
    puck = np.where(bounced, 2 * boards - moved, moved)
    puck[scored, 0], puck[scored, 1] = crossing[scored], boards[scored, 1]
    velocity = np.where(bounced, -games.puck_velocity, games.puck_velocity)
    return games._replace(puck=puck, puck_velocity=velocity), scored, bounced.any(axis=1)


def catch(games: Games, in_play: Bools) -> tuple[Games, Bools]:
    """Give each loose puck to the nearest ready player it touches. Also says which were caught."""
    distance = np.where(games.timer == 0, length(games.position - games.puck[:, None]), np.inf)
    caught = in_play & (games.carrier == NOBODY) & (distance.min(axis=1) <= REACH)
    carrier = np.where(caught, distance.argmin(axis=1), games.carrier)
    timer = np.where(caught[:, None] & (carrier[:, None] == PLAYERS), GAINED_TICKS, games.timer)
    return games._replace(carrier=carrier, timer=timer), caught


def carry(games: Games) -> Games:
    """Give each held puck its carrier's position and velocity."""
    held = (games.carrier != NOBODY)[:, None]
    carrier = np.arange(len(held)), games.carrier
    return games._replace(
        puck=np.where(held, games.position[carrier], games.puck),
        puck_velocity=np.where(held, games.velocity[carrier], games.puck_velocity),
    )


def release(games: Games, shoots: Bools, passes: Bools, luck: Floats) -> Games:
    """Send pucks toward the net or the teammate. `luck` (games, 2) is uniform in [0, 1) and places a shot."""
    to_net = TARGET_NET[games.carrier] - games.puck
    on_target = luck[:, 0] < accuracy(to_net)
    across = 2 * luck[:, 1] - 1
    to_net[:, 0] += NET_HALF_WIDTH * np.where(on_target, across, across + np.copysign(1, across))
    to_teammate = games.position[np.arange(len(luck)), TEAMMATE[games.carrier]] - games.puck
    launch = PUCK_SPEED * unit(np.where(shoots[:, None], to_net, to_teammate))
    released = shoots | passes
    return games._replace(
        puck_velocity=np.where(released[:, None], launch, games.puck_velocity),
        timer=np.where(released[:, None] & (games.carrier[:, None] == PLAYERS), RELEASED_TICKS, games.timer),
        carrier=np.where(released, NOBODY, games.carrier),
    )
