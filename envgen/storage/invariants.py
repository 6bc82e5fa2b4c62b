"""What format 1 asks of every file, whatever its domain."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from envgen.domain import Bools, Columns, Domain
from envgen.storage.batch import PER_EPISODE, PER_TRANSITION, TYPES, index_columns
from envgen.storage.manifest import IMAGES

MOST_OBJECTS = 127


def expected_columns(domain: Domain[Any], split: str) -> set[str]:
    expected = set(TYPES)
    expected -= set() if domain.spec.pixels else {"pixels", "masks"}
    expected -= set() if domain.layout.moves else {"action", "action_id"}
    expected -= set() if domain.look_numbers else {"look"}
    expected -= set() if any(shift.events for shift in domain.shifts.values()) else {"novel"}
    return expected - {name for name in ("color", "shape") if not getattr(domain.names(split), name)}


def row_shapes(domain: Domain[Any], split: str, objects: int) -> dict[str, tuple[int, ...]]:
    """The shape of one row of each column that has more than one number in a row."""
    size = domain.spec.size
    return {
        **dict.fromkeys(("visible", "color", "shape", "mechanism", "context"), (objects,)),
        "state": (objects, len(domain.names(split).state)),
        "action": (len(domain.layout.moves) * objects,),
        "look": (domain.look_numbers,),
        "pixels": (size, size, 3),
        "masks": (size, size),
    }


def simulation_faults(domain: Domain[Any], split: str) -> list[str]:
    """The ways in which a split's first episode would break the format, for the author of a domain."""
    columns = {name: np.asarray(values) for name, values in domain.simulate(split, range(1)).items()}
    expected = expected_columns(domain, split) - {"ep_offset", "episode_idx", "step_idx", "env_id", *IMAGES}
    if set(columns) != expected:
        return [f"It gives {', '.join(sorted(columns))}, and must give {', '.join(sorted(expected))}."]
    objects = columns["state"].shape[1] if columns["state"].ndim > 1 else 0
    rows, shapes = int(columns["ep_len"].sum()), row_shapes(domain, split, objects)
    for name, values in columns.items():
        shape = (1,) if name in PER_EPISODE else (rows, *shapes.get(name, ()))
        if values.shape != shape:
            return [f"For one episode, `{name}` has the shape {values.shape}, not {shape}."]
    return value_faults(
        domain, split, range(1), columns | index_columns(domain, split, range(1), columns["ep_len"])
    )


def layout_faults(file: h5py.File, domain: Domain[Any], split: str) -> list[str]:
    """Faults in which columns a file has, and in their types and shapes."""
    expected = expected_columns(domain, split)
    faults = [f"`{name}` is missing." for name in sorted(expected - set(file))]
    faults += [f"`{name}` does not belong in this file." for name in sorted(set(file) - expected)]
    faults += [
        f"`{name}` is not an array of {np.dtype(TYPES[name])}."
        for name in sorted(expected & set(file))
        if getattr(file[name], "dtype", None) != np.dtype(TYPES[name]) or not file[name].shape
    ]
    if faults:
        return faults

    lengths = file["ep_len"][:]
    episodes, rows = domain.episode_count(split), int(lengths.sum())
    objects = file["state"].shape[1] if file["state"].ndim > 1 else 0
    shapes = row_shapes(domain, split, objects)
    for name in sorted(expected):
        shape = (episodes,) if name in PER_EPISODE else (rows, *shapes.get(name, ()))
        if file[name].shape != shape:
            faults.append(f"`{name}` has the shape {file[name].shape}, not {shape}.")
    if faults:
        return faults

    if not 1 <= objects <= MOST_OBJECTS:
        faults.append(f"There are {objects} objects, not 1 to {MOST_OBJECTS}.")
    if lengths.min() < 2 or lengths.max() > domain.spec.steps + 1:
        faults.append(f"An episode does not have 2 to {domain.spec.steps + 1} frames.")
    if (file["ep_offset"][:] != np.cumsum(lengths, dtype=np.int64) - lengths).any():
        faults.append("`ep_offset` does not lay the episodes end to end.")
    return faults


def value_faults(domain: Domain[Any], split: str, episodes: range, columns: Columns) -> list[str]:
    """The first row at which each rule on values is broken."""
    index = index_columns(domain, split, episodes, columns["ep_len"])
    faults = []
    for rule, holds in _rules(domain, split, columns, index):
        if not holds.all():
            row = np.argwhere(~holds)[0, 0]
            faults.append(f"Episode {index['episode_idx'][row]}, step {index['step_idx'][row]}: {rule}.")
    return faults


def _rules(domain: Domain[Any], split: str, columns: Columns, index: Columns) -> Iterator[tuple[str, Bools]]:
    for name, values in index.items():
        yield f"`{name}` does not follow from the episodes' order", columns[name] == values
    yield "`state` is not finite", np.isfinite(columns["state"])

    names, objects = domain.names(split), columns["state"].shape[1]
    last = np.append(index["step_idx"][1:] == 0, True)
    ranges = {
        "visible": (0, 2),
        "color": (0, len(names.color)),
        "shape": (0, len(names.shape)),
        "mechanism": (0, len(names.mechanism)),
        "context": (-1, objects),
        "event": (0, len(names.event)),
        "novel": (0, 2),
        "action_id": (0, len(domain.layout.moves) * objects),
    }
    for name in (name for name in ranges if name in columns):
        values, (low, high) = columns[name].reshape(len(last), -1), ranges[name]
        blank = last[:, None] & (name in PER_TRANSITION)
        yield f"`{name}` is out of range", blank | ((values >= low) & (values < high))
        yield f"`{name}` is not -1 in the last row", ~blank | (values == -1)
    if "action" in columns:
        action = columns["action"]
        one_hot = np.arange(action.shape[1]) == columns["action_id"][:, None]
        yield (
            "`action` disagrees with `action_id`",
            np.where(last[:, None], np.isnan(action), action == one_hot),
        )
