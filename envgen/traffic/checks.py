"""What `envgen verify` asks of stored traffic episodes."""

import numpy as np

from envgen.domain import Bools, Columns

TOLERANCE = 1e-4
"""In metres: far above float32's rounding at the frame's edge, and far below a pixel."""


def against_replay(episodes: range, stored: Columns, replayed: Columns) -> list[str]:
    """Where stored episodes differ from the same ones simulated again."""
    uneven = stored["ep_len"] != replayed["ep_len"]
    if uneven.any():
        return [f"Episode {episodes[int(uneven.argmax())]} is not as long as its replay."]
    faults = []
    for name, values in replayed.items():
        if name != "ep_len":
            wrong = ~np.isclose(stored[name], values, rtol=0, atol=TOLERANCE)
            faults += _first(episodes, stored, wrong, f"`{name}` differs from the replay")
    return faults


def _first(episodes: range, stored: Columns, wrong: Bools, fault: str) -> list[str]:
    """A sentence on the first row in which anything is `wrong`, if there is one."""
    rows = np.nonzero(wrong)[0]
    if not len(rows):
        return []
    offsets = np.cumsum(stored["ep_len"]) - stored["ep_len"]
    index = int(np.searchsorted(offsets, rows[0], side="right")) - 1
    return [f"Episode {episodes[index]}, step {rows[0] - offsets[index]}: {fault}."]
