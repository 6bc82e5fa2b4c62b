"""Plays scenarios in CARLA: our rules drive, and we put the cars there, switch the light and film.

The Traffic Manager cannot drive them. It slows to 15 km/h before every light, even one that is green or that
it ignores, and it follows no car at under 12 km/h.
"""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

import carla
import numpy as np

from envgen.domain import Columns, Floats
from envgen.errors import InputError
from envgen.traffic import builtin, scene
from envgen.traffic.drawing import PALETTE, draw_lamp
from envgen.traffic.recorder.cameras import Cameras
from envgen.traffic.recorder.footage import Footage, departure
from envgen.traffic.recorder.server import TICKS_PER_STEP, Session, borrowed
from envgen.traffic.recorder.site import Site, find_site, in_axes, pose
from envgen.traffic.scenarios import Scenarios
from envgen.traffic.scene import LIGHT, POSITION
from envgen.traffic.spec import CarlaServer, TrafficSpec

VEHICLE = "vehicle.toyota.prius"
DROP = 0.3
"""A car that spawns at the road's own height collides with it."""
SETTLING_TICKS = 20
"""Time for the camera's exposure to adapt."""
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
    with borrowed(server) as session, ExitStack() as stack:
        site, cameras = find_site(session.world), Cameras(spec.size) if spec.pixels else None
        if cameras:
            stack.enter_context(cameras.mounted(session, site.frame(0)))
        for split, index in wanted:
            start = scenarios(split, range(index, index + 1))
            columns = builtin.simulate(start._replace(y=site.lanes(start.y[0])[None]), spec.steps)
            footage = _play(session, site, cameras, columns)
            if fault := departure(columns, footage):
                raise InputError(
                    f"CARLA did not play episode {index} of {split} as its scenario says, so it is not kept: "
                    f"{fault}. Restart CARLA 0.9.16 with no other client, or use --backend builtin."
                )
            if footage.images is not None:
                pixels, masks = footage.images
                # The real lamp faces the drivers, and can hardly be seen from above.
                draw_lamp(pixels, masks, columns["state"])
                columns |= {"pixels": pixels, "masks": masks}
            yield columns


def _play(session: Session, site: Site, cameras: Cameras | None, plan: Columns) -> Footage:
    """Take the cars and the light through the steps of one simulated episode."""
    frame = site.frame(plan["state"][0, LIGHT, 0])
    route = plan["state"][:, :LIGHT, POSITION]
    positions, lamps, images = [], [], []
    with session.spawned(_cars(session, frame, route[0])) as cars:
        ids = [car.id for car in cars]
        session.apply([carla.command.SetSimulatePhysics(car, False) for car in ids])
        if cameras:
            cameras.move(session, frame)
        for step, (places, color) in enumerate(zip(route, plan["color"][:, LIGHT], strict=True)):
            # `set_state` does not wait for the server. The batch does, so no tick overtakes either.
            site.light.set_state(LAMP_STATES[color])
            moves = zip(ids, places, strict=True)
            session.apply([carla.command.ApplyTransform(car, pose(frame, place)) for car, place in moves])
            # The cars stand still for these ticks, so the last picture has no trace of the step before.
            for _ in range(TICKS_PER_STEP if step else SETTLING_TICKS):
                tick = int(session.world.tick())
            positions.append(_positions(session, tick, ids, frame))
            lamps.append(_lamp(site))
            if cameras:
                images.append(cameras.take(tick, ids))
    if not cameras:
        return Footage(np.array(positions), np.array(lamps), None)
    pixels, masks = zip(*images, strict=True)
    return Footage(np.array(positions), np.array(lamps), (np.stack(pixels), np.stack(masks)))


def _cars(session: Session, frame: Any, places: Floats) -> list[tuple[Any, Any]]:
    """Each car's blueprint, and where to spawn it."""
    library = session.world.get_blueprint_library()
    placed = []
    for car, place in enumerate(places):
        blueprint = library.find(VEHICLE)
        blueprint.set_attribute("color", ",".join(str(channel) for channel in PALETTE[car]))
        placed.append((blueprint, pose(frame, place, DROP)))
    return placed


def _positions(session: Session, tick: int, ids: list[int], frame: Any) -> Floats:
    """Where in the frame the server has the cars, shape (cars, 2)."""
    snapshot = session.world.get_snapshot()
    if snapshot.frame != tick:
        raise RuntimeError("another client is ticking its world")
    cars = [snapshot.find(actor) for actor in ids]
    if any(car is None for car in cars):
        raise RuntimeError("one of our cars was removed")
    return np.array([in_axes(frame, car.get_transform().location - frame.location) for car in cars])


def _lamp(site: Site) -> int:
    """The light's colour, or −1. A vehicle would report green whenever it is outside the trigger box."""
    shown = site.light.get_state()
    return next((color for color, state in LAMP_STATES.items() if state == shown), -1)
