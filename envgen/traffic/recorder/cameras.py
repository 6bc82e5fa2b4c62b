"""A colour camera and an instance camera that look straight down on the frame."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue
from typing import Any

import carla
import numpy as np

from envgen.domain import Images
from envgen.traffic.recorder.server import CALL_SECONDS, Session, undo
from envgen.traffic.scene import WIDTH

HEIGHT = 80.0
"""High enough that perspective moves a car's roof by under 0.4 m."""
LEAST_RENDERED = 256
"""Small frames are rendered at a multiple of their size and averaged down, which anti-aliases them."""
CAR_CLASS = 14


class Cameras:
    def __init__(self, size: int) -> None:
        self.size, self.factor = size, math.ceil(LEAST_RENDERED / size)
        self.queues: list[SimpleQueue[Any]] = [SimpleQueue(), SimpleQueue()]
        self.ids: list[int] = []

    @contextmanager
    def mounted(self, session: Session, frame: Any) -> Iterator[None]:
        """Mount them once for a recording, and `move` them for each episode.

        A server is reported to crash after some thousands of cameras have come and gone
        (https://github.com/carla-simulator/carla/issues/7987).
        """
        library = session.world.get_blueprint_library()
        blueprints = [library.find(f"sensor.camera.{kind}") for kind in ("rgb", "instance_segmentation")]
        for blueprint in blueprints:
            blueprint.set_attribute("image_size_x", str(self.size * self.factor))
            blueprint.set_attribute("image_size_y", str(self.size * self.factor))
            blueprint.set_attribute("fov", str(math.degrees(2 * math.atan(WIDTH / 2 / HEIGHT))))
        blueprints[0].set_attribute("motion_blur_intensity", "0")
        with session.spawned([(each, _above(frame)) for each in blueprints]) as sensors, ExitStack() as stack:
            for sensor, queue in zip(sensors, self.queues, strict=True):
                sensor.listen(queue.put)
                stack.callback(undo, "stop a camera", sensor.stop)
            self.ids = [sensor.id for sensor in sensors]
            yield

    def move(self, session: Session, frame: Any) -> None:
        session.apply([carla.command.ApplyTransform(camera, _above(frame)) for camera in self.ids])

    def take(self, tick: int, car_ids: list[int]) -> tuple[Images, Images]:
        """The pixels and the cars' masks of the frame that `World.tick` numbered `tick`."""
        color, instance = (self._blocks(_image_of(tick, queue)) for queue in self.queues)
        pixels = np.rint(color[..., 2::-1].mean(axis=(1, 3))).astype(np.uint8)
        blue, green, red = (instance[..., channel].astype(int) for channel in range(3))
        masks = np.zeros((self.size, self.size), np.uint8)
        for index, actor in enumerate(car_ids):
            shows = (red == CAR_CLASS) & (green + 256 * blue == actor % 2**16)
            masks[shows.any(axis=(1, 3))] = index + 1
        return pixels, masks

    def _blocks(self, image: Any) -> Images:
        """BGRA as (row, row within it, column, column within it, channel)."""
        return np.frombuffer(image.raw_data, np.uint8).reshape(*(self.size, self.factor) * 2, 4).copy()


def _above(frame: Any) -> Any:
    """Pitched down, a camera's yaw points up the picture. The road must point to the right."""
    return carla.Transform(
        carla.Location(frame.location + carla.Location(0, 0, HEIGHT)),
        carla.Rotation(-90.0, frame.rotation.yaw - 90, 0.0),
    )


def _image_of(tick: int, queue: "SimpleQueue[Any]") -> Any:
    """Images come on another thread, one for every tick and some time after it."""
    try:
        while (image := queue.get(timeout=CALL_SECONDS)).frame < tick:
            pass
    except Empty:
        raise RuntimeError(f"a camera sent no image within {CALL_SECONDS:.0f} s") from None
    if image.frame > tick:
        raise RuntimeError(f"a camera skipped frame {tick}")
    return image
