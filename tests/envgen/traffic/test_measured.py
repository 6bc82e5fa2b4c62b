import numpy as np
import pytest

from envgen.traffic import measured
from envgen.traffic.scene import MECHANISMS


@pytest.mark.parametrize(
    ("speeds", "blue_x", "options", "mechanism", "context"),
    [
        ((1.6, 1.6), -15, {"clock": 40}, "cruise", -1),
        ((0.5, 0.6), 8, {"clock": 40}, "cruise", -1),
        ((0.55, 0.55), -15, {"clock": 40, "slow": (True, True)}, "slow", -1),
        ((1.2, 1.0), -15, {"clock": 40}, "brake", 2),
        ((1.2, 1.0), -15, {"clock": 0}, "cruise", -1),
        ((1.2, 1.0), -15, {"clock": 40, "obeys": False}, "cruise", -1),
        ((0.55, 0.55), 8, {"clock": 0}, "follow", 1),
        ((1.2, 1.0), 8, {"clock": 40}, "follow", 1),
        ((1.2, 1.0), 16, {"clock": 40}, "brake", 2),
        ((0.1, 0.01), 8, {"clock": 40}, "stopped", -1),
    ],
)
def test_a_car_that_is_held_back_is_labelled_by_the_nearest_cause(
    scenario, speeds, blue_x, options, mechanism, context
):
    position, velocity = np.zeros((2, 2, 2, 2))
    position[:, 1, 0], velocity[:, 0, 0] = blue_x, speeds
    start = scenario(x=(0.0, blue_x), speed=(0.0, 0.0), **options)
    columns = measured.columns(start, np.array([2]), position, velocity)
    assert (MECHANISMS[columns["mechanism"][0, 0]], columns["context"][0, 0]) == (mechanism, context)
