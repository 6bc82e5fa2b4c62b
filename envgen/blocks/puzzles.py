"""Make a split's puzzles: draw walks of three steps, and keep those that only the true rules solve."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from envgen.blocks.checks import stored_scenes
from envgen.blocks.distances import Distance, distances
from envgen.blocks.domain import SceneBlocks
from envgen.blocks.library import Scene, describe
from envgen.blocks.rules import EVENTS, MOVES, PUSH, move_alone, partners, push
from envgen.blocks.shift_scenes import repaint
from envgen.blocks.shifts import BlocksShift, HeldOut
from envgen.blocks.ways import Ways
from envgen.domain import Bools, Floats, Ints, Puzzles, split_number
from envgen.planner import STEPS, pursue, search

PUZZLES_VERSION = 1
"""Goes up whenever the puzzles change."""
ROUNDS = (12, 24, 48, 96, *[192] * 40)
"""How many starts each round draws. The first are small, so that a few puzzles cost little. No round depends
on the count asked for, so fewer puzzles are a prefix of more."""
BARREN = 1500
"""The search gives up after so many starts in a row without a puzzle."""
WALKS = 16
"""From each start."""
TIE_ORDERS = 4
"""In how many orders of ties the planner must fail from states, without interactions. Pictures leave few
ties, so each kind gets one order."""


class Candidates(NamedTuple):
    """Each field has a row for each candidate. `start` and `goal` are cells."""

    shape: Ints
    color: Ints
    start: Ints
    goal: Ints
    solution: Ints

    def where(self, chosen: Bools | Ints) -> "Candidates":
        return Candidates(*(each[chosen] for each in self))


class Novelty(NamedTuple):
    """What a split shows that training does not. `val` has no shift."""

    held_out: HeldOut
    shift: BlocksShift | None
    steps: Callable[[Floats, Ints], Bools]
    """For states and their actions: whether each step is novel."""


def make_puzzles(blocks: SceneBlocks, split: str, novelty: Novelty, count: int) -> Puzzles:
    """The split's first `count` puzzles, or as many as can be found."""
    rows = list(islice(_Maker(blocks, split, novelty).puzzles(), count))
    objects = len(blocks.scenes[split][0])
    shape, color, start, goal, solution = (
        np.array([row[field] for row in rows], np.int64).reshape(len(rows), *axes)
        for field, axes in enumerate([(objects,), (objects,), (objects, 2), (objects, 2), (STEPS,)])
    )
    scenes = list(map(describe, stored_scenes(shape, color)))
    return Puzzles(blocks.encode(start, shape, color), blocks.encode(goal, shape, color), solution, scenes)


class _Maker:
    def __init__(self, blocks: SceneBlocks, split: str, novelty: Novelty) -> None:
        self.novelty = novelty
        self.blocks, self.split, self.grid = blocks, split, blocks.grid
        self.scenes, self.trained = blocks.scenes[split], set(blocks.scenes["train"])
        self.actions = len(MOVES) * len(self.scenes[0])
        self.rng = np.random.default_rng([blocks.spec.seed, split_number(split), *b"puzzles"])

    def puzzles(self) -> Iterator[tuple[Ints, ...]]:
        """Rows of `Candidates`, no two with the same start."""
        seen, barren = set(), 0
        for starts in ROUNDS:
            barren += starts
            for row in zip(*self.sifted(self.walks(starts)), strict=True):
                if (start := b"".join(each.tobytes() for each in row[:3])) not in seen:
                    seen.add(start)
                    barren = 0
                    yield row
            if barren >= BARREN:
                return

    def scene(self) -> Scene:
        """One that is not in training's list, so that no training frame can be a puzzle's start."""
        scene = self.scenes[self.rng.integers(len(self.scenes))]
        while scene in self.trained:
            scene = repaint(scene, self.novelty.held_out, len(self.blocks.colors), self.rng)
        return scene

    def walks(self, starts: int) -> Candidates:
        """At most one random walk from each start, in which every step moves and some step is scored."""
        scenes = [self.scene() for _ in range(starts)]
        start = np.array([self.blocks.scatter(scene, self.rng) for scene in scenes]).repeat(WALKS, axis=0)
        shape, color = np.array(scenes).repeat(WALKS, axis=0).transpose(2, 0, 1)
        actions = self.rng.integers(self.actions, size=(len(start), STEPS))
        cells, moves, scored = start, np.ones(len(start), bool), np.zeros(len(start), bool)
        for action in actions.T:
            following, counts = self.step(shape, color, cells, action)
            moves &= (following != cells).any(axis=(1, 2))
            cells, scored = following, scored | counts
        fit = np.flatnonzero(moves & scored)
        _, first_of_each = np.unique(fit // WALKS, return_index=True)
        return Candidates(shape, color, start, cells, actions).where(fit[first_of_each])

    def step(self, shape: Ints, color: Ints, cells: Ints, action: Ints) -> tuple[Ints, Bools]:
        """The next cells, and whether each step is of the kind that the split's puzzles need."""
        outcome = push(cells, shape, partners(color, "team"), action, self.grid)
        shift = self.novelty.shift
        if shift is None:
            return outcome.cells, outcome.event == PUSH
        events = [EVENTS.index(name) for name in shift.puzzle_events or shift.events]
        novel = self.novelty.steps(self.blocks.encode(cells, shape, color), action)
        return outcome.cells, novel & np.isin(outcome.event, events)

    def sifted(self, drawn: Candidates) -> Candidates:
        """The candidates that are puzzles. The test that removes the most for its cost comes first."""
        in_states, *in_pictures = spaces = distances(
            drawn.goal, drawn.shape, drawn.color, self.grid, len(self.blocks.shapes)
        )
        left = self.failed_alone(drawn, np.arange(len(drawn.start)), in_states)
        left = self.solved_truly(drawn, left, spaces)
        for distance in [*in_pictures, *[in_states] * (TIE_ORDERS - 1)]:
            left = self.failed_alone(drawn, left, distance)
        return drawn.where(left)

    def solved_truly(self, drawn: Candidates, left: Ints, spaces: list[Distance]) -> Ints:
        """Those of the indices `left` whose shortest ways all fit a puzzle, and which the planner solves."""
        if not len(left):
            return left
        shape, color, start, goal, _ = drawn.where(left)
        partner = partners(color, "team")

        def rule(puzzle: Ints, cells: Ints, action: Ints) -> Ints:
            return push(cells, shape[puzzle], partner[puzzle], action, self.grid).cells

        ways = Ways(rule, start, goal)
        fit = ~ways.shorter
        for distance in spaces:
            fit &= ways.surely_found(_among(left, distance))
        scored = [
            self.step(shape[ways.puzzle], color[ways.puzzle], cells, action)[1]
            for cells, action in zip(ways.boards, ways.actions, strict=True)
        ]
        fit[ways.puzzle[~np.any(scored, axis=0)]] = False
        return left[fit]

    def failed_alone(self, drawn: Candidates, left: Ints, distance: Distance) -> Ints:
        """Those of the indices `left` that the planner fails without interactions, in a new order of ties."""
        if not len(left):
            return left
        shape, color, start, goal, _ = drawn.where(left)
        ties = self.rng.integers(2**62, size=len(left))

        def plan(puzzle: Ints, states: Floats, actions: Ints, depth: int) -> Ints:
            alone = _Alone(self.blocks.decode(states[:, -1])[0], self.grid, _among(left[puzzle], distance))
            return search(alone, self.actions, depth, ties[puzzle])

        ends = (self.blocks.encode(cells, shape, color) for cells in (start, goal))
        replanning, open_loop = pursue(plan, self.blocks.step, *ends)
        return left[~replanning.solved & ~open_loop.solved]


def _among(chosen: Ints, distance: Distance) -> Distance:
    """The same distance, with the chosen puzzles numbered from 0."""
    return lambda puzzle, cells: distance(chosen[puzzle], cells)


class _Alone:
    """The imagination of a model in which only the acted block moves."""

    def __init__(self, cells: Ints, grid: int, distance: Distance) -> None:
        self.nodes, self.grid, self.distance = cells, grid, distance

    def expand(self, puzzle: Ints, node: Ints, action: Ints) -> Floats:
        self.children = move_alone(self.nodes[node], action, self.grid)
        return self.distance(puzzle, self.children)

    def keep(self, children: Ints) -> None:
        self.nodes = self.children[children]
