import numpy as np
import pytest

import envgen
from envgen.answerable import Evidence
from envgen.blocks.rivals import gap_cells
from envgen.blocks.rules import partners, push
from envgen.specs import make_domain


def shifts(**options):
    return make_domain("blocks", composition="shifts", **options)


def test_fewer_scenes_are_a_prefix_and_leave_what_is_held_out_alone():
    few, every = shifts(train_scenes=3), shifts()
    assert few.training_scenes == every.training_scenes[:3] and few.episode_count("train") == 3000
    for split in ("train", "val"):
        assert len(np.unique(few.simulate(split, range(12))["state"][..., 2:], axis=0)) == 3
    held_out = (each.simulate("eval-pair", range(5))["state"] for each in (few, every))
    assert np.array_equal(*held_out)
    assert np.array_equal(few.puzzles("val", 2).start, every.puzzles("val", 2).start)


def test_only_the_scenes_that_are_shown_can_leak():
    other = shifts(seed=1)
    assert other.shown_by(shifts()) == "the shifts color, pair, weight"
    assert other.shown_by(shifts(train_scenes=1)) != other.shown_by(shifts())


def test_all_the_scenes_are_the_default():
    assert "train_scenes" not in shifts(train_scenes=2000).spec.options()
    assert shifts(train_scenes=1999).spec.options()["train_scenes"] == 1999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_scenes": 20}, "needs --composition shifts"),
        ({"composition": "shifts", "train_scenes": 0}, "from 1 to 2,000"),
        ({"composition": "shifts", "train_scenes": 2001}, "from 1 to 2,000"),
    ],
)
def test_a_count_that_cannot_be_is_refused(options, message):
    with pytest.raises(envgen.InputError, match=message):
        make_domain("blocks", **options)


@pytest.mark.parametrize(
    ("shapes", "rivals"),
    [
        ([0, 1], {"the square outweighs the triangle"}),
        ([0, 2], set()),
        ([2, 0], {f"no {name} block ever moves" for name in ("circle", "square", "red", "green")}),
    ],
)
def test_a_step_refutes_the_rivals_about_its_own_blocks(shapes, rivals):
    """The first block goes east, into the second."""
    cells, color, east = np.array([[(0, 0), (0, 1)]]), np.array([[0, 1]]), np.array([1])
    true = push(cells, np.array([shapes]), partners(color, "team"), east, 8).cells
    found = gap_cells(cells, np.array([shapes]), color, east, 8, 4, 4)
    assert {rule for rule, moved in found.items() if (moved != true).any()} == rivals


@pytest.mark.parametrize(("scenes", "answerable"), [(3, False), (40, True)])
def test_too_few_scenes_are_not_answerable_though_they_refute_every_general_rival(
    tmp_path, scenes, answerable
):
    options = {"episodes": 600, "eval_episodes": 20, "pixels": False, "workers": 1}
    folder = envgen.generate(
        "blocks", tmp_path / "data", composition="shifts", train_scenes=scenes, **options
    )
    summary = envgen.inspect(folder)
    assert summary["answerable"] == answerable and envgen.verify(folder) == []
    assert not any(Evidence(**each).stands for each in list(summary["rivals"].values())[:6])
