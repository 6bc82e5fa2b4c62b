"""HOWM (Zhao et al., 2022), the "GNN" of the COSMOS paper: C-SWM's graph network for slots in any order."""

from dataclasses import dataclass

from pydantic import NonNegativeInt
from torch import Tensor

from baselines.layers.action_attention import ActionAttention
from baselines.layers.graph import GraphNetwork, Rounds
from baselines.recipes import BLOCKS_SHIFTS, PARTICLE_STATES, PARTICLES_SHIFTS
from baselines.training import COSMOS_PAPER, PAPER_FORM, SMOKE, Learner, Schedule
from benchmarks.metrics.matching import align
from benchmarks.model import Action, Setup, Window


class HOWM(Learner):
    version = 3
    observations = ("state", "masks", "shuffled-masks", "sam")
    default_task = ("blocks-sticky-5", "masks")
    budgets = {
        "smoke": SMOKE,
        "paper": {**COSMOS_PAPER, "width": 512},
    }

    forms = {"paper": {**PAPER_FORM, "edge_actions": False, "rounds": 1}}
    recipes = [
        *Learner.recipes,
        (BLOCKS_SHIFTS, {"steps": 8_000}),
        (PARTICLE_STATES, {"loss": "squared"}),
        (PARTICLES_SHIFTS, {"steps": 24_000}),
    ]

    @dataclass(frozen=True)
    class Settings(Schedule):
        steps: NonNegativeInt = 7000
        edge_actions: bool = True
        rounds: Rounds | None = None
        """These two are as in `cswm`."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.bind = ActionAttention(self.features, setup.key_features)
        settings = self.settings
        rounds = settings.rounds or (2 if setup.action_features else 1)
        self.graph = GraphNetwork(
            self.features,
            setup.action_features,
            settings.width,
            self.motion.outputs,
            settings.edge_actions,
            rounds,
        )

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.motion.advance(slots, self.graph(self.bind(slots, action), self.motion))

    def target(self, window: Window, predicted: Tensor) -> Tensor:
        """Matched over slot orders, even where the order is known."""
        return align(window.slots[:, 1], predicted)
