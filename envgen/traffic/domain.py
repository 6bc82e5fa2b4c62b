"""The traffic domain, on either back end."""

from pathlib import Path

from envgen.domain import Columns, Connection, Domain, Floats, Images, Ints, Layout, Names
from envgen.errors import InputError
from envgen.traffic import builtin, checks, drawing, scene
from envgen.traffic.recorder.recording import Recording
from envgen.traffic.scenarios import ENVIRONMENTS, Scenarios, sample
from envgen.traffic.spec import CarlaServer, TrafficSpec

RECORDED_VERSION = 3
"""Versions 2 and 3 changed only recordings, so built-in data is version 1. The next change to either is 4.

In version 1, CARLA's Traffic Manager drove the cars, and the labels were inferred from their motion. Version
2 differs from 3 only in that its pictures may show the town's parked cars."""


class Traffic(Domain[TrafficSpec]):
    spec_type = TrafficSpec
    connection_type = CarlaServer
    version = 1
    earlier_versions = (1, 2, RECORDED_VERSION)
    knows = "The simulator drives by the built-in rules, and knows which cars are slow and heed the light."
    _recording: Recording | None = None

    def __init__(self, spec: TrafficSpec) -> None:
        super().__init__(spec)
        if spec.backend == "carla":
            self.version = RECORDED_VERSION

    @property
    def name(self) -> str:
        return "traffic-carla" if self.spec.backend == "carla" else "traffic"

    @property
    def backend(self) -> str:
        return self.spec.backend

    @property
    def replayable(self) -> bool:
        return self.spec.backend == "builtin"

    @property
    def layout(self) -> Layout:
        features = tuple(range(len(scene.FEATURES)))
        colors = features[scene.COLOR]
        return Layout(
            width=scene.WIDTH,
            velocity=features[scene.VELOCITY],
            constant=(colors[scene.ORANGE], colors[scene.BLUE]),
            attributes={"color": colors},
            window=3,
            fixed_objects=(scene.LIGHT,),
        )

    def names(self, split: str) -> Names:
        return Names(
            state=scene.FEATURES,
            color=scene.COLORS,
            shape=[],
            mechanism=scene.MECHANISMS,
            event=scene.EVENTS,
            environments=[environment.name for environment in ENVIRONMENTS[split]],
        )

    def advance(self, split: str, environment: Ints, state: Floats, action_id: Ints | None) -> Floats:
        return builtin.advance([ENVIRONMENTS[split][index] for index in environment], state)

    def scenarios(self, split: str, episodes: range) -> Scenarios:
        environments = [ENVIRONMENTS[split][index] for index in self.environments(split, episodes)]
        return sample(environments, self.generators(split, episodes))

    def prepare(self, scratch: Path, connection: Connection) -> None:
        if self.replayable and connection.model_fields_set:
            raise InputError(
                "--host, --port and --any-version are for a CARLA server. "
                "Add --backend carla, or leave them out."
            )
        if not self.replayable:
            recording = Recording(scratch, self.spec, self.version)
            counts = {split: self.episode_count(split) for split in self.splits}
            recording.complete(counts, self.scenarios, CarlaServer(**connection.model_dump()))
            self._recording = recording

    def simulate(self, split: str, episodes: range) -> Columns:
        if self.replayable:
            return builtin.simulate(self.scenarios(split, episodes), self.spec.steps)
        if self._recording is None:
            raise InputError("CARLA's episodes must be recorded first. Run `envgen traffic --backend carla`.")
        return self._recording.read(split, episodes)

    def draw(self, frames: Columns) -> tuple[Images, Images]:
        return drawing.draw(frames["state"], self.spec.size)

    def check(self, split: str, episodes: range, columns: Columns) -> list[str]:
        if self.replayable:
            return checks.against_replay(episodes, columns, self.simulate(split, episodes))
        if self.version == 1:  # CARLA's Traffic Manager drove these cars, so there are no rules to replay.
            return []
        return checks.against_scenarios(episodes, columns, self.scenarios(split, episodes), self.spec.steps)
