"""C-SWM (Kipf et al., 2020): a graph network over the slots. From pixels it learns the slots too."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor

from baselines.layers.extractor import ObjectExtractor, read_roles
from baselines.layers.graph import GraphNetwork, Rounds
from baselines.layers.motion import with_action
from baselines.recipes import PARTICLE_STATES, PARTICLES_SHIFTS, When
from baselines.training import (
    COMET_PAPER,
    PAPER_FORM,
    SMOKE,
    Learner,
    Schedule,
    Size,
    whole_step_counts,
)
from benchmarks.model import Action, Roles, Setup, Window


class CSWM(Learner):
    version = 4
    observations = ("state", "masks", "pixels")
    budgets = {"smoke": SMOKE, "paper": {**COMET_PAPER, "width": 512, "rate": 5e-4}}

    forms = {"paper": {**PAPER_FORM, "edge_actions": False, "rounds": 1, "embedding": 4, "move_hinge": 0.0}}
    recipes = [
        *Learner.recipes,
        (PARTICLE_STATES, {"loss": "squared"}),
        (PARTICLES_SHIFTS, {"steps": 24_000}),
        (When(pixels=True), {"steps": 3000, "adapt_steps": 400, "adapt_rate": 3e-3}),
        (When(budget=None, form="improved", domain="blocks", pixels=True), {"read_maps": True}),
        (When(form="improved", domain="blocks", pixels=True), {"steps": 6000}),
        (When(form="paper", actions=False, pixels=False), {"steps": 4000, "batch": 512}),
    ]

    @dataclass(frozen=True)
    class Settings(Schedule):
        steps: NonNegativeInt = 8000
        edge_actions: bool = True
        """False is the original, in which an action reaches its own object's node alone."""
        rounds: Rounds | None = None
        """Of messages. The original has one. By default two where there are actions, and otherwise one."""
        embedding: Size = 16
        """This and the rest apply with `pixels`."""
        sigma: PositiveFloat = 0.5
        hinge: PositiveFloat = 1.0
        move_hinge: NonNegativeFloat = 0.5
        """The energy by which the slot that an action names must change when the frame does. The original has
        none, so its encoder can tell episodes apart by their looks and ignore where the objects are."""
        read_maps: bool = False
        """Add to each slot the place and the colour that its map points at. The loss gives a learned slot no
        reason to hold a colour, and without one nothing tells which blocks are linked."""

    def __init__(self, setup: Setup) -> None:
        embedding, reads = setup.settings["embedding"], setup.settings["read_maps"]
        if setup.image:
            roles = read_roles(setup.image[0]) if reads else Roles()
            super().__init__(setup, embedding + len(roles.position + roles.constant), roles)
        else:
            super().__init__(setup)
        width, edge_actions = self.settings.width, self.settings.edge_actions
        rounds = self.settings.rounds or (2 if setup.action_features else 1)
        self.graph = GraphNetwork(
            self.features, setup.action_features, width, self.motion.outputs, edge_actions, rounds
        )
        if setup.image:
            slots = setup.action_rows or setup.objects
            self.extractor = ObjectExtractor(setup.image[0], slots, width, embedding, reads)

    def forward(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.motion.advance(slots, self.graph(with_action(slots, action), self.motion))

    def encode(self, pixels: Tensor) -> Tensor:
        return self.extractor(pixels)

    def losses(self, window: Window) -> Tensor:
        if not self.setup.image:
            return super().losses(window)
        assert window.pixels is not None
        now, then = self.encode(window.pixels.flatten(0, 1)).unflatten(0, (-1, 2)).unbind(1)
        # Windows are drawn independently, so the next one in the batch is a random negative.
        action = window.action(0)
        losses = self.contrastive_loss(self(now, action), then, now, now.roll(1, 0))
        if action is None:
            return losses * whole_step_counts(window)
        moved = (window.pixels[:, 0] != window.pixels[:, 1]).flatten(1).any(1)
        too_still = torch.relu(self.settings.move_hinge - self._energies(now, then))
        return losses + moved * (too_still * action.values.any(-1)).sum(-1)

    def contrastive_loss(self, predicted: Tensor, target: Tensor, anchor: Tensor, negative: Tensor) -> Tensor:
        """The prediction's energy, and a hinge that keeps other states away.

        The hinge is on the current state, as in C-SWM's code. Its paper puts it on the next state.
        """
        apart = self._energies(anchor, negative).mean(-1)
        return self._energies(predicted, target).mean(-1) + torch.relu(self.settings.hinge - apart)

    def _energies(self, first: Tensor, second: Tensor) -> Tensor:
        """One a slot."""
        return (first - second).square().sum(-1) / (2 * self.settings.sigma**2)
