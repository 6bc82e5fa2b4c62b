"""Proofs from stored data: that boards are legal, and that the splits are apart."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from envgen.blocks.leaks import leaks
from envgen.blocks.library import Atom, Scene, describe
from envgen.blocks.scene_file import LISTS, SCENES_FILE, SceneLists, parse_scenes, read_scenes
from envgen.blocks.spec import BlocksSpec
from envgen.domain import Bools, Ints
from envgen.errors import InputError


def illegal_boards(cells: Ints, partner: Bools, spec: BlocksSpec) -> dict[str, Bools]:
    """Which of (boards, objects, 2) show each fault."""
    assert spec.grid
    glued = partner & (spec.composition == "sticky")
    apart = np.abs(cells[:, :, None] - cells[:, None]).sum(axis=-1)
    return {
        "a block is off the grid": ((cells < 0) | (cells >= spec.grid)).any(axis=(1, 2)),
        "two blocks share a cell": (apart == 0).sum(axis=(1, 2)) > cells.shape[1],
        "the sticky pair is not adjacent": (glued & (apart != 1)).any(axis=(1, 2)),
    }


def stored_scenes(shape: Ints, color: Ints) -> list[Scene]:
    return [tuple(sorted(map(Atom, *row))) for row in zip(shape.tolist(), color.tolist(), strict=True)]


def holds_out_shape_sets(spec: BlocksSpec) -> bool:
    return spec.scenes is None and spec.shapes != spec.objects


def split_faults(
    folder: Path, stored: Mapping[str, list[Scene]], dealt: SceneLists, spec: BlocksSpec
) -> list[str]:
    """`stored` is what each split's episodes show, and `dealt` the lists that the spec gives."""
    shape_sets = holds_out_shape_sets(spec)
    faults = [
        f"{split}.h5 and eval.h5 share {leak}."
        for split in stored
        if split != "eval"
        for leak in leaks(stored[split], stored.get("eval", []), spec.composition, shape_sets)
    ]
    try:
        _, listed = parse_scenes(read_scenes(folder / SCENES_FILE), spec.composition)
    except (OSError, UnicodeError, InputError) as error:
        return [*faults, f"{SCENES_FILE} cannot be read: {error}"]
    for leak in leaks(listed["train"], listed["eval"], spec.composition, shape_sets):
        faults.append(f"The train and eval lists of {SCENES_FILE} share {leak}.")
    for split, scenes in stored.items():
        allowed = "eval" if split == "eval" else "train"
        if strays := set(scenes).difference(listed[allowed]):
            stray = describe(min(strays))
            faults.append(f"{split}.h5 shows ({stray}), which {SCENES_FILE} does not list under {allowed}.")
    if any(listed[split] != dealt[split] for split in LISTS):
        faults.append(f"{SCENES_FILE} does not list the scenes that the spec gives.")
    return faults
