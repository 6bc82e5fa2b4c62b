"""A strict stand-in for a CARLA 0.9.16 server, and for the client's classes that need one.

Maps, waypoints, transforms, settings, enums and commands are the real client's. A breach of CARLA's rules
is an AssertionError, which the recorder never catches; CARLA's own failures are RuntimeErrors.
"""

from types import SimpleNamespace

import carla
import numpy as np

LANE = '<lane id="{}" type="driving"><width sOffset="0" a="3.5" b="0" c="0" d="0"/></lane>'
# At an angle and off the origin, so that a mistake in any axis shows.
ROAD = f"""<OpenDRIVE><header><geoReference>+lat_0=0 +lon_0=0</geoReference></header>
<road length="400" id="1" junction="-1"><planView>
<geometry s="0" x="70" y="-30" hdg="2.1" length="400"><line/></geometry></planView>
<elevationProfile><elevation s="0" a="2" b="SLOPE" c="0" d="0"/></elevationProfile><lanes><laneSection s="0">
<left>{LANE.format(1)}</left><center><lane id="0" type="none"/></center>
<right>{LANE.format(-1)}{LANE.format(-2)}</right>
</laneSection></lanes></road></OpenDRIVE>"""
STOP_S, GROUND = 100.0, (90, 80, 70)
CAMERA = {"image_size_x", "image_size_y", "fov"}
ATTRIBUTES = {
    "vehicle.toyota.prius": {"color"},
    "sensor.camera.rgb": {*CAMERA, "motion_blur_intensity"},
    "sensor.camera.instance_segmentation": CAMERA,
}


class Blueprint:
    def __init__(self, name):
        self.id, self.allowed, self.values = name, ATTRIBUTES[name], {}

    def set_attribute(self, name, value, /):
        assert name in self.allowed and isinstance(value, str)
        self.values[name] = value


class SpawnActor:
    """The real command takes only a blueprint from a server."""

    def __init__(self, blueprint, transform, /):
        assert isinstance(transform, carla.Transform)
        self.kind, self.values, self.transform = blueprint.id, dict(blueprint.values), transform


class Car:
    """It has no engine, and reports no velocity: nor does a real car whose physics are off."""

    def __init__(self, id, command, town):
        waypoint = town.get_waypoint(command.transform.location)
        assert command.transform.location.z > waypoint.transform.location.z, "spawned in the road"
        self.id, self.town, self.physics = id, town, True
        self.rgb = [int(channel) for channel in command.values["color"].split(",")]
        self.pose = self.asked = command.transform

    def place(self, pose):
        assert not self.physics, "teleported a car that physics will move again"
        lane = self.town.get_waypoint(pose.location).transform
        assert pose.location.distance(lane.location) < 0.05, "off the middle of its lane, or off the ground"
        assert pose.get_forward_vector().dot(lane.get_forward_vector()) > 0.99, "across its lane"
        self.asked = carla.Transform(pose.location, pose.rotation)

    def seen(self):
        """The car as this tick leaves it."""
        pose = self.pose
        return SimpleNamespace(id=self.id, rgb=self.rgb, get_transform=lambda: pose)


class Camera:
    """A pinhole camera over flat ground. It draws a car as the box between two opposite corners."""

    def __init__(self, id, command):
        self.id, self.command, self.callback = id, command, None
        self.pose = self.asked = command.transform

    def place(self, pose):
        self.asked = carla.Transform(pose.location, pose.rotation)

    def listen(self, callback, /):
        self.callback = callback

    def stop(self):
        self.callback = None

    def render(self, cars):
        values, pose = self.command.values, self.pose
        size, instance = int(values["image_size_x"]), "instance" in self.command.kind
        assert size == int(values["image_size_y"])
        focal = size / 2 / np.tan(np.radians(float(values["fov"])) / 2)
        image = np.full((size, size, 4), 255, np.uint8)
        # The ground shares a car's id, so only its class tells them apart.
        image[..., :3] = (cars[0].id >> 8 & 255, cars[0].id & 255, 1) if instance else GROUND[::-1]
        for car in cars:
            corners = [car.get_transform().transform(carla.Location(2.3 * end, end, 0)) for end in (-1, 1)]
            seen = np.array(pose.get_inverse_matrix()) @ np.array([(p.x, p.y, p.z, 1) for p in corners]).T
            ahead, right, up = seen[:3]
            edges = np.rint(size / 2 + focal * np.array([-up, right]) / ahead).clip(0, size).astype(int)
            patch = tuple(slice(*sorted(edge)) for edge in edges)
            image[patch][..., :3] = (car.id >> 8 & 255, car.id & 255, 14) if instance else car.rgb[::-1]
        return memoryview(image.tobytes())


class Image:
    def __init__(self, server, camera):
        self.server, self.camera, self.frame = server, camera, server.frame

    @property
    def raw_data(self):
        assert self.frame == self.server.frame, "read a stale frame"
        return self.camera.render(self.server.history[-1 - self.server.lag])


class Light:
    def __init__(self, town, s, lanes):
        self.stops = [town.get_waypoint_xodr(1, lane, s) for lane in lanes]
        self.state = self.asked = carla.TrafficLightState.Off

    def get_stop_waypoints(self):
        return self.stops

    def set_state(self, state, /):
        self.asked = state

    def get_state(self):
        return self.state


class World:
    def __init__(self, server):
        self.server = server

    def live(self):
        assert self is self.server.world, "used a world from before the reload"
        return self.server.answer()

    def get_settings(self):
        return self.live().settings

    def apply_settings(self, settings, /):
        assert isinstance(settings, carla.WorldSettings)
        self.live().settings = settings

    def get_map(self):
        return self.live().town

    def get_blueprint_library(self):
        self.live()
        return SimpleNamespace(find=Blueprint)

    def get_actors(self):
        return SimpleNamespace(filter={"traffic.traffic_light": self.live().lights}.get)

    def get_actor(self, id, /):
        return self.live().actors[id]

    def freeze_all_traffic_lights(self, frozen, /):
        self.live().frozen = frozen

    def unload_map_layer(self, layer, /):
        assert isinstance(layer, carla.MapLayer)
        if self.live().town.name.endswith("_Opt"):
            self.server.unloaded.add(layer)

    def load_map_layer(self, layer, /):
        self.live().unloaded.discard(layer)

    def get_snapshot(self):
        server = self.live()
        return SimpleNamespace(frame=server.frame, find={car.id: car for car in server.history[-1]}.get)

    def tick(self):
        server = self.live()
        assert server.reloaded and server.settings.synchronous_mode
        assert server.frozen and not server.settings.no_rendering_mode
        server.frame += 1
        server.on_tick()
        server.light.state = server.light.asked
        for actor in server.actors.values():
            actor.pose = actor.asked
        server.history.append([car.seen() for car in server.cars()])
        for actor in server.actors.values():
            if isinstance(actor, Camera) and actor.callback and server.delivers(server.frame):
                actor.callback(Image(server, actor))
        return server.frame


class Server:
    """Also the client: `carla.Client` is replaced by `connect`."""

    def __init__(self):
        self.release = self.version = self.client_version = "0.9.16"
        self.alive, self.greeted, self.timeout = True, False, None
        self.settings = self.first_settings = carla.WorldSettings(False, True, 0.02)
        self.actors, self.frame, self.next_id, self.free_spawns = {}, 0, 2**16 + 700, np.inf
        self.frozen, self.reloaded, self.episodes, self.cameras = False, False, 0, 0
        # The cars at every tick so far, and by how many ticks the pictures are behind them.
        self.history, self.lag = [], 0
        self.on_tick, self.delivers = lambda: None, lambda frame: True
        self.slope = 0.0
        self.load("Town10HD_Opt")

    def load(self, name):
        self.town = carla.Map(f"Carla/Maps/{name}", ROAD.replace("SLOPE", str(self.slope)))
        self.world, self.unloaded = World(self), set()
        self.light = Light(self.town, STOP_S, (-2, -1))
        # Unfit lights: too little road before it, one lane given twice, and an oncoming lane.
        unfit = (20.0, (-1, -2)), (200.0, (-1, -1)), (300.0, (-1, 1))
        self.lights = [self.light, *(Light(self.town, *place) for place in unfit)]

    def cars(self):
        return [actor for actor in self.actors.values() if isinstance(actor, Car)]

    def answer(self):
        # A build from source reports what `git describe` says, and still speaks its release's protocol.
        assert self.greeted and self.release == "0.9.16", "called before the versions were found to match"
        if not self.alive:
            raise RuntimeError("time-out of 20000ms while waiting for the simulator")
        return self

    def assert_as_found(self):
        assert not self.actors, "leaked an actor"
        assert self.settings == self.first_settings and not self.frozen and not self.unloaded

    def connect(self, host, port, /):
        return self

    def set_timeout(self, seconds, /):
        self.timeout = seconds

    def get_client_version(self):
        return self.client_version

    def get_server_version(self):
        assert self.timeout <= 10
        self.greeted = True
        return self.version

    def get_world(self):
        return self.answer().world

    def reload_world(self, reset_settings, /):
        return self.load_world(self.town.name.split("/")[-1], reset_settings)

    def load_world(self, name, reset_settings, /):
        assert self.answer().settings.synchronous_mode and self.settings.fixed_delta_seconds == 0.05
        assert reset_settings is False
        self.load(name)
        self.reloaded = True
        return self.world

    def get_trafficmanager(self, port, /):
        raise AssertionError("the Traffic Manager slows before every light, and follows at 12 km/h or more")

    def apply_batch_sync(self, commands, do_tick, /):
        assert self.answer() and do_tick is False
        return [self.run(command) for command in commands]

    def run(self, command):
        if isinstance(command, SpawnActor):
            return self.spawn(command)
        actor = self.actors[command.actor_id]
        if isinstance(command, carla.command.DestroyActor):
            assert not getattr(self.actors.pop(actor.id), "callback", None), "destroyed a listening sensor"
        elif isinstance(command, carla.command.SetSimulatePhysics):
            actor.physics = command.enabled
        else:
            assert isinstance(command, carla.command.ApplyTransform)
            actor.place(command.transform)
        return SimpleNamespace(actor_id=actor.id, error="", has_error=lambda: False)

    def spawn(self, command):
        self.free_spawns -= 1
        if self.free_spawns < 0:
            return SimpleNamespace(actor_id=0, error="collision at spawn position", has_error=lambda: True)
        self.episodes += "vehicle" in command.kind and not self.cars()
        self.cameras += "camera" in command.kind
        id = self.next_id = self.next_id + 1
        self.actors[id] = Car(id, command, self.town) if "vehicle" in command.kind else Camera(id, command)
        return SimpleNamespace(actor_id=id, error="", has_error=lambda: False)
