"""COMET (Lei et al., 2024): mechanisms compete for the data, and a classifier then learns when each applies."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, elu_

from baselines.layers.motion import Motion, coast, with_action
from baselines.layers.networks import Bank
from baselines.training import COMET_PAPER, SMOKE, adam, train
from benchmarks.model import Action, Data, Setup, Window

RESET_EVERY, RESET_UNTIL = 200, 0.6
"""Idle mechanisms are looked for this often, in this first share of the steps."""
IDLE = 0.4
"""A mechanism is idle when it wins less than this much of an equal share."""
RESET_NOISE = 0.02


class Comet(nn.Module):
    version = 1
    history = 1
    default_task = ("particles", "state")
    budgets = {
        "smoke": {**SMOKE, "warm_start": 5, "compose_steps": 4},
        "paper": {**COMET_PAPER, "width": 300, "warm_start": 2_000, "compose_steps": 50_000},
    }

    @dataclass(frozen=True)
    class Settings:
        mechanisms: PositiveInt = 5
        width: PositiveInt = 64
        steps: NonNegativeInt = 5000
        batch: PositiveInt = 400
        """Transitions of one object each, drawn as windows of `horizon` steps."""
        rate: PositiveFloat = 1e-2
        warm_start: NonNegativeInt = 200
        horizon: PositiveInt | None = None
        """How many steps a winner must win. By default, the task's."""
        reset: bool = True
        compose_steps: NonNegativeInt = 3000
        """For composing on the training data, where there is nothing to adapt to."""
        adapt_steps: NonNegativeInt = 500
        adapt_batch: PositiveInt = 256
        adapt_rate: PositiveFloat = 3e-3
        label_horizon: PositiveInt = 5
        """The horizon of the winners that the classifier learns, unless `horizon` is shorter."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, self.settings = setup, self.Settings(**setup.settings)
        self.horizon = self.settings.horizon or setup.horizon
        self.motion = Motion(setup.features, setup.roles)
        inputs, width, count = (
            setup.features + setup.action_features,
            self.settings.width,
            self.settings.mechanisms,
        )
        # What never changes, such as colour, may decide when a mechanism applies but not what it does.
        seen = [*self.motion.changing, *range(setup.features, inputs)]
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
        chosen = pairs[torch.arange(len(best)), best % pairs.shape[1]][:, self.mechanism_inputs]
        output = self.mechanisms.route(chosen, best // pairs.shape[1])
        return self.motion.advance(slots[:, -1], output.unflatten(0, (len(slots), -1)))

    def candidates(self, slots: Tensor, action: Action | None) -> Tensor:
        """Eq. 1, for every mechanism and context."""
        outputs = self.mechanisms(self._pairs(slots[:, -1], action)[..., self.mechanism_inputs])
        return self.motion.advance(slots[:, -1, :, None, None], outputs.transpose(2, 3))

    def picks(self, slots: Tensor, action: Action | None) -> Tensor:
        return self._confidences(self._pairs(slots[:, -1], action)).amax(-1).argmax(-1)

    def competition_loss(self, pairs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 5, as a mean over objects and steps, and each object's winning mechanism.

        Only the winner has a gradient, so it is found without one and then run again on its own.
        """
        with torch.no_grad():
            winner = self._errors(pairs, target).flatten(1).argmin(1)
        mechanism, context = winner // pairs.shape[2], winner % pairs.shape[2]
        chosen = pairs[torch.arange(len(pairs)), :, context][..., self.mechanism_inputs]
        return (self.mechanisms.route(chosen, mechanism) - target).norm(dim=-1).mean(), mechanism

    def composition_loss(self, pairs: Tensor, target: Tensor) -> Tensor:
        """The negative log-likelihood of each window's winner, given its first frame (§3.3)."""
        with torch.no_grad():
            winner = self._errors(pairs, target).flatten(1).argmin(1)
        return cross_entropy(self._confidences(pairs[:, 0]).flatten(1), winner)

    def _compete(self, data: Data) -> None:
        settings = self.settings
        optimizer = adam(self.mechanisms.parameters())
        wins = torch.zeros(settings.mechanisms, device=self.setup.device)

        def loss(step: int) -> Tensor:
            pairs, target = self._examples(data, max(1, settings.batch // self.horizon), self.horizon)
            if step < settings.warm_start:
                return self._errors(pairs, target).mean()
            if settings.reset and step % RESET_EVERY == 0 and step < RESET_UNTIL * settings.steps:
                self._reset_idle(wins, optimizer)
            value, winners = self.competition_loss(pairs, target)
            wins.add_(winners.bincount(minlength=len(wins)))
            return value

        train(optimizer, loss, settings.steps, settings.rate)

    def _compose(self, data: Data, steps: int) -> None:
        settings = self.settings
        horizon = min(self.horizon, settings.label_horizon)

        def loss(step: int) -> Tensor:
            return self.composition_loss(*self._examples(data, settings.adapt_batch, horizon))

        train(adam(self.confidence.parameters()), loss, steps, settings.adapt_rate)

    @torch.no_grad()
    def _reset_idle(self, wins: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """The idlest mechanism, if it is idle, becomes a noisy copy of the busiest, Adam's moments and all."""
        idlest, busiest = wins.argmin(), wins.argmax()
        if wins[idlest] < IDLE * wins.mean():
            for parameter in self.mechanisms.parameters():
                parameter[idlest] = parameter[busiest] + RESET_NOISE * torch.randn_like(parameter[busiest])
                for moment in ("exp_avg", "exp_avg_sq"):
                    optimizer.state[parameter][moment][idlest] = optimizer.state[parameter][moment][busiest]
        wins.zero_()

    @torch.no_grad()
    def _examples(self, data: Data, count: int, horizon: int) -> tuple[Tensor, Tensor]:
        """About `count` objects' windows: their pairs (n, steps, contexts, inputs) and what to predict."""
        return self.examples(data.sample(max(1, count // self.setup.objects), horizon + 1))

    def examples(self, window: Window) -> tuple[Tensor, Tensor]:
        now, then = window.slots[:, :-1], window.slots[:, 1:]
        target = self.motion.in_units(then - coast(now, self.setup.roles))
        seen = window.visible.all(1)
        seen |= ~seen.any()  # A batch must not be empty.
        return self._pairs(now, window.actions).transpose(1, 2)[seen], target.transpose(1, 2)[seen]

    def _pairs(self, slots: Tensor, action: Action | None) -> Tensor:
        return self.motion.pairs(with_action(slots, action))

    def _errors(self, pairs: Tensor, target: Tensor) -> Tensor:
        """(n, mechanisms, contexts): the Euclidean error, averaged over the window."""
        outputs = self.mechanisms(pairs[..., self.mechanism_inputs])
        return (outputs - target[:, :, None, None]).norm(dim=-1).mean(1).mT

    def _confidences(self, pairs: Tensor) -> Tensor:
        """Eq. 4: (..., contexts, inputs) → (..., mechanisms, contexts)."""
        return self.confidence(pairs)[..., 0].mT
