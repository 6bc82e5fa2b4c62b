import numpy as np
import pytest

from envgen.hockey.skating import skate

ROOT_HALF = 0.5**0.5


@pytest.mark.parametrize(
    ("velocity", "aim", "expected"),
    [
        pytest.param((0, 0), (10, 3), (0.05, 0), id="a shallow aim rounds to an axis"),
        pytest.param((0, 0), (4, -3), (0.05 * ROOT_HALF, -0.05 * ROOT_HALF), id="a diagonal is no stronger"),
        pytest.param((0.25, 0), (1, 0), (0.275, 0), id="the push halves at half speed"),
        pytest.param((0.5, 0), (-1, 0), (0.4, 0), id="braking from top speed is twice as strong"),
        pytest.param((0.5, 0), (0, 1), (0.5 / 1.01**0.5, 0.05 / 1.01**0.5), id="a turn keeps to top speed"),
        pytest.param((0.1, 0), (0, 0.005), (0.1, 0), id="a tiny aim is no aim"),
    ],
)
def test_a_skater_accelerates_as_in_sts2(velocity, aim, expected):
    position, velocity, stopped = skate(np.zeros(2), np.array(velocity), np.array(aim), np.True_)
    assert velocity == pytest.approx(expected)
    assert position == pytest.approx(expected)
    assert not stopped


def test_the_boards_stop_only_the_motion_into_them():
    position, velocity, stopped = skate(np.array([8.1, 0]), np.array([0.3, 0.2]), np.zeros(2), np.True_)
    assert [*position, *velocity] == pytest.approx([8.25, 0.2, 0, 0.2])
    assert stopped
