from collections import Counter
from itertools import combinations, product

import pytest

from envgen.blocks.splits import deal_scenes
from envgen.errors import InputError

COMPOSITIONS = ("entity", "sticky", "team")


def pairs(scene):
    return [pair for pair in combinations(scene, 2) if pair[0].color == pair[1].color]


def shape_sets(scenes):
    return {tuple(atom.shape for atom in scene) for scene in scenes}


def assert_valid_split(lists, composition, objects, shapes, colors):
    for scenes in lists.values():
        assert len(set(scenes)) == len(scenes) <= 100 * colors
        assert {atom for scene in scenes for atom in scene} == set(product(range(shapes), range(colors)))
        assert all(members == tuple(sorted(set(members))) for members in shape_sets(scenes))
        assert {len(scene) for scene in scenes} == {objects}
    assert set(lists["train"]).isdisjoint(lists["eval"])
    if composition != "entity":
        linked = [[pairs(scene) for scene in scenes] for scenes in lists.values()]
        assert {len(found) for split in linked for found in split} == {1}
        assert {pair for (pair,) in linked[0]}.isdisjoint(pair for (pair,) in linked[1])
    if shapes > objects:
        assert shape_sets(lists["train"]).isdisjoint(shape_sets(lists["eval"]))


@pytest.mark.parametrize("objects", range(2, 11))
@pytest.mark.parametrize("composition", COMPOSITIONS)
def test_default_splits_are_disjoint_and_show_every_atom_equally_often(composition, objects):
    library = 4 if objects == 2 else objects
    lists = deal_scenes(composition, objects, library, library, seed=objects)
    assert_valid_split(lists, composition, objects, library, library)
    for scenes in lists.values():
        assert len(set(Counter(atom for scene in scenes for atom in scene).values())) == 1


@pytest.mark.parametrize(
    ("objects", "shapes", "colors"),
    [(2, 4, 1), (2, 5, 3), (2, 12, 10), (3, 3, 2), (3, 4, 2), (3, 5, 3), (4, 5, 4), (5, 10, 5), (10, 11, 9)],
)
@pytest.mark.parametrize("composition", ["entity", "sticky"])
def test_other_libraries_split_too(composition, objects, shapes, colors):
    lists = deal_scenes(composition, objects, shapes, colors, seed=shapes)
    assert_valid_split(lists, composition, objects, shapes, colors)


def test_three_shapes_hold_out_the_pair_of_the_first_and_the_last():
    for seed in range(5):
        held_out = deal_scenes("sticky", 3, 3, 3, seed)["eval"]
        assert shape_sets(pair for scene in held_out for pair in pairs(scene)) == {(0, 2)}


def test_about_a_fifth_of_the_scenes_is_held_out():
    # 4 shapes in 4 colours make 256 scenes, or 64 orbits, and a fifth of 64 rounds to 13.
    lists = deal_scenes("entity", 4, 4, 4, seed=0)
    assert (len(lists["train"]), len(lists["eval"])) == (51 * 4, 13 * 4)


def test_the_seed_decides_the_split():
    first, again, other = (deal_scenes("entity", 5, 5, 5, seed) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("request_", "way_out"),
    [
        (("entity", 5, 4, 5), "--shapes 5 or more"),
        (("team", 5, 5, 3), "--colors 4 or more"),
        (("sticky", 2, 2, 4), "--shapes 4 or more"),
        (("entity", 2, 3, 4), "--shapes 4 or more"),
        (("entity", 3, 3, 1), "--colors 2 or more"),
    ],
)
def test_a_split_that_cannot_exist_is_refused_with_the_way_out(request_, way_out):
    with pytest.raises(InputError, match=way_out):
        deal_scenes(*request_, seed=0)
