"""Where in the town the scenarios are played, and how the frame lies over it."""

from dataclasses import dataclass
from typing import Any

import carla
import numpy as np

from envgen.domain import Floats
from envgen.errors import InputError
from envgen.traffic.scenarios import LINE_X, REAR_X
from envgen.traffic.scene import CAR_LENGTH, LANES, WIDTH

BEHIND = LINE_X[1] - REAR_X[0] + CAR_LENGTH / 2
BEYOND = (WIDTH + CAR_LENGTH) / 2 - LINE_X[0]
"""The metres of straight road that the scenarios need on either side of the stop line."""
SWERVE = 0.5
"""How far, in metres, a lane may stray from a straight line."""
DROP = 0.3
"""A car that spawns at the road's own height collides with it."""


@dataclass(frozen=True)
class Site:
    light: Any
    stops: list[Any]
    """The waypoint at the stop line of each lane, from left to right."""

    def frame(self, line: float) -> Any:
        """The transform from the frame to the world, such that the stop line is at x = `line`."""
        first = self.stops[0].transform
        yaw = carla.Rotation(0.0, first.rotation.yaw, 0.0)
        middle = (first.location + self.stops[-1].transform.location) / 2
        return carla.Transform(carla.Location(middle - yaw.get_forward_vector() * float(line)), yaw)

    def lanes(self, y: Floats) -> list[Any]:
        """The stop of each car's lane. Cars that a scenario keeps apart stay apart on a narrower road."""
        orange, blue = (LANES.index(lane) % len(self.stops) for lane in y)
        if orange == blue and y[0] != y[1]:
            blue = (orange + 1) % len(self.stops)
        return [self.stops[orange], self.stops[blue]]


def find_site(world: Any) -> Site:
    """The light with most lanes that run straight past it. Ties go by place, so a resumed run agrees."""
    sites = []
    for light in world.get_actors().filter("traffic.traffic_light"):
        stops = [stop for stop in light.get_stop_waypoints() if _runs_straight(stop)]
        # A wide trigger box can reach into the oncoming lanes.
        headings = [stop.transform.get_forward_vector() for stop in stops]
        if len(stops) > 1 and all(heading.dot(headings[0]) > 0 for heading in headings):
            first = stops[0].transform
            stops.sort(key=lambda stop: in_axes(first, stop.transform.location - first.location)[1])
            sites.append(Site(light, stops[: len(LANES)]))
    if not sites:
        raise InputError(
            f"No traffic light in {world.get_map().name} has two straight lanes of {BEHIND:.0f} m before it. "
            "Use the town as CARLA ships it, or --backend builtin."
        )
    return max(sites, key=lambda site: (len(site.stops), site.frame(0).location.x, site.frame(0).location.y))


def spawn_point(stop: Any, distance: float) -> Any:
    """The transform for a car that starts `distance` metres before this stop."""
    transform = _straightest(stop, stop.previous(float(distance))).transform
    return carla.Transform(
        carla.Location(transform.location + carla.Location(0, 0, DROP)), transform.rotation
    )


def in_axes(frame: Any, vector: Any) -> Floats:
    """A vector of the world along the frame's x and y. CARLA's y is to the right of its x, as ours is."""
    return np.array([vector.dot(frame.get_forward_vector()), vector.dot(frame.get_right_vector())])


def _runs_straight(stop: Any) -> bool:
    behind = [stop.previous(float(distance)) for distance in np.linspace(CAR_LENGTH, BEHIND, 6)]
    # A second junction would bring a second light, or crossing lanes to spawn in.
    clear = [[point for point in points if not point.is_junction] for points in behind]
    return all(
        points and _swerve(stop, _straightest(stop, points)) < SWERVE
        for points in [*clear, stop.next(BEYOND)]
    )


def _straightest(stop: Any, points: list[Any]) -> Any:
    return min(points, key=lambda point: _swerve(stop, point))


def _swerve(stop: Any, point: Any) -> float:
    return abs(in_axes(stop.transform, point.transform.location - stop.transform.location)[1])
