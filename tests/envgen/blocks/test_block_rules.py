"""Boards are rows of letters, split by slashes. Later letters are heavier."""

import numpy as np
import pytest

from envgen.blocks.rules import EVENTS, MECHANISMS, partners, push

NORTH, EAST, SOUTH, WEST = range(4)
GRID = 4


def act(board, letter, direction, pair=""):
    """The next board, the event, and each mover's mechanism with its partner."""
    rows = [row.split() for row in board.split("/")]
    cells = {name: (r, c) for r, row in enumerate(rows) for c, name in enumerate(row) if name != "."}
    names = sorted(cells)
    weight = np.arange(len(names))[None]
    color = np.array([[-1 if name in pair else index for index, name in enumerate(names)]])
    action = np.array([4 * names.index(letter) + direction])
    outcome = push(np.array([[cells[name] for name in names]]), weight, partners(color, "team"), action, GRID)
    after = [["."] * GRID for _ in rows]
    for name, (r, c) in zip(names, outcome.cells[0], strict=True):
        after[r][c] = name
    labels = [
        f"{name} {MECHANISMS[mechanism]}" + (f" {names[context]}" if context >= 0 else "")
        for name, mechanism, context in zip(names, outcome.mechanism[0], outcome.context[0], strict=True)
        if (MECHANISMS[mechanism], context) != ("stay", -1)
    ]
    return " / ".join(map(" ".join, after)), EVENTS[outcome.event[0]], labels


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        (NORTH, ". a . . / . . . . / . . . b"),
        (EAST, ". . . . / . . a . / . . . b"),
        (SOUTH, ". . . . / . . . . / . a . b"),
        (WEST, ". . . . / a . . . / . . . b"),
    ],
)
def test_a_free_block_moves_one_cell(direction, expected):
    assert act(". . . . / . a . . / . . . b", "a", direction) == (expected, "free", ["a move"])


@pytest.mark.parametrize(("letter", "direction"), [("a", NORTH), ("a", WEST), ("b", SOUTH), ("b", EAST)])
def test_no_block_leaves_the_grid(letter, direction):
    board = "a . . . / . . . . / . . . . / . . . b"
    assert act(board, letter, direction) == (board, "wall", [])


def test_a_heavier_block_pushes_a_lighter_one():
    assert act("b a . .", "b", EAST) == (". b a .", "push", ["a pushed b", "b move"])


def test_a_lighter_block_cannot_push():
    assert act("a b . .", "a", EAST) == ("a b . .", "blocked", [])


def test_there_are_no_chain_pushes():
    assert act("c b a .", "c", EAST) == ("c b a .", "blocked", [])


def test_pushing_a_block_against_the_wall_is_blocked_and_not_a_wall_event():
    assert act(". . b a", "b", EAST) == (". . b a", "blocked", [])


def test_a_partner_follows_from_any_distance():
    assert act("a . c . / . . b .", "a", EAST, "ab") == (
        ". a c . / . . . b",
        "linked",
        ["a move", "b follow a"],
    )


def test_a_block_enters_the_cell_that_its_heavier_partner_leaves():
    assert act("a b . .", "a", EAST, "ab") == (". a b .", "linked", ["a move", "b follow a"])


def test_a_partner_at_the_wall_stops_the_pair():
    assert act("a . . b", "a", EAST, "ab") == ("a . . b", "wall", [])


def test_a_wall_is_named_before_any_other_failure():
    assert act("a c . b", "a", EAST, "ab") == ("a c . b", "wall", [])


def test_a_follower_pushes_with_its_own_weight():
    assert act("a c b .", "a", EAST, "ac") == (". a c b", "push", ["a move", "b pushed c", "c follow a"])
    assert act("c a b .", "c", EAST, "ac") == ("c a b .", "blocked", [])


def test_a_pair_pushes_two_blocks_at_once():
    assert act("c a . . / d b . .", "c", EAST, "cd") == (
        ". c a . / . d b .",
        "push",
        ["a pushed c", "b pushed d", "c move", "d follow c"],
    )


def test_one_failed_push_stops_the_other():
    assert act("b a . . / c d . .", "b", EAST, "bc") == ("b a . . / c d . .", "blocked", [])


def test_a_pushed_block_brings_its_partner_however_heavy():
    assert act("b a c .", "b", EAST, "ac") == (". b a c", "push", ["a pushed b", "b move", "c follow a"])


def test_a_block_that_joined_pushes_nothing():
    board = "c b . . / d a . ."
    assert act(board, "c", EAST, "bd") == (board, "blocked", [])


def test_a_pushed_block_whose_partner_is_at_the_wall_blocks():
    board = "c a . . / . . . b"
    assert act(board, "c", EAST, "ab") == (board, "blocked", [])


def test_a_pushed_blocks_partner_may_enter_the_pushers_cell():
    assert act("b c a .", "c", EAST, "ab") == (". b c a", "push", ["a pushed c", "b follow a", "c move"])


def test_colour_links_nothing_in_entity_scenes():
    assert not partners(np.array([[0, 0, 1]]), "entity").any()
