"""COMET's confidence in each choice. Both kinds give `logits` of (batch, objects, mechanisms, contexts)."""

import torch
from torch import Tensor, nn

from baselines.layers.motion import Motion, others, with_action, with_actions
from baselines.layers.networks import Bank, mlp
from benchmarks.model import Action


class PairComposer(Bank):
    """The paper's (Eq. 4): a network for each mechanism, which sees an object and one context."""

    def __init__(self, features: int, action_features: int, width: int, mechanisms: int) -> None:
        super().__init__(mechanisms, 2 * (features + action_features), width, width, 1)

    def logits(self, slots: Tensor, action: Action | None, motion: Motion) -> Tensor:
        return self(motion.pairs(with_action(slots, action)))[..., 0].mT


class SceneComposer(nn.Module):
    """Rounds of messages tell each object about the whole scene before its pairs are judged."""

    def __init__(self, features: int, action_features: int, width: int, mechanisms: int, rounds: int) -> None:
        super().__init__()
        inputs = features + 2 * action_features
        self.node, self.edge = mlp(inputs, width, width), mlp(2 * inputs, width, width, width)
        self.normalise = nn.ModuleList(nn.LayerNorm(width) for _ in range(rounds + 1))
        self.send = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(rounds + 1))
        self.update = nn.ModuleList(mlp(2 * width, width, width) for _ in range(rounds))
        self.judge = nn.Linear(width, mechanisms)

    def logits(self, slots: Tensor, action: Action | None, motion: Motion) -> Tensor:
        features = with_actions(slots, action)
        nodes, edges = self.node(features), self.edge(motion.pairs(features))
        for normalise, send, update in zip(self.normalise, self.send, self.update, strict=False):
            normalised = normalise(nodes)
            own, other = send(normalised).chunk(2, -1)
            # A maximum, unlike a sum, keeps its scale among more objects.
            heard = ((edges + others(other)).max(-2).values + own).relu()
            nodes = nodes + update(torch.cat([normalised, heard], -1))
        own, other = self.send[-1](self.normalise[-1](nodes)).chunk(2, -1)
        return self.judge((edges + others(other) + own[:, :, None]).relu()).mT
