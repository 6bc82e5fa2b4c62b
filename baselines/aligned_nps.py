"""AlignedNPS (Sehgal et al., 2024): action attention, then rules applied to one slot at a time."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn

from baselines.layers.action_attention import ActionAttention
from baselines.layers.motion import others
from baselines.layers.networks import Bank, mlp
from baselines.layers.selection import choose, hardness_at
from baselines.training import COSMOS_PAPER, SMOKE, Count, Learner, Schedule, Share
from benchmarks.model import Action, Setup

KEY_WIDTH = 32
ROUNDS_WITH_ACTIONS = 3
USED_PENALTY = 10.0


class AlignedNPS(Learner):
    """COSMOS changes only `keys`, and its ablation `values` too."""

    version = 1
    observations = ("state", "masks", "shuffled-masks", "sam")
    default_task = ("blocks-sticky-5", "masks")
    budgets = {"smoke": SMOKE, "paper": {**COSMOS_PAPER, "width": 256, "rules": 8}}

    @dataclass(frozen=True)
    class Settings(Schedule):
        steps: NonNegativeInt = 3000
        adapt_steps: NonNegativeInt = 600
        rules: Count = 3
        rounds: Count | None = None
        """By default 3 in a domain with actions, and otherwise one for each object."""
        soft_share: Share = 0.95
        """The first share of the training, in which picks are soft."""

    def __init__(self, setup: Setup, key_features: int = 0, value_features: int = 0) -> None:
        super().__init__(setup)
        width, rules, actions = self.settings.width, self.settings.rules, setup.action_features
        self.bind = ActionAttention(key_features or self.features, setup.key_features)
        # Keys and values are joined by the slot's action, and by what earlier rounds did to it.
        history = 1 + self.motion.outputs
        extra = actions + history
        keys, values = (key_features or self.features) + extra, (value_features or self.features) + extra
        self.primary_key = mlp(keys * (2 if actions else 1), width, KEY_WIDTH)
        self.context_key = nn.Sequential(mlp(2 * (keys - history), width, KEY_WIDTH), nn.ReLU())
        self.rule_queries = nn.Parameter(torch.randn(rules, KEY_WIDTH))
        self.left = Bank(rules, values, KEY_WIDTH)
        self.right = Bank(rules, KEY_WIDTH + 2 * values, width, width, self.motion.outputs, gain=0.1)

    def keys(self, slots: Tensor) -> Tensor:
        """What the selection reads."""
        return slots

    def values(self, slots: Tensor, keys: Tensor) -> Tensor:
        """What the rules read."""
        return slots

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        labels = self.keys(slots)
        keys = self.bind(labels, action)
        bound = keys[..., labels.shape[-1] :]
        values = torch.cat([self.values(slots, labels), bound], -1)
        context_keys = self.context_key(self.motion.pairs(keys))
        updated = slots.new_zeros(*slots.shape[:2], 1)
        output = slots.new_zeros(*slots.shape[:2], self.motion.outputs)
        for _ in range(self.settings.rounds or (slots.shape[1] if action is None else ROUNDS_WITH_ACTIONS)):
            scores = self._scores(torch.cat([keys, updated, output], -1), bound) - USED_PENALTY * updated
            pick = self._choose(scores.flatten(1)).view_as(scores)
            # Every slot works out what it would do, so that one that was not picked gets a true gradient.
            rule = pick + (1 - pick.sum(-1, keepdim=True)) * scores.softmax(-1)
            outputs = self._apply_rules(torch.cat([values, updated, output], -1), rule, context_keys)
            output = output + (pick[..., None] * outputs).sum(2)
            updated = updated + pick.sum(-1, keepdim=True)
        return self.motion.advance(slots, output)

    def _scores(self, keys: Tensor, bound: Tensor) -> Tensor:
        """Algorithm 2, line 2: (batch, objects, rules). A slot's key also describes the acted object."""
        if bound.shape[-1]:
            acted = (bound.sum(-1, keepdim=True) * keys).sum(1, keepdim=True).expand_as(keys)
            keys = torch.cat([keys, self.motion.relative(keys, acted)], -1)
        return self.primary_key(keys) @ self.rule_queries.T * KEY_WIDTH**-0.5

    def _apply_rules(self, values: Tensor, rule: Tensor, context_keys: Tensor) -> Tensor:
        """Lines 4 to 7: the rule's left half asks for a context, and its right half gives the update."""
        partial = (rule[..., None] * self.left(values)).sum(2)
        weights = self._choose((context_keys * partial[:, :, None]).sum(-1))
        context = (weights[..., None] * others(values)).sum(2)
        return self.right(torch.cat([partial, values, self.motion.relative(values, context)], -1))

    def _choose(self, scores: Tensor) -> Tensor:
        hardness = hardness_at(self.share_trained, self.settings.soft_share)
        return choose(scores, training=self.training, hardness=hardness)
