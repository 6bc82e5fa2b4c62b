import os
import subprocess
import sys

import numpy as np
import pytest

from envgen.hockey.drawing import AWAY, BLACK, HOME, ICE, SURROUND, draw

# At 195 px a unit is 5 px, and the centre spot is the middle of pixel (97, 97).
POSITIONS = np.array([[(4, 10), (-4, 10), (4, -10), (-4, -12), (0, 3)]], float)


def test_objects_are_drawn_on_the_rink_with_z_upward():
    (pixels,), (mask,) = draw(POSITIONS, 195)
    spots = [47, 47, 147, 157, 82], [117, 77, 117, 77, 97]
    assert mask[spots].tolist() == [1, 2, 3, 4, 5]
    assert np.array_equal(pixels[spots], [HOME, HOME, AWAY, AWAY, BLACK])
    assert pixels[30, 97] == pytest.approx(ICE, abs=3)
    assert pixels[97, 20] == pytest.approx(SURROUND, abs=3)


def test_a_carried_puck_and_its_carrier_both_show_in_a_corner_of_the_smallest_picture():
    position = POSITIONS.copy()
    position[0, [0, 4]] = 9, 18
    assert np.unique(draw(position, 64)[1]).tolist() == [0, 1, 2, 3, 4, 5]


def test_drawing_prints_nothing():
    code = "from envgen.hockey.drawing import empty_rink; empty_rink(64)"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYGAME")}
    assert (
        subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True).stdout == b""
    )
