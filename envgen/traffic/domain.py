"""The traffic domain, on either back end."""

from envgen.domain import Columns, Domain, Images, Layout, Names
from envgen.traffic import builtin, checks, drawing, scene
from envgen.traffic.scenarios import ENVIRONMENTS, Scenarios, sample
from envgen.traffic.spec import CarlaServer, TrafficSpec


class Traffic(Domain[TrafficSpec]):
    spec_type = TrafficSpec
    connection_type = CarlaServer
    version = 1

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

    def scenarios(self, split: str, episodes: range) -> Scenarios:
        environments = [ENVIRONMENTS[split][index] for index in self.environments(split, episodes)]
        return sample(environments, self.generators(split, episodes))

    def simulate(self, split: str, episodes: range) -> Columns:
        return builtin.simulate(self.scenarios(split, episodes), self.spec.steps)

    def draw(self, frames: Columns) -> tuple[Images, Images]:
        return drawing.draw(frames["state"], self.spec.size)

    def check(self, split: str, episodes: range, columns: Columns) -> list[str]:
        return checks.against_replay(episodes, columns, self.simulate(split, episodes))
