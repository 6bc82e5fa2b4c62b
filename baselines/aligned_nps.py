"""AlignedNPS (Sehgal et al., 2024): action attention, then rules applied to one slot at a time.

`algorithm_2` is the paper's transition (A.3), line by line. `with_departures` is our improved one.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor, nn

from baselines.layers.action_attention import ActionAttention
from baselines.layers.motion import others
from baselines.layers.networks import Bank, mlp
from baselines.layers.selection import choose, hardness_at
from baselines.training import (
    COSMOS_PAPER,
    PAPER_FORM,
    SMOKE,
    VERSION_1,
    Count,
    Learner,
    Schedule,
    Share,
    three_minutes,
)
from benchmarks.model import Action, Setup

KEY_WIDTH = 32
USED_PENALTY, BARRED = 10.0, 1e30


class AlignedNPS(Learner):
    """COSMOS changes only `keys`, and its ablation `values` too."""

    version = 4
    observations = ("state", "masks", "shuffled-masks", "sam")
    default_task = ("blocks-sticky-5", "masks")
    budgets = {
        "smoke": SMOKE,
        **three_minutes({"steps": 3_000}, {"steps": 9_000}),
        "paper": {**COSMOS_PAPER, "width": 256, "rules": 8},
    }
    forms = {"paper": {**PAPER_FORM, "departures": False, "soft_share": 0.0}}
    earlier_settings = {
        1: {**VERSION_1, "action_rounds": 3, "shared_action": False, "memory": 0, "take_turns": False},
        2: {"take_turns": False},
    }

    @dataclass(frozen=True)
    class Settings(Schedule):
        steps: NonNegativeInt = 3000
        adapt_steps: NonNegativeInt = 600
        rules: Count = 3
        rounds: Count | None = None
        """By default `action_rounds` in a domain with actions, and otherwise one for each object."""
        action_rounds: Count | None = None
        """By default one for each object, since a step can move them all."""
        soft_share: Share = 0.95
        """The first share of the training, in which picks are soft."""
        departures: bool = True
        """False is Algorithm 2 as it is written, and the settings below then have no effect."""
        shared_action: bool = True
        """Whether every slot knows the action's direction when it picks a context and when it is updated."""
        memory: Annotated[int, Field(ge=0, le=1000)] = 8
        """How many numbers a rule may leave on a slot for later rounds, beside its change."""
        take_turns: bool = True
        """Without actions and outside training: whether an updated slot waits until the others have been."""

    def __init__(self, setup: Setup, key_features: int = 0, value_features: int = 0) -> None:
        super().__init__(setup)
        settings, actions = self.settings, setup.action_features
        width, rules, outputs = settings.width, settings.rules, self.motion.outputs
        self.bind = ActionAttention(key_features or self.features, setup.key_features)
        # Keys and values are joined by the slot's action.
        keys, values = (key_features or self.features) + actions, (value_features or self.features) + actions
        if settings.departures:
            shared = actions * settings.shared_action
            outputs += settings.memory
            keys, values, earlier_rounds = keys + shared, values + shared, 1 + outputs
            primary, context = (keys + earlier_rounds) * (2 if actions else 1), 2 * keys
            left, right = values + earlier_rounds, 2 * (values + earlier_rounds)
        else:
            primary, context, left, right = keys, keys, values, values
        self.primary_key = mlp(primary, width, KEY_WIDTH)
        self.context_key = nn.Sequential(mlp(context, width, KEY_WIDTH), nn.ReLU())
        self.rule_queries = nn.Parameter(torch.randn(rules, KEY_WIDTH))
        self.left = Bank(rules, left, KEY_WIDTH)
        self.right = Bank(rules, KEY_WIDTH + right, width, width, outputs, gain=0.1)

    def keys(self, slots: Tensor) -> Tensor:
        """What the selection reads: the paper's Λ."""
        return slots

    def values(self, slots: Tensor, keys: Tensor) -> Tensor:
        """What the rules read: the paper's S."""
        return slots

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        labels, settings = self.keys(slots), self.settings
        bound = self.bind(labels, action)[..., labels.shape[-1] :]
        rounds = settings.rounds or (action is not None and settings.action_rounds) or slots.shape[1]
        transition = self.with_departures if settings.departures else self.algorithm_2
        return self.motion.advance(slots, transition(slots, labels, bound, rounds))

    def algorithm_2(self, slots: Tensor, labels: Tensor, bound: Tensor, rounds: int) -> Tensor:
        """The slots' changes, (batch, objects, outputs). Each round reads the slots as the last left them."""
        output = slots.new_zeros(*slots.shape[:2], self.motion.outputs)
        for done in range(rounds):
            now = slots + self.motion.change(output)
            labels = self.keys(now) if done else labels
            keys, values = torch.cat([labels, bound], -1), torch.cat([self.values(now, labels), bound], -1)
            scores = self.primary_key(keys) @ self.rule_queries.T * KEY_WIDTH**-0.5
            pick = self._choose(scores.flatten(1)).view_as(scores)  # Lines 2 and 3.
            primary, rule = pick.sum(2, keepdim=True), pick.sum(1)[..., None]
            partial = (rule * self.left((primary * values).sum(1))).sum(1)  # Line 4.
            context = self._choose((self.context_key(keys) * partial[:, None]).sum(-1))  # Lines 5 and 6.
            inputs = torch.cat([(context[..., None] * values).sum(1), partial], -1)
            output = output + primary * (rule * self.right(inputs)).sum(1, keepdim=True)  # Line 7.
        return output

    def with_departures(self, slots: Tensor, labels: Tensor, bound: Tensor, rounds: int) -> Tensor:
        """The same rounds, with the changes that docs/models/aligned-nps.md lists."""
        actions = [bound, bound.sum(1, keepdim=True).expand_as(bound)][: 1 + self.settings.shared_action]
        keys, values = (torch.cat([each, *actions], -1) for each in (labels, self.values(slots, labels)))
        context_keys = self.context_key(self.motion.pairs(keys))
        updated = slots.new_zeros(*slots.shape[:2], 1)
        output = slots.new_zeros(*slots.shape[:2], self.motion.outputs + self.settings.memory)
        for _ in range(rounds):
            scores = self._scores(torch.cat([keys, updated, output], -1), bound) - USED_PENALTY * updated
            if self.settings.take_turns and not self.training and not bound.shape[-1]:
                # In a new scene a score can outgrow the penalty. The slot then feeds on its own output.
                scores = scores - BARRED * (updated > updated.amin(1, keepdim=True))
            pick = self._choose(scores.flatten(1)).view_as(scores)
            # Every slot works out what it would do, so that one that was not picked gets a true gradient.
            rule = pick + (1 - pick.sum(-1, keepdim=True)) * scores.softmax(-1)
            outputs = self._apply_rules(torch.cat([values, updated, output], -1), rule, context_keys)
            output = output + (pick[..., None] * outputs).sum(2)
            updated = updated + pick.sum(-1, keepdim=True)
        return output[..., : self.motion.outputs]

    def _scores(self, keys: Tensor, bound: Tensor) -> Tensor:
        """(batch, objects, rules). A slot's key also describes the acted object."""
        if bound.shape[-1]:
            acted = (bound.sum(-1, keepdim=True) * keys).sum(1, keepdim=True).expand_as(keys)
            keys = torch.cat([keys, self.motion.relative(keys, acted)], -1)
        return self.primary_key(keys) @ self.rule_queries.T * KEY_WIDTH**-0.5

    def _apply_rules(self, values: Tensor, rule: Tensor, context_keys: Tensor) -> Tensor:
        """The rule's left half asks for a context, and its right half gives the update."""
        partial = (rule[..., None] * self.left(values)).sum(2)
        weights = self._choose((context_keys * partial[:, :, None]).sum(-1))
        context = (weights[..., None] * others(values)).sum(2)
        return self.right(torch.cat([partial, values, self.motion.relative(values, context)], -1))

    def _choose(self, scores: Tensor) -> Tensor:
        hardness = hardness_at(self.share_trained, self.settings.soft_share)
        return choose(scores, training=self.training, hardness=hardness)
