"""Neural Production Systems (Goyal et al., 2021), in parallel: each object picks a rule and a context.

The default is `Stages`. The paper's form is the one that COMET compares with (Lei et al., 2024, A.3.2), which
has one stage and works on the slots as they are given. For slot s_i:

    r = argmax_r  q(s_i) · R_r + Gumbel noise          the rule
    c = argmax_j  q'(s_i) · k(s_i, s_j) + Gumbel noise   the context, whose key in NPS reads s_j alone
    s_i ← s_i + MLP_r(s_i, s_c)                        the update
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from baselines.layers.motion import with_action, with_actions
from baselines.layers.networks import Bank, mlp
from baselines.layers.stages import Turn
from baselines.production import ProductionSettings, ProductionSystem
from baselines.recipes import When
from baselines.training import COMET_PAPER, PAPER_FORM, SMOKE
from benchmarks.model import Action, Setup

KEY_WIDTH = 32


class NPS(ProductionSystem):
    version = 3
    Settings = ProductionSettings
    budgets = {"smoke": SMOKE, "paper": {**COMET_PAPER, "width": 300}}
    forms = {"paper": {**PAPER_FORM, "staged": False, "soft_share": 0.0}}
    recipes = [
        *ProductionSystem.recipes,
        (When(form="paper"), {"width": 64, "steps": 7000, "soft_share": 0.95}),
        (When(form="paper", domain="blocks", shifts=True), {"steps": 14_000}),
        (When(form="paper", domain="particles", shifts=True), {"steps": 21_000}),
    ]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if self.settings.staged:
            self.stages = self.make_stages(self.features, self.features)
            return
        inputs, width = self.features + setup.action_features, self.settings.width
        rules = self.settings.rules or max(1, setup.mechanisms - 1)  # Beside the null rule.
        self.rule_keys = nn.Parameter(torch.randn(rules + 1, KEY_WIDTH))
        self.rule_query = mlp(inputs, KEY_WIDTH, KEY_WIDTH)
        self.context_query = nn.Linear(inputs, KEY_WIDTH)
        self.context_key = nn.Sequential(mlp(2 * inputs, width, KEY_WIDTH), nn.ReLU())
        self.rules = Bank(rules, 2 * inputs, width, width, self.motion.outputs, gain=0.1)

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        if self.settings.staged:
            features = with_actions(slots, action)
            return self.motion.advance(slots, self.stages(features, features, self.motion, self.choose))
        features = with_action(slots, action)
        pairs = self.motion.pairs(features)
        rule = self.choose(self._rule_logits(features))
        context = self.choose((self.context_key(pairs) * self.context_query(features)[:, :, None]).sum(-1))
        outputs = self._outputs((context[..., None] * pairs).sum(2))
        return self.motion.advance(slots, (rule[..., None] * outputs).sum(2))

    def candidates(self, slots: Tensor, action: Action | None) -> Tensor:
        if self.settings.staged:
            outputs = self.stages.every_choice(self._last_turn(slots[:, -1], action))
        else:
            outputs = self._outputs(self.motion.pairs(with_action(slots[:, -1], action))).transpose(2, 3)
        return self.motion.advance(slots[:, -1, :, None, None], outputs)

    def picks(self, slots: Tensor, action: Action | None) -> Tensor:
        if self.settings.staged:
            return self._last_turn(slots[:, -1], action).rule_logits.argmax(-1)
        return self._rule_logits(with_action(slots[:, -1], action)).argmax(-1)

    def _last_turn(self, slots: Tensor, action: Action | None) -> Turn:
        features = with_actions(slots, action)
        return self.stages.last_turn(features, features, self.motion, self.choose)

    def _rule_logits(self, features: Tensor) -> Tensor:
        return self.rule_query(features) @ self.rule_keys.T * KEY_WIDTH**-0.5

    def _outputs(self, pairs: Tensor) -> Tensor:
        """Every rule's output, and last that of the null rule, which leaves an object to coast."""
        return pad(self.rules(pairs), (0, 0, 0, 1))
