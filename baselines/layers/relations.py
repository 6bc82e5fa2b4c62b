"""The network of `relational`. The numbers in brackets are the equations of docs/models/relational.md."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from baselines.layers.motion import beside_others, differences, others
from baselines.layers.networks import mlp

LIKENESSES, LIKENESS_WIDTH, ORDERINGS, SHARPNESS = 4, 4, 2, 3.0


class Scene(NamedTuple):
    state: Tensor
    """(..., objects, F): what can change, the object's kind, its action, and the scene's action."""
    attributes: Tensor
    """(..., objects, A): its constant features, or its appearance."""
    geometry: Tensor
    """(..., objects, others, G): the offset to each other object, its direction, and last its length."""


class Comparisons(nn.Module):
    """[1]. Both kinds are functions of a difference, so "equal" means the same for every value."""

    def __init__(self, attributes: int, width: int) -> None:
        super().__init__()
        self.aspects = nn.Linear(attributes, LIKENESSES * LIKENESS_WIDTH, bias=False)
        self.ranks = mlp(attributes, width, ORDERINGS)

    def forward(self, attributes: Tensor) -> Tensor:
        apart = differences(self.aspects(attributes)).square().unflatten(-1, (LIKENESSES, -1)).sum(-1)
        return torch.cat([(-apart).exp(), (SHARPNESS * differences(self.ranks(attributes))).tanh()], -1)


class Network(nn.Module):
    """[2] and [3]: rounds of messages that share their weights, then one prediction for each habit."""

    jumps: Tensor

    def __init__(self, scene: Scene, jumps: Tensor, settings: Any, adapts: bool) -> None:
        """`scene` gives the sizes of the inputs. `jumps` says of each output whether it is learned apart."""
        super().__init__()
        self.register_buffer("jumps", jumps, persistent=False)
        outputs = len(jumps)
        state, attributes, geometry = (each.shape[-1] for each in scene)
        width = settings.width or (48 if adapts else 32)
        self.rounds = settings.rounds or (2 if adapts else 5)
        self.habits, self.experts = settings.habits if adapts else 1, settings.experts
        self.compare = Comparisons(attributes, width) if settings.comparisons else beside_others
        self.node = mlp(state, width, width)
        compared = LIKENESSES + ORDERINGS if settings.comparisons else 2 * attributes
        self.edge = mlp(geometry + compared, width, width)
        self.send, self.update = nn.Linear(width, 2 * width), mlp(2 * width, width, width)
        self.weigh = mlp(width, width, self.habits * self.experts)
        self.propose = nn.Sequential(
            nn.Linear(state + width, width), nn.ELU(), nn.Linear(width, self.experts * outputs)
        )
        self.jump = mlp(state + width, width, outputs) if jumps.any() else None

    def forward(self, scene: Scene, present: Tensor | None = None) -> Tensor:
        """(..., objects, habits, outputs). An object that is not `present` is heard by none."""
        edges = self.edge(torch.cat([scene.geometry, self.compare(scene.attributes)], -1))
        if present is not None:
            edges = edges.masked_fill(~others(present[..., None]), -1e4)
        nodes = self.node(scene.state)
        for _ in range(self.rounds):
            own, other = self.send(nodes).chunk(2, -1)
            # A maximum, unlike a sum, keeps its scale among more objects.
            heard = ((edges + others(other)).amax(-2) + own).relu()
            nodes = nodes + self.update(torch.cat([nodes, heard], -1))
        weights = self.weigh(nodes).unflatten(-1, (self.habits, -1)).softmax(-1)
        change = weights @ self.propose(torch.cat([scene.state, nodes], -1)).unflatten(-1, (self.experts, -1))
        if self.jump is None:
            return change
        # Detached, or the gradient of jumps that chance decides would drown that of the motion.
        jump = self.jump(torch.cat([scene.state, nodes.detach()], -1))
        return torch.where(self.jumps, jump.unsqueeze(-2), change)
