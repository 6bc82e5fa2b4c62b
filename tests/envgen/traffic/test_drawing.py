import numpy as np
import pytest

from envgen.traffic.builtin import simulate
from envgen.traffic.drawing import draw


@pytest.fixture
def frame(scenario):
    """At 80 px, a metre is two pixels and the origin is at pixel 40."""

    def make(x, clock=0):
        state = simulate(scenario(x=(x, -10.0), speed=(0.0, 0.0), clock=clock), 1)["state"][:1]
        return [images[0] for images in draw(state, 80)]

    return make


def test_a_mask_covers_every_pixel_that_a_car_touches_and_edges_are_blended(frame):
    pixels, masks = frame(0.0)
    expected = np.zeros((80, 80), bool)
    expected[38:42, 35:45] = True
    np.testing.assert_array_equal(masks == 1, expected)
    assert pixels[40, 40].tolist() == [255, 128, 0]
    # The car spans 35.4 to 44.6, so it has 0.6 of its end pixels and the grey of 64 has the rest.
    assert pixels[40, 35].tolist() == pixels[40, 44].tolist() == [179, 102, 26]


def test_a_tenth_of_a_pixel_of_motion_can_be_read_from_the_picture(frame):
    cover = (frame(0.05)[0][40, 30:50, 0] - 64.0) / (255 - 64)
    assert np.average(np.arange(30, 50) + 0.5, weights=cover) == pytest.approx(40.1, abs=0.01)


@pytest.mark.parametrize(("clock", "rgb"), [(0, [0, 200, 40]), (30, [255, 240, 0]), (40, [235, 15, 15])])
def test_the_lamp_shows_its_colour_level_with_the_line(frame, clock, rgb):
    pixels, masks = frame(0.0, clock)
    assert np.argwhere(masks == 3).mean(axis=0).tolist() == [23.5, 63.5]
    assert pixels[24, 64].tolist() == rgb


@pytest.mark.parametrize("size", [64, 97])
def test_an_object_has_a_mask_exactly_while_visible_and_nothing_else_changes(traffic, size):
    domain = traffic(size=size)
    columns = domain.simulate("train", range(6))
    pixels, masks = domain.draw(columns)
    shown = np.stack([(masks == index).any(axis=(1, 2)) for index in (1, 2, 3)], axis=1)
    np.testing.assert_array_equal(shown, columns["visible"])
    road = np.ma.masked_array(pixels, np.repeat(masks[..., None] > 0, 3, axis=-1))
    assert np.ma.allequal(road.min(axis=0), road.max(axis=0))
