"""Borrows a CARLA server, and gives it back as it was.

Arguments go by position, because the wheel's type stubs misname some of them.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import carla

from envgen.errors import InputError
from envgen.traffic.scene import STEP_SECONDS
from envgen.traffic.spec import CarlaServer

VERSION = "0.9.16"
"""The first release whose instance camera shows actors' own ids."""
TOWN = "Town10HD_Opt"
"""Only the towns whose names end in _Opt have layers that can be unloaded."""
TICKS_PER_STEP = 4
GREETING_SECONDS, CALL_SECONDS, LOADING_SECONDS = 5.0, 20.0, 180.0


class Session(NamedTuple):
    client: Any
    world: Any

    def apply(self, commands: list[Any]) -> None:
        """Run commands before the next tick. An actor's own methods return without waiting for that."""
        for response in self.client.apply_batch_sync(commands, False):
            if response.has_error():
                raise RuntimeError(response.error)

    @contextmanager
    def spawned(self, placed: list[tuple[Any, Any]]) -> Iterator[list[Any]]:
        """An actor for each blueprint and transform, for as long as the block lasts."""
        responses = self.client.apply_batch_sync([carla.command.SpawnActor(*pair) for pair in placed], False)
        ids = [response.actor_id for response in responses if not response.has_error()]
        try:
            if errors := [response.error for response in responses if response.has_error()]:
                raise RuntimeError(errors[0])
            self.world.tick()
            yield [self.world.get_actor(actor) for actor in ids]
        finally:
            undo("remove our actors", self.apply, [carla.command.DestroyActor(actor) for actor in ids])


def undo(what: str, call: Callable[..., Any], *arguments: Any) -> None:
    """One step of cleaning up. On a dead server it must not hide the first error or stop the other steps."""
    try:
        call(*arguments)
    except RuntimeError:
        logging.getLogger(__name__).warning("The CARLA server did not let us %s.", what)


@contextmanager
def borrowed(server: CarlaServer) -> Iterator[Session]:
    """A fresh, synchronous town with frozen lights and no parked cars."""
    client = _connect(server)
    try:
        with ExitStack() as stack:
            client.set_timeout(LOADING_SECONDS)
            world = client.get_world()
            settings = world.get_settings()
            # Loading replaces the world, so ask for the current one when the time comes.
            stack.callback(undo, "restore its settings", lambda: client.get_world().apply_settings(settings))
            world.apply_settings(carla.WorldSettings(True, False, STEP_SECONDS / TICKS_PER_STEP))
            loaded = world.get_map().name.endswith(TOWN)
            world = client.reload_world(False) if loaded else client.load_world(TOWN, False)
            # The instance camera gives parked cars the class of ours, and no mask or state accounts for them.
            # After some other layers are unloaded, a server is reported to crash when the next client
            # connects (https://github.com/carla-simulator/carla/issues/8325).
            parked = carla.MapLayer.ParkedVehicles
            stack.callback(undo, "put the parked cars back", world.load_map_layer, parked)
            world.unload_map_layer(parked)
            client.set_timeout(CALL_SECONDS)

            stack.callback(undo, "unfreeze the lights", world.freeze_all_traffic_lights, False)
            world.freeze_all_traffic_lights(True)
            world.tick()
            yield Session(client, world)
    except RuntimeError as error:
        raise InputError(
            f"The CARLA server at {server.host}:{server.port} failed ({error}). "
            "Restart it, with no other client."
        ) from error


def _connect(server: CarlaServer) -> Any:
    address = f"{server.host}:{server.port}"
    try:
        client = carla.Client(server.host, server.port)
        client.set_timeout(GREETING_SECONDS)
        theirs = client.get_server_version()
    except RuntimeError as error:
        raise InputError(
            f"No CARLA server answers at {address}. Start one with `./CarlaUE4.sh -RenderOffScreen`, "
            "correct --host and --port, or use --backend builtin."
        ) from error
    # Before any other call: on a mismatch the client only warns, and may then abort.
    ours = client.get_client_version()
    if ours == theirs == VERSION:
        return client
    versions = f"The CARLA server at {address} is version {theirs}, and the client is {ours}."
    if not server.any_version:
        raise InputError(
            f"{versions} Use {VERSION} for both, or --backend builtin. "
            f"A build from source has a name from git. If yours is built from {VERSION}, add --any-version."
        )
    logging.getLogger(__name__).warning("%s The client may crash unless both are like %s.", versions, VERSION)
    return client
