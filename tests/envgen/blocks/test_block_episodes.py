import hashlib
import pickle
import subprocess
import sys

import numpy as np
import pytest

from envgen.blocks import Blocks
from envgen.blocks.drawing import draw_boards
from envgen.errors import InputError
from envgen.specs import make_domain


def blocks(**options):
    return make_domain("blocks", **options)


@pytest.mark.parametrize(("objects", "grid"), [(2, 2), (3, 2), (5, 4), (8, 3), (10, 8)])
@pytest.mark.parametrize("composition", ["entity", "sticky", "team"])
def test_boards_stay_legal_and_pairs_keep_their_offset(composition, objects, grid):
    columns = blocks(composition=composition, objects=objects, grid=grid).simulate("eval", range(20))
    cells = columns["state"][..., :2].reshape(20, 33, objects, 2)
    assert cells.min() == 0 and cells.max() == grid - 1
    assert (np.diff(np.sort(cells @ [grid, 1], axis=-1)) > 0).all()
    moved = np.abs(np.diff(cells, axis=1)).sum(axis=-1)
    assert np.array_equal(moved, columns["mechanism"].reshape(20, 33, objects)[:, :-1] > 0)
    if composition == "entity":
        return
    for episode, color in zip(cells, columns["color"][::33], strict=True):
        first, second = np.flatnonzero(np.bincount(color)[color] == 2)
        offset = episode[:, first] - episode[:, second]
        assert (offset == offset[0]).all()
        assert composition == "team" or np.abs(offset[0]).sum() == 1


def test_sticky_pairs_start_in_all_four_arrangements_and_team_pairs_anywhere():
    def offsets(composition):
        state = blocks(composition=composition, objects=2, steps=1).simulate("train", range(60))["state"]
        return set(map(tuple, state[:, 0, :2] - state[:, 1, :2]))

    assert offsets("sticky") == {(0, 1), (0, -1), (1, 0), (-1, 0)}
    assert len(offsets("team")) > 20


def test_columns_have_format_1s_types_and_an_empty_last_row():
    columns = blocks(objects=3, steps=2).simulate("train", range(2))
    assert {name: (values.dtype.name, *values.shape) for name, values in columns.items()} == {
        "ep_len": ("int32", 2),
        "state": ("float32", 6, 3, 8),
        "action": ("float32", 6, 12),
        "action_id": ("int16", 6),
        "event": ("int8", 6),
        **dict.fromkeys(["visible", "color", "shape", "mechanism", "context"], ("int8", 6, 3)),
    }
    last = np.array([False, False, True] * 2)
    assert all((columns[name][last] == -1).all() for name in ("action_id", "mechanism", "context", "event"))
    assert np.isnan(columns["action"][last]).all()
    assert np.array_equal(columns["action"][~last], np.eye(12)[columns["action_id"][~last]])


def test_the_layout_points_at_the_named_one_hots():
    domain = blocks(objects=3, shapes=5, colors=2)
    columns, names = domain.simulate("train", range(8)), domain.names("train")
    for attribute, features in domain.layout.attributes.items():
        assert [names.state[feature] for feature in features] == getattr(names, attribute)
        assert np.array_equal(columns["state"][..., list(features)].argmax(axis=-1), columns[attribute])
    assert domain.layout.constant == tuple(range(2, 9))


def test_step_gives_the_next_stored_state_in_any_order_of_objects():
    domain = blocks(composition="team", grid=4)
    columns = domain.simulate("train", range(10))
    rows = np.flatnonzero(columns["action_id"] >= 0)
    target, direction = np.divmod(columns["action_id"][rows], 4)
    backwards = columns["state"][:, ::-1]
    assert np.array_equal(domain.step(backwards[rows], 4 * (4 - target) + direction), backwards[rows + 1])


def test_an_episode_does_not_depend_on_its_batch_the_size_or_the_episode_count():
    together = blocks(composition="sticky").simulate("train", range(7))
    other = pickle.loads(pickle.dumps(blocks(composition="sticky", size=64, episodes=9, pixels=False)))
    parts = [other.simulate("train", part) for part in (range(1), range(1, 4), range(4, 7))]
    for name, values in together.items():
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), values)


def test_val_has_new_episodes_of_the_training_scenes():
    train, val = (blocks().simulate(split, range(4)) for split in ("train", "val"))
    assert np.array_equal(train["color"], val["color"])
    assert not np.array_equal(train["action_id"], val["action_id"])


@pytest.mark.parametrize(
    ("options", "pinned"),
    [
        ({"composition": "entity", "objects": 3}, "bc3d2ef74d07"),
        ({"composition": "sticky"}, "5d60226dfa53"),
        ({"composition": "team"}, "96c8d08cde54"),
        ({"shapes": 10}, "450ba87ceab8"),
    ],
)
def test_the_output_changes_only_with_the_version(options, pinned):
    domain = blocks(**options, steps=8)
    digest = hashlib.sha256(domain.side_files()["scenes.json"].encode())
    for split in domain.splits:
        columns = domain.simulate(split, range(3))
        for values in (*(columns[name] for name in sorted(columns)), *domain.draw(columns)):
            digest.update(values.tobytes())
    assert (Blocks.version, digest.hexdigest()[:12]) == (1, pinned)


def test_spelling_out_a_default_gives_the_same_spec():
    assert blocks().spec == blocks(composition="entity", objects=5, grid=8, shapes=5, colors=5).spec
    assert blocks(objects=2).spec == blocks(objects=2, grid=4, shapes=4, colors=4).spec


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": 9, "grid": 3}, "Use --grid 4 or larger"),
        ({"size": 39}, "Use --size 40 or larger"),
        ({"objects": 11}, "--objects 11"),
        ({"objects": 1}, "--objects 1"),
        ({"shapes": 13}, "--shapes 13"),
        ({"colors": 11}, "--colors 11"),
        ({"grid": 257}, "--grid 257"),
        ({"composition": "stiky"}, "sticky"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        blocks(**options)


def test_a_board_is_centred_in_the_picture():
    # 4 cells of 5 px in 23 px leave 1 px before them. The red square is in row 1, column 3.
    pixels, masks = draw_boards(np.array([[[1, 3]]]), np.array([[0]]), np.array([[0]]), grid=4, size=23)
    expected = np.zeros((23, 23), np.uint8)
    expected[6:11, 16:21] = 1
    assert np.array_equal(masks[0], expected)
    assert (pixels[0, 6:11, 16:21] == (230, 30, 30)).all()


def test_a_pixel_is_black_exactly_where_its_mask_is_zero_and_each_mask_is_in_its_cell():
    domain = blocks(objects=10, shapes=12, size=80, steps=1)
    columns = domain.simulate("train", range(12))
    pixels, masks = domain.draw(columns)
    assert np.array_equal(pixels.any(axis=-1), masks > 0)
    frame, row, column = np.nonzero(masks)
    owners = columns["state"][frame, masks[frame, row, column] - 1, :2]
    assert np.array_equal(owners, np.column_stack([row, column]) // 10)
    assert all(len(np.unique(mask)) == 11 for mask in masks)


@pytest.mark.parametrize("cell", [5, 6, 7, 8, 28])
def test_all_twelve_shapes_and_ten_colours_differ(cell):
    index = np.arange(12)[:, None]
    pixels, masks = draw_boards(np.zeros((12, 1, 2), int), index, index % 10, grid=1, size=cell)
    assert len(np.unique(masks, axis=0)) == 12
    assert len(np.unique(pixels[masks > 0], axis=0)) == 10


def test_drawing_prints_nothing(monkeypatch):
    monkeypatch.delenv("PYGAME_HIDE_SUPPORT_PROMPT", raising=False)
    code = "from envgen.specs import make_domain as m; d = m('blocks'); d.draw(d.simulate('val', range(1)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""
