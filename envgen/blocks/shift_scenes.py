"""Deal the scenes of the composition `shifts`: what the seed holds out, and each split's list."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations, cycle, islice

import numpy as np

from envgen.blocks.library import COLORS, SHAPES, Atom, Scene
from envgen.blocks.shifts import CROWD, BlocksShift, HeldOut, Outline, Scenes, Shapes, shifts_shown
from envgen.errors import InputError

UNLINKED_PAIRS, UNLINKED_COLORS, STRANGER_PAIRS = 8, 2, 3
STRANGER_GAP = 3
"""In weight. The shapes between two strangers meet both, so their order follows from what is seen."""
TRAINING_SCENES, SHIFT_SCENES = 2000, 500
FEWEST_OBJECTS, MOST_OBJECTS, FEWEST_SHAPES = 4, 7, 8
DRAWS = 20
"""How often to draw what is held out, before concluding that some split can have no scene."""


@lru_cache(maxsize=16)
def deal_shifts(
    declared: tuple[tuple[str, BlocksShift], ...], objects: int, shapes: int, colors: int, seed: int
) -> tuple[HeldOut, dict[str, list[Scene]]]:
    """What the seed holds out, and the scenes of `train` and of each `eval-NAME`."""
    shifts = dict(declared)
    kinds = {"": Scenes()} | {name: shift.scenes for name, shift in declared}
    rng = np.random.default_rng([seed, *b"shifts"])
    for _ in range(DRAWS):
        held = _hold_out(shapes, colors, rng)
        families = {
            name: list(_families(kind, {name} - {""}, shifts, held, objects, shapes, colors))
            for name, kind in kinds.items()
        }
        empty = [name for name, listed in families.items() if not listed]
        if not empty and len({shape for _, (pair,) in families[""] for shape in pair}) == shapes:
            break
    else:
        unfit = ", ".join(filter(None, empty)) or "training"
        raise InputError(
            f"No scene of {objects} objects from {shapes} shapes fits {unfit}. "
            "Use more --shapes or fewer --objects."
        )
    scenes = {}
    for name, listed in families.items():
        shuffled = (listed[index] for index in rng.permutation(len(listed)))
        allowed = _link_colors(kinds[name], held, colors)
        chosen = islice(cycle(shuffled), SHIFT_SCENES if name else TRAINING_SCENES)
        scenes[f"eval-{name}" if name else "train"] = [
            _paint(members, groups, allowed, colors, rng) for members, groups in chosen
        ]
    return held, scenes


def repaint(scene: Scene, held: HeldOut, colors: int, rng: np.random.Generator) -> Scene:
    """A training scene's shapes and links, in colours drawn afresh under the restrictions of training."""
    outline = Outline.of(scene, len(scene))
    return _paint(outline.shapes, outline.groups, _link_colors(Scenes(), held, colors), colors, rng)


def check_options(objects: int, shapes: int, colors: int, grid: int) -> None:
    if not FEWEST_OBJECTS <= objects <= MOST_OBJECTS:
        raise InputError(
            f"Shifts need room for two pairs, and for {CROWD} more blocks in a crowd. "
            f"Use --objects {FEWEST_OBJECTS} to {MOST_OBJECTS}."
        )
    if shapes < (least := max(FEWEST_SHAPES, objects + CROWD)):
        raise InputError(
            f"{shapes} shapes are too few to hold out {UNLINKED_PAIRS + STRANGER_PAIRS} pairs and fill "
            f"a crowd. Use --shapes {least} to {len(SHAPES)}."
        )
    if colors < (least := objects + CROWD - 1):
        raise InputError(
            f"With {colors} colours a crowd would have a second pair, which is another shift. "
            f"Use --colors {least} to {len(COLORS)}."
        )
    if grid**2 <= objects + CROWD:
        raise InputError(
            f"A crowd of {objects + CROWD} has no room to move on a {grid}×{grid} grid. "
            f"Use --grid {int(np.sqrt(objects + CROWD)) + 1} or larger."
        )


def _hold_out(shapes: int, colors: int, rng: np.random.Generator) -> HeldOut:
    lighter = rng.choice(shapes - STRANGER_GAP, STRANGER_PAIRS, replace=False).tolist()
    strangers = frozenset((shape, shape + STRANGER_GAP) for shape in lighter)
    others = [pair for pair in combinations(range(shapes), 2) if pair not in strangers]
    return HeldOut(
        frozenset(others[index] for index in rng.choice(len(others), UNLINKED_PAIRS, replace=False)),
        frozenset(rng.choice(colors, UNLINKED_COLORS, replace=False).tolist()),
        strangers,
    )


def _link_colors(kind: Scenes, held: HeldOut, colors: int) -> list[int]:
    return [color for color in range(colors) if (color in held.colors) == kind.held_out_colors]


def _families(
    kind: Scenes,
    wanted: set[str],
    shifts: Mapping[str, BlocksShift],
    held: HeldOut,
    objects: int,
    shapes: int,
    colors: int,
) -> Iterator[tuple[Shapes, list[Shapes]]]:
    """Each choice of shapes and linked groups that shows the wanted shifts and no other."""
    worn = _link_colors(kind, held, colors)[: len(kind.groups)]
    for members in combinations(range(shapes), objects + kind.extra):
        if kind.strangers in (None, len(held.strangers_among(members))):
            for groups in _groupings(members, kind.groups):
                if shifts_shown(Outline(members, groups, worn, kind.extra), held, shifts) == wanted:
                    yield members, groups


def _groupings(members: Shapes, sizes: tuple[int, ...]) -> Iterator[list[Shapes]]:
    """Each way to take separate groups of these sizes. Groups of one size come in one order only."""
    if not sizes:
        yield []
        return
    for earlier in _groupings(members, sizes[:-1]):
        left = [shape for shape in members if not any(shape in group for group in earlier)]
        for group in combinations(left, sizes[-1]):
            if all(other < group for other in earlier if len(other) == len(group)):
                yield [*earlier, group]


def _paint(
    members: Shapes, groups: list[Shapes], allowed: list[int], colors: int, rng: np.random.Generator
) -> Scene:
    """Each group gets one of the allowed colours, and each single block any colour that is left."""
    shared = rng.permutation(allowed)[: len(groups)].tolist()
    color_of = {shape: color for group, color in zip(groups, shared, strict=True) for shape in group}
    left = (color for color in rng.permutation(colors).tolist() if color not in shared)
    return tuple(Atom(shape, color_of[shape] if shape in color_of else next(left)) for shape in members)
