import json

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import envgen
from envgen.cli import main
from envgen.specs import make_domain
from envgen.storage.manifest import checksum

STICKY = {"composition": "sticky", "objects": 3, "steps": 4}


@pytest.mark.parametrize("composition", ["entity", "sticky", "team"])
def test_simulated_episodes_pass(composition):
    domain = make_domain("blocks", composition=composition)
    assert domain.check("eval", range(3, 9), domain.simulate("eval", range(3, 9))) == []


@pytest.mark.parametrize(
    "name", ["state", "color", "shape", "visible", "action", "mechanism", "context", "event"]
)
def test_a_changed_column_is_named_with_its_episode_and_frame(name):
    domain = make_domain("blocks", **STICKY)
    columns = domain.simulate("train", range(10, 13))
    columns[name][7] += 1
    assert f"Episode 11, frame 2: `{name}` is not what the rules give." in domain.check(
        "train", range(10, 13), columns
    )


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ([[0, 0], [0, 1], [0, 4]], "a block is off the grid"),
        ([[0, 0], [0, 1], [np.inf, 0]], "a block is off the grid"),
        ([[0, 0], [0, 1], [0, 1]], "two blocks share a cell"),
        ([[0, 0], [1, 1], [3, 3]], "the sticky pair is not adjacent"),
    ],
)
def test_an_illegal_start_is_a_fault(cells, fault):
    scenes = {
        "train": [["red square", "red triangle", "green circle"]],
        "eval": [["red square", "green triangle", "red circle"]],
    }
    domain = make_domain("blocks", **STICKY, scenes=scenes)
    columns = domain.simulate("train", range(1))
    columns["state"][0, :, :2] = cells
    assert f"Episode 0, frame 0: {fault}." in domain.check("train", range(1), columns)


def test_an_action_that_does_not_exist_is_a_fault():
    domain = make_domain("blocks", **STICKY)
    columns = domain.simulate("train", range(1))
    columns["action_id"][1] = 12
    assert "Episode 0, frame 1: `action_id` is not what the rules give." in domain.check(
        "train", range(1), columns
    )


def split_faults(folder, domain, leak=None):
    """What `check_splits` finds when the first evaluation episode shows `leak(a training state)`."""
    starts = {split: {"state": domain.simulate(split, range(20))["state"][::2]} for split in domain.splits}
    if leak:
        starts["eval"]["state"][0] = leak(starts["train"]["state"][0].copy())
    return "\n".join(domain.check_splits(folder, starts))


def prepared(folder, **options):
    domain = make_domain("blocks", steps=1, **options)
    (folder / "scenes.json").write_text(domain.side_files()["scenes.json"])
    return domain


def test_a_linked_pair_leaks_even_in_a_new_scene(tmp_path):
    def recolour_the_single_block(state):
        color = state[:, 5:].argmax(axis=-1)
        state[np.bincount(color)[color] == 1, 5:] = np.eye(10)[max(set(range(10)) - set(color))]
        return state

    domain = prepared(tmp_path, composition="team", objects=3, colors=10)
    assert split_faults(tmp_path, domain) == ""
    faults = split_faults(tmp_path, domain, recolour_the_single_block)
    assert "train.h5 and eval.h5 share the linked pair" in faults
    assert "share the scene" not in faults
    assert "which scenes.json does not list under eval" in faults


def test_a_set_of_shapes_leaks_even_in_new_colours(tmp_path):
    def recolour_one_block(state):
        state[0, 12:] = np.roll(state[0, 12:], 1)
        return state

    domain = prepared(tmp_path, shapes=10)
    assert split_faults(tmp_path, domain) == ""
    faults = split_faults(tmp_path, domain, recolour_one_block)
    assert "train.h5 and eval.h5 share the set of shapes" in faults
    assert "share the scene" not in faults


def test_an_edited_or_missing_scene_list_is_a_fault(tmp_path):
    domain, path = prepared(tmp_path), tmp_path / "scenes.json"
    lists = json.loads(path.read_text())
    lists["train"].append(lists["eval"][-1])
    path.write_text(json.dumps(lists))
    faults = split_faults(tmp_path, domain)
    assert "lists of scenes.json share the scene" in faults
    assert "does not list the scenes that the spec gives" in faults
    path.unlink()
    assert "scenes.json cannot be read" in split_faults(tmp_path, domain)


@pytest.fixture
def folder(tmp_path):
    return envgen.generate(
        "blocks", tmp_path / "data", workers=1, episodes=4, eval_episodes=2, size=20, **STICKY
    )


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
        file["state"][7, 0, 0] = 3 - file["state"][7, 0, 0]
    status, output = verify(folder)
    assert status == 1
    assert "Episode 1, frame 2: `state` is not what the rules give" in output


def test_verify_fails_on_a_leaked_scene(folder):
    with h5py.File(folder / "train.h5") as train, h5py.File(folder / "eval.h5", "r+") as held_out:
        for name in set(train) - {"ep_len", "ep_offset"}:
            held_out[name][:5] = train[name][:5]
    status, output = verify(folder)
    assert status == 1
    assert "train.h5 and eval.h5 share the scene" in output
