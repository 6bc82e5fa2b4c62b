import json
from dataclasses import replace
from itertools import combinations

import gymnasium
import h5py
import numpy as np
import pytest

import envgen
from benchmarks.dataset import WindowDataset
from envgen.blocks import shifts
from envgen.blocks.library import COLORS, SHAPES
from envgen.blocks.rules import MOVES
from envgen.errors import InputError
from envgen.specs import make_domain

SHIFTS = ("pair", "color", "weight", "two-pairs", "triple", "crowd")
SMALL = {"composition": "shifts", "episodes": 40, "eval_episodes": 12, "size": 48, "workers": 1}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return envgen.open_dataset(envgen.generate("blocks", tmp_path_factory.mktemp("shifts") / "made", **SMALL))


def seen_in(scenes):
    """The linked pairs of shapes, their colours, and the pairs of shapes that share a scene."""
    pairs = [pair for scene in scenes for pair in combinations(scene, 2)]
    linked = [(a, b) for a, b in pairs if a.color == b.color]
    return (
        {(a.shape, b.shape) for a, b in linked},
        {a.color for a, _ in linked},
        {(a.shape, b.shape) for a, b in pairs},
    )


@pytest.mark.parametrize("seed", range(5))
def test_each_shift_changes_one_thing_and_keeps_trainings_other_limits(seed):
    scenes = make_domain("blocks", composition="shifts", seed=seed).scenes
    links, colors, met = seen_in(scenes["train"])
    strangers = set(combinations(range(10), 2)) - met
    assert (len(met - links), len(colors), [b - a for a, b in strangers]) == (8, 6, [3, 3, 3])
    assert {shape for pair in links for shape in pair} == set(range(10))
    assert {atom.color for scene in scenes["train"] for atom in scene} == set(range(8))
    # New links, new colours and new meetings; then the scene's links and blocks.
    expected = {
        "pair": (1, 0, 0, 1, 5),
        "color": (0, 1, 0, 1, 5),
        "weight": (0, 0, 1, 1, 5),
        "two-pairs": (0, 0, 0, 2, 5),
        "triple": (0, 0, 0, 3, 5),
    }
    for name, counts in expected.items():
        for scene in scenes[f"eval-{name}"]:
            own = seen_in([scene])
            new = [len(found - known) for found, known in zip(own, (links, colors, met), strict=True)]
            assert (*new, len(own[0]), len(scene)) == counts
    crowd_links, crowd_colors, _ = seen_in(scenes["eval-crowd"])
    assert crowd_links <= links and crowd_colors <= colors


@pytest.mark.parametrize("shift", SHIFTS)
def test_novel_marks_the_steps_that_the_design_names(data, shift):
    columns = data.columns(f"eval-{shift}")
    strangers = json.loads((data.folder / "held-out.json").read_text())["never in one scene"]
    for row in np.flatnonzero(columns["action_id"] >= 0):
        cells, color, shape = (
            columns["state"][row, :, :2],
            columns["color"][row].tolist(),
            columns["shape"][row],
        )
        acted, direction = divmod(columns["action_id"][row], 4)
        group = [k for k in range(len(color)) if color[k] == color[acted]]
        hits = [
            (k, j)
            for k in group
            for j in range(len(color))
            if j not in group and (cells[k] + MOVES[direction] == cells[j]).all()
        ]
        if shift == "weight":
            novel = any(
                " and ".join(SHAPES[each] for each in sorted(shape[list(hit)])) in strangers for hit in hits
            )
        else:
            novel = shift == "crowd" or any(color.count(color[k]) > 1 for k in [acted, *(j for _, j in hits)])
        assert columns["novel"][row] == novel
    assert columns["novel"].max() == 1
    assert data.columns("train")["novel"].max() == 0


def test_every_command_takes_shifts(data, tmp_path):
    assert data.splits == ("train", "val", *(f"eval-{name}" for name in SHIFTS))
    assert envgen.verify(data.folder) == []
    assert envgen.open_dataset(envgen.rebuild(data.folder, tmp_path / "again")).checksums == data.checksums
    assert set(envgen.inspect(data.folder)["splits"]["eval-weight"]["novel steps"]) == {"push", "blocked"}
    assert envgen.preview(data.folder, tmp_path / "a.png", episodes=1).is_file()
    assert (envgen.export(data.folder, tmp_path / "cswm") / "eval-crowd.h5").is_file()
    assert "novel" not in WindowDataset(data.folder, "eval-crowd")[0]
    assert WindowDataset(data.folder, "eval-crowd", columns=["novel"])[0]["novel"].tolist() == [1]


def test_the_environment_plays_a_shift():
    env = gymnasium.make("envgen.gym:compworld/Blocks-v0", composition="shifts", split="eval-crowd", size=48)
    env.reset(seed=0)
    info = env.step(31)[-1]
    assert (env.action_space.n, len(info["cells"]), info["novel"]) == (32, 8, True)


def test_verify_finds_a_wrong_novel_step(tmp_path):
    folder = envgen.generate("blocks", tmp_path / "made", **SMALL, pixels=False)
    with h5py.File(folder / "eval-pair.h5", "r+") as file:
        file["novel"][3] = 1 - file["novel"][3]
    assert "eval-pair.h5: Episode 0, frame 3: `novel` is not what the rules give." in envgen.verify(folder)


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_shift_in_training_is_found_from_the_stored_frames(data, shift):
    leaked = {"train": {"state": data.columns(f"eval-{shift}")["state"][:1]}}
    [fault] = data.domain.check_splits(data.folder, leaked)
    assert fault.startswith("train.h5 must show no shift") and fault.endswith(f"shows {shift}.")


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"objects": 3}, "--objects 4 to 7"),
        ({"objects": 8}, "--objects 4 to 7"),
        ({"shapes": 7}, "--shapes 8 to 12"),
        ({"colors": 6}, "--colors 7 to 10"),
        ({"grid": 2}, "--grid 3 or larger"),
        ({"scenes": {"train": [], "eval": []}}, "--composition team"),
    ],
)
def test_options_that_cannot_hold_the_shifts_apart_are_refused(options, way_out):
    with pytest.raises(InputError, match=way_out):
        make_domain("blocks", composition="shifts", **options)


@pytest.mark.parametrize(
    "options", [{"objects": 4, "shapes": 8, "colors": 6, "grid": 3}, {"objects": 7, "colors": len(COLORS)}]
)
def test_the_extreme_options_give_sound_data(tmp_path, options):
    assert envgen.verify(envgen.generate("blocks", tmp_path / "made", **SMALL, **options, pixels=False)) == []


def test_a_seventh_shift_is_one_declaration(data, tmp_path, monkeypatch):
    seventh = shifts.BlocksShift(
        sentence="There are four blocks, not five.",
        scenes=shifts.Scenes(extra=-1),
        shows=lambda scene, held: scene.extra < 0,
        novel=lambda steps, held: steps.touch.hits.any(axis=(1, 2)),
        events=("push",),
    )
    monkeypatch.setitem(shifts.SHIFTS, "few", seventh)
    more = envgen.open_dataset(envgen.generate("blocks", tmp_path / "made", **SMALL))
    assert more.splits == (*data.splits, "eval-few")
    assert envgen.verify(more.folder) == []
    columns = more.columns("eval-few")
    event = np.array(more.names("eval-few").event)[columns["event"]]
    assert columns["state"].shape[1] == 4
    assert set(columns["novel"][event == "push"]) == {1} and set(columns["novel"][event == "free"]) == {0}
    assert envgen.inspect(more.folder)["splits"]["eval-few"]["novel steps"] == {"push": sum(event == "push")}
    assert more.domain.shown_by(make_domain("blocks", objects=2, shapes=2)) == "the shift few"
    assert more.domain.puzzles("eval-few", 2).start.shape[:2] == (2, 4)
    for split in data.splits:
        assert np.array_equal(more.columns(split)["state"], data.columns(split)["state"])


def test_a_shift_that_no_scene_shows_is_refused(monkeypatch):
    never = replace(shifts.SHIFTS["pair"], shows=lambda scene, held: False)
    monkeypatch.setitem(shifts.SHIFTS, "never", never)
    with pytest.raises(InputError, match="fits never"):
        make_domain("blocks", composition="shifts", objects=4, shapes=8)
