"""Neural Production Systems (Goyal et al., 2021), in parallel: each object picks a rule and a context.

This is the form that COMET compares with (Lei et al., 2024, A.3.2). For slot s_i:

    r = argmax_r  q(s_i) · R_r + Gumbel noise          the rule
    c = argmax_j  q'(s_i) · k(s_i, s_j) + Gumbel noise   the context, whose key in NPS reads s_j alone
    s_i ← s_i + MLP_r(s_i, s_c)                        the update
"""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn.functional import pad

from baselines.layers.motion import with_action
from baselines.layers.networks import Bank, mlp
from baselines.layers.selection import choose, hardness_at
from baselines.training import COMET_PAPER, PAPER_FORM, SMOKE, Count, Learner, Schedule, Share, three_minutes
from benchmarks.model import Action, Setup

KEY_WIDTH = 32


class NPS(Learner):
    version = 3
    budgets = {
        "smoke": SMOKE,
        **three_minutes({"steps": 14_000}, {"steps": 21_000}),
        "paper": {**COMET_PAPER, "width": 300},
    }

    forms = {"paper": {**PAPER_FORM, "soft_share": 0.0}}

    @dataclass(frozen=True)
    class Settings(Schedule):
        steps: NonNegativeInt = 7000
        rules: Count | None = None
        """Beside the null rule, which leaves an object to coast. By default, the domain's less one."""
        soft_share: Share = 0.95
        """The first share of the training, in which picks are soft."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        inputs, width = self.features + setup.action_features, self.settings.width
        rules = self.settings.rules or max(1, setup.mechanisms - 1)
        self.rule_keys = nn.Parameter(torch.randn(rules + 1, KEY_WIDTH))
        self.rule_query = mlp(inputs, KEY_WIDTH, KEY_WIDTH)
        self.context_query = nn.Linear(inputs, KEY_WIDTH)
        self.context_key = nn.Sequential(mlp(2 * inputs, width, KEY_WIDTH), nn.ReLU())
        self.rules = Bank(rules, 2 * inputs, width, width, self.motion.outputs, gain=0.1)

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        features = with_action(slots, action)
        pairs = self.motion.pairs(features)
        hardness = hardness_at(self.share_trained, self.settings.soft_share)
        rule = choose(self._rule_logits(features), training=self.training, hardness=hardness)
        scores = (self.context_key(pairs) * self.context_query(features)[:, :, None]).sum(-1)
        context = choose(scores, training=self.training, hardness=hardness)
        outputs = self._outputs((context[..., None] * pairs).sum(2))
        return self.motion.advance(slots, (rule[..., None] * outputs).sum(2))

    def candidates(self, slots: Tensor, action: Action | None) -> Tensor:
        outputs = self._outputs(self.motion.pairs(with_action(slots[:, -1], action)))
        return self.motion.advance(slots[:, -1, :, None, None], outputs.transpose(2, 3))

    def picks(self, slots: Tensor, action: Action | None) -> Tensor:
        return self._rule_logits(with_action(slots[:, -1], action)).argmax(-1)

    def _rule_logits(self, features: Tensor) -> Tensor:
        return self.rule_query(features) @ self.rule_keys.T * KEY_WIDTH**-0.5

    def _outputs(self, pairs: Tensor) -> Tensor:
        """Every rule's output, and last the null rule's."""
        return pad(self.rules(pairs), (0, 0, 0, 1))
