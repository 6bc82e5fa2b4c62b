import numpy as np
import pytest

from envgen.traffic.builtin import simulate
from envgen.traffic.scene import COLORS, EVENTS, MECHANISMS

TOP, SLOW = 5 / 3, 5 / 9


def named(names, indices):
    return [names[index] for index in indices if index >= 0]


def test_cars_stop_before_a_red_light_and_the_episode_ends_after_seven_still_steps(scenario):
    episode = simulate(scenario(x=(0.0, 0.0), speed=(TOP, TOP), clock=40), 200)
    x = episode["state"][:, 0, 0]
    assert x[-1] + 2.3 == pytest.approx(12 - 0.5, abs=0.03)
    assert x[-9] < x[-8] == x[-1]
    mechanisms = named(MECHANISMS, episode["mechanism"][:, 0])
    assert mechanisms == ["brake"] * (len(x) - 8) + ["stopped"] * 7
    assert list(episode["context"][:, 0]) == [2] * (len(x) - 8) + [-1] * 8


def test_cars_that_ignore_the_light_run_it_and_the_episode_ends_when_both_have_left(scenario):
    episode = simulate(scenario(x=(0.0, -5.0), speed=(TOP, TOP), clock=40, obeys=False), 200)
    # Noses pass the line at x = 9.7, on steps 5 and 8. Tails pass the edge at 22.3, on steps 13 and 16.
    events = dict(enumerate(named(EVENTS, episode["event"])))
    special = {step: event for step, event in events.items() if event != "ordinary"}
    assert special == {5: "red-run", 8: "red-run", 13: "exit", 16: "exit"}
    np.testing.assert_allclose(episode["state"][:, 0, 0], TOP * np.arange(18), atol=1e-5)
    assert episode["visible"].sum(axis=0).tolist() == [14, 17, 18]


def test_an_episode_ends_when_one_car_has_left_and_the_other_stands(scenario):
    episode = simulate(scenario(x=(9.0, 0.0), speed=(TOP, TOP), clock=30), 200)
    assert episode["visible"][-1].tolist() == [0, 1, 1]
    assert named(MECHANISMS, episode["mechanism"][-9:, 1]) == ["brake"] + ["stopped"] * 7


def test_the_blue_car_settles_behind_the_slow_one(scenario):
    start = scenario(x=(0.0, -17.0), y=(0.0, 0.0), speed=(SLOW, TOP), slow=(True, False), obeys=False)
    episode = simulate(start, 200)
    orange, blue = episode["state"][-1, :2]
    assert blue[2] == pytest.approx(SLOW, abs=0.02)
    assert orange[0] - blue[0] == pytest.approx(4.6 + 1.5 + 3 * SLOW, abs=0.1)
    assert named(MECHANISMS, episode["mechanism"][-2]) == ["slow", "follow", "signal"]
    assert episode["context"][-2].tolist() == [-1, 0, -1]


def test_the_lamp_counts_down_through_green_yellow_and_red(scenario):
    episode = simulate(scenario(x=(-17.0, -17.0), speed=(SLOW, SLOW), slow=(True, True), clock=28), 38)
    colors = ["green"] * 2 + ["yellow"] * 10 + ["red"] * 25 + ["green"] * 2
    assert named(COLORS, episode["color"][:, 2]) == colors
    assert episode["state"][:4, 2, 9].tolist() == [2, 1, 10, 9]
    assert np.flatnonzero(episode["event"] == EVENTS.index("switch")).tolist() == [1, 11, 36]


@pytest.fixture(scope="module", params=["train", "eval"])
def many(request, traffic):
    domain, episodes = traffic(seed=3), range(900)
    columns = domain.simulate(request.param, episodes)
    environments = np.array(domain.names(request.param).environments)
    columns["environment"] = environments[domain.environments(request.param, episodes)].repeat(
        columns["ep_len"]
    )
    return columns


def test_cars_in_one_lane_never_come_closer_than_the_queue_gap(many):
    apart = np.abs(many["state"][:, 0, :2] - many["state"][:, 1, :2])
    assert 4.6 + 1.5 <= apart[apart[:, 1] == 0, 0].min() < 4.6 + 1.6


def test_only_cars_that_ignore_the_light_run_it(many):
    runners = set(many["environment"][many["event"] == EVENTS.index("red-run")])
    assert runners == set(many["environment"]) & {"ignore-light"}


def test_a_car_moves_by_its_new_velocity_within_its_engine_and_brakes(many):
    within = many["event"][:-1] >= 0
    now, then = many["state"][:-1][within], many["state"][1:][within]
    np.testing.assert_allclose(then[..., :2], now[..., :2] + then[..., 2:4], atol=1e-5)
    acceleration = (then - now)[..., 2] / 0.2**2
    assert -6.001 < acceleration.min() < acceleration.max() < 3.001


def test_cars_start_wholly_in_the_frame_and_never_get_far_from_it(many):
    starts = np.cumsum(many["ep_len"]) - many["ep_len"]
    assert np.abs(many["state"][starts, :, 0]).max() < 20 - 2.3
    assert np.abs(many["state"][..., :2]).max() < 80
    np.testing.assert_array_equal(many["visible"], np.abs(many["state"][..., 0]) < 22.3)
    np.testing.assert_array_equal(many["visible"], many["state"][..., 10])


def test_every_mechanism_occurs_in_episodes_that_outlast_a_rollout(many):
    assert set(named(MECHANISMS, np.unique(many["mechanism"]))) == set(MECHANISMS)
    assert 12 < many["ep_len"].min() < many["ep_len"].max() < 201
