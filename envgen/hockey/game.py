"""The start of play, one tick, and whole episodes as format 1's columns."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from envgen.domain import Columns, Floats, Ints
from envgen.hockey.puck import carry, catch, fly, release
from envgen.hockey.rink import (
    GAINED_TICKS,
    HALF_SIZE,
    NOBODY,
    OWN_NET,
    PLAYER_RADIUS,
    PLAYERS,
    PUCK,
    TEAM,
    Games,
)
from envgen.hockey.skating import collide, skate
from envgen.hockey.tactics import Mechanism, aims, choose_courses, choose_release

FEATURES = (
    "x",
    "z",
    "vx",
    "vz",
    "home",
    "away",
    "puck",
    "home_has_puck",
    "away_has_puck",
    "has_puck",
    "timer",
)


class Event(IntEnum):
    """Where several happen in one tick, the highest is recorded."""

    ORDINARY = 0
    BOARDS = 1
    COLLISION = 2
    BOUNCE = 3
    CATCH = 4
    PASS = 5
    SHOT = 6
    CHECK = 7
    GOAL = 8


class Labels(NamedTuple):
    """What happened in one tick: (games, 5), (games, 5) and (games,)."""

    mechanism: Ints
    context: Ints
    event: Ints


def start(luck: Floats) -> Games:
    """Players at rest in their own halves, one with the puck. `luck` (games, 9) is uniform in [0, 1)."""
    x = (2 * luck[:, :4] - 1) * (HALF_SIZE[0] - PLAYER_RADIUS)
    z = np.sign(OWN_NET[:, 1]) * (PLAYER_RADIUS + luck[:, 4:8] * (HALF_SIZE[1] - 2 * PLAYER_RADIUS))
    position = np.stack([x, z], axis=-1)
    carrier = (4 * luck[:, 8]).astype(int)
    timer = np.where(carrier[:, None] == PLAYERS, GAINED_TICKS, 0)
    unplaced = np.zeros((len(luck), 2))
    return carry(Games(position, np.zeros_like(position), timer, unplaced, unplaced, carrier))


def tick(games: Games, styles: Ints, luck: Floats) -> tuple[Games, Labels]:
    """In STS2's order: count down, decide, skate, collide, then play the puck. `styles` is (games, 4).

    A player whose stored timer reads 1 therefore acts. Its mechanism is the course that it chose, even if a
    collision, the boards or a catch then overrides that course.
    """
    games = games._replace(timer=np.maximum(games.timer - 1, 0))
    course, partner = choose_courses(games, styles)
    shoots, passes = choose_release(games)
    mechanism = np.column_stack(
        [course, np.where(games.carrier == NOBODY, Mechanism.FLIGHT, Mechanism.CARRIED)]
    )
    context = np.column_stack([partner, games.carrier])

    position, velocity, stopped = skate(games.position, games.velocity, aims(games, course), games.timer == 0)
    games, touched, checked = collide(games._replace(position=position, velocity=velocity))
    games, scored, bounced = fly(games)
    games, caught = catch(games, in_play=~scored)
    games = release(carry(games), shoots & ~checked, passes & ~checked, luck)

    happened = {
        Event.GOAL: scored,
        Event.CHECK: checked,
        Event.SHOT: shoots,
        Event.PASS: passes,
        Event.CATCH: caught,
        Event.BOUNCE: bounced,
        Event.COLLISION: touched,
        Event.BOARDS: stopped.any(axis=1),
    }
    return games, Labels(
        mechanism, context, np.select(list(happened.values()), list(happened), Event.ORDINARY)
    )


def observe(games: Games) -> Floats:
    """The state, (games, 5, 11), in the order of `FEATURES`."""
    state = np.zeros((len(games.carrier), 5, len(FEATURES)), np.float32)
    carrier = games.carrier[:, None]
    state[:, :PUCK, 0:2], state[:, PUCK, 0:2] = games.position, games.puck
    state[:, :PUCK, 2:4], state[:, PUCK, 2:4] = games.velocity, games.puck_velocity
    state[:, :, 4:7] = np.eye(3)[[*TEAM, 2]]
    state[:, :, 7:9] = ((carrier != NOBODY) & (TEAM[carrier] == [0, 1]))[:, None]
    state[:, :PUCK, 9] = carrier == PLAYERS
    state[:, :PUCK, 10] = games.timer
    return state


def recover(state: Floats) -> Games:
    """The inverse of `observe`, as far as float32 allows."""
    players, puck = state[:, :PUCK].astype(np.float64), state[:, PUCK].astype(np.float64)
    carrier = np.where(players[..., 9].any(axis=1), players[..., 9].argmax(axis=1), NOBODY)
    return Games(
        players[..., :2], players[..., 2:4], players[..., 10].astype(int), puck[:, :2], puck[:, 2:4], carrier
    )


def play(styles: Ints, generators: Sequence[np.random.Generator], steps: int) -> Columns:
    """One episode for each line-up in `styles` (episodes, 4), until its first goal or for `steps` ticks."""
    games = start(np.array([generator.random(9) for generator in generators]))
    luck = np.array([generator.random((steps, 2)) for generator in generators])
    playing = np.arange(len(styles))
    ep_len = np.ones(len(styles), np.int32)
    first, ticks = observe(games), []
    for step in range(steps):
        games, labels = tick(games, styles[playing], luck[playing, step])
        ticks.append((playing, observe(games), [label.astype(np.int8) for label in labels]))
        ep_len[playing] += 1
        going_on = labels.event != Event.GOAL
        games, playing = games.take(going_on), playing[going_on]
        if not playing.size:
            break

    offset, frames = np.cumsum(ep_len) - ep_len, ep_len.sum()
    state = np.empty((frames, *first.shape[1:]), np.float32)
    mechanism, context = np.full((2, frames, 5), -1, np.int8)
    event = np.full(frames, -1, np.int8)
    state[offset] = first
    for step, (episodes, reached, stored) in enumerate(ticks):
        rows = offset[episodes] + step
        state[rows + 1] = reached
        mechanism[rows], context[rows], event[rows] = stored
    return {
        "ep_len": ep_len,
        "state": state,
        "visible": np.ones((frames, 5), np.int8),
        "mechanism": mechanism,
        "context": context,
        "event": event,
    }
