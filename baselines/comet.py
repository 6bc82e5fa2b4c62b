"""COMET (Lei et al., 2024): mechanisms compete for the data; a classifier then learns when each applies."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, elu_

from baselines.layers.competition import RESET_EVERY, RESET_UNTIL, reset_idle
from baselines.layers.motion import Motion, coast, with_action
from baselines.layers.networks import Bank
from baselines.replay import Replay
from baselines.stage import Stage
from baselines.training import COMET_PAPER, SMOKE, Count, Form, Share, Size, adam, three_minutes, train
from benchmarks.data.devices import take
from benchmarks.model import Action, Data, Setup, Window

TIE = 0.1
"""Errors this close, in units of the usual residual, are equally good."""


class Comet(nn.Module):
    version = 3
    history = 1
    default_task = ("particles", "state")
    budgets = {
        "smoke": {**SMOKE, "warm_start": 5, "compose_steps": 4},
        **three_minutes({"steps": 7_000, "compose_steps": 10_000}, {"steps": 22_000}),
        "paper": {**COMET_PAPER, "width": 300, "warm_start": 2_000, "compose_steps": 50_000},
    }
    forms = {"paper": {"reset": False, "sees": "all", "label_horizon": 1, "replay": 0.0, "ties": False}}
    earlier_settings = {1: {"sees": "changing"}}

    @dataclass(frozen=True)
    class Settings:
        form: Form = "improved"
        mechanisms: Count | None = None
        """By default, as many as the domain has."""
        sees: Literal["all", "changing", "behaviour"] = "behaviour"
        """What a mechanism reads of two objects: every feature, those that can change, or those and the
        object's kind without its appearance. Looks then decide when it applies, and not what it does."""
        width: Size = 64
        steps: NonNegativeInt = 4000
        batch: Size = 400
        """Transitions of one object each, drawn as windows of the task's horizon. Another `horizon` makes
        the windows longer or shorter, and leaves their number as it is."""
        rate: PositiveFloat = 1e-2
        warm_start: NonNegativeInt = 200
        horizon: Size | None = None
        """How many steps a winner must win. By default, the task's."""
        reset: bool = True
        compose_steps: NonNegativeInt = 4000
        """For composing on the training data, where there is nothing to adapt to."""
        adapt_steps: NonNegativeInt = 500
        adapt_batch: Size = 32
        adapt_rate: PositiveFloat = 3e-3
        label_horizon: Size = 5
        """The horizon of the winners that the classifier learns, unless `horizon` is shorter."""
        replay: Share = 0.5
        """In a domain with actions: the share of the classifier's batch that repeats its worst steps."""
        ties: bool = True
        """In a domain with actions: whether the classifier may name any choice that ties with the winner."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, self.settings = setup, self.Settings(**setup.settings)
        self.horizon = self.settings.horizon or setup.horizon
        self.motion = Motion(setup.features, setup.roles)
        inputs = setup.features + setup.action_features
        width, count = self.settings.width, self.settings.mechanisms or setup.mechanisms
        roles = setup.roles
        hidden = {
            "all": set(),
            "changing": set(roles.constant),
            "behaviour": {*roles.constant, *roles.appearance} - set(roles.kind),
        }[self.settings.sees]
        seen = [feature for feature in range(inputs) if feature not in hidden]
        self.mechanism_inputs = [*seen, *(inputs + feature for feature in seen)]
        self.mechanisms = Bank(count, 2 * len(seen), width, width, self.motion.outputs, activation=elu_)
        self.confidence = Bank(count, 2 * inputs, width, width, 1)

    def fit(self, data: Data) -> None:
        self.motion.calibrate(data, ordered=True)
        self._compete(data)
        if not self.setup.adapts:
            self._compose(data, self.settings.compose_steps)

    def adapt(self, data: Data) -> None:
        self._compose(data, self.settings.adapt_steps)

    def predict(self, slots: Tensor, action: Action | None) -> Tensor:
        pairs = self._pairs(slots[:, -1], action).flatten(0, 1)
        best = self._confidences(pairs).flatten(1).argmax(1)
        rows = torch.arange(len(best), device=best.device)
        chosen = take(pairs[rows, best % pairs.shape[1]], self.mechanism_inputs)
        output = self.mechanisms.route(chosen, best // pairs.shape[1])
        return self.motion.advance(slots[:, -1], output.unflatten(0, (len(slots), -1)))

    def candidates(self, slots: Tensor, action: Action | None) -> Tensor:
        """Eq. 1, for every mechanism and context."""
        outputs = self.mechanisms(take(self._pairs(slots[:, -1], action), self.mechanism_inputs))
        return self.motion.advance(slots[:, -1, :, None, None], outputs.transpose(2, 3))

    def picks(self, slots: Tensor, action: Action | None) -> Tensor:
        return self._confidences(self._pairs(slots[:, -1], action)).amax(-1).argmax(-1)

    def competition_loss(self, window: Window) -> tuple[Tensor, Tensor]:
        """Eq. 5, as a mean over objects and steps, and how often each mechanism won.

        Only the winner has a gradient, so it is found without one and then run again on its own.
        """
        pairs, target, seen = self._examples(window)
        winner = self._choice_errors(pairs, target).argmin(1)
        mechanism, context = winner // pairs.shape[2], winner % pairs.shape[2]
        chosen = take(pairs[torch.arange(len(pairs), device=pairs.device), :, context], self.mechanism_inputs)
        error = (self.mechanisms.route(chosen, mechanism) - target).norm(dim=-1)
        wins = error.new_zeros(self.mechanisms.count).index_add_(0, mechanism, seen.to(error.dtype))
        return (error * seen[:, None]).mean(), wins

    def warm_start_loss(self, window: Window) -> Tensor:
        """Every mechanism learns from every context (C.1)."""
        pairs, target, seen = self._examples(window)
        return (self._errors(pairs, target) * seen[:, None, None]).mean()

    def composition_losses(self, window: Window) -> Tensor:
        """One a window: the negative log-likelihood of its winners, given its first frame (§3.3)."""
        pairs, target, seen = self._examples(window)
        logits = self._confidences(pairs[:, 0]).flatten(1)
        errors = self._choice_errors(pairs, target)
        if self.setup.action_features and self.settings.ties:
            # On a grid many choices give the very same move, so any that ties with the winner is right.
            wrong = errors > errors.amin(1, keepdim=True) + TIE
            each = logits.logsumexp(1) - logits.masked_fill(wrong, -torch.inf).logsumexp(1)
        else:
            each = cross_entropy(logits, errors.argmin(1), reduction="none")
        return (each * seen).view(len(window.slots), -1).mean(1)

    def _compete(self, data: Data) -> None:
        settings = self.settings
        optimizer = adam(self.mechanisms.parameters())
        windows = max(1, settings.batch // (self.setup.horizon * self.setup.objects))
        wins = torch.zeros(self.mechanisms.count, device=self.setup.device)

        def loss(step: int) -> Tensor:
            with torch.no_grad():  # COMET never tunes its perception.
                window = data.sample(windows, self.horizon + 1)
            if step < settings.warm_start:
                return self.warm_start_loss(window)
            if settings.reset and step % RESET_EVERY == 0 and step < RESET_UNTIL * settings.steps:
                reset_idle(self.mechanisms.parameters(), wins, optimizer)
            value, won = self.competition_loss(window)
            wins.add_(won)
            return value

        stage = Stage("competition_loss", self, self.setup, data, counters=[wins])
        train(optimizer, loss, settings.steps, settings.rate, stage)

    def _compose(self, data: Data, steps: int) -> None:
        settings = self.settings
        frames = min(self.horizon, settings.label_horizon) + 1
        replay = Replay(
            data, settings.adapt_batch, frames, settings.replay if self.setup.action_features else 0
        )
        optimizer = adam(self.confidence.parameters())
        stage = Stage("composition_loss", self, self.setup, data, replay)
        train(optimizer, lambda step: replay.mean(self.composition_losses), steps, settings.adapt_rate, stage)

    @torch.no_grad()
    def _examples(self, window: Window) -> tuple[Tensor, Tensor, Tensor]:
        """For each object of each window: its pairs (n, steps, contexts, inputs), what it must predict
        (n, steps, outputs), and whether it stays in the frame."""
        now, then = window.slots[:, :-1], window.slots[:, 1:]
        target = self.motion.in_units(then - coast(now, self.setup.roles))
        pairs, target = (
            each.transpose(1, 2).flatten(0, 1) for each in (self._pairs(now, window.actions), target)
        )
        return pairs, target, window.visible.all(1).flatten()

    @torch.no_grad()
    def _choice_errors(self, pairs: Tensor, target: Tensor) -> Tensor:
        """(n, choices), where a choice is mechanism × contexts + context."""
        return self._errors(pairs, target).flatten(1)

    def _pairs(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.motion.pairs(with_action(slots, action))

    def _errors(self, pairs: Tensor, target: Tensor) -> Tensor:
        """(n, mechanisms, contexts): the Euclidean error, averaged over the window."""
        outputs = self.mechanisms(take(pairs, self.mechanism_inputs))
        return (outputs - target[:, :, None, None]).norm(dim=-1).mean(1).mT

    def _confidences(self, pairs: Tensor) -> Tensor:
        """Eq. 4: (..., contexts, inputs) → (..., mechanisms, contexts)."""
        return self.confidence(pairs)[..., 0].mT
