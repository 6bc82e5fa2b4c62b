"""What training and evaluation must not share."""

from collections.abc import Iterable

from envgen.blocks.library import SHAPES, Composition, Scene, describe, same_color_pairs


def leaks(
    seen: Iterable[Scene], held_out: Iterable[Scene], composition: Composition, shape_sets: bool
) -> list[str]:
    """One example of each kind of overlap, as a phrase. `shape_sets` says whether those are held out."""
    first, second = (_compositions(set(scenes), composition, shape_sets) for scenes in (seen, held_out))
    shared = {kind: first[kind] & second[kind] for kind in first}
    return [
        f"the {kind} ({min(names)})" + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
        for kind, names in shared.items()
        if names
    ]


def _compositions(scenes: set[Scene], composition: Composition, shape_sets: bool) -> dict[str, set[str]]:
    found = {"scene": set(map(describe, scenes))}
    if composition != "entity":
        found["linked pair"] = {describe(pair) for scene in scenes for pair in same_color_pairs(scene)}
    if shape_sets:
        found["set of shapes"] = {", ".join(SHAPES[atom.shape] for atom in scene) for scene in scenes}
    return found
