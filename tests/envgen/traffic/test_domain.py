import numpy as np
import pytest

import envgen
from envgen import InputError


def test_an_episode_is_the_same_to_the_bit_in_any_batch(traffic):
    together = traffic().simulate("train", range(40))
    other = traffic(size=128, episodes=50, pixels=False)
    parts = [other.simulate("train", part) for part in (range(1), range(1, 8), range(8, 40))]
    for name, values in together.items():
        assert values.tobytes() == np.concatenate([part[name] for part in parts]).tobytes()


def test_seeds_and_splits_give_different_episodes(traffic):
    splits = ("train", "val", "eval", "adapt")
    starts = {traffic(seed=seed).scenarios(split, range(1)).x[0, 0] for seed in (0, 1) for split in splits}
    assert len(starts) == 8


def test_steps_cuts_an_episode_short_and_changes_nothing_before(traffic):
    short, whole = (traffic(steps=steps).simulate("train", range(1)) for steps in (5, 200))
    assert short["ep_len"].tolist() == [6]
    np.testing.assert_array_equal(short["state"], whole["state"][:6])


def test_only_the_unseen_environment_mixes_the_limits_and_there_orange_is_in_the_way(traffic):
    train, unseen = (traffic().scenarios(split, range(300)) for split in ("train", "eval"))
    assert train.slow[:3].tolist() == [[False, False], [True, True], [False, False]]
    assert train.obeys[:3].tolist() == [True, True, False]
    assert len({(*y, x[0] > x[1]) for x, y in zip(train.x, train.y, strict=True)}) == 3 * 3 * 2
    assert (unseen.slow == [True, False]).all()
    assert (unseen.x[:, 0] > unseen.x[:, 1]).all()
    assert (unseen.y[:, 0] == unseen.y[:, 1]).all()


def test_the_layout_points_at_the_features_that_it_names(traffic):
    layout, names = traffic().layout, traffic().names("train")
    assert [names.state[index] for index in layout.velocity] == ["vx", "vy"]
    assert [names.state[index] for index in layout.constant] == ["orange", "blue"]
    assert [names.state[index] for index in layout.attributes["color"]] == names.color


def test_the_output_changes_only_with_the_version(traffic):
    domain = traffic()
    columns = domain.simulate("train", range(6))
    pixels, masks = domain.draw(columns)
    assert domain.version == 1
    assert columns["ep_len"].tolist() == [33, 55, 25, 31, 68, 25]
    assert np.bincount(columns["mechanism"].ravel() + 1).tolist() == [18, 180, 231, 36, 15, 0, 231]
    assert columns["state"].mean(axis=(0, 1))[[0, 1, 2, 9]] == pytest.approx(
        [10.027, -3.69058, 0.61326, 4.33896], abs=1e-4
    )
    assert (pixels.mean(), masks.mean()) == pytest.approx((36.2072, 0.046327), rel=1e-4)
    assert domain.simulate("eval", range(3))["ep_len"].tolist() == [86, 35, 35]


def test_a_generated_dataset_passes_verify(tmp_path):
    folder = envgen.generate("traffic", tmp_path / "data", episodes=2, eval_episodes=1)
    assert envgen.verify(folder) == []


@pytest.mark.parametrize(("option", "value"), [("size", 32), ("backend", "sumo"), ("port", 70000)])
def test_an_impossible_option_is_named_and_leaves_nothing(tmp_path, option, value):
    with pytest.raises(InputError, match=f"--{option}"):
        envgen.generate("traffic", tmp_path / "data", **{option: value})
    assert not list(tmp_path.iterdir())
