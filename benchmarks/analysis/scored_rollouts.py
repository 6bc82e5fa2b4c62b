"""Asks a trained model about the steps that the evaluator scores, after the evaluator's adaptations."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from benchmarks.analysis.prediction_rows import Rollouts, as_table
from benchmarks.evaluator.accuracy import accuracy_starts, steps_by_event
from benchmarks.evaluator.adaptation import Adaptation
from benchmarks.evaluator.answer_choices import AnswerChoices
from benchmarks.evaluator.choice_accuracy import right_choices
from benchmarks.evaluator.predictor import Predictor, in_parts, rollout_offsets
from benchmarks.evaluator.probe_scores import score_probe
from benchmarks.evaluator.question_exam import QuestionExam
from benchmarks.evaluator.randomness import seeded
from benchmarks.evaluator.rollout_exam import RolloutExam
from benchmarks.evaluator.rollouts import starts_to_inspect
from benchmarks.evaluator.scores import Scores
from benchmarks.evaluator.trained_start import Restart
from benchmarks.evaluator.transitions import Transitions
from benchmarks.model import Diverged, Model
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.runs.checkpoint import read_checkpoint
from benchmarks.runs.devices import using_threads
from benchmarks.runs.model_errors import explaining_errors
from benchmarks.runs.plan import Plan, plan
from benchmarks.runs.request import Request
from benchmarks.runs.score import evaluator_for
from benchmarks.runs.train import build_model, restore
from benchmarks.tasks import PROTOCOLS, Budget
from envgen.errors import InputError, unknown
from envgen.progress import progress

log = logging.getLogger(__name__)

MOST_ROWS = 20_000_000
"""A row takes about 130 bytes, and twice that while the table is made."""


def predict(request: Request, split: str | None, steps: int, sizes: list[int] | None) -> pd.DataFrame:
    """Returns the table of `benchmarks.predictions`. `sizes` are the numbers of episodes to adapt on."""
    planned, shift = _plan(request, split)
    assert planned.checkpoint
    run, model_class = planned.identity, planned.model_class
    if sizes and not PROTOCOLS[run.protocol].adapts:
        raise InputError(f"On {run.task} a model does not adapt. Leave out --episodes.")
    if steps > 1 and planned.run_data.domain.layout.questions:
        raise InputError(f"A question of {run.task} is a single step. Leave out --steps.")
    with explaining_errors(model_class), using_threads(planned.threads), model_class.keeping_version():
        perception = planned.perception()
        evaluator, train = evaluator_for(run, perception), PerceivedEpisodes(perception, "train")
        shifts = [shift] if shift else list(evaluator.scored)
        if steps > (longest := min(int(evaluator.scored[name].remaining.max()) for name in shifts)):
            raise InputError(f"The longest episode has {longest} steps. Use --steps {longest} or fewer.")
        rebuild = partial(build_model, planned, train, None)
        restore(planned.checkpoint, model := rebuild(), perception)
        try:
            with seeded(model, run.seed), progress("Splits predicted", len(shifts)) as advance:
                if isinstance(evaluator, Transitions):
                    return as_table(list(_without_adapting(evaluator, model, shifts, steps, advance)))
                return as_table(
                    list(_after_adapting(evaluator, model, rebuild, shifts, steps, sizes, advance))
                )
        except Diverged as error:
            raise InputError(f"There are no predictions, as the model diverged: {error}.") from error


def _plan(request: Request, split: str | None) -> tuple[Plan, str]:
    """Returns the plan of the run that scores this split, and the one shift that the split names, if any."""
    split = split or read_checkpoint(Path(request.checkpoint or "")).run.split
    planned = plan(replace(request, split="val" if split == "val" else "eval"))
    if split in ("val", "eval"):
        return planned, ""
    shifts, name = planned.run_data.domain.shifts, split.removeprefix("eval-")
    if name == split or name not in shifts:
        raise unknown("split", split, ["eval", "val", *(f"eval-{each}" for each in shifts)])
    return plan(replace(request, split="val")) if shifts[name].tuning else planned, name


def _without_adapting(
    evaluator: Transitions, model: Model, shifts: list[str], steps: int, split_done: Callable[[], None]
) -> Iterator[Rollouts]:
    predictor, budget = evaluator.prepare(model, ""), evaluator.budget.shared_by(len(evaluator.scored))
    scored, starts = [evaluator.scored[shift] for shift in shifts], {}
    for episodes in scored:
        starts[episodes] = (every := accuracy_starts(episodes, budget))[episodes.remaining[every] >= steps]
    _check_size(starts, steps)
    for episodes, index in starts.items():
        log.info("Predicting %s steps of %s.h5", f"{len(index):,}", episodes.split)
        if not len(index):
            log.warning("No scored step of %s.h5 is %d steps from its episode's end.", episodes.split, steps)
            continue
        choice = None
        if episodes.dataset.domain.layout.board:
            choice = torch.full(index.shape, torch.nan, dtype=torch.float64)
            if (sampled := torch.isin(index, steps_by_event(episodes, budget))).any():
                choice[sampled] = right_choices(predictor, episodes, index[sampled])
        yield Rollouts(episodes, index, _offsets(predictor, episodes, index, steps, budget), choice)
        split_done()


def _after_adapting(
    evaluator: Adaptation,
    model: Model,
    rebuild: Callable[[], Model],
    shifts: list[str],
    steps: int,
    sizes: list[int] | None,
    split_done: Callable[[], None],
) -> Iterator[Rollouts]:
    as_trained = evaluator.resetter(model, Restart(rebuild))
    exams = [evaluator.exams[shift] for shift in shifts]
    if sizes and max(sizes) > (most := min(exam.most_episodes for exam in exams)):
        raise InputError(f"--episodes {max(sizes)} is out of range. Choose from 0 to {most}.")
    for exam in exams:
        if isinstance(exam, QuestionExam):
            yield from _answers(exam, as_trained, sizes or exam.sizes)
            split_done()
            continue
        assert isinstance(exam, RolloutExam)
        starts = starts_to_inspect(exam.scored, exam.budget.windows, steps)
        trials = [
            (size, draw) for size in sizes or exam.sizes for draw in (exam.draws(size) if size else [None])
        ]
        _check_size({exam.scored: starts}, steps * len(trials) * len(exams))
        with progress(f"Adapting to {exam.adapt_split}", len(trials)) as advance:
            for place, (size, draw) in enumerate(trials):
                predictor = (
                    evaluator.unadapted(as_trained()) if draw is None else exam.adapt(as_trained(), draw)
                )
                offsets = _offsets(predictor, exam.scored, starts, steps, exam.budget)
                number = sum(other == size for other, _ in trials[:place])
                yield Rollouts(exam.scored, starts, offsets, adaptation=(size, number))
                advance(1)
        split_done()


def _answers(exam: QuestionExam, as_trained: Callable[[], Model], sizes: list[int]) -> Iterator[Rollouts]:
    """Yields the answers in each world. From pixels they have no positions, since no probe is trained."""
    if not sizes[0]:
        raise InputError("No world can be known without adapting. Choose --episodes 1 or more.")
    scored = exam.scored
    with progress(f"Adapting to the worlds of {exam.shift}", len(exam.worlds)) as advance:
        for world in exam.worlds:
            asked = exam.questions(world)
            choices = AnswerChoices(scored, asked)
            for size in sizes:
                rollout = exam.answers(as_trained(), world, size)
                has_objects = scored.perception.slots_are_objects
                offsets = (
                    rollout_offsets(scored, rollout, asked) if has_objects else _unread(scored, asked, 1)
                )
                yield Rollouts(scored, asked, offsets, choices.share_right(rollout[:, 0]), (size, 0))
            advance(1)


def _offsets(
    predictor: Predictor, episodes: PerceivedEpisodes, starts: Tensor, steps: int, budget: Budget
) -> Tensor:
    """Returns the predicted minus the true positions, or NaN where the probe cannot read the model."""
    if not episodes.perception.slots_are_objects and (doubt := score_probe(episodes, budget, Scores())):
        log.warning("The predicted positions are left empty, because the probe cannot read them. %s", doubt)
        return _unread(episodes, starts, steps)

    def of_part(part: Tensor) -> Tensor:
        return rollout_offsets(episodes, predictor.rollout(episodes, part, steps), part)

    return in_parts(episodes, starts, of_part)


def _unread(episodes: PerceivedEpisodes, starts: Tensor, steps: int) -> Tensor:
    return torch.full((len(starts), steps, *episodes.position.shape[1:]), torch.nan, dtype=torch.float64)


def _check_size(starts: dict[PerceivedEpisodes, Tensor], predictions_each: int) -> None:
    rows = predictions_each * sum(len(index) * each.order.shape[1] for each, index in starts.items())
    if rows > MOST_ROWS:
        raise InputError(
            f"That is about {rows:,} rows, and a table holds at most {MOST_ROWS:,}. "
            "Ask for less with --split, --steps or --episodes."
        )
