"""Blocks with one training set and several held-out shifts. The rules are those of `team`."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from envgen.blocks.checks import stored_scenes
from envgen.blocks.domain import SceneBlocks
from envgen.blocks.library import COLORS, SHAPES, Scene, describe
from envgen.blocks.puzzle_cache import cached_puzzles
from envgen.blocks.puzzles import PUZZLES_VERSION, Novelty, make_puzzles
from envgen.blocks.rivals import gap_cells
from envgen.blocks.rules import MOVES, contacts, partners, push
from envgen.blocks.shift_scenes import check_options, deal_shifts
from envgen.blocks.shifts import SHIFTS, BlocksShift, Outline, Steps, shifts_shown
from envgen.blocks.spec import BlocksSpec
from envgen.domain import PUZZLES, Bools, Columns, Floats, Ints, Puzzles
from envgen.errors import InputError, unknown

HELD_OUT_FILE = "held-out.json"
ROW_SHARE = 0.2
"""How many episodes start with three blocks in a row, which shows that a pushed block pushes no other."""
CONTACT_SHARE = 0.5
"""How many actions are drawn from those that make contact, where there is one. Uniform ones push in about
2% of steps, which is too few to learn from in minutes. This share gives about 9%."""
FOLD = {"composition", "objects", "grid", "shapes", "colors", "seed"}
"""The only options that decide the puzzles, which are made on first use and then kept in the cache."""


class ShiftedBlocks(SceneBlocks):
    shifts: Mapping[str, BlocksShift] = SHIFTS

    def __init__(self, spec: BlocksSpec) -> None:
        super().__init__(spec)
        self.splits = ("train", "val", *(f"eval-{name}" for name in self.shifts))

    def deal(self) -> dict[str, list[Scene]]:
        sizes = self.spec.objects, len(self.shapes), len(self.colors)
        check_options(*sizes, self.grid)
        self.held_out, scenes = deal_shifts(tuple(self.shifts.items()), *sizes, self.spec.seed)
        return scenes | {"train": scenes["train"][: self.spec.train_scenes]}

    def rival_steps(self, state: Floats, action_id: Ints) -> dict[str, Floats]:
        """Few training scenes may leave out a shape, a colour or the order of two weights."""
        gaps = gap_cells(*self.decode(state), action_id, self.grid, len(self.shapes), len(self.colors))
        return super().rival_steps(state, action_id) | {
            rule: moved.astype(np.float32) for rule, moved in gaps.items()
        }

    def shown_by(self, other: SceneBlocks) -> str | None:
        linked = other.spec.composition != "entity"
        shown = {name for scene in other.training_scenes for name in self._shown(scene, linked)}
        return f"the shift{'s' * (len(shown) > 1)} {', '.join(sorted(shown))}" if shown else None

    def _shown(self, scene: Scene, linked: bool = True) -> set[str]:
        return shifts_shown(Outline.of(scene, self.spec.objects, linked), self.held_out, self.shifts)

    def side_files(self) -> dict[str, str]:
        held = self.held_out
        content = {
            "never linked": [" and ".join(SHAPES[shape] for shape in pair) for pair in sorted(held.unlinked)],
            "never a pair's colour": [COLORS[color] for color in sorted(held.colors)],
            "never in one scene": [
                " and ".join(SHAPES[shape] for shape in pair) for pair in sorted(held.strangers)
            ],
        }
        return {HELD_OUT_FILE: json.dumps(content, indent=2) + "\n"}

    def in_a_row(self, scene: Scene, rng: np.random.Generator) -> list[int]:
        """Two shapes that never met start side by side, or they would seldom run into each other."""
        shapes = [atom.shape for atom in scene]
        met = [pair for pair in self.held_out.strangers if set(pair) <= set(shapes)]
        if met and len(scene) == self.spec.objects:
            return list(map(shapes.index, met[0]))
        return rng.permutation(len(scene))[:3].tolist() if rng.random() < ROW_SHARE else []

    def draw_actions(self, scenes: list[Scene], cells: Ints, generators: list[np.random.Generator]) -> Ints:
        shape, color = np.array(scenes).transpose(2, 0, 1)
        partner, count = partners(color, "team"), len(MOVES) * shape.shape[1]
        luck = np.array([rng.random((self.spec.steps, 2)) for rng in generators])
        every_action, partners_for_each = (
            np.tile(np.arange(count), len(scenes)),
            partner.repeat(count, axis=0),
        )
        actions = []
        for kind, which in luck.transpose(1, 2, 0):
            touch = contacts(cells.repeat(count, axis=0), partners_for_each, every_action, self.grid)
            touches = touch.hits.any(axis=(1, 2)).reshape(-1, count)
            allowed = touches | ((kind >= CONTACT_SHARE) | ~touches.any(axis=1))[:, None]
            actions.append((allowed.cumsum(axis=1) > (which * allowed.sum(axis=1))[:, None]).argmax(axis=1))
            cells = push(cells, shape, partner, actions[-1], self.grid).cells
        return np.stack(actions, axis=1)

    def play(self, split: str, scenes: list[Scene], start: Ints, actions: Ints) -> Columns:
        columns = super().play(split, scenes, start, actions)
        novel = self.novel(split, columns["state"], columns["action_id"].clip(0))
        return columns | {"novel": np.where(columns["action_id"] < 0, -1, novel).astype(np.int8)}

    def novel(self, split: str, state: Floats, action_id: Ints) -> Bools:
        """Whether each step from these (n, objects, features) states shows what training never does."""
        shift = self.shifts.get(split.removeprefix("eval-"))
        if shift is None:
            return np.zeros(len(state), bool)
        cells, shape, color = self.decode(state)
        partner = partners(color, "team")
        return shift.novel(
            Steps(shape, partner, contacts(cells, partner, action_id, self.grid)), self.held_out
        )

    def puzzles(self, split: str, count: int = PUZZLES) -> Puzzles | None:
        """`val` and each shift have puzzles, and `train` has none."""
        if split not in self.splits:
            raise unknown("split", str(split), self.splits)
        if not isinstance(count, int | np.integer) or not 0 <= count <= PUZZLES:
            raise InputError(
                f"A split has {PUZZLES} puzzles, so {count!r} cannot be given. Ask for 0 to {PUZZLES}."
            )
        if split == "train":
            return None
        fold = self.spec.model_dump(mode="json", include=FOLD)

        def make() -> Puzzles:
            # Every other option is put back to its default, so that none can reach the puzzles.
            blocks = type(self)(BlocksSpec(**fold, pixels=False))
            shift = blocks.shifts.get(split.removeprefix("eval-"))
            return make_puzzles(
                blocks, split, Novelty(blocks.held_out, shift, partial(blocks.novel, split)), count
            )

        return cached_puzzles(split, [fold, int(count), self.version, PUZZLES_VERSION], make)

    def check_splits(self, folder: Path, starts: Mapping[str, Columns]) -> list[str]:
        """The replay has shown that no block changes its shape or colour, so first frames stand for all."""
        faults = []
        for split, rows in starts.items():
            wanted = {split.removeprefix("eval-")} & self.shifts.keys()
            for scene in dict.fromkeys(stored_scenes(*self.decode(rows["state"])[1:])):
                if (shown := self._shown(scene)) != wanted:
                    found, expected = (", ".join(sorted(each)) or "no shift" for each in (shown, wanted))
                    faults.append(f"{split}.h5 must show {expected}, but ({describe(scene)}) shows {found}.")
                    break
        if (folder / HELD_OUT_FILE).read_text(encoding="utf-8") != self.side_files()[HELD_OUT_FILE]:
            faults.append(f"{HELD_OUT_FILE} does not list what the spec holds out.")
        return faults
