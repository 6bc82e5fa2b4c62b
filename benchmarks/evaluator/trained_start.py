"""Starts each adaptation from the model that training left, and notices a model that defeats this."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

from torch import Tensor

from benchmarks.evaluator.caller import agree
from benchmarks.evaluator.exam import Exam
from benchmarks.evaluator.model_state import copied_state
from benchmarks.evaluator.object_graph import memory_hash
from benchmarks.evaluator.randomness import own_generators, rewinder, seeded
from benchmarks.evaluator.reference_predictors import REFERENCE_PREDICTORS, predictor_for
from benchmarks.model import Model, Setup
from benchmarks.perception.episodes import PerceivedEpisodes
from envgen.errors import InputError

CARRIED_OVER = (
    "its adaptations affect each other, through an optimiser, a list, a class variable or something else "
    "that is kept outside state_dict()"
)
NOT_RESTORED = (
    "A new model predicts otherwise after load_state_dict(). "
    "All that fit() learns must be in state_dict(): in a module, a parameter or a buffer."
)
HASHED_NUMBERS, COMPARED_FRAMES = 100_000, 8


class Restart(NamedTuple):
    """What a run offers its evaluator, so that each adaptation starts afresh."""

    rebuild: Callable[[], Model] | None = None
    """Returns a new model that has not learned."""
    clear_scratch: Callable[[], None] = lambda: None
    """Takes the files of `fit` and of other adaptations out of `setup.scratch`."""


class TrainedStart:
    """Calling this gives the model as it was when this was made, however it has adapted since.

    With `rebuild`, which returns an untrained model, each call gives a new one. Otherwise the one model has
    its state and its random generators put back.
    """

    def __init__(
        self, model: Model, rebuild: Callable[[], Model] | None, clear_scratch: Callable[[], None]
    ) -> None:
        self._model, self._rebuild, self._state = model, rebuild, copied_state(model)
        self._rewind, self._clear_scratch = rewinder(own_generators(model)), clear_scratch
        self._hash: str | None = None
        """The model's hash at the first call. Predicting before that may have filled its caches."""

    def __call__(self) -> Model:
        self._rewind()
        self._clear_scratch()
        learner = self._rebuild() if self._rebuild else self._model
        learner.load_state_dict(deepcopy(self._state))
        self._hash = self._hash or self._memory()
        return learner

    def check_rebuilt(self, episodes: PerceivedEpisodes) -> None:
        """Refuses a model that would lose some of its training when it is rebuilt."""
        if not self._rebuild or type(self._model) in REFERENCE_PREDICTORS:
            return
        try:
            expected = _some_predictions(self._model, episodes)
        except Exception:  # A model need not predict before it has adapted. Scoring reports any other error.
            return
        if not agree(_some_predictions(self(), episodes), expected):
            raise InputError(NOT_RESTORED)

    def leak(self, exam: Exam, first_answers: Tensor) -> str | None:
        """Returns a leak if the exam's first adaptation ends otherwise now that the others have run.

        It is repeated only if something in the model, its class or its globals has changed for good. That
        saves time, and spares a model whose only fault is that a GPU adds in another order each time.
        """
        learner = self()
        if self._memory() == self._hash:
            return None
        repeats = agree(exam.repeat_first(learner).nan_to_num(), first_answers.nan_to_num())
        return None if repeats else CARRIED_OVER

    def _memory(self) -> str:
        return memory_hash(self._model, HASHED_NUMBERS, opaque=(Setup,))


def _some_predictions(model: Model, episodes: PerceivedEpisodes) -> Tensor:
    starts = episodes.first_steps(COMPARED_FRAMES)
    with seeded(model, 0):
        return predictor_for(model, episodes).rollout(episodes, starts, 1)
