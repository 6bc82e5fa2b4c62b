"""What `envgen verify` asks of stored traffic episodes."""

import numpy as np

from envgen.domain import Bools, Columns
from envgen.traffic import builtin
from envgen.traffic.episodes import steps_taken
from envgen.traffic.scenarios import Scenarios
from envgen.traffic.scene import LANE_WIDTH, LIGHT

TOLERANCE = 1e-4
"""In metres: far above float32's rounding at the frame's edge, and far below a pixel."""


def against_replay(episodes: range, stored: Columns, replayed: Columns) -> list[str]:
    """Where stored episodes differ from the same ones simulated again."""
    uneven = stored["ep_len"] != replayed["ep_len"]
    if uneven.any():
        return [f"Episode {episodes[int(uneven.argmax())]} is not as long as its replay."]
    faults = []
    for name in [name for name in replayed if name != "ep_len"]:
        wrong = ~np.isclose(stored[name], replayed[name], rtol=0, atol=TOLERANCE)
        faults += _first(episodes, stored, wrong, f"`{name}` differs from the replay")
    return faults


def against_scenarios(episodes: range, stored: Columns, start: Scenarios, steps: int) -> list[str]:
    """Where recorded episodes differ from their scenarios, replayed in the lanes of the recording's road."""
    y = stored["state"][steps_taken(stored["ep_len"]) == 0, :LIGHT, 1].astype(float)
    regrouped = (np.abs(y[:, 0] - y[:, 1]) < LANE_WIDTH / 2) != (start.y[:, 0] == start.y[:, 1])
    if regrouped.any():
        return [f"Episode {episodes[int(regrouped.argmax())]}: the cars are not in their scenario's lanes."]
    return against_replay(episodes, stored, builtin.simulate(start._replace(y=y), steps))


def _first(episodes: range, stored: Columns, wrong: Bools, fault: str) -> list[str]:
    """A sentence on the first row in which anything is `wrong`, if there is one."""
    rows = np.nonzero(wrong)[0]
    if not len(rows):
        return []
    offsets = np.cumsum(stored["ep_len"]) - stored["ep_len"]
    index = int(np.searchsorted(offsets, rows[0], side="right")) - 1
    return [f"Episode {episodes[index]}, step {rows[0] - offsets[index]}: {fault}."]
