"""NPS in stages, on latent slots: the transition that `nps`, `aligned-nps` and `cosmos` share by default.

In each stage, every slot s_i picks one other slot c as its context and one rule r:

    offer_ij = relu(edge(i, j) + message(s_j))
    c = argmax_j  query(s_i) · offer_ij
    r = argmax_r  logits(s_i)
    s_i ← s_i + MLP_r(s_i, offer_ic)

A stage carries news one object further, and a push by two linked blocks needs four such hops.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from baselines.layers.motion import Motion, others
from baselines.layers.networks import Bank, mlp

Choose = Callable[[Tensor], Tensor]
"""Turns logits into weights over their last axis."""


class Turn(NamedTuple):
    """What a stage has worked out before it picks."""

    slots: Tensor
    """(batch, objects, width), as the stage found them."""
    normalised: Tensor
    offers: Tensor
    """(batch, objects, others, width)."""
    context_logits: Tensor
    rule_logits: Tensor


class Stages(nn.Module):
    def __init__(self, values: int, keys: int, width: int, stages: int, rules: int, outputs: int) -> None:
        """`values` and `keys` count the features of what the slots and the edges are made from."""
        super().__init__()
        self.embed = mlp(values, width, width)
        self.edge = mlp(2 * keys, width, width, width)
        self.marks = nn.Parameter(torch.zeros(stages, width))
        """The stages share their rules, so each adds a vector of its own that says which one it is."""
        self.normalise = nn.LayerNorm(width)
        self.sizes = [width, width, rules]
        self.read = nn.Linear(width, sum(self.sizes))
        self.rules = Bank(rules, 2 * width, width, width)
        self.decode = nn.Linear(width, outputs)

    def forward(self, values: Tensor, keys: Tensor, motion: Motion, choose: Choose) -> Tensor:
        """Each slot's change, (batch, objects, outputs)."""
        return self.decode(self._apply_picks(self.last_turn(values, keys, motion, choose), choose))

    def last_turn(self, values: Tensor, keys: Tensor, motion: Motion, choose: Choose) -> Turn:
        edges = self.edge(motion.pairs(keys))
        turn = self._turn(self.embed(values), edges, self.marks[0])
        for mark in self.marks[1:]:
            turn = self._turn(self._apply_picks(turn, choose), edges, mark)
        return turn

    def every_choice(self, turn: Turn) -> Tensor:
        """The change with each choice of the last stage: (batch, objects, rules, others, outputs)."""
        own = turn.normalised[:, :, None].expand_as(turn.offers)
        updates = self.rules(torch.cat([own, turn.offers], -1)).transpose(2, 3)
        return self.decode(turn.slots[:, :, None, None] + updates)

    def _turn(self, slots: Tensor, edges: Tensor, mark: Tensor) -> Turn:
        normalised = self.normalise(slots + mark)
        query, message, rule_logits = self.read(normalised).split(self.sizes, -1)
        offers = (edges + others(message)).relu_()
        context_logits = (offers * query[:, :, None]).sum(-1) * query.shape[-1] ** -0.5
        return Turn(slots, normalised, offers, context_logits, rule_logits)

    def _apply_picks(self, turn: Turn, choose: Choose) -> Tensor:
        context = (choose(turn.context_logits)[..., None] * turn.offers).sum(2)
        updates = self.rules(torch.cat([turn.normalised, context], -1))
        return turn.slots + (choose(turn.rule_logits)[..., None] * updates).sum(2)
