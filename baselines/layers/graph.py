"""C-SWM's transition network: one round of messages on the fully connected graph."""

import torch
from torch import Tensor, nn

from baselines.layers.motion import Motion


def _block(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(inplace=True),
        nn.Linear(width, width),
        nn.LayerNorm(width),
        nn.ReLU(inplace=True),
        nn.Linear(width, outputs),
    )


class GraphNetwork(nn.Module):
    def __init__(
        self, features: int, action_features: int, width: int, outputs: int, edge_actions: bool
    ) -> None:
        super().__init__()
        self.edge_features = features + action_features * edge_actions
        self.edge = _block(2 * self.edge_features, width, width)
        self.node = _block(features + action_features + width, width, outputs)

    def forward(self, nodes: Tensor, motion: Motion) -> Tensor:
        """(batch, objects, features + action_features) → (batch, objects, outputs)."""
        hidden = self.edge[:-1](motion.pairs(nodes[..., : self.edge_features]))
        # The last layer is linear, so the sum of the messages needs it only once for each node.
        messages = self.edge[-1](hidden.mean(-2)) * hidden.shape[-2]
        return self.node(torch.cat([nodes, messages], -1))
