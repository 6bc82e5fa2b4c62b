"""Carries out the protocol `transitions`, which scores a trained model without letting it adapt."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.evaluator.accuracy import ACCURACY, scored_steps
from benchmarks.evaluator.choice_accuracy import CHOICES
from benchmarks.evaluator.goal_success import GOALS
from benchmarks.evaluator.greedy_planning import PLANNING
from benchmarks.evaluator.image_scores import IMAGES
from benchmarks.evaluator.predictor import Predictor
from benchmarks.evaluator.probe_scores import score_probe
from benchmarks.evaluator.ranks import RANKS
from benchmarks.evaluator.reference_predictors import predictor_for
from benchmarks.evaluator.scorer import Case, run_scorers, scorers_for
from benchmarks.evaluator.scores import Scores
from benchmarks.evaluator.trained_start import Restart
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.tasks import Budget
from envgen.errors import InputError
from envgen.progress import progress
from leaderboard.records.metrics import BY_EVENT, CHOICE_BY_EVENT, VAL

SCORES = [ACCURACY, CHOICES, RANKS, PLANNING, IMAGES, GOALS]


class Transitions:
    """Scores a model on new episodes of the training compositions and, unless tuning, on held-out ones."""

    def __init__(self, perception: Perception, budget: Budget, split: str, seed: int) -> None:
        self.perception, self.budget = perception, budget
        self.val = PerceivedEpisodes(perception, "val")
        shifts = perception.dataset.domain.shift_names(tuning=split == "val")
        self.scored = {name: PerceivedEpisodes(perception, f"eval-{name}") for name in shifts} or {
            "": self.val if split == "val" else PerceivedEpisodes(perception, "eval")
        }
        """The scored episodes by their shift's name. Without shifts, the one name is empty."""
        for episodes in self.scored.values():
            if not scored_steps(episodes).any():
                raise InputError(
                    f"{episodes.split}.h5 has no novel step to score. "
                    "Use data with more --eval-episodes or --steps."
                )

    def score(self, model: Model, only: str | None = None, restart: Restart | None = None) -> Scores:
        """Returns the model's scores. If `only` names a metric, the scorers of other metrics are skipped."""
        with progress("Splits scored", len({self.val, *self.scored.values()})) as advance:
            return self._score(model, only, advance)

    def _score(self, model: Model, only: str | None, advance: Callable[[], None]) -> Scores:
        predictor, scores, listed = self.prepare(model, ""), Scores(), scorers_for(SCORES, only)
        parts, each = {name: Scores() for name in self.scored}, self.budget.shared_by(len(self.scored))
        also_val = self.val not in self.scored.values()
        if self.perception.from_images and any("positions" in scorer.needs for scorer in listed):
            failures = [score_probe(episodes, each, parts[name]) for name, episodes in self.scored.items()]
            failures += [score_probe(self.val, each, Scores())] if also_val else []
            scores.unreadable = next(filter(None, failures), None)
        for number, (name, episodes) in enumerate(self.scored.items()):
            case = Case(predictor, episodes, each, not scores.unreadable, needs_sheet=number == 0)
            parts[name].include(run_scorers(listed, case))
            advance()
        by_event = [stem + event for stem in (BY_EVENT, CHOICE_BY_EVENT) for event in self.val.names.event]
        scores.add_means(list(parts.values()), pooled=["accuracy", *by_event])
        scores.add_shifts(parts)
        if also_val:
            # A rank depends on the number of states that are ranked, so `val` gets as many as one shift.
            budget = replace(self.budget, transitions=each.transitions)
            listed = [score for score in listed if score.also_on_val]
            scores.include(run_scorers(listed, Case(predictor, self.val, budget, not scores.unreadable)), VAL)
        return scores

    def prepare(self, model: Model, shift: str) -> Predictor:
        """Returns the model's predictor for a shift. The model stays as training left it."""
        return predictor_for(model, PerceivedEpisodes(self.perception, "train"))
