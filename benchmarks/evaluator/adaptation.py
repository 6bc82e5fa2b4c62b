"""Carries out the protocol `adaptation`, which scores a model after it adapts to an unseen environment."""

from collections.abc import Callable

from benchmarks.evaluator.mechanisms import DISENTANGLEMENT
from benchmarks.evaluator.predictor import Predictor
from benchmarks.evaluator.question_exam import QuestionExam
from benchmarks.evaluator.reference_predictors import predictor_for
from benchmarks.evaluator.rollout_exam import RolloutExam
from benchmarks.evaluator.scorer import Case, run_scorers, scorers_for
from benchmarks.evaluator.scores import Scores
from benchmarks.evaluator.trained_start import Restart, TrainedStart
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.tasks import Budget
from envgen.progress import progress
from leaderboard.records.metrics import AFTER_ADAPTING, VAL, at_size, of_shift

ON_TRAINING_ENVIRONMENTS = [DISENTANGLEMENT]


class Adaptation:
    """Gives a trained model one exam for each shift, and averages the scores."""

    def __init__(self, perception: Perception, budget: Budget, split: str, seed: int) -> None:
        self.perception, self.budget = perception, budget
        self.val, domain = PerceivedEpisodes(perception, "val"), perception.dataset.domain
        tuning, self._questions = domain.shift_names(tuning=True), domain.layout.questions
        names = (tuning if split == "val" else []) or domain.shift_names(tuning=False) or [""]
        each, held_out = budget.shared_by(len(names)), split == "eval" or bool(tuning)
        exam = QuestionExam if self._questions else RolloutExam
        self.exams = {name: exam(perception, each, name, held_out, seed) for name in names}
        self.scored = {name: exam.scored for name, exam in self.exams.items()}
        also_tuning = tuning if self._questions and split == "eval" else []
        self._val_exams = [exam(perception, each, name, held_out, seed) for name in also_tuning]

    def score(self, model: Model, only: str | None = None, restart: Restart | None = None) -> Scores:
        """Returns the model's scores. `only` names the one metric that is needed, which saves time."""
        with progress("Shifts scored", len(self.exams) + len(self._val_exams)) as advance:
            return self._score(model, only, restart, advance)

    def _score(
        self, model: Model, only: str | None, restart: Restart | None, advance: Callable[[], None]
    ) -> Scores:
        as_trained = self.resetter(model, restart)
        as_trained.check_rebuilt(self.val)
        scores, predictor = Scores(), self.unadapted(model)
        case = Case(predictor, self.val, self.budget)
        scores.include(run_scorers(scorers_for(ON_TRAINING_ENVIRONMENTS, only), case))
        parts = {name: exam.before_adapting(predictor, only) for name, exam in self.exams.items()}
        if not all("zero_shot_error" in part.metrics for part in parts.values()):
            for part in parts.values():
                part.leave_out(("zero_shot_error",))
        for name, exam in self.exams.items():
            exam.after_adapting(as_trained, parts[name], only)
            scores.unreadable = scores.unreadable or parts[name].unreadable
            advance()
        if scores.unreadable:  # A mean over the environments that happen to be readable would flatter.
            for part in parts.values():
                part.leave_out(("adaptation", "rollout_error"))
        scores.add_means(list(parts.values()))
        scores.add_shifts(parts)
        _add_accuracies_by_size(scores, parts)
        scores.samples["skipped_episodes"] = sum(exam.skipped_episodes for exam in self.exams.values())
        if only is None:
            scores.include(self._on_tuning_shifts(as_trained), VAL)
        first = next(iter(self.exams))
        if (answers := parts[first].first_answers) is not None:
            scores.leak = as_trained.leak(self.exams[first], answers)
        return scores

    def unadapted(self, model: Model) -> Predictor:
        """Returns the predictor of a model as training left it."""
        # States need no probe, which saves reading the training split again.
        probed = PerceivedEpisodes(self.perception, "train") if self.perception.from_images else self.val
        return predictor_for(model, probed)

    def resetter(self, model: Model, restart: Restart | None) -> TrainedStart:
        """Returns a function that gives the model as it is now, however it has adapted since.

        Where a model meets many worlds, each adaptation gets a new one. Elsewhere the model is kept, so its
        `adapt` may use whatever `fit` has attached to it.
        """
        restart = restart or Restart()
        return TrainedStart(model, restart.rebuild if self._questions else None, restart.clear_scratch)

    def prepare(self, model: Model, shift: str) -> Predictor:
        """Adapts a trained model on the most episodes of a shift's one environment."""
        exam = self.exams[shift]
        assert isinstance(exam, RolloutExam)
        return exam.adapt(model, exam.draws(max(exam.sizes))[0])

    def _on_tuning_shifts(self, as_trained: Callable[[], Model]) -> Scores:
        scores, parts = Scores(), [Scores() for _ in self._val_exams]
        for exam, part in zip(self._val_exams, parts, strict=True):
            exam.after_adapting(as_trained, part, None)
        scores.add_means(parts)
        return scores


def _add_accuracies_by_size(scores: Scores, parts: dict[str, Scores]) -> None:
    """Adds each point of an accuracy's curve as a metric, and each shift's own curve."""
    for metric in (name for name in AFTER_ADAPTING if name in scores.curves):
        for size, accuracy in scores.curves[metric].items():
            scores.add(at_size(metric, size), accuracy, scores.samples[metric])
        scores.curves |= {of_shift(metric, name): part.curves[metric] for name, part in parts.items() if name}
