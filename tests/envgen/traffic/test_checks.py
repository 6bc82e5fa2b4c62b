from pathlib import Path

import numpy as np
import pytest

import envgen
from envgen.specs import domain_from_spec

EPISODES = range(3, 6)


@pytest.fixture
def simulated(traffic):
    return traffic().simulate("train", EPISODES)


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


@pytest.mark.parametrize("version", [2, 3])
def test_a_recording_may_have_its_lanes_anywhere_but_must_keep_its_scenario(simulated, version):
    domain = domain_from_spec({"domain": "traffic", "backend": "carla"}, version)
    assert domain.version == version
    check = domain.check
    simulated["state"][:, :2, 1] += 0.7
    assert check("train", EPISODES, simulated) == []
    simulated["state"][4, 0, 2] *= 0.9
    assert check("train", EPISODES, simulated) == ["Episode 3, step 4: `state` differs from the replay."]


def test_a_recording_may_not_part_cars_that_share_a_lane(traffic):
    stored = traffic().simulate("eval", EPISODES)
    stored["state"][:, 1, 1] += 3.5
    faults = traffic(backend="carla").check("eval", EPISODES, stored)
    assert faults == ["Episode 3: the cars are not in their scenario's lanes."]


def test_a_released_recording_still_verifies(tmp_path, unpack):
    """The recorder of commit 998bcd4 made it, from a fake server with a Traffic Manager."""
    unpack(Path(__file__).with_name("recorded-version-1.tar.xz"), tmp_path)
    assert envgen.open_dataset(tmp_path / "version-1").domain.backend == "carla"
    assert envgen.verify(tmp_path / "version-1") == []
