"""Calls a trained model's methods as a run does, but checks their answers more strictly."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from benchmarks.data.episodes import fixed_subset
from benchmarks.data.windows import window_starts
from benchmarks.evaluator.caller import Caller, Inputs, Shape
from benchmarks.evaluator.predictor import Predictor
from benchmarks.metrics.matching import align
from benchmarks.model import Action, Model
from benchmarks.perception.episodes import PerceivedEpisodes

BATCH = 7
"""No other axis has this size, so a model that mistakes another axis for the batch fails."""
ENCODED_ROWS = 2
"""An encoder may be slow, so it is examined on only this many frames."""
ORDER_STEPS, MUCH_NEARER, REORDERED_STEPS = 200, 0.3, 0.05
GLANCE_RUNS, GLANCE_FRAMES = 5, 10
"""The order of slots is first checked in so many runs of so many frames, where a step costs one frame."""


class Fault(Exception):
    """Something that the model does wrong, in words for its author."""


class StrictCaller(Caller):
    """A caller that also refuses what a run allows but is hardly ever meant, such as changing an input."""

    examines_encoder = True

    def invoke(self, method: str, arguments: Sequence[Any]) -> object:
        before = deepcopy(arguments)
        answer = super().invoke(method, arguments)
        if not all(map(torch.equal, _tensors(before), _tensors(arguments))):
            raise Fault(f"{method}() changed its inputs in place. Work on a clone().")
        if isinstance(answer, Tensor) and method in ("predict", "picks") and not answer.is_complex():
            wanted = "floating-point numbers" if method == "predict" else "integers"
            if answer.is_floating_point() != (method == "predict"):
                raise Fault(f"{method}() gave {answer.dtype}. It must give {wanted}.")
        return answer

    def examine(self, method: str, inputs: Inputs, rows: Tensor, others: Tensor, shape: Shape) -> None:
        if method == "encode":
            if not self.examines_encoder:
                return
            rows, others = rows[:ENCODED_ROWS], others[:ENCODED_ROWS]
        super().examine(method, inputs, rows, others, shape)
        self.peek(method, inputs(rows[:1]), shape)
        # In batches of one size, a model that samples draws the same numbers for the first row.
        among_others, among_copies = (
            self.peek(method, inputs(each), shape)[0] for each in (rows, rows[:1].repeat(len(rows)))
        )
        if not torch.allclose(among_others, among_copies, rtol=1e-2, atol=1e-2):
            raise Fault(
                f"{method}() gives a scene another answer in another batch. Rows must not affect each other."
            )


def answers(model: Model, episodes: PerceivedEpisodes, examine_encoder: bool) -> Tensor:
    """Returns the model's predictions for the first step of some episodes, and checks its other methods."""
    perception = episodes.perception
    caller = StrictCaller(model, perception.device)
    caller.examines_encoder = examine_encoder
    index = episodes.first_steps(BATCH)
    perception.follow(caller, episodes)
    if perception.frame and (caller.offers("decode") or getattr(model, "unordered", False)):
        raise Fault("decode() and unordered are for a model's own slots. Add encode(), or remove them.")
    predictor = Predictor(caller, perception)
    predicted = predictor.rollout(episodes, index, 1)
    if perception.image and caller.offers("decode"):
        perception.decode(predicted[:, 0])
    if caller.offers("candidates") and not perception.frame:
        history = episodes.history(index, predictor.history)
        (predictor.picks if caller.offers("picks") else predictor.candidates)(episodes, index, history)
    return predicted


def check_order(episodes: PerceivedEpisodes) -> None:
    """Notices slots that change places from one frame to the next, in a model that does not say so."""
    if episodes.perception.frame or episodes.perception.any_order:
        return
    frames = min(GLANCE_FRAMES, int(episodes.remaining.max()) + 1)
    starts = fixed_subset(window_starts(episodes.remaining, frames), GLANCE_RUNS * GLANCE_FRAMES // frames)
    runs = episodes.slots_at(starts[:, None] + torch.arange(frames))
    # Even ordered slots seem to change places by chance, after about one step in a hundred.
    if _reordered(runs[:, :-1].flatten(0, 1), runs[:, 1:].flatten(0, 1)).sum() <= 1:
        return
    starts = fixed_subset(window_starts(episodes.remaining, 2), ORDER_STEPS)
    share = _reordered(episodes.slots_at(starts), episodes.slots_at(starts + 1)).float().mean()
    if share > REORDERED_STEPS:
        raise Fault(
            f"encode() gave its slots in another order after {share:.0%} of the steps. "
            "Set unordered = True on the class, or scores will count that as an error."
        )


def _reordered(now: Tensor, then: Tensor) -> Tensor:
    """Returns whether the slots changed places in each step, given those before and after the steps."""
    in_place, matched = ((each - now).norm(dim=-1) for each in (then, align(then, now)))
    # In a grid of patches, a moving object also swaps a few slots. It does not swap half of them.
    elsewhere = (matched < MUCH_NEARER * in_place) & (in_place > 1e-4 * now.norm(dim=-1))
    # Most slots may be blank, so only those count that are unlike the rest of their frame's.
    distinct = (
        (torch.cdist(now, now) > 1e-3 * now.norm(dim=-1, keepdim=True)).sum(-1) >= now.shape[1] / 2
    ).sum(1)
    return elsewhere.sum(1) >= torch.clamp(1.5 * distinct, min=2).clamp(max=now.shape[1] / 2)


def _tensors(arguments: Sequence[Any]) -> list[Tensor]:
    parts = [
        part for each in arguments for part in (vars(each).values() if isinstance(each, Action) else [each])
    ]
    return [part for part in parts if part is not None]
