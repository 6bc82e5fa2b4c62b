"""When an episode ends, and the columns that follow from its states. Both back ends use this."""

import numpy as np

from envgen.domain import Bools, Columns, Floats, Ints
from envgen.traffic import scene
from envgen.traffic.rules import CREEP, gap_to_line
from envgen.traffic.scenarios import Scenarios
from envgen.traffic.scene import COLOR, COUNTDOWN, IN_FRAME, LIGHT, POSITION, VELOCITY

PATIENCE = 7
"""A car that has stood for this many steps no longer keeps its episode going."""


def standing_steps(before: Ints, speed: Floats) -> Ints:
    """How many steps in a row each car has stood, after one more step at `speed`."""
    return np.where(speed < CREEP, before + 1, 0)


def is_over(position: Floats, stood: Ints) -> Bools:
    """Whether each car has left or has stood for long enough. Arrays are (..., 2, 2) and (..., 2)."""
    # Rounded as it will be stored, so that this agrees with `visible`.
    return np.all(~scene.in_frame(position.astype(np.float32)) | (stood >= PATIENCE), axis=-1)


def steps_taken(lengths: Ints) -> Ints:
    """Each row's step within its episode."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def states(start: Scenarios, lengths: Ints, position: Floats, velocity: Floats) -> Floats:
    """The `state` column of episodes laid end to end, from the cars' (frames, 2, 2) motion."""
    state = np.zeros((len(position), 3, len(scene.FEATURES)), np.float32)
    cars, light = state[:, :LIGHT], state[:, LIGHT]
    one_hot = np.eye(len(scene.COLORS))
    cars[..., POSITION], cars[..., VELOCITY] = position, velocity
    cars[..., COLOR] = one_hot[[scene.ORANGE, scene.BLUE]]
    color, countdown = scene.lamp(np.repeat(start.clock, lengths) + steps_taken(lengths))
    light[:, 0], light[:, 1] = np.repeat(start.line, lengths), scene.LAMP_Y
    light[:, COLOR], light[:, COUNTDOWN] = one_hot[color], countdown
    state[..., IN_FRAME] = scene.in_frame(state[..., POSITION])
    return state


def columns(lengths: Ints, state: Floats, car_mechanism: Ints) -> Columns:
    """Format 1's columns for episodes laid end to end, given the cars' (frames, 2) mechanisms."""
    last = np.cumsum(lengths) - 1
    color = state[..., COLOR].argmax(axis=-1)
    visible = state[..., IN_FRAME]

    mechanism = np.column_stack([car_mechanism, np.full(len(state), scene.SIGNAL)])
    mechanism[last] = -1
    partners = [np.array(LIGHT), np.array([*scene.OTHER_CAR, -1])]
    context = np.select([mechanism == scene.BRAKE, mechanism == scene.FOLLOW], partners, -1)

    over = gap_to_line(state[:, :LIGHT, 0], state[:, LIGHT, 0]) < 0
    red_run = (over[1:] & ~over[:-1]).any(axis=1) & (color[:-1, LIGHT] == scene.RED)
    leaves = (visible[1:] < visible[:-1]).any(axis=1)
    switch = color[1:, LIGHT] != color[:-1, LIGHT]
    event = np.select([red_run, switch, leaves], [scene.RED_RUN, scene.SWITCH, scene.EXIT], scene.ORDINARY)
    event = np.append(event, -1)
    event[last] = -1

    labels = {"visible": visible, "color": color, "mechanism": mechanism, "context": context, "event": event}
    small = {name: values.astype(np.int8) for name, values in labels.items()}
    return {"ep_len": lengths.astype(np.int32), "state": state, **small}
