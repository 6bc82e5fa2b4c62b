import json
import os

import h5py
import numpy as np
import pytest

import envgen
from envgen.storage import verify as module


def faults(folder):
    """What `verify` finds besides the hashes, which whoever changed the data could have put right."""
    return "\n".join(fault for fault in envgen.verify(folder) if "dataset.json" not in fault)


def copy_first_episode(folder, source, target, names):
    with h5py.File(folder / f"{source}.h5") as origin, h5py.File(folder / f"{target}.h5", "r+") as file:
        for name in names:
            file[name][:5] = origin[name][:5]


def test_sound_data_has_no_faults_in_batches_of_any_size(pristine, monkeypatch):
    assert envgen.verify(pristine) == []
    monkeypatch.setattr(module, "BATCH_STORED_BYTES", 5000)
    assert envgen.verify(pristine) == []


def test_a_changed_step_breaks_the_checksum_the_fingerprint_and_the_rules(folder):
    with h5py.File(folder / "train.h5", "r+") as file:
        file["state"][12, 0, 0] = (file["state"][12, 0, 0] + 2) % 4
    everything = "\n".join(envgen.verify(folder))
    assert "train.h5: the checksum" in everything
    assert "fingerprint" in everything
    assert "episode 2" in faults(folder).lower()


@pytest.mark.parametrize(
    ("name", "row", "value", "message"),
    [
        ("state", 6, np.nan, "Episode 1, step 1: `state` is not finite"),
        ("event", 9, 0, "Episode 1, step 4: `event` is not -1 in the last row"),
        ("mechanism", 0, -1, "Episode 0, step 0: `mechanism` is out of range"),
        ("context", 1, 3, "Episode 0, step 1: `context` is out of range"),
        ("action", 2, 0, "Episode 0, step 2: `action` disagrees"),
        ("step_idx", 3, 9, "Episode 0, step 3: `step_idx` does not follow"),
        ("ep_offset", 1, 4, "`ep_offset` does not lay"),
        ("ep_len", 1, 6, "has the shape (60,), not (61,)"),
        ("pixels", 59, 9, "Episode 11, step 4: the image does not show the state"),
        ("masks", 0, 4, "Episode 0, step 0: the mask names an object that does not exist"),
    ],
)
def test_a_broken_invariant_is_named_with_its_place(name, row, value, message, folder):
    with h5py.File(folder / "train.h5", "r+") as file:
        file[name][row] = value
    assert message in faults(folder)


def test_missing_extra_and_mistyped_columns_are_named(folder):
    with h5py.File(folder / "val.h5", "r+") as file:
        file.move("visible", "seen")
        file["event"] = file.pop("event")[:].astype(np.int64)
    assert faults(folder).splitlines() == [
        "val.h5: `visible` is missing.",
        "val.h5: `seen` does not belong in this file.",
        "val.h5: `event` is not an array of int8.",
    ]


def test_a_training_scene_in_the_evaluation_split_is_found(folder):
    copy_first_episode(folder, "train", "eval", ["state", "color", "shape"])
    assert any(
        "scene" in fault and "train" in fault and "eval" in fault for fault in faults(folder).splitlines()
    )


def test_a_training_episode_copied_into_val_is_found(folder):
    names = ["state", "action", "action_id", "mechanism", "context", "event", "pixels", "masks"]
    copy_first_episode(folder, "train", "val", names)
    assert "val.h5: episode 0 is the same as episode 0 of train.h5." in faults(folder)


def test_short_episodes_that_coincide_by_chance_are_no_leak(tmp_path):
    options = {"objects": 2, "grid": 2, "steps": 1, "episodes": 200, "eval_episodes": 200, "pixels": False}
    folder = envgen.generate("blocks", tmp_path / "data", **options)
    train, val = (envgen.open_dataset(folder).columns(split) for split in ("train", "val"))
    same = (train["state"][::2] == val["state"][::2, None]).all((2, 3))
    assert (same & (train["action_id"][::2] == val["action_id"][::2, None])).any()
    assert envgen.verify(folder) == []


@pytest.mark.parametrize("name", ["train.h5", "eval.h5", "scenes.json", "dataset.json"])
def test_a_truncated_file_is_a_fault(name, folder):
    os.truncate(folder / name, (folder / name).stat().st_size // 2)
    assert name in envgen.verify(folder)[0]


def test_a_split_left_out_of_the_manifest_is_a_fault(folder):
    manifest = json.loads((folder / "dataset.json").read_text())
    del manifest["checksums"]["eval.h5"]
    (folder / "dataset.json").write_text(json.dumps(manifest))
    assert envgen.verify(folder) == ["eval.h5: dataset.json does not list it."]
