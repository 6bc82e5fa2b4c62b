"""Scores a run's trained model with the evaluator of its protocol."""

import logging
from dataclasses import replace

import numpy as np

from benchmarks.evaluator.randomness import seeded
from benchmarks.evaluator.registry import EVALUATORS, Evaluator
from benchmarks.evaluator.scores import Scores
from benchmarks.evaluator.trained_start import Restart
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.tasks import BUDGETS, Budget
from envgen.errors import InputError
from leaderboard.record import Identity
from leaderboard.records.metrics import declared

log = logging.getLogger(__name__)

LARGEST_REUSED_BYTES = 31 * 2**20


def evaluator_for(run: Identity, perception: Perception) -> Evaluator:
    """Returns the run's evaluator. It refuses data that cannot be scored, so it is made before training."""
    return EVALUATORS[run.protocol](perception, budget_of(run), run.split, run.seed)


def budget_of(run: Identity) -> Budget:
    """Returns the run's budget, with the horizon and the sizes that its task file has chosen."""
    budget, sizes = BUDGETS[run.budget], tuple(run.adaptation_sizes)
    budget = replace(budget, horizon=run.horizon or budget.horizon)
    if sizes:
        budget = replace(budget, adaptation_sizes=sizes, shift_sizes=sizes, sizes_are_the_tasks=True)
    return budget


def score(run: Identity, evaluator: Evaluator, model: Model, restart: Restart) -> Scores:
    log.info("Scoring on the %s split", run.split)
    # Once glibc has freed a block this large, it keeps freed memory and does not fetch it for every batch.
    np.empty(LARGEST_REUSED_BYTES, np.uint8)
    with seeded(model, run.seed):
        scores, headline = evaluator.score(model, restart=restart), run.headline.metric
    if headline not in scores.metrics and not (scores.unreadable and declared(headline).needs_positions):
        raise InputError(
            f"This model's encodings are too large or too many for {headline}. Declare another headline "
            "in the task's file."
        )
    return scores
