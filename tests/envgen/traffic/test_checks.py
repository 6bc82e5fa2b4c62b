import numpy as np
import pytest

from envgen.traffic import measured

EPISODES = range(3, 6)


@pytest.fixture
def simulated(traffic):
    return traffic().simulate("train", EPISODES)


@pytest.fixture
def recorded(traffic, simulated):
    """The built-in cars' motion, labelled as if it had been watched in CARLA."""
    cars = simulated["state"][:, :2]
    start = traffic().scenarios("train", EPISODES)
    return measured.columns(start, simulated["ep_len"], cars[..., :2], cars[..., 2:4])


def test_a_replay_forgives_rounding(traffic, simulated):
    simulated["state"] = np.nextafter(simulated["state"], np.float32(np.inf))
    assert traffic().check("train", EPISODES, simulated) == []


@pytest.mark.parametrize(("name", "change"), [("state", 0.001), ("state", np.nan), ("mechanism", 1)])
def test_a_replay_names_the_changed_step(traffic, simulated, name, change):
    simulated[name][simulated["ep_len"][0] + 2] += change
    faults = traffic().check("train", EPISODES, simulated)
    assert faults == [f"Episode 4, step 2: `{name}` differs from the replay."]


def test_a_replay_finds_an_episode_of_another_length(traffic, simulated):
    simulated["ep_len"][1:] += [1, -1]
    assert traffic().check("train", EPISODES, simulated) == ["Episode 4 is not as long as its replay."]


def test_a_possible_recording_passes(traffic, recorded):
    assert traffic(backend="carla").check("train", EPISODES, recorded) == []


@pytest.mark.parametrize(
    ("name", "where", "change", "fault"),
    [
        ("state", (4, 0, 0), 3, "step 4: a car is not where its velocity leads"),
        ("state", (0, 0, 1), 30, "step 0: a car starts out of the frame"),
        ("state", (4, 1, 2), np.inf, "step 4: `state` is not finite"),
        ("state", (4, 2, 0), 0.1, "step 4: `state` does not follow"),
        ("color", (4, 2), 1, "step 4: `color` does not follow"),
        ("mechanism", (4, 0), 1, "step 4: `mechanism` does not follow"),
    ],
)
def test_an_impossible_recording_is_named(traffic, recorded, name, where, change, fault):
    recorded[name][where] += change
    assert f"Episode 3, {fault}" in traffic(backend="carla").check("train", EPISODES, recorded)[0]


def test_a_recording_must_end_where_the_rule_says(traffic, recorded):
    assert "goes on past its end" in traffic(backend="carla", steps=5).check("train", EPISODES, recorded)[0]
    cut = {name: values[:5] for name, values in recorded.items()} | {"ep_len": np.array([5])}
    assert "stops before its end" in traffic(backend="carla").check("train", EPISODES[:1], cut)[0]
