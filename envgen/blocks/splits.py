"""Deal a library's scenes into a training list and an evaluation list.

Scenes are dealt in whole orbits. An orbit is one scene under every rotation of the colours, so it shows
each of its shapes in each colour exactly once.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, combinations, zip_longest
from math import perm
from typing import NamedTuple, TypeVar

import numpy as np

from envgen.blocks.library import Atom, Composition, Scene
from envgen.domain import SPLITS
from envgen.errors import InputError

HELD_OUT_SHARE = 0.2
MAX_ORBITS = 100

T = TypeVar("T")
Shapes = tuple[int, ...]


class Family(NamedTuple):
    """The scenes that differ in their colours alone. `pair` is empty where nothing is linked."""

    shapes: Shapes
    pair: Shapes


def deal_scenes(
    composition: Composition, objects: int, shapes: int, colors: int, seed: int
) -> dict[str, list[Scene]]:
    """The scenes of `train` and of `eval`, orbit after orbit."""
    _refuse_impossible(composition, objects, shapes, colors)
    # Episodes draw from [seed, split, ...], so this stream is none of theirs.
    rng = np.random.default_rng([seed, len(SPLITS)])
    if composition == "entity" and shapes == objects:
        family = Family(tuple(range(shapes)), ())
        orbits = _sample_orbits(family, colors, 2 * MAX_ORBITS, rng)
        held = min(_held_out(_orbit_count(family, colors)), MAX_ORBITS)
        dealt = [orbits[held:], orbits[:held]]
    else:
        dealt = [
            _interleave(_sample_orbits(family, colors, MAX_ORBITS, rng) for family in families[:MAX_ORBITS])
            for families in _deal_families(composition, objects, shapes, rng)
        ]
    return {
        split: [_rotate(scene, turn, colors) for scene in orbits[:MAX_ORBITS] for turn in range(colors)]
        for split, orbits in zip(("train", "eval"), dealt, strict=True)
    }


def _refuse_impossible(composition: Composition, objects: int, shapes: int, colors: int) -> None:
    if shapes < objects:
        raise InputError(
            f"{objects} objects need {objects} different shapes, and the library has {shapes}. "
            f"Use --shapes {objects} or more."
        )
    if composition != "entity" and colors < objects - 1:
        raise InputError(
            f"In a {composition} scene only two objects share a colour, so {objects} objects need "
            f"{objects - 1} colours. Use --colors {objects - 1} or more."
        )
    if objects == 2 and (shapes == 3 or (shapes == 2 and composition != "entity")):
        raise InputError(
            f"{shapes} shapes make too few pairs to hold some out and still show every shape in both "
            "splits. Use --shapes 4 or more."
        )
    if colors == 1 and shapes == objects:
        raise InputError(
            f"{objects} shapes in one colour make a single scene, so none can be held out. "
            f"Use --colors 2 or more, or --shapes above {objects}."
        )


def _deal_families(
    composition: Composition, objects: int, shapes: int, rng: np.random.Generator
) -> list[list[Family]]:
    """The families of training and of evaluation. Each list begins with some that show every shape."""
    sets = _shuffled(list(combinations(range(shapes), objects)), rng)
    pairs: list[list[Shapes]]
    if composition == "entity":
        pairs = [[()], [()]]
    elif objects == 2:
        # The pair is the whole set of shapes, so holding out sets holds out pairs.
        pairs = [sets, sets]
    else:
        pairs = _deal_pairs(shapes, rng)
    dealt = [sets, sets] if shapes == objects else _deal_sets(sets, pairs[1], shapes)
    return [
        _interleave(
            [Family(members, pair) for pair in _shuffled(_within(allowed, members), rng)]
            for members in chosen
        )
        for chosen, allowed in zip(dealt, pairs, strict=True)
    ]


def _deal_pairs(shapes: int, rng: np.random.Generator) -> list[list[Shapes]]:
    """Neighbours in weight are never held out, so every shape can be linked in training."""
    pairs: list[Shapes] = list(combinations(range(shapes), 2))
    held = _shuffled([pair for pair in pairs if pair[1] - pair[0] > 1], rng)[: _held_out(len(pairs))]
    return [[pair for pair in pairs if pair not in held], held]


def _deal_sets(sets: list[Shapes], held_pairs: list[Shapes], shapes: int) -> list[list[Shapes]]:
    eligible = [members for members in sets if _within(held_pairs, members)]
    held = _cover(eligible, shapes)
    kept = _cover([members for members in sets if members not in held], shapes)
    spare = [members for members in eligible if members not in held + kept]
    held += spare[: max(0, _held_out(len(sets)) - len(held))]
    taken = {*held, *kept}
    return [kept + [members for members in sets if members not in taken], held]


def _cover(sets: list[Shapes], shapes: int) -> list[Shapes]:
    """A few of these sets that hold every shape between them."""
    missing, chosen = set(range(shapes)), []
    while missing:
        chosen.append(max(sets, key=lambda members: len(missing.intersection(members))))
        assert missing.intersection(chosen[-1]), "an impossible split was not refused"
        missing.difference_update(chosen[-1])
    return chosen


def _orbit_count(family: Family, colors: int) -> int:
    objects = len(family.shapes)
    return perm(colors - 1, objects - 2) if family.pair else colors ** (objects - 1)


def _sample_orbits(family: Family, colors: int, limit: int, rng: np.random.Generator) -> list[Scene]:
    """One scene from each of up to `limit` different orbits. There can be a billion, so draw numbers."""
    count = _orbit_count(family, colors)
    numbers = rng.choice(count, min(count, limit), replace=False)
    return [_numbered_scene(family, colors, int(number)) for number in numbers]


def _numbered_scene(family: Family, colors: int, number: int) -> Scene:
    """The pair, or else the first shape, takes colour 0. The number's digits colour the rest."""
    anchors = family.pair or family.shapes[:1]
    available = list(range(1 if family.pair else 0, colors))
    atoms = []
    for shape in family.shapes:
        color = 0
        if shape not in anchors:
            number, digit = divmod(number, len(available))
            color = available.pop(digit) if family.pair else available[digit]
        atoms.append(Atom(shape, color))
    return tuple(atoms)


def _rotate(scene: Scene, turn: int, colors: int) -> Scene:
    return tuple(Atom(shape, (color + turn) % colors) for shape, color in scene)


def _held_out(count: int) -> int:
    return max(1, round(HELD_OUT_SHARE * count))


def _within(pairs: list[Shapes], members: Shapes) -> list[Shapes]:
    return list(filter(set(members).issuperset, pairs))


def _shuffled(items: Sequence[T], rng: np.random.Generator) -> list[T]:
    return [items[index] for index in rng.permutation(len(items))]


def _interleave(lists: Iterable[list[T]]) -> list[T]:
    """The first item of each list, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]
