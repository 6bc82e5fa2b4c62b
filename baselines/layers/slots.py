"""Slot Attention's autoencoder (Locatello et al., 2020), with each slot drawn around a centre of its own."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, layer_norm, pixel_shuffle, softplus

from baselines.layers.networks import mlp
from baselines.layers.resizing import resized

SIDE, STRIDE = 64, 4
SPOTS = SIDE // STRIDE
"""A frame is read and drawn at SIDE pixels, as SPOTS × SPOTS spots. Centres are measured in spots."""
LARGEST_LOGIT = 15.0
SALIENT, FAR = 0.01, 25.0
"""In choosing where slots start, more salience or squared distance than this counts for no more."""
SAME_OBJECT, FAINT = 1.0, 0.03
"""In spots, and as a share of the heaviest slot's attention."""
CODE_NORM = 1.5
"""A code's length, which makes two objects' codes about as far apart as a step moves a centre."""


class SlotAutoencoder(nn.Module):
    """A slot is its centre and its code: 2 + `code` features."""

    spots: Tensor

    def __init__(self, channels: int, side: int, slots: int, code: int, iterations: int) -> None:
        super().__init__()
        self.channels, self.side, self.iterations, self.scale = (
            channels,
            side,
            iterations,
            CODE_NORM / code**0.5,
        )
        line = torch.arange(SPOTS) - (SPOTS - 1) / 2
        self.register_buffer("spots", torch.cartesian_prod(line, line), persistent=False)
        self.encoder = nn.Sequential(
            *(nn.Conv2d(channels, code, STRIDE, STRIDE), nn.ReLU(inplace=True)),
            *(nn.Conv2d(code, code, 3, padding=1), nn.ReLU(inplace=True)),
        )
        self.project = nn.Sequential(nn.LayerNorm(code), nn.Linear(code, 2 * code))
        self.slots, self.start = slots, nn.Linear(code, code)
        self.query = nn.Sequential(nn.LayerNorm(code), nn.Linear(code, code + 1))
        self.gru = nn.GRUCell(code, code)
        self.refine = nn.Sequential(nn.LayerNorm(code), mlp(code, 2 * code, code))
        self.broadcast, self.offset = nn.Linear(code, code), nn.Linear(2, code, bias=False)
        self.hidden, self.output = nn.Linear(code, code), nn.Linear(code, channels + STRIDE**2)
        self.fading = nn.Parameter(torch.tensor(-2.0))
        self.background = nn.Parameter(torch.zeros(channels, SIDE, SIDE))

    def encode(self, pixels: Tensor, blank: bool = True) -> Tensor:
        """The paper's Algorithm 1. With `blank`, spare slots are then set to zero.

        A spare slot wanders from frame to frame, and would drown the objects' moves in any distance.
        """
        pixels = resized(pixels, SIDE, "bilinear")
        features = self.encoder(pixels.contiguous(memory_format=torch.channels_last)).flatten(2).mT
        keys, values = self.project(features).chunk(2, -1)
        # Most of a frame is background, which would drown the objects in a plain mean.
        salience = (pixels - self.background.detach()).abs().amax(1, keepdim=True)
        salience = avg_pool2d(salience, STRIDE).flatten(2).square() + 1e-5
        seeds = self._seeds(salience[:, 0])
        centre, code = self.spots[seeds], self.start(values.take_along_dim(seeds[..., None], 1))
        for _ in range(self.iterations):
            query, narrowness = self.query(code).split([code.shape[-1], 1], -1)
            logits = query @ keys.mT * code.shape[-1] ** -0.5
            logits = logits - softplus(narrowness) * self._squared_distances(centre)
            weights = (logits.softmax(1) + 1e-6) * salience
            mass = weights.sum(2, keepdim=True)
            weights = weights / mass
            centre = weights @ self.spots
            code = self.gru((weights @ values).flatten(0, 1), code.flatten(0, 1)).view_as(code)
            code = code + self.refine(code)
        slots = torch.cat([centre, self.scale * layer_norm(code, code.shape[-1:])], -1)
        return slots * ~_spare(centre, mass) if blank else slots

    def decode(self, slots: Tensor) -> Tensor:
        """A softmax mix. A slot gives each spot a colour and each pixel a logit. The background's is 0."""
        centre, code = slots[..., :2], slots[..., 2:] / self.scale
        # With the spots last, each of these steps runs along rows that lie together in memory.
        hidden = (self.broadcast(code) - self.offset(centre)).flatten(0, 1)[..., None]
        hidden = hidden + self.offset.weight @ self.spots.T
        for layer in (self.hidden, self.output):
            weights = layer.weight.expand(len(hidden), -1, -1)
            hidden = torch.baddbmm(layer.bias[:, None], weights, hidden.relu_())
        colour, logits = hidden.unflatten(0, code.shape[:2]).split([self.channels, STRIDE**2], 2)
        present = is_present(slots)[..., None, None]
        fading = softplus(self.fading) * self._squared_distances(centre)[:, :, None]
        odds = (logits - fading).clamp(-LARGEST_LOGIT, LARGEST_LOGIT).exp() * present
        total = 1 + odds.sum(1)
        drawn = torch.cat(
            [(colour[:, :, each, None] * odds).sum(1) / total for each in range(self.channels)], 1
        )
        drawn, total = (pixel_shuffle(each.unflatten(2, (SPOTS, SPOTS)), STRIDE) for each in (drawn, total))
        return resized(drawn + self.background / total, self.side, "bilinear")

    @torch.no_grad()
    def _seeds(self, salience: Tensor) -> Tensor:
        """(batch, slots): where each slot starts. Each takes a salient spot far from those taken before."""
        seeds, away = [], torch.full_like(salience, FAR)
        for _ in range(self.slots):
            seeds.append((salience.clamp(max=SALIENT) * away + 1e-3 * salience).argmax(1, keepdim=True))
            away = away.minimum(self._squared_distances(self.spots[seeds[-1]])[:, 0])
        return torch.cat(seeds, 1)

    def _squared_distances(self, centre: Tensor) -> Tensor:
        """(batch, slots, spots)."""
        return centre.square().sum(-1, keepdim=True) - 2 * centre @ self.spots.T + self.spots.square().sum(-1)


def is_present(slots: Tensor) -> Tensor:
    """Which slots are not blank."""
    return slots[..., 2:].norm(dim=-1) > CODE_NORM / 2


def _spare(centre: Tensor, mass: Tensor) -> Tensor:
    """(batch, slots, 1): the slots that attend to next to nothing, or to the object of a heavier slot."""
    close = (centre[:, :, None] - centre[:, None]).square().sum(-1) < SAME_OBJECT**2
    return (close & (mass.mT > mass)).any(-1, keepdim=True) | (mass < FAINT * mass.amax(1, keepdim=True))
