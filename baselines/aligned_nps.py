"""AlignedNPS (Sehgal et al., 2024): action attention, then a neural production system.

The default transition is `Stages`. `algorithm_2` is the paper's (A.3), line by line.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from baselines.layers.action_attention import ActionAttention
from baselines.layers.motion import with_actions
from baselines.layers.networks import Bank, mlp
from baselines.production import ProductionSettings, ProductionSystem
from baselines.recipes import When
from baselines.training import COSMOS_PAPER, PAPER_FORM, SMOKE, Count
from benchmarks.model import Action, Setup

KEY_WIDTH = 32


class AlignedNPS(ProductionSystem):
    """COSMOS changes only `keys`, and its ablation `values` too."""

    version = 4
    observations = ("state", "masks", "shuffled-masks", "sam")
    default_task = ("blocks-sticky-5", "masks")
    budgets = {"smoke": SMOKE, "paper": {**COSMOS_PAPER, "width": 256, "rules": 8}}
    forms = {"paper": {**PAPER_FORM, "staged": False, "rules": 3, "soft_share": 0.0}}
    recipes = [
        *ProductionSystem.recipes,
        (When(form="paper"), {"width": 64, "steps": 3000, "soft_share": 0.95}),
        (When(form="paper", actions=True), {"steps": 6000, "rounds": 3}),
    ]

    @dataclass(frozen=True)
    class Settings(ProductionSettings):
        rounds: Count | None = None
        """Of Algorithm 2, which updates one slot in each. By default, one for each object."""

    def __init__(self, setup: Setup, key_features: int = 0, value_features: int = 0) -> None:
        super().__init__(setup)
        self.bind = ActionAttention(key_features or self.features, setup.key_features)
        self.build(key_features or self.features, value_features or self.features)

    def build(self, keys: int, values: int) -> None:
        """The transition's networks, for keys and values of so many features."""
        if self.settings.staged:
            self.stages = self.make_stages(values, keys)
            return
        width, rules, actions = self.settings.width, self.settings.rules or 3, self.setup.action_features
        self.primary_key = mlp(keys + actions, width, KEY_WIDTH)
        self.context_key = nn.Sequential(mlp(keys + actions, width, KEY_WIDTH), nn.ReLU())
        self.rule_queries = nn.Parameter(torch.randn(rules, KEY_WIDTH))
        self.left = Bank(rules, values + actions, KEY_WIDTH)
        self.right = Bank(rules, values + actions + KEY_WIDTH, width, width, self.motion.outputs, gain=0.1)

    def keys(self, slots: Tensor) -> Tensor:
        """What the selection reads: the paper's Λ."""
        return slots

    def values(self, slots: Tensor, keys: Tensor) -> Tensor:
        """What the rules read: the paper's S."""
        return slots

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        labels = self.keys(slots)
        bound = self.bind(labels, action)[..., labels.shape[-1] :]
        return self.motion.advance(slots, self.transition(slots, labels, bound))

    def transition(self, slots: Tensor, labels: Tensor, bound: Tensor) -> Tensor:
        """The slots' changes, (batch, objects, outputs). `bound` is each slot's action."""
        if not self.settings.staged:
            return self.algorithm_2(slots, labels, bound, self.settings.rounds or slots.shape[1])
        values, keys = (with_actions(each, Action(bound)) for each in (self.values(slots, labels), labels))
        return self.stages(values, keys, self.motion, self.choose)

    def algorithm_2(self, slots: Tensor, labels: Tensor, bound: Tensor, rounds: int) -> Tensor:
        """Each round reads the slots as the last one left them."""
        output = slots.new_zeros(*slots.shape[:2], self.motion.outputs)
        for done in range(rounds):
            now = slots + self.motion.change(output)
            labels = self.keys(now) if done else labels
            keys, values = torch.cat([labels, bound], -1), torch.cat([self.values(now, labels), bound], -1)
            scores = self.primary_key(keys) @ self.rule_queries.T * KEY_WIDTH**-0.5
            pick = self.choose(scores.flatten(1)).view_as(scores)  # Lines 2 and 3.
            primary, rule = pick.sum(2, keepdim=True), pick.sum(1)[..., None]
            partial = (rule * self.left((primary * values).sum(1))).sum(1)  # Line 4.
            context = self.choose((self.context_key(keys) * partial[:, None]).sum(-1))  # Lines 5 and 6.
            inputs = torch.cat([(context[..., None] * values).sum(1), partial], -1)
            output = output + primary * (rule * self.right(inputs)).sum(1, keepdim=True)  # Line 7.
        return output
