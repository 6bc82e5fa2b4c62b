"""HOWM (Zhao et al., 2022), the "GNN" of the COSMOS paper: C-SWM's graph network for slots in any order."""

from dataclasses import dataclass

from pydantic import NonNegativeInt
from torch import Tensor

from baselines.layers.action_attention import ActionAttention
from baselines.layers.graph import GraphNetwork
from baselines.training import COSMOS_PAPER, SMOKE, Learner, Schedule
from benchmarks.metrics.matching import align
from benchmarks.model import Action, Setup, Window


class HOWM(Learner):
    version = 1
    observations = ("state", "masks", "shuffled-masks", "sam")
    default_task = ("blocks-sticky-5", "masks")
    budgets = {"smoke": SMOKE, "paper": {**COSMOS_PAPER, "width": 512}}

    @dataclass(frozen=True)
    class Settings(Schedule):
        steps: NonNegativeInt = 7000

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.bind = ActionAttention(self.features, setup.key_features)
        self.graph = GraphNetwork(
            self.features, setup.action_features, self.settings.width, self.motion.outputs, edge_actions=True
        )

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.motion.advance(slots, self.graph(self.bind(slots, action), self.motion))

    def target(self, window: Window, predicted: Tensor) -> Tensor:
        """Matched over slot orders, even where the order is known."""
        return align(window.slots[:, 1], predicted)
