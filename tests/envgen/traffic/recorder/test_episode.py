import os

import numpy as np
import pytest

import envgen
from envgen import InputError
from envgen.traffic.scene import EVENTS, MECHANISMS


def test_a_recording_has_the_built_in_format_and_starts_and_passes_verify(server, record, tmp_path):
    folder = record()
    server.assert_as_found()
    assert len(set(server.manager.seeds)) == 8
    assert envgen.verify(folder) == []
    assert [path.name for path in tmp_path.iterdir()] == ["data"]

    ours = envgen.generate("traffic", tmp_path / "ours", episodes=1, eval_episodes=1, steps=2)
    recorded, simulated = (envgen.open_dataset(each).columns("train") for each in (folder, ours))
    assert {name: (values.shape, values.dtype) for name, values in recorded.items()} == {
        name: (values.shape, values.dtype) for name, values in simulated.items()
    }
    starts, wanted = recorded["state"][::3], simulated["state"][::3]
    # The first frame comes a quarter of a step after the cars set off.
    np.testing.assert_allclose(starts[..., 0], wanted[..., 0] + wanted[..., 2] / 4, atol=0.1)
    np.testing.assert_allclose(starts[..., 2:], wanted[..., 2:], atol=0.3)
    np.testing.assert_allclose(np.abs(starts[:, :2, 1]), 1.75, atol=0.01)
    np.testing.assert_array_equal(*(np.abs(s[:, 0, 1] - s[:, 1, 1]) < 1 for s in (starts, wanted)))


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


def test_the_cars_keep_each_environments_rules(server, record):
    folder = record(episodes=6, steps=200, pixels=False)
    assert envgen.verify(folder) == []
    train, unseen = (envgen.open_dataset(folder).columns(split) for split in ("train", "eval"))
    top = [train["state"][train["env_id"] == environment, :2, 2].max() for environment in range(3)]
    assert top == pytest.approx([5 / 3, 5 / 9, 5 / 3], rel=0.2)
    assert set(train["env_id"][train["event"] == EVENTS.index("red-run")]) == {2}
    assert set(np.unique(train["mechanism"])) == {-1, *range(len(MECHANISMS))}
    assert MECHANISMS.index("follow") in unseen["mechanism"][:, 1]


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
    top = [columns["state"][columns["env_id"] == environment, :2, 2].max() for environment in range(3)]
    assert top[1] < 0.8 < top[2]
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
