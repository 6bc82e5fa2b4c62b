"""The second step of a run: scoring a trained model. It needs only the weights and the data."""

import logging
from dataclasses import replace

from benchmarks.evaluator import EVALUATORS, Evaluator
from benchmarks.evaluator.scores import Scores
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.randomness import seed_everything
from benchmarks.tasks import BUDGETS
from envgen.errors import InputError
from leaderboard.record import Identity
from leaderboard.records.metrics import declared

log = logging.getLogger(__name__)


def evaluator_for(run: Identity, perception: Perception) -> Evaluator:
    """Making it checks that the data can be scored, so it is made before any time goes into training."""
    budget, sizes = BUDGETS[run.budget], tuple(run.adaptation_sizes)
    if sizes and run.budget != "smoke":  # A smoke run has few episodes, whatever its task asks for.
        budget = replace(budget, adaptation_sizes=sizes, shift_sizes=sizes)
    return EVALUATORS[run.protocol](perception, budget, run.split, run.seed)


def score(
    run: Identity, evaluator: Evaluator, model: Model, trained_on: PerceivedEpisodes, headline: str
) -> Scores:
    log.info("Scoring on the %s split", run.split)
    seed_everything(run.seed)  # A model that samples must score the same from its checkpoint.
    trained_on.perception.follow(model, trained_on)
    scores = evaluator.score(model)
    if headline not in scores.metrics and not (scores.unreadable and declared(headline).needs_positions):
        raise InputError(
            f"This model's encodings are too large or too many for {headline}. Declare another headline "
            "in the task's file."
        )
    return scores
