import json
import pickle

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import envgen
from envgen.cli import main
from envgen.particles import Particles
from envgen.particles.drawing import draw_discs
from envgen.specs import make_domain
from envgen.storage.manifest import checksum


@pytest.fixture(scope="module")
def domain():
    return make_domain("particles")


@pytest.fixture(scope="module")
def train(domain):
    return domain.simulate("train", range(120))


def test_particles_start_in_range_and_stay_in_the_box_under_the_speed_cap(train):
    position, speed = train["state"][..., :2], np.linalg.norm(train["state"][..., 2:4], axis=-1)
    assert 0.75 < np.abs(position[::50]).max() <= 0.8
    assert (speed[::50].min(), speed[::50].max()) == pytest.approx((0.02, 0.06), abs=1e-3)
    assert np.abs(position).max() <= 1
    assert speed.max() == pytest.approx(0.1)


def test_each_environment_uses_its_own_mechanisms(domain, train):
    def used(labels):
        return {domain.names("train").mechanism[index] for index in np.unique(labels) if index >= 0}

    by_episode = train["mechanism"].reshape(120, -1)
    assert [used(by_episode[environment::6]) for environment in range(6)] == [
        {"repulsion", "straight"},
        {"spring", "attraction", "straight"},
        {"repulsion", "spring", "straight"},
        {"attraction", "spiral", "straight"},
        {"repulsion", "spring"},
        {"spiral"},
    ]
    for split in ("adapt", "eval"):
        unseen = domain.simulate(split, range(5))["mechanism"]
        assert (unseen.shape[1], used(unseen)) == (4, {"spring", "repulsion"})


def test_only_a_bounce_parts_the_velocity_from_the_last_move(domain, train):
    rows = np.flatnonzero(train["event"] >= 0)
    before, after = train["state"][rows], train["state"][rows + 1]
    parted = np.abs(after[..., :2] - before[..., :2] - after[..., 2:4]).max(axis=(1, 2)) > 1e-6
    assert parted.any()
    assert np.array_equal(parted, np.array(domain.names("train").event)[train["event"][rows]] == "bounce")


def test_an_episode_is_bit_identical_whatever_its_batch_the_size_or_the_episode_count(train):
    other = pickle.loads(pickle.dumps(make_domain("particles", size=32, episodes=20, pixels=False)))
    parts = [other.simulate("train", part) for part in (range(1), range(1, 4), range(4, 120))]
    for name, values in train.items():
        assert np.concatenate([part[name] for part in parts]).tobytes() == values.tobytes()


def test_the_output_changes_only_with_the_version():
    domain = make_domain("particles", steps=10)
    seen, unseen = domain.simulate("train", range(6)), domain.simulate("eval", range(1))
    pixels, masks = domain.draw(unseen)
    assert Particles.version == 1
    pinned_ends = [
        [0.6255, -0.544],
        [-0.5556, 0.2386],
        [-0.0112, -0.8695],
        [0.4445, 0.0658],
        [0.6966, -0.1498],
        [0.1463, -0.656],
    ]
    np.testing.assert_allclose(seen["state"][10::11, 0, :2], pinned_ends, atol=1e-4)
    np.testing.assert_allclose(unseen["state"][-1, :, 0], [-0.6689, -0.2114, -0.4556, -0.0454], atol=1e-4)
    assert unseen["color"][0].tolist() == [2, 2, 1, 1]
    assert pixels.mean(axis=(0, 1, 2)) == pytest.approx([1.7422, 6.956, 6.8786], abs=2e-3)
    assert np.count_nonzero(masks) == pytest.approx(2418, abs=3)


@pytest.mark.parametrize("size", [32, 50, 64])
def test_a_disc_is_whole_and_its_centroid_is_its_position_even_at_the_walls(size):
    position = np.vstack([np.random.default_rng(0).uniform(-1, 1, (50, 2)), [[-1, 1], [1, -1]]])
    pixels, masks = draw_discs(position[:, None], np.zeros((52, 1), int), size)
    ink, centres = pixels[..., 0] / 255, np.arange(size) + 0.5
    area = ink.sum(axis=(1, 2))
    centroid = np.column_stack([ink.sum(axis=1) @ centres, ink.sum(axis=2) @ centres]) / area[:, None]
    # An edge that fades over one pixel adds π/12 to a disc's area.
    np.testing.assert_allclose(area, np.pi * ((size / 16) ** 2 + 1 / 12), atol=0.5)
    np.testing.assert_allclose(centroid, size / 2 + position * size * 7 / 16, atol=0.05)
    assert np.array_equal(masks == 1, pixels.any(axis=-1))


def test_the_layouts_width_includes_the_margins(domain):
    # The box, 2 wide, takes 56 of 64 pixels.
    assert domain.layout.width == pytest.approx(2 * 64 / 56)


def test_a_later_disc_covers_an_earlier_one_only_where_it_touches():
    # The centres are at columns 32 and 36, and the radius is 4.
    pixels, masks = draw_discs(np.array([[[0, 0], [4 / 28, 0]]]), np.array([[0, 2]]), 64)
    assert masks[0, 32, 27:41].tolist() == [0, *[1] * 4, *[2] * 8, 0]
    assert pixels[0, 32, [30, 34]].tolist() == [[255, 40, 40], [40, 220, 60]]
    assert masks[0, 28, 32] == 1


def test_simulated_episodes_pass_the_check(domain, train):
    assert domain.check("train", range(120), train) == []


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("state", [1e-4, 0, 0, 0, 0, 0, 0], "`state` is not what the rules give"),
        ("state", [np.nan, 0, 0, 0, 0, 0, 0], "`state` is not what the rules give"),
        ("state", [3, 0, 0, 0, 0, 0, 0], "a particle is outside the box"),
        ("state", [0, 0, 0, 0, 1, 0, 0], "`state` and `color` disagree"),
        ("color", 1, "a particle changes colour"),
        ("visible", -1, "a particle is not `visible`"),
        *[(name, 1, f"`{name}` is not what the rules give") for name in ("mechanism", "context", "event")],
    ],
)
def test_a_changed_column_is_named_with_its_episode_and_frame(name, change, fault):
    domain = make_domain("particles", steps=4)
    columns = domain.simulate("train", range(10, 13))
    columns[name][7] += change
    assert f"Episode 11, frame 2: {fault}." in domain.check("train", range(10, 13), columns)


@pytest.fixture
def folder(tmp_path):
    small = {"episodes": 1, "eval_episodes": 1, "steps": 4, "size": 16}
    return envgen.generate("particles", tmp_path / "data", workers=1, **small)


def verify(folder):
    """`envgen verify` with the checksums made to fit, so that only the content can fail it."""
    manifest = json.loads((folder / "dataset.json").read_text())
    manifest["checksums"] = {name: checksum(folder / name) for name in manifest["checksums"]}
    (folder / "dataset.json").write_text(json.dumps(manifest))
    result = CliRunner().invoke(main, ["verify", str(folder)])
    return result.exit_code, " ".join(result.output.split())


def test_verify_fails_on_a_changed_step(folder):
    assert verify(folder)[0] == 0
    with h5py.File(folder / "train.h5", "r+") as file:
        file["state"][7, 0, 2] += 0.001
    status, output = verify(folder)
    assert status == 1
    assert "Episode 1, frame 2: `state` is not what the rules give" in output


def test_verify_fails_on_an_evaluation_episode_that_was_adapted_on(folder):
    with h5py.File(folder / "adapt.h5") as adapt, h5py.File(folder / "eval.h5", "r+") as held_out:
        for name in adapt:
            held_out[name][:] = adapt[name][:]
    status, output = verify(folder)
    assert status == 1
    assert "eval.h5 and adapt.h5 share the start of an episode" in output
