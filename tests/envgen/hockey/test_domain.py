import numpy as np
import pytest

from envgen.hockey import Hockey, HockeySpec
from envgen.hockey.game import Event
from envgen.hockey.rink import PUCK
from envgen.hockey.tactics import Mechanism

HOCKEY = Hockey(HockeySpec())


@pytest.fixture(scope="module")
def train():
    return HOCKEY.simulate("train", range(80))


def episode_rows(columns, index):
    end = columns["ep_len"][: index + 1].sum()
    return slice(end - columns["ep_len"][index], end)


def test_the_unseen_line_up_is_all_simple_and_never_trains():
    unseen = "simple+simple vs simple+simple"
    assert HOCKEY.names("eval").environments == HOCKEY.names("adapt").environments == [unseen]
    assert len(set(HOCKEY.names("train").environments) - {unseen}) == 4
    assert [HOCKEY.episode_count(split) for split in HOCKEY.splits] == [6000, 2000, 500, 500]


def test_a_goal_ends_the_episode_and_nothing_else_does_early(train):
    last = np.cumsum(train["ep_len"]) - 1
    scored = train["event"][last - 1] == Event.GOAL
    assert 0 < scored.sum() == (train["event"] == Event.GOAL).sum()
    assert (train["ep_len"][~scored] == 201).all()
    assert (np.abs(train["state"][last[scored], PUCK, 1]) == 18).all()
    assert np.flatnonzero(train["event"] == -1).tolist() == last.tolist()
    assert (train["mechanism"][last] == -1).all() and (train["context"][last] == -1).all()


def test_every_mechanism_occurs_for_its_kinds_of_object_and_every_event_occurs(train):
    mechanism = train["mechanism"][train["event"] >= 0]
    assert set(mechanism[:, :2].flat) == set(mechanism[:, 2:4].flat) == set(range(6))
    assert set(mechanism[:, PUCK]) == {Mechanism.CARRIED, Mechanism.FLIGHT}
    assert set(train["event"]) == {-1, *Event}


def test_play_starts_at_rest_in_the_teams_own_halves(train):
    first = train["state"][np.cumsum(train["ep_len"]) - train["ep_len"]]
    assert (first[:, :2, 1] > 0).all() and (first[:, 2:4, 1] < 0).all()
    assert not first[..., 2:4].any()
    assert (first[..., 9].sum(axis=1) == 1).all()
    assert np.array_equal(first[..., 10], 15 * first[..., 9])


def test_everything_stays_on_the_rink_and_within_its_speed(train):
    state = train["state"]
    speed = np.linalg.norm(state[..., 2:4], axis=-1)
    assert (np.abs(state[..., :2]) <= [9, 18]).all()
    assert speed[:, :PUCK].max() == pytest.approx(0.5)
    assert speed[train["mechanism"] == Mechanism.FLIGHT] == pytest.approx(1)


def test_a_carried_puck_moves_with_its_partner(train):
    rows = np.flatnonzero(train["mechanism"][:, PUCK] == Mechanism.CARRIED)
    carrier = train["state"][rows, train["context"][rows, PUCK]]
    assert np.array_equal(train["state"][rows, PUCK, :4], carrier[:, :4])
    assert carrier[:, 9].all()


def test_velocity_is_the_last_ordinary_steps_displacement(train):
    rows = np.flatnonzero(train["event"] == Event.ORDINARY)
    before, after = train["state"][rows], train["state"][rows + 1]
    np.testing.assert_allclose(
        after[..., :2] - before[..., :2], after[..., HOCKEY.layout.velocity], atol=1e-5
    )


@pytest.mark.parametrize("batch", [range(5, 6), range(37, 46)])
def test_an_episode_has_the_same_bytes_in_any_batch(train, batch):
    rows = slice(episode_rows(train, batch[0]).start, episode_rows(train, batch[-1]).stop)
    for name, column in HOCKEY.simulate("train", batch).items():
        assert column.tobytes() == train[name][list(batch) if name == "ep_len" else rows].tobytes()


def test_the_seed_and_the_split_each_change_the_episodes():
    starts = {
        Hockey(HockeySpec(seed=seed, steps=1)).simulate(split, range(1))["state"].tobytes()
        for seed in (0, 1)
        for split in HOCKEY.splits
    }
    assert len(starts) == 8


def test_the_check_forgives_rounding_and_names_each_real_change():
    hockey = Hockey(HockeySpec(steps=10))
    columns = hockey.simulate("val", range(4, 8))
    columns["state"] += 1e-5
    assert hockey.check("val", range(4, 8), columns) == []
    columns["state"][3, 0, 0] += 0.01
    columns["state"][11, 0, 0] = np.nan
    columns["mechanism"][24, 1] += 1
    columns["ep_len"][3] = 9
    assert hockey.check("val", range(4, 8), columns) == [
        "Episode 4 differs from its replay in state, first at step 3.",
        "Episode 5 differs from its replay in state, first at step 0.",
        "Episode 6 differs from its replay in mechanism, first at step 2.",
        "Episode 7 has 9 frames, but its replay has 11.",
    ]


def test_version_1_still_makes_the_same_data(train):
    """These values were recorded from version 1. If they must change, so must `Hockey.version`."""
    assert Hockey.version == 1
    assert np.bincount(train["event"] + 1).tolist() == [80, 2857, 7470, 4114, 171, 214, 122, 120, 40, 11]
    assert np.bincount(train["mechanism"].ravel() + 1).tolist() == [
        400,
        9359,
        11124,
        8084,
        23841,
        879,
        7189,
        10615,
        4504,
    ]
    last = [
        [-7.2986, -14.2849],
        [-0.6796, 17.25],
        [-4.3824, -14.8947],
        [-5.9622, -13.5712],
        [-7.2986, -14.2849],
    ]
    np.testing.assert_allclose(train["state"][-1, :, :2], last, atol=1e-3)
