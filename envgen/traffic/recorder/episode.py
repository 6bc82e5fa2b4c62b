"""Plays scenarios in CARLA: the Traffic Manager drives, and we switch the light and watch."""

import zlib
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

import carla
import numpy as np

from envgen.domain import Columns, Floats
from envgen.traffic import episodes, measured, scene
from envgen.traffic.drawing import PALETTE, draw_lamp
from envgen.traffic.recorder.cameras import Cameras
from envgen.traffic.recorder.server import TICKS_PER_STEP, Session, borrowed
from envgen.traffic.recorder.site import Site, find_site, in_axes, spawn_point
from envgen.traffic.rules import QUEUE_GAP, limit
from envgen.traffic.scenarios import Scenarios
from envgen.traffic.spec import CarlaServer, TrafficSpec

VEHICLE = "vehicle.toyota.prius"
SETTLING_TICKS = 20
"""Time for the cars to land on their springs, and for the camera's exposure to adapt."""
LAMP_STATES = {
    scene.GREEN: carla.TrafficLightState.Green,
    scene.YELLOW: carla.TrafficLightState.Yellow,
    scene.RED: carla.TrafficLightState.Red,
}


def record_all(
    server: CarlaServer,
    spec: TrafficSpec,
    scenarios: Callable[[str, range], Scenarios],
    wanted: list[tuple[str, int]],
) -> Generator[Columns, None, None]:
    """The columns of each wanted (split, number), in order."""
    with borrowed(server) as session:
        site = find_site(session.world)
        for split, index in wanted:
            # This resets every light, so it comes before ours is set.
            session.manager.set_random_device_seed(zlib.crc32(f"{spec.seed} {split} {index}".encode()))
            yield _record(session, site, spec, scenarios(split, range(index, index + 1)))


def _record(session: Session, site: Site, spec: TrafficSpec, start: Scenarios) -> Columns:
    """One episode. `start` holds one scenario."""
    frame = site.frame(start.line[0])
    cameras = Cameras(spec.size)
    motion, images = [], []
    stood = np.zeros(2, int)
    with ExitStack() as stack:
        cars = stack.enter_context(session.spawned(_placed_cars(session, site, start)))
        ids = [car.id for car in cars]
        if spec.pixels:
            stack.enter_context(cameras.mounted(session, frame))
        _set_off(session, cars, frame, start)
        for step in range(spec.steps + 1):
            tick = _advance(session, site, TICKS_PER_STEP if step else 1, int(start.clock[0]) + step)
            motion.append(_motion(session, tick, ids, frame))
            if spec.pixels:
                images.append(cameras.take(tick, ids))
            position, velocity = motion[-1]
            if step:
                stood = episodes.standing_steps(stood, np.linalg.norm(velocity, axis=-1))
            if episodes.is_over(position, stood):
                break

    columns = measured.columns(start, np.array([len(motion)]), *np.stack(motion, axis=1))
    if spec.pixels:
        pixels, masks = (np.stack(stack) for stack in zip(*images, strict=True))
        if not masks.any():
            raise RuntimeError("its instance camera showed neither car")
        # The real lamp faces the drivers, and can hardly be seen from above.
        draw_lamp(pixels, masks, columns["state"])
        columns |= {"pixels": pixels, "masks": masks}
    return columns


def _placed_cars(session: Session, site: Site, start: Scenarios) -> list[tuple[Any, Any]]:
    library = session.world.get_blueprint_library()
    placed = []
    for car, stop in enumerate(site.lanes(start.y[0])):
        blueprint = library.find(VEHICLE)
        blueprint.set_attribute("color", ",".join(str(channel) for channel in PALETTE[car]))
        placed.append((blueprint, spawn_point(stop, start.line[0] - start.x[0, car])))
    return placed


def _set_off(session: Session, cars: list[Any], frame: Any, start: Scenarios) -> None:
    """Hand the cars to the Traffic Manager, at their start speeds and under their environment's rules."""
    # Left in neutral, a car would coast while its gearbox made up its mind.
    first_gear = carla.VehicleControl(manual_gear_shift=True, gear=1)
    session.apply([carla.command.ApplyVehicleControl(car.id, first_gear) for car in cars])
    for _ in range(SETTLING_TICKS):
        session.world.tick()

    manager = session.manager
    session.apply([carla.command.SetAutopilot(car.id, True, manager.get_port()) for car in cars])
    for car, top_speed, speed in zip(cars, limit(start.slow[0]), start.speed[0], strict=True):
        manager.set_desired_speed(car, float(top_speed / scene.KMH))
        # A chance at every tick, so nothing between 0 and 100 would mean what it says.
        manager.ignore_lights_percentage(car, 0.0 if start.obeys[0] else 100.0)
        manager.auto_lane_change(car, False)
        manager.distance_to_leading_vehicle(car, QUEUE_GAP)
        manager.set_route(car, ["Straight"])
        velocity = frame.get_forward_vector() * float(speed / scene.STEP_SECONDS)
        session.apply([carla.command.ApplyTargetVelocity(car.id, velocity)])


def _advance(session: Session, site: Site, ticks: int, clock: int) -> int:
    """Tick up to the next frame, and return the last tick's number. That tick sets the lamp's colour."""
    for _ in range(ticks - 1):
        session.world.tick()
    color = LAMP_STATES[int(scene.lamp(clock)[0])]
    site.light.set_state(color)
    # `set_state` does not wait for the server. A call that does keeps the tick from overtaking it.
    session.apply([])
    tick = int(session.world.tick())
    # Ask the light: a vehicle reports green whenever it is outside the light's trigger box.
    if site.light.get_state() != color:
        raise RuntimeError("its traffic light did not take the colour that we set")
    return tick


def _motion(session: Session, tick: int, ids: list[int], frame: Any) -> Floats:
    """The cars' positions and velocities in the frame, as a (2, cars, 2) array."""
    snapshot = session.world.get_snapshot()
    if snapshot.frame != tick:
        raise RuntimeError("another client is ticking its world")
    cars = [snapshot.find(actor) for actor in ids]
    if any(car is None for car in cars):
        raise RuntimeError("one of our cars was removed")
    position = [in_axes(frame, car.get_transform().location - frame.location) for car in cars]
    velocity = [in_axes(frame, car.get_velocity()) * scene.STEP_SECONDS for car in cars]
    return np.array([position, velocity], np.float32)
