"""AlignedNPS (Sehgal et al., 2024): action attention, then rules applied to one slot at a time."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from baselines.layers.action_attention import ActionAttention
from baselines.layers.networks import Bank, mlp
from baselines.layers.selection import choose
from baselines.training import COSMOS_PAPER, SMOKE, Learner, Schedule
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
        steps: NonNegativeInt = 3500
        adapt_steps: NonNegativeInt = 500
        rules: PositiveInt = 3
        rounds: PositiveInt | None = None
        """By default 3 in a domain with actions, and otherwise one for each object."""
        soft_share: float = 0.5
        """The first share of the training, in which picks are soft."""

    def __init__(self, setup: Setup, key_features: int = 0, value_features: int = 0) -> None:
        super().__init__(setup)
        width, rules, actions = self.settings.width, self.settings.rules, setup.action_features
        self.bind = ActionAttention(key_features or self.features, setup.key_features)
        # Keys and values are joined by the slot's action, and by what earlier rounds did to it.
        extra = actions + 1 + self.motion.outputs
        keys, values = (key_features or self.features) + extra, (value_features or self.features) + extra
        self.key = mlp(keys * (2 if actions else 1), width, 2 * KEY_WIDTH)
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
        keys = self.keys(slots)
        bound = self.bind(keys, action)[..., keys.shape[-1] :]
        values = self.values(slots, keys)
        output = slots.new_zeros(*slots.shape[:2], self.motion.outputs)
        updated = slots.new_zeros(*slots.shape[:2], 1)
        for _ in range(self.settings.rounds or (slots.shape[1] if action is None else ROUNDS_WITH_ACTIONS)):
            extra = [bound, updated, output]
            primary, change = self._round(
                torch.cat([keys, *extra], -1), torch.cat([values, *extra], -1), bound, updated
            )
            output, updated = output + primary * change[:, None], updated + primary
        return self.motion.advance(slots, output)

    def _round(self, keys: Tensor, values: Tensor, bound: Tensor, updated: Tensor) -> tuple[Tensor, Tensor]:
        """Algorithm 2: the primary slot, one-hot (batch, objects, 1), and its rule's output."""
        soft = self.share_trained < self.settings.soft_share
        if bound.shape[-1]:
            acted = (bound.sum(-1, keepdim=True) * keys).sum(1, keepdim=True).expand_as(keys)
            keys = torch.cat([keys, self.motion.relative(keys, acted)], -1)
        as_primary, as_context = self.key(keys).chunk(2, -1)
        scores = as_primary @ self.rule_queries.T * KEY_WIDTH**-0.5 - USED_PENALTY * updated
        pick = choose(scores.flatten(1), training=self.training, soft=soft).view_as(scores)
        primary, rule = pick.sum(2, keepdim=True), pick.sum(1)[..., None]

        own = (primary * values).sum(1)
        partial = (rule * self.left(own)).sum(1)
        scores = (as_context * partial[:, None]).sum(-1) - USED_PENALTY * primary[..., 0].detach()
        context = (choose(scores, training=self.training, soft=soft)[..., None] * values).sum(1)
        inputs = torch.cat([partial, own, self.motion.relative(own, context)], -1)
        return primary, (rule * self.right(inputs)).sum(1)
