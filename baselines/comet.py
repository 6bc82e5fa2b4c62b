"""COMET (Lei et al., 2024): mechanisms compete for the data; a composer then learns when each applies."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, elu_

from baselines.layers.composers import PairComposer, SceneComposer
from baselines.layers.graph import Rounds
from baselines.layers.motion import Motion, coast, with_action
from baselines.layers.networks import Bank
from baselines.recipes import PARTICLES_SHIFTS, Recipes, When
from baselines.replay import Replay
from baselines.stage import Stage
from baselines.training import COMET_PAPER, SMOKE, Count, Form, Share, Size, adam, train
from benchmarks.data.devices import take
from benchmarks.model import Action, Data, Setup, Window

TEMPERATURE = 0.05
"""In units of the usual residual. A choice whose error is this close to the best is about as good."""
PULL = 0.1
"""The weight of the likelihood of the good choices, beside the expected error."""


class Comet(nn.Module):
    version = 3
    history = 1
    default_task = ("particles", "state")
    budgets = {
        "smoke": {**SMOKE, "warm_start": 5, "compose_steps": 4, "compose_batch": 16, "compose_width": 16},
        "paper": {**COMET_PAPER, "width": 300, "warm_start": 2_000}
        | {"compose_steps": 50_000, "compose_batch": 1024, "compose_rate": 1e-4, "compose_width": 300},
    }
    forms = {"paper": {"sees": "all", "composer": "pairs", "target": "winner", "replay": 0.0}}
    recipes: Recipes = [
        (When(actions=True), {"batch": 400, "rate": 1e-2, "compose_steps": 3500}),
        (When(domain="hockey"), {"steps": 1200, "compose_steps": 4000, "compose_batch": 64}),
        (When(domain="particles"), {"steps": 2000, "batch": 2000, "compose_steps": 2500}),
        (When(domain="particles"), {"adapt_steps": 300, "adapt_batch": 32, "adapt_rate": 3e-3}),
        (PARTICLES_SHIFTS, {"steps": 3000, "compose_steps": 4000, "adapt_steps": 500}),
        # The paper's composer learns only when it adapts, which leaves the competition more time.
        (When(form="paper", actions=False), {"steps": 3000}),
        (When(form="paper", actions=False), {"adapt_steps": 500, "adapt_batch": 32, "adapt_rate": 3e-3}),
    ]

    @dataclass(frozen=True)
    class Settings:
        form: Form = "improved"
        mechanisms: Count | None = None
        """By default, as many as the domain has."""
        sees: Literal["all", "changing", "behaviour"] = "behaviour"
        """What a mechanism reads of two objects: every feature, those that can change, or those and the
        object's kind without its appearance. Looks then decide when it applies, and not what it does."""
        width: Size = 64
        steps: NonNegativeInt = 1500
        batch: Size = 1000
        """Transitions of one object each, drawn as windows of the task's horizon. Another `horizon` makes
        the windows longer or shorter, and leaves their number as it is."""
        rate: PositiveFloat = 3e-3
        warm_start: NonNegativeInt = 200
        horizon: Size | None = None
        """How many steps a winner must win. By default, the task's."""
        composer: Literal["pairs", "scene"] = "scene"
        """What the choice of a mechanism and a context may depend on."""
        target: Literal["winner", "error"] = "error"
        """Whether the composer learns to name the winner, or to lower the expected error of its choice."""
        rounds: Rounds | None = None
        """Of the scene composer's messages. By default 3 in a domain with actions, and otherwise 1."""
        compose_width: Size = 48
        """Of the scene composer. The other has `width`."""
        compose_steps: NonNegativeInt = 8000
        """On the training data. Where the model will adapt, the pair composer skips them, as in the paper."""
        compose_batch: Size = 128
        compose_rate: PositiveFloat = 3e-3
        adapt_steps: NonNegativeInt = 100
        adapt_batch: Size = 64
        adapt_rate: PositiveFloat = 2e-3
        replay: Share = 0.5
        """In a domain with actions: the share of the composer's batch that repeats its worst steps."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, self.settings = setup, self.Settings(**setup.settings)
        settings, roles = self.settings, setup.roles
        self.motion = Motion(setup.features, roles)
        inputs = setup.features + setup.action_features
        width, count = settings.width, settings.mechanisms or setup.mechanisms
        hidden = {
            "all": set(),
            "changing": set(roles.constant),
            "behaviour": {*roles.constant, *roles.appearance} - set(roles.kind),
        }[settings.sees]
        seen = [feature for feature in range(inputs) if feature not in hidden]
        self.mechanism_inputs = [*seen, *(inputs + feature for feature in seen)]
        self.mechanisms = Bank(count, 2 * len(seen), width, width, self.motion.outputs, activation=elu_)
        sizes, rounds = (setup.features, setup.action_features), 3 if setup.action_features else 1
        self.confidence = (
            PairComposer(*sizes, width, count)
            if settings.composer == "pairs"
            else SceneComposer(*sizes, settings.compose_width, count, settings.rounds or rounds)
        )

    def fit(self, data: Data) -> None:
        settings = self.settings
        self.motion.calibrate(data, ordered=True)
        self._compete(data)
        if settings.composer == "scene" or not self.setup.adapts:
            self._compose(data, settings.compose_steps, settings.compose_batch, settings.compose_rate)

    def adapt(self, data: Data) -> None:
        self._compose(data, self.settings.adapt_steps, self.settings.adapt_batch, self.settings.adapt_rate)

    def predict(self, slots: Tensor, action: Action | None) -> Tensor:
        pairs = self._pairs(slots[:, -1], action).flatten(0, 1)
        best = self._logits(slots[:, -1], action).argmax(1)
        rows = torch.arange(len(best), device=best.device)
        chosen = take(pairs[rows, best % pairs.shape[1]], self.mechanism_inputs)
        output = self.mechanisms.route(chosen, best // pairs.shape[1])
        return self.motion.advance(slots[:, -1], output.unflatten(0, (len(slots), -1)))

    def candidates(self, slots: Tensor, action: Action | None) -> Tensor:
        """Eq. 1, for every mechanism and context."""
        outputs = self.mechanisms(take(self._pairs(slots[:, -1], action), self.mechanism_inputs))
        return self.motion.advance(slots[:, -1, :, None, None], outputs.transpose(2, 3))

    def picks(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.confidence.logits(slots[:, -1], action, self.motion).amax(-1).argmax(-1)

    def competition_loss(self, window: Window) -> Tensor:
        """Eq. 5, as a mean over objects and steps.

        Only the winner has a gradient, so it is found without one and then run again on its own.
        """
        pairs, target, scored = self._examples(window)
        with torch.no_grad():
            winner = self._errors(pairs, target, scored).argmin(1)
        mechanism, context = winner // pairs.shape[2], winner % pairs.shape[2]
        chosen = take(pairs[torch.arange(len(pairs), device=pairs.device), :, context], self.mechanism_inputs)
        return ((self.mechanisms.route(chosen, mechanism) - target).norm(dim=-1) * scored).mean()

    def warm_start_loss(self, window: Window) -> Tensor:
        """Every mechanism learns from every context (C.1)."""
        return self._errors(*self._examples(window)).mean()

    def composition_losses(self, window: Window) -> Tensor:
        """The composer's loss on each window (§3.3), shape (batch,)."""
        with torch.no_grad():
            errors = self._errors(*self._examples(window))
        logits = self._logits(window.slots[:, 0], window.action(0))
        if self.settings.target == "winner":
            each = cross_entropy(logits, errors.argmin(1), reduction="none")
        else:
            regret, chance = errors - errors.amin(1, keepdim=True), logits.log_softmax(1)
            # The expected error alone has hardly any gradient towards a good choice that has become unlikely.
            each = (chance.exp() * regret).sum(1) - PULL * (chance - regret / TEMPERATURE).logsumexp(1)
        return (each.view(len(window.slots), -1) * window.scored[:, 0]).mean(1)

    def _compete(self, data: Data) -> None:
        settings, setup = self.settings, self.setup
        windows = max(1, settings.batch // (setup.horizon * setup.objects))

        def loss(step: int) -> Tensor:
            with torch.no_grad():  # COMET never tunes its perception.
                window = data.sample(windows, (settings.horizon or setup.horizon) + 1)
            return (self.warm_start_loss if step < settings.warm_start else self.competition_loss)(window)

        stage = Stage("competition_loss", self, setup, data)
        train(adam(self.mechanisms.parameters()), loss, settings.steps, settings.rate, stage)

    def _compose(self, data: Data, steps: int, batch: int, rate: float, frames: int = 2) -> None:
        replay = Replay(data, batch, frames, self.settings.replay if self.setup.action_features else 0)
        optimizer = adam(self.confidence.parameters())
        stage = Stage("composition_loss", self, self.setup, data, replay)
        train(optimizer, lambda step: replay.mean(self.composition_losses), steps, rate, stage)

    @torch.no_grad()
    def _examples(self, window: Window) -> tuple[Tensor, Tensor, Tensor]:
        """For each object of each window: its pairs (n, steps, contexts, inputs), what it must predict
        (n, steps, outputs), and whether each step counts (n, steps)."""
        now, then = window.slots[:, :-1], window.slots[:, 1:]
        target = self.motion.in_units(then - coast(now, self.setup.roles))
        pairs, target, scored = (
            each.transpose(1, 2).flatten(0, 1)
            for each in (self._pairs(now, window.actions), target, window.scored)
        )
        return pairs, target, scored

    def _pairs(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.motion.pairs(with_action(slots, action))

    def _errors(self, pairs: Tensor, target: Tensor, scored: Tensor) -> Tensor:
        """The Euclidean error over the window, (n, choices). A choice is mechanism × contexts + context."""
        errors = (self.mechanisms(take(pairs, self.mechanism_inputs)) - target[:, :, None, None]).norm(dim=-1)
        return (errors * scored[..., None, None]).mean(1).mT.flatten(1)

    def _logits(self, slots: Tensor, action: Action | None) -> Tensor:
        """For each object of each scene, (n, choices)."""
        return self.confidence.logits(slots, action, self.motion).flatten(0, 1).flatten(1)
