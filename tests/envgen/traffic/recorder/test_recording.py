import json

import pytest

import envgen
from envgen import InputError


@pytest.fixture
def scratch(server, record, tmp_path):
    """The folder that is left when the server dies in the fourth episode. It has then been restarted."""
    server.on_tick = lambda: setattr(server, "alive", server.episodes < 4)
    with pytest.raises(InputError, match=r"Restart it.*\n3 of 8 episodes are kept in .*goes on from them"):
        record()
    server.__init__()
    [left] = tmp_path.iterdir()
    assert left.name != "data"
    assert not (left / "dataset.json").exists()
    return left


def test_a_run_goes_on_from_the_episodes_that_were_kept(server, record, scratch):
    resumed = envgen.open_dataset(record()).columns("train")["state"]
    assert server.episodes == 5
    assert not scratch.exists()
    assert (resumed == envgen.open_dataset(record(force=True)).columns("train")["state"]).all()


def test_a_run_may_go_on_with_more_episodes(server, record, scratch):
    assert envgen.verify(record(episodes=2)) == []
    assert server.episodes == 8


def test_a_truncated_episode_is_recorded_again(server, record, scratch):
    episode = scratch / "train-000001.npz"
    episode.write_bytes(episode.read_bytes()[:200])
    assert envgen.verify(record()) == []
    assert server.episodes == 6


def test_a_damaged_episode_is_named(record, scratch):
    episode = scratch / "train-000001.npz"
    content = episode.read_bytes()
    episode.write_bytes(content[:300] + bytes(20) + content[320:])
    with pytest.raises(InputError, match=r"train-000001\.npz is damaged"):
        record()


@pytest.mark.parametrize(("options", "theirs"), [({"seed": 1}, "seed 0"), ({"size": 96}, "size 64")])
def test_a_run_with_other_options_neither_uses_nor_removes_the_episodes(record, scratch, options, theirs):
    with pytest.raises(InputError, match=f"unfinished CARLA recording with {theirs}"):
        record(**options)
    assert len(list(scratch.glob("*.npz"))) == 3


def test_episodes_that_the_traffic_manager_drove_are_not_mixed_with_ours(record, scratch):
    options = scratch / "spec.json"
    options.write_text(json.dumps(json.loads(options.read_text()) | {"version": 1}))
    with pytest.raises(InputError, match=r"another version of the recorder\. Delete"):
        record()


def test_a_recording_is_version_3_and_cannot_be_rebuilt(server, record, tmp_path):
    folder = record(pixels=False)
    assert envgen.open_dataset(folder).generator_version == 3
    with pytest.raises(InputError, match="describes a recording"):
        envgen.rebuild(folder, tmp_path / "again")


def test_a_built_in_run_into_the_folder_keeps_the_episodes(scratch, tmp_path):
    envgen.generate("traffic", tmp_path / "data", episodes=1, eval_episodes=1, steps=2)
    assert len(list(scratch.glob("*.npz"))) == 3
