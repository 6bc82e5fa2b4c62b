"""Wrong rules that are as plain as the true one. An answerable task's training refutes them.

No training data can refute a rule that makes an exception of the held-out case, so such rules are no rivals.
"""

import numpy as np

from envgen.blocks.library import COLORS, SHAPES
from envgen.blocks.rules import contacts, partners, push, with_partners
from envgen.domain import Bools, Ints


def rival_cells(cells: Ints, shape: Ints, partner: Bools, action_id: Ints, grid: int) -> dict[str, Ints]:
    """The next cells under each rival. `cells` is (boards, objects, 2) and `shape` (boards, objects)."""
    _, group, ahead, leaves, faces, hits = contacts(cells, partner, action_id, grid)
    weight = shape + 1
    linked = partner | np.eye(shape.shape[1], dtype=bool)

    def too_heavy(pushes: Bools, weight: Ints) -> Bools:
        return np.asarray((pushes & (weight[:, None, :] >= weight[:, :, None])).any(axis=(1, 2)))

    def outcome(movers: Bools, refused: Bools | bool) -> Ints:
        obstructed = (faces & movers[:, :, None] & ~movers[:, None, :]).any(axis=(1, 2))
        fails = np.asarray(refused | obstructed | (leaves & movers).any(axis=1))
        return np.where((movers & ~fails[:, None])[:, :, None], ahead, cells)

    hit = np.asarray(hits.any(axis=1))
    movers = group | with_partners(hit, partner)
    chain, pushes = movers, hits
    for _ in range(shape.shape[1] - 2):
        further = faces & chain[:, :, None] & ~chain[:, None, :]
        chain, pushes = with_partners(chain | further.any(axis=1), partner), pushes | further
    halves = np.where(linked, weight[:, None, :], 0)
    lighter = np.where(linked, weight[:, None, :], weight[:, :, None]).min(axis=2)
    return {
        "a pair weighs as much as its heavier half": outcome(movers, too_heavy(hits, halves.max(axis=2))),
        "a pair weighs as much as its lighter half": outcome(movers, too_heavy(hits, lighter)),
        "a pair weighs as much as both halves": outcome(movers, too_heavy(hits, halves.sum(axis=2))),
        "a pushed block leaves its partner behind": outcome(group | hit, too_heavy(hits, weight)),
        "a pushed block pushes the next one": outcome(chain, too_heavy(pushes, weight)),
        "weight does not matter": outcome(movers, False),
    }


def gap_cells(
    cells: Ints, shape: Ints, color: Ints, action_id: Ints, grid: int, shapes: int, colors: int
) -> dict[str, Ints]:
    """The next cells under rules that differ from those of `team` in one shape, colour or order of weights.

    The whole order follows from that of each two neighbours in weight, and from nothing less.
    """
    partner = partners(color, "team")
    true = push(cells, shape, partner, action_id, grid).cells
    moved, rivals = (true != cells).any(axis=2), {}
    for worn, names in (shape, SHAPES[:shapes]), (color, COLORS[:colors]):
        for index, name in enumerate(names):
            stuck = np.asarray((moved & (worn == index)).any(axis=1))
            rivals[f"no {name} block ever moves"] = np.where(stuck[:, None, None], cells, true)
    collides = contacts(cells, partner, action_id, grid).hits.any(axis=(1, 2))
    for lighter in range(shapes - 1):
        change = (shape == lighter).astype(np.int64) - (shape == lighter + 1)
        rows, following = collides & (np.count_nonzero(change, axis=1) == 2), true.copy()
        following[rows] = push(
            cells[rows], (shape + change)[rows], partner[rows], action_id[rows], grid
        ).cells
        rivals[f"the {SHAPES[lighter]} outweighs the {SHAPES[lighter + 1]}"] = following
    return rivals
