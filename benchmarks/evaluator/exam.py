"""Defines an exam, which is how the protocol `adaptation` scores one shift."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor

from benchmarks.evaluator.predictor import Predictor
from benchmarks.evaluator.scores import Scores
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.tasks import Budget
from envgen.errors import InputError


class Exam(ABC):
    """An exam shows a model more and more episodes of an unseen environment, and scores it after each."""

    scored: PerceivedEpisodes
    sizes: list[int]
    """The numbers of episodes that a model adapts on."""
    most_episodes: int
    """How many episodes of an environment there are to adapt on."""
    skipped_episodes = 0
    """How many of the scored split's episodes are too short to be scored."""

    def __init__(self, perception: Perception, budget: Budget, shift: str, held_out: bool, seed: int) -> None:
        """`shift` is empty in data without shifts. Unless `held_out`, no eval file may be opened."""
        self.perception, self.budget, self.shift = perception, budget, shift
        self.held_out, self.seed = held_out, seed
        self.adapt_split, self.eval_split = (f"{use}-{shift}" if shift else use for use in ("adapt", "eval"))
        self.unseen = PerceivedEpisodes(perception, self.adapt_split)

    @abstractmethod
    def before_adapting(self, predictor: Predictor, only: str | None) -> Scores:
        """Returns the scores of the model as training left it."""

    @abstractmethod
    def after_adapting(self, as_trained: Callable[[], Model], scores: Scores, only: str | None) -> None:
        """Adds the scores after each adaptation. `as_trained` returns the model as training left it."""

    @abstractmethod
    def repeat_first(self, model: Model) -> Tensor:
        """Does the first adaptation again, and returns what `after_adapting` kept as `first_answers`."""

    def _sizes_within(self, available: int) -> list[int]:
        """Returns the numbers of episodes to adapt on, given how many episodes an environment has."""
        budget, domain = self.budget, self.perception.dataset.domain
        sizes = budget.shift_sizes if self.shift else budget.adaptation_sizes
        if not budget.sizes_are_the_tasks:
            sizes = domain.adaptation_sizes or sizes
        elif max(sizes) > available:
            halved = "" if self.held_out else ", since --split val keeps half of them for scoring"
            raise InputError(
                f"adaptation_sizes asks for {max(sizes):,} episodes, and {self.adapt_split}.h5 has "
                f"{available:,} to adapt on{halved}. Raise the option eval_episodes."
            )
        if min(sizes) > available:
            raise InputError(
                f"{self.adapt_split}.h5 has too few episodes with a moving object in the frame. A run needs "
                f"{min(sizes) * (1 if self.held_out else 2)}. Use data with more --eval-episodes."
            )
        return [size for size in sizes if size <= available]
