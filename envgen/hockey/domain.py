"""Hockey's options, line-ups and replay check."""

from typing import Literal

import numpy as np
from pydantic import Field

from envgen.domain import Columns, Domain, Floats, Images, Ints, Layout, Names, Spec
from envgen.hockey import drawing
from envgen.hockey.game import FEATURES, Event, observe, play, recover, tick
from envgen.hockey.tactics import Mechanism, Style

# The home pair, then the away pair. Each line-up has a simple player, since no other fetches a loose puck.
# The paper does not list its four line-ups. Ours are balanced between home and away.
TRAINING = (
    (Style.SIMPLE, Style.DEFENSIVE, Style.SIMPLE, Style.DEFENSIVE),
    (Style.SIMPLE, Style.SHY, Style.SIMPLE, Style.SHY),
    (Style.SIMPLE, Style.SIMPLE, Style.DEFENSIVE, Style.SHY),
    (Style.DEFENSIVE, Style.SHY, Style.SIMPLE, Style.SIMPLE),
)
UNSEEN = ((Style.SIMPLE, Style.SIMPLE, Style.SIMPLE, Style.SIMPLE),)
LINE_UPS = {"train": TRAINING, "val": TRAINING, "eval": UNSEEN, "adapt": UNSEEN}

TOLERANCE = 1e-4


class HockeySpec(Spec):
    domain: Literal["hockey"] = "hockey"
    episodes: int = Field(default=1500, description="Training episodes for each line-up.")
    eval_episodes: int = Field(default=500, description="Episodes for each line-up of every other split.")
    steps: int = Field(default=200, description="The most ticks in an episode; a goal ends it sooner.")
    size: int = Field(default=224, ge=64, le=1024, description="The picture's width and height in pixels.")
    pixels: bool = Field(default=False, description="Store pictures and masks as well as states.")


class Hockey(Domain[HockeySpec]):
    spec_type = HockeySpec
    version = 1
    knows = (
        "The simulator knows each player's style, which a model must work out, but not the chance in a "
        "shot's aim. It takes the middle of that."
    )

    @property
    def layout(self) -> Layout:
        kind = (4, 5, 6)
        return Layout(
            width=drawing.FRAME_WIDTH,
            velocity=(2, 3),
            constant=kind,
            attributes={"kind": kind},
            kind=kind,
            window=5,
        )

    def names(self, split: str) -> Names:
        return Names(
            state=list(FEATURES),
            color=[],
            shape=[],
            mechanism=[mechanism.name.lower() for mechanism in Mechanism],
            event=[event.name.lower() for event in Event],
            environments=[
                f"{a.name}+{b.name} vs {c.name}+{d.name}".lower() for a, b, c, d in LINE_UPS[split]
            ],
        )

    def simulate(self, split: str, episodes: range) -> Columns:
        styles = np.array(LINE_UPS[split])[self.environments(split, episodes)]
        return play(styles, self.generators(split, episodes), self.spec.steps)

    def advance(self, split: str, environment: Ints, state: Floats, action_id: Ints | None) -> Floats:
        styles, no_luck = np.array(LINE_UPS[split])[environment], np.full((len(state), 2), 0.5)
        return observe(tick(recover(state), styles, no_luck)[0])

    def draw(self, frames: Columns) -> tuple[Images, Images]:
        return drawing.draw(frames["state"][..., :2], self.spec.size)

    def check(self, split: str, episodes: range, columns: Columns) -> list[str]:
        replay = self.simulate(split, episodes)
        lengths = replay.pop("ep_len")
        faults = []
        stored_end = replay_end = 0
        for episode, frames, expected in zip(
            episodes, columns["ep_len"].tolist(), lengths.tolist(), strict=True
        ):
            stored_end, replay_end = stored_end + frames, replay_end + expected
            if frames != expected:
                faults.append(f"Episode {episode} has {frames} frames, but its replay has {expected}.")
                continue
            for name, column in replay.items():
                stored = columns[name][stored_end - frames : stored_end]
                agrees = np.abs(stored - column[replay_end - frames : replay_end].astype(float)) <= TOLERANCE
                if not agrees.all():
                    step = np.argwhere(~agrees)[0, 0]
                    faults.append(
                        f"Episode {episode} differs from its replay in {name}, first at step {step}."
                    )
        return faults
