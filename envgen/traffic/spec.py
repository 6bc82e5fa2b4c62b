"""The options of `envgen traffic`."""

from typing import Literal

from pydantic import Field

from envgen.domain import Connection, Spec


class TrafficSpec(Spec):
    domain: Literal["traffic"] = "traffic"
    episodes: int = Field(2000, ge=1, le=1_000_000, description="Training episodes in each environment.")
    eval_episodes: int = Field(
        500, ge=1, le=1_000_000, description="Episodes in each environment of the other splits."
    )
    steps: int = Field(200, ge=1, le=10_000, description="The most steps that an episode may last.")
    size: int = Field(64, ge=64, le=1024, description="The frames' width and height, in pixels.")
    pixels: bool = Field(True, description="Store pixels and masks.")
    seed: int = Field(0, ge=0, description="The seed of the data.")
    backend: Literal["builtin", "carla"] = Field(
        "builtin", description="Simulate the episodes here, or record them from a CARLA 0.9.16 server."
    )


class CarlaServer(Connection):
    host: str = Field("127.0.0.1", min_length=1, description="The CARLA server's address.")
    # The server streams sensor data on the next port up.
    port: int = Field(2000, ge=1, le=65534, description="The CARLA server's port.")
