import h5py
import numpy as np
import pytest

import envgen
from envgen.errors import InputError


def test_each_episode_is_a_group_of_scaled_transitions_in_order(folder):
    out = envgen.export(folder)
    assert out.name == "data-cswm"
    with h5py.File(out / "train.h5") as export, h5py.File(folder / "train.h5") as source:
        assert list(export) == [str(episode) for episode in range(12)]
        episode = export["11"]
        assert {name: episode[name].dtype.name for name in episode} == {
            "obs": "float32",
            "action": "int64",
            "next_obs": "float32",
        }
        frames = np.moveaxis(source["pixels"][55:60], 3, 1) / 255
        np.testing.assert_allclose(episode["obs"], frames[:-1], rtol=1e-6)
        np.testing.assert_allclose(episode["next_obs"], frames[1:], rtol=1e-6)
        np.testing.assert_array_equal(episode["action"], source["action_id"][55:59])


def test_a_domain_without_actions_gets_action_0(tmp_path):
    folder = envgen.generate("particles", tmp_path / "data", episodes=1, eval_episodes=1, steps=3)
    with h5py.File(envgen.export(folder) / "adapt.h5") as export:
        assert export["0/action"][:].tolist() == [0, 0, 0]


def test_force_replaces_an_export_but_never_a_dataset(folder, tmp_path):
    envgen.export(folder, tmp_path / "out")
    with pytest.raises(InputError, match="--force"):
        envgen.export(folder, tmp_path / "out")
    envgen.export(folder, tmp_path / "out", force=True)
    with pytest.raises(InputError, match="in the way"):
        envgen.export(folder, folder, force=True)
    assert envgen.verify(folder) == []


def test_data_without_pixels_cannot_be_exported(tmp_path, small):
    folder = envgen.generate("blocks", tmp_path / "data", pixels=False, **small)
    with pytest.raises(InputError, match="--pixels"):
        envgen.export(folder)
    assert list(tmp_path.iterdir()) == [folder]
