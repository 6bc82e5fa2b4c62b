import os
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

import envgen
from envgen import InputError
from envgen.traffic.scene import KMH, MECHANISMS


def test_a_recording_has_the_built_in_format_and_passes_verify(server, record, tmp_path):
    folder = record()
    server.assert_as_found()
    assert envgen.verify(folder) == []
    assert [path.name for path in tmp_path.iterdir()] == ["data"]

    ours = envgen.generate("traffic", tmp_path / "ours", episodes=1, eval_episodes=1, steps=2)
    recorded, simulated = (envgen.open_dataset(each).columns("train") for each in (folder, ours))
    assert {name: (values.shape, values.dtype) for name, values in recorded.items()} == {
        name: (values.shape, values.dtype) for name, values in simulated.items()
    }


def test_two_cameras_film_every_episode(server, record):
    record()
    assert (server.episodes, server.cameras) == (8, 2)


def test_the_town_lacks_its_parked_cars_and_nothing_else_at_every_tick(server, record):
    unloaded = set()
    server.on_tick = lambda: unloaded.add(tuple(layer.name for layer in server.unloaded))
    record()
    assert unloaded == {("ParkedVehicles",)}


def test_each_mask_lies_on_its_objects_position_and_colour(server, record):
    data = envgen.open_dataset(record(size=80))
    columns = data.columns("train")
    rgb = [[255, 128, 0], [30, 90, 255], [0, 200, 40], [255, 240, 0], [235, 15, 15]]
    for row, (pixels, masks) in enumerate(zip(*data.images("train", range(9)), strict=True)):
        assert pixels[0, 0].tolist() == [90, 80, 70]
        for index in range(3):
            centre = 40 + 2 * columns["state"][row, index, 1::-1]
            np.testing.assert_allclose(np.argwhere(masks == index + 1).mean(axis=0) + 0.5, centre, atol=0.6)
            assert pixels[tuple(centre.astype(int))].tolist() == rgb[columns["color"][row, index]]


def test_the_cars_drive_as_the_built_in_ones_do_in_the_lanes_of_the_town(server, record, tmp_path):
    options = {"episodes": 6, "eval_episodes": 1, "steps": 200, "pixels": False}
    folders = record(**options), envgen.generate("traffic", tmp_path / "ours", **options)
    assert envgen.verify(folders[0]) == []
    for split in ("train", "eval"):
        recorded, simulated = (envgen.open_dataset(folder).columns(split) for folder in folders)
        np.testing.assert_allclose(np.abs(recorded["state"][:, :2, 1]), 1.75, atol=0.01)
        recorded["state"][:, :2, 1] = simulated["state"][:, :2, 1]
        np.testing.assert_equal(recorded, simulated)


def test_in_the_server_a_car_passes_the_light_at_30_and_follows_a_slow_one_at_10(server, record):
    data = envgen.open_dataset(record(steps=200, pixels=False))
    tracks = defaultdict(list)
    for cars in server.history:
        for car in cars:
            tracks[car.id].append(car.get_transform().location)
    # The cars in the order of their spawning, and the km/h of each step in which one moved.
    moves = [np.array([a.distance(b) for a, b in pairwise(track)]) for track in tracks.values()]
    speeds = [each[each > 1e-3][1:] / KMH for each in moves]
    ignores_the_light, follows = speeds[4:6], speeds[13]
    assert all(each[-5:] == pytest.approx(30, abs=2) for each in ignores_the_light)
    assert (np.abs(follows - 10) < 0.5).sum() > 10
    assert (data.columns("eval")["mechanism"][:, 1] == MECHANISMS.index("follow")).sum() > 10


def test_an_episode_in_which_a_car_is_out_of_place_is_not_kept(server, record, tmp_path):
    def hold_back():
        if server.episodes == 2 and len(server.cars()) == 2:
            server.cars()[1].asked = server.cars()[1].pose

    server.on_tick = hold_back
    with pytest.raises(InputError, match=r"episode 1 of train .* not kept: at step 1, the blue car was"):
        record()
    assert [path.name for path in tmp_path.rglob("*.npz")] == ["train-000000.npz"]
    server.assert_as_found()


def test_pictures_that_are_a_tick_late_still_fit_and_a_step_late_are_refused(server, record):
    server.lag = 1
    record(steps=8)
    server.lag = 4
    with pytest.raises(InputError, match=r"the picture shows the .* car in another place"):
        record(steps=8, force=True)


def test_a_missing_image_is_never_replaced_by_an_older_one(server, record, monkeypatch):
    monkeypatch.setattr("envgen.traffic.recorder.cameras.CALL_SECONDS", 0.01)
    server.delivers = lambda frame: frame < 20
    with pytest.raises(InputError, match="no image"):
        record()
    server.assert_as_found()


def test_a_light_that_someone_else_switches_stops_the_recording(server, record):
    import carla

    server.on_tick = lambda: server.light.set_state(carla.TrafficLightState.Off)
    with pytest.raises(InputError, match="did not take the colour"):
        record()


def test_a_town_with_no_straight_approach_is_refused(server, record):
    server.on_tick = lambda: server.lights.remove(server.light)
    with pytest.raises(InputError, match="two straight lanes"):
        record()
    server.assert_as_found()


def test_a_slope_that_would_bury_the_cars_is_refused(server, record):
    server.slope = 0.03
    with pytest.raises(InputError, match="level for 36 m"):
        record()


@pytest.mark.skipif("COMPWORLD_CARLA_HOST" not in os.environ, reason="needs a live CARLA server")
def test_a_live_server_gives_a_valid_dataset_and_is_left_as_found(record):
    carla = pytest.importorskip("carla")
    host, port = os.environ["COMPWORLD_CARLA_HOST"], int(os.environ.get("COMPWORLD_CARLA_PORT", 2000))
    client = carla.Client(host, port)
    client.set_timeout(60.0)
    settings = client.get_world().get_settings()
    folder = record(host=host, port=port, episodes=2, steps=200)
    assert envgen.verify(folder) == []

    data = envgen.open_dataset(folder)
    columns = data.columns("train")
    starts = columns["ep_offset"]
    for state, masks in zip(columns["state"][starts], data.images("train", starts)[1], strict=True):
        for index in range(3):
            centre = np.argwhere(masks == index + 1).mean(axis=0) + 0.5
            np.testing.assert_allclose(centre, 32 + 1.6 * state[index, 1::-1], atol=2)

    world = client.get_world()
    assert world.get_settings() == settings
    if not settings.synchronous_mode:
        world.wait_for_tick()
        assert not [actor for actor in world.get_actors() if actor.type_id.startswith(("vehicle", "sensor"))]
