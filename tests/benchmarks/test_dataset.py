import fcntl

import h5py
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import envgen
from benchmarks.dataset import WindowDataset


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    options = {"objects": 3, "episodes": 3, "eval_episodes": 1, "steps": 4, "size": 32}
    return envgen.generate("blocks", tmp_path_factory.mktemp("blocks"), **options)


def test_a_window_has_its_frames_and_the_actions_between_them_and_no_labels(blocks):
    windows = WindowDataset(blocks, frames=3)
    assert len(windows) == len(list(windows)) == 9
    assert set(windows[-1]) == {"state", "visible", "action", "action_id", "pixels", "masks"}
    with h5py.File(blocks / "train.h5") as file:
        np.testing.assert_array_equal(windows[3]["pixels"], file["pixels"][5:8])
        np.testing.assert_array_equal(windows[-1]["state"], file["state"][12:15])
        np.testing.assert_array_equal(windows[-1]["action"], file["action"][12:14])


def test_windows_never_cross_uneven_episodes_and_short_ones_are_counted(tmp_path):
    folder = envgen.generate("traffic", tmp_path / "data", episodes=3, eval_episodes=1, pixels=False)
    with h5py.File(folder / "train.h5") as file:
        lengths = file["ep_len"][:].tolist()
    frames = sorted(lengths)[4]
    windows = WindowDataset(folder, frames=frames, columns=["episode_idx", "step_idx"])
    assert [(item["episode_idx"].tolist(), item["step_idx"].tolist()) for item in windows] == [
        ([episode] * frames, list(range(start, start + frames)))
        for episode, length in enumerate(lengths)
        for start in range(length - frames + 1)
    ]
    assert windows.skipped == sum(length < frames for length in lengths) > 0


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_loader_workers_read_the_same_after_the_parent_has_read(method, blocks):
    windows = WindowDataset(blocks)
    expected = list(DataLoader(windows, batch_size=4))
    workers = 2 if method == "fork" else 1
    loader = DataLoader(windows, batch_size=4, num_workers=workers, multiprocessing_context=method)
    torch.testing.assert_close(list(loader), expected, rtol=0, atol=0)


def test_reading_takes_no_file_lock(blocks, monkeypatch):
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    with (blocks / "train.h5").open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert WindowDataset(blocks)[0]["pixels"].shape == (2, 32, 32, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": 6}, "Choose 1 to 5"),
        ({"frames": 0}, "Choose 1 to 5"),
        ({"split": "test"}, "train, val, eval"),
        ({"columns": ["pixel"]}, "Did you mean 'pixels'"),
    ],
)
def test_a_mistake_names_the_valid_choices(options, message, blocks):
    with pytest.raises(envgen.InputError, match=message):
        WindowDataset(blocks, **options)
