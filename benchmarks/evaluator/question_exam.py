"""Scores questions in each of a shift's many worlds. A question is a single step on a fresh board."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from benchmarks.evaluator.answer_choices import AnswerChoices
from benchmarks.evaluator.exam import Exam
from benchmarks.evaluator.learning import learn_from
from benchmarks.evaluator.predictor import Predictor, in_right_cells
from benchmarks.evaluator.probe_scores import score_probe
from benchmarks.evaluator.reference_predictors import predictor_for
from benchmarks.evaluator.scores import Scores
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.tasks import Budget
from envgen.progress import progress

ACCURACY, CHOICE = "adaptation_accuracy", "adaptation_choice_accuracy"


class QuestionExam(Exam):
    """Each world is adapted to separately. The episodes of a larger size include those of a smaller one."""

    def __init__(self, perception: Perception, budget: Budget, shift: str, held_out: bool, seed: int) -> None:
        super().__init__(perception, budget, shift, held_out, seed)
        self.scored, rng = PerceivedEpisodes(perception, self.eval_split), np.random.default_rng(seed)
        self.worlds = range(len(self.unseen.names.environments))
        self._pools = [
            rng.permutation(self.unseen.episode[_first_frames(self.unseen, world)].numpy())
            for world in self.worlds
        ]
        self.most_episodes = min(map(len, self._pools))
        self.sizes = self._sizes_within(self.most_episodes)

    def shown(self, world: int, size: int) -> PerceivedEpisodes:
        """Returns the episodes of a world that a model adapts on."""
        return self.unseen.subset(self._pools[world][:size])

    def questions(self, world: int) -> Tensor:
        """Returns the frames of `scored` that a model is asked about in this world."""
        most = None if self.perception.slots_are_objects else self.budget.pixel_questions
        return _first_frames(self.scored, world)[:most]

    def adapt(self, model: Model, world: int, size: int) -> Predictor:
        # The perception's own weights stay fixed, since they would carry one world over to the next.
        shown = self.shown(world, size)
        learn_from(model, "adapt", self.perception.frozen_windows(shown, self.seed), self.seed)
        return predictor_for(model, shown, slots_changed=not self.perception.slots_are_objects)

    def answers(self, model: Model, world: int, size: int) -> Tensor:
        """Adapts the model, and returns a rollout of one step from each of the world's questions."""
        return self.adapt(model, world, size).rollout(self.scored, self.questions(world), 1)

    def before_adapting(self, predictor: Predictor, only: str | None) -> Scores:
        """Returns only the perception's own scores, since no world can be known before adapting."""
        scores, perception = Scores(), self.perception
        if perception.from_images and perception.slots_are_objects:
            score_probe(self.scored, self.budget, scores)
            for name, (value, samples) in perception.report(self.eval_split).items():
                scores.add(name, value, samples)
        return scores

    def after_adapting(self, as_trained: Callable[[], Model], scores: Scores, only: str | None) -> None:
        right: dict[str, dict[int, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
        with progress(f"Adapting to the worlds of {self.shift}", len(self.worlds)) as advance:
            for world in self.worlds:
                asked = self.questions(world)
                choices = AnswerChoices(self.scored, asked) if only != ACCURACY else None
                for size in self.sizes:
                    predicted = self.answers(as_trained(), world, size)[:, 0]
                    if scores.first_answers is None:
                        scores.first_answers = predicted
                    if self.perception.slots_are_objects:
                        right[ACCURACY][size].append(in_right_cells(self.scored, predicted, asked + 1).all(1))
                    if choices:
                        right[CHOICE][size].append(choices.share_right(predicted))
                advance(1)
        for metric, by_size in right.items():
            curve = {size: float(torch.cat(answers).double().mean()) for size, answers in by_size.items()}
            scores.add_with_curve(metric, curve, sum(map(len, by_size[self.sizes[0]])))

    def repeat_first(self, model: Model) -> Tensor:
        return self.answers(model, 0, self.sizes[0])[:, 0]


def _first_frames(episodes: PerceivedEpisodes, world: int) -> Tensor:
    return ((episodes.step == 0) & (episodes.environment == world)).nonzero()[:, 0]
