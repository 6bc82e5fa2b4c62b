"""Speeds are in metres a step: 30 km/h is 5/3 and 10 km/h is 5/9. Braking takes off 0.16 a step."""

import numpy as np
import pytest

from envgen.traffic.rules import drive
from envgen.traffic.scene import MECHANISMS


def orange(x, speed, blue=(-100.0, 0.0), blue_y=0.0, slow=False, closed=False):
    """The orange car's next speed and mechanism. Its nose is at the line when x is 10."""
    arrays = [x, blue[0]], [0.0, blue_y], [speed, blue[1]], [slow, False], 12.3, closed
    next_speed, mechanism = drive(*(np.array([value]) for value in arrays))
    return pytest.approx(next_speed[0, 0]), MECHANISMS[mechanism[0, 0]]


def test_a_free_car_goes_fifteen_percent_of_the_way_to_its_limit():
    assert orange(0, 1.0) == (1.1, "cruise")


def test_a_car_pulls_away_at_no_more_than_three_metres_a_second_squared():
    assert orange(0, 0.0) == (3 * 0.2**2, "cruise")


def test_a_slow_car_above_its_limit_eases_off():
    assert orange(0, 8 / 9, slow=True) == (8 / 9 - 0.05, "slow")


def test_a_car_brakes_to_the_speed_that_stops_it_half_a_metre_short_of_the_line():
    # One step at 0.8 and 0.8² / 0.32 = 2 m of braking make 2.8 m.
    assert orange(10 - 0.5 - 2.8, 0.9, closed=True) == (0.8, "brake")


def test_a_distant_red_light_changes_nothing():
    assert orange(-15, 1.0, closed=True) == (1.1, "cruise")


def test_a_car_too_close_to_stop_drives_on():
    assert orange(8, 5 / 3, closed=True) == (5 / 3, "cruise")


def test_a_car_over_the_line_drives_on():
    assert orange(10.1, 0.1, closed=True) == (0.22, "cruise")


def test_a_car_waits_at_the_line_until_green():
    assert orange(9.5, 0.0, closed=True) == (0.0, "stopped")
    assert orange(9.5, 0.0) == (0.12, "cruise")


def test_a_follower_three_steps_and_a_queue_gap_behind_takes_its_leaders_speed():
    assert orange(0, 0.6, blue=(4.6 + 1.5 + 3 * 0.5, 0.5)) == (0.5, "follow")


def test_a_car_in_another_lane_is_not_followed():
    assert orange(0, 1.0, blue=(7.0, 0.0), blue_y=3.5) == (1.1, "cruise")
