"""Scores rollouts in one unseen environment, as on particles, traffic and hockey."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.data.windows import window_starts
from benchmarks.evaluator.exam import Exam
from benchmarks.evaluator.image_scores import IMAGES
from benchmarks.evaluator.learning import learn
from benchmarks.evaluator.mechanisms import ORACLE, PICKS
from benchmarks.evaluator.predictor import Predictor
from benchmarks.evaluator.probe_scores import score_probe
from benchmarks.evaluator.reference_predictors import predictor_for
from benchmarks.evaluator.rollouts import (
    ZERO_SHOT,
    next_board_is_right,
    rollout_errors,
    rollout_starts,
)
from benchmarks.evaluator.scorer import Case, run_scorers, scorers_for
from benchmarks.evaluator.scores import Scores
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.tasks import Budget
from envgen.domain import Ints
from envgen.progress import progress

BEFORE_ADAPTING = [ORACLE, ZERO_SHOT]
ON_THE_MOST_EPISODES = [PICKS, IMAGES]

FEW_EPISODES, DRAWS = 5, 3
"""Which episodes are drawn matters most when they are few, so up to that size several draws are averaged."""


class RolloutExam(Exam):
    """Unless the exam is `held_out`, it scores the episodes of the adapt file that are not adapted on."""

    def __init__(self, perception: Perception, budget: Budget, shift: str, held_out: bool, seed: int) -> None:
        super().__init__(perception, budget, shift, held_out, seed)
        unseen, steps = self.unseen, budget.horizon
        starts = window_starts(unseen.remaining, steps + 1)
        moving = (unseen.scorable[starts] & unseen.scorable[starts + 1]).any(1)
        pool = np.random.default_rng(seed).permutation(unseen.episode[starts[moving]].unique().numpy())
        available = len(pool) if held_out else len(pool) // 2
        self._pool, self.sizes = pool[:available], self._sizes_within(available)
        used = max(size * len(self.draws(size)) for size in self.sizes)
        self._pool = self._pool if held_out else pool[:used]
        self.most_episodes = len(self._pool)
        self.scored = (
            PerceivedEpisodes(perception, self.eval_split) if held_out else unseen.subset(pool[used:])
        )
        self.probed = unseen if held_out else unseen.subset(pool[:used])
        """A probe is the evaluator's instrument, so it learns from all that is not scored, however few
        episodes the model gets."""
        self.starts = rollout_starts(self.scored, budget.windows, steps=steps)
        self.all_starts = rollout_starts(self.scored, budget.windows, all_events=True, steps=steps)
        self.skipped_episodes = self.scored.count_shorter(steps + 1)

    def draws(self, size: int) -> list[Ints]:
        """Returns the sets of so many episodes that a model adapts on, one set at a time."""
        # Several environments are already several samples.
        count = min(DRAWS if size <= FEW_EPISODES and not self.shift else 1, len(self._pool) // size)
        return np.split(self._pool[: count * size], count)

    def adapt(self, model: Model, draw: Ints) -> Predictor:
        learn(model, "adapt", self.unseen.subset(draw), self.seed)
        self.scored.forget_slots()
        return predictor_for(model, self.probed)

    def before_adapting(self, predictor: Predictor, only: str | None) -> Scores:
        return run_scorers(scorers_for(BEFORE_ADAPTING, only), Case(predictor, self.scored, self.budget))

    def after_adapting(self, as_trained: Callable[[], Model], scores: Scores, only: str | None) -> None:
        case = Case(
            self._score_each_size(as_trained, scores), self.scored, self.budget, not scores.unreadable
        )
        scores.include(run_scorers(scorers_for(ON_THE_MOST_EPISODES, only), case))

    def repeat_first(self, model: Model) -> Tensor:
        predictor = self.adapt(model, self.draws(self.sizes[0])[0])
        return rollout_errors(predictor, self.scored, self.starts, steps=self.budget.horizon)

    def _score_each_size(self, as_trained: Callable[[], Model], scores: Scores) -> Predictor:
        """Adds the adaptation curves, and returns the predictor that has adapted on the most episodes."""
        scored, starts, all_starts = self.scored, self.starts, self.all_starts
        errors_at = partial(rollout_errors, steps=self.budget.horizon)
        curve, accuracies, with_all_events = {}, dict[int, float](), []
        with progress("Adapting", sum(len(self.draws(size)) for size in self.sizes)) as advance:
            for size in self.sizes:
                errors, all_errors, right = [], [], []
                for draw in self.draws(size):
                    predictor = self.adapt(as_trained(), draw)
                    if self.perception.from_images and (doubt := score_probe(scored, self.budget, scores)):
                        scores.unreadable = f"{doubt} That is after adapting on {size} of the episodes."
                        most = max(self.sizes)
                        return predictor if size == most else self.adapt(as_trained(), self.draws(most)[-1])
                    errors.append(errors_at(predictor, scored, starts))
                    if scores.first_answers is None:
                        scores.first_answers = errors[0]
                    if scored.dataset.domain.layout.unscored_events:
                        all_errors.append(errors_at(predictor, scored, all_starts, all_events=True))
                    if scored.action_id is not None:
                        right.append(next_board_is_right(predictor, scored, starts))
                    advance(1)
                curve[size] = float(torch.cat(errors)[:, -1].mean())
                with_all_events += [float(torch.cat(all_errors)[:, -1].mean())] if all_errors else []
                accuracies |= {size: float(torch.cat(right).double().mean())} if right else {}
        scores.add_with_curve("adaptation_error", curve, len(starts), "adaptation")
        scores.add_curve("rollout_error", torch.cat(errors))
        if accuracies:
            scores.add_with_curve("adaptation_accuracy", accuracies, len(starts))
        if with_all_events:
            scores.add("adaptation_error_all_events", float(np.mean(with_all_events)), len(all_starts))
        return predictor
