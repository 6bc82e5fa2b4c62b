"""Takes a model through a run's life on one task: building, learning, saving and loading."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from torch import Tensor

from benchmarks.checking.strict_calls import Fault, answers, check_order
from benchmarks.data.windows import Tally
from benchmarks.evaluator.learning import learn_from
from benchmarks.evaluator.model_state import check_savable, copied_state
from benchmarks.evaluator.randomness import seeded
from benchmarks.evaluator.trained_start import NOT_RESTORED
from benchmarks.model import Diverged, Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.runs.building import build, setup_for
from benchmarks.runs.model_class import ModelClass
from benchmarks.runs.training_log import TrainingLog
from envgen.errors import InputError
from envgen.progress import progress

MAX_BATCHES = 60
SEED = 0

UNSEEDED = (
    "Two runs with one seed differ. Draw from the global generators of torch, numpy and random, which are "
    "seeded for you, or seed your own with setup.seed. Keep nothing in a class variable or a global."
)
NOT_UNDONE = (
    "load_state_dict() does not undo adapt() or predict(). "
    "Keep nothing between calls, such as an optimiser, outside state_dict()."
)
CUT_SHORT = (
    f"Learning was stopped after {MAX_BATCHES} batches, which may be the cause. "
    "Train for fewer steps at the budget smoke."
)
UNREPEATED = (UNSEEDED, NOT_RESTORED, NOT_UNDONE, CUT_SHORT)
"""The faults that are reported when training twice gives two results."""


class _Enough(BaseException):
    """Ends a training that goes on too long. It is no Exception, which a training loop might catch."""


class _BatchLimit(Tally):
    """Stops a model that draws more batches than a quick check allows."""

    batches = 0

    def before_batch(self) -> None:
        if self.batches == MAX_BATCHES:
            raise _Enough
        self.batches += 1


def _unseen_and_shown(perception: Perception) -> tuple[PerceivedEpisodes, PerceivedEpisodes]:
    """Returns the episodes of an adapt file, and those of them that the model adapts on."""
    domain = perception.dataset.domain
    splits = [split for split in perception.dataset.splits if split.startswith("adapt")]
    if not domain.layout.questions:  # The last file is of the tuning environments, where the data has any.
        unseen = PerceivedEpisodes(perception, splits[-1])
        return unseen, unseen
    # A model is likeliest to fail on the largest boards, with the fewest episodes of one world.
    unseen = max((PerceivedEpisodes(perception, split) for split in splits), key=lambda e: e.order.shape[1])
    of_one_world = unseen.episode[unseen.environment == 0].unique().numpy()
    return unseen, unseen.subset(of_one_world[: min(domain.adaptation_sizes)])


class Trial:
    def __init__(
        self,
        model_class: ModelClass,
        perception: Perception,
        settings: Mapping[str, Any],
        adapts: bool,
        folder: Path,
    ) -> None:
        """`folder` is an empty one, for the scratch folders of the models that are built."""
        self.folder = folder
        self.model_class, self.perception, self.settings = model_class, perception, settings
        self.train = PerceivedEpisodes(perception, "train")
        self.unseen: PerceivedEpisodes | None = None
        self.shown: PerceivedEpisodes | None = None
        if adapts:
            self.unseen, self.shown = _unseen_and_shown(perception)
        self.found: list[str] = []
        self.cut_short = False
        self._logs: dict[int, TrainingLog] = {}

    def faults(self) -> list[str]:
        with self._noting(), progress("Models checked", 3, brief=True) as advance:
            model = self._trained()
            check_savable(model.state_dict())
            trained = copied_state(model)
            expected = self._outcome(model, examine_encoder=True)
            advance()
            with self._noting():
                if not self._same(self._outcome(self._trained()), expected):
                    raise Fault(UNSEEDED)
            advance()
            with self._noting():
                self._check_loading(model, trained, expected)
            advance()
            if self.perception.image:
                check_order(self.train)
        if self.found and self.cut_short:
            self.found.append(CUT_SHORT)
        return self.found

    def _check_loading(self, adapted: Model, trained: dict[str, Any], expected: Tensor) -> None:
        fresh = self._built()
        fresh.load_state_dict(deepcopy(trained))
        if self.found:
            return  # A model that does not repeat itself would fail these for no new reason.
        if not self._same(self._outcome(fresh), expected):
            raise Fault(NOT_RESTORED)
        adapted.load_state_dict(deepcopy(trained))
        if not self._same(self._outcome(adapted), expected):
            raise Fault(NOT_UNDONE)

    def _same(self, first: Tensor, second: Tensor) -> bool:
        # A GPU may add in another order each time.
        tolerance = 1e-6 if self.perception.device.type == "cpu" else 1e-3
        return first.shape == second.shape and first.allclose(second, rtol=tolerance, atol=tolerance)

    def _built(self) -> Model:
        training_log, adapts = TrainingLog(Path(mkdtemp(dir=self.folder))), self.unseen is not None
        model = build(
            self.model_class.model_type,
            setup_for(
                self.train,
                "smoke",
                self.settings,
                SEED,
                adapts,
                training_log,
                self.model_class.uses_symbols,
            ),
        )
        self._logs[id(model)] = training_log
        return model

    def _trained(self) -> Model:
        model = self._built()
        with self._logs[id(model)].training():
            self._learn(model, "fit", self.train)
        return model

    def _outcome(self, model: Model, examine_encoder: bool = False) -> Tensor:
        """Returns the model's predictions as a run would score them, after adapting if the task does."""
        episodes = self.unseen or self.train
        objects, trained_on = episodes.order.shape[1], self.train.order.shape[1]
        try:
            with seeded(model, SEED):
                if self.shown:
                    self._logs[id(model)].begin_adaptation()
                    self._learn(model, "adapt", self.shown)
                return answers(model, episodes, examine_encoder)
        except Exception as error:
            if objects != trained_on:
                error.add_note(
                    f"These scenes have {objects} objects, and those of training had {trained_on}."
                )
            raise

    def _learn(self, model: Model, method: str, episodes: PerceivedEpisodes) -> None:
        data = self.perception.windows(episodes, SEED)
        data.drawn = _BatchLimit()
        try:
            learn_from(model, method, data, SEED)
        except _Enough:
            self.cut_short = True

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except (Fault, Diverged, InputError) as error:
            cause = f"It diverged: {error}" if isinstance(error, Diverged) else str(error)
            self.found.append("\n".join([cause, *getattr(error, "__notes__", ())]))
        except (Exception, SystemExit) as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals.get("__name__") not in self.model_class.modules:
                frames = frames.tb_next
            lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
            self.found.append("".join(lines).rstrip())
