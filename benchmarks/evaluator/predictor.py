"""The one place where a model is asked to predict."""

from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.answers import all_finite, check_answer, check_forgetful, check_picks, expected_shape
from benchmarks.metrics.matching import align
from benchmarks.model import Action, Diverged, Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.perception.pixels.probes import labels_of
from benchmarks.plugins.conformance import history_of, uses_past_actions
from benchmarks.randomness import randomness_kept

BATCH = 512


class Predictor:
    """Calls a model in batches, on copies of its inputs, and refuses answers that cannot be scored."""

    def __init__(self, model: Model, perception: Perception) -> None:
        self.model, self.device, self.frame = model, perception.device, perception.frame
        self.history, self.batch = history_of(model), min(BATCH, perception.at_once)
        self._sizes: dict[tuple[str, int], torch.Size] = {}
        """The shape of a method's first answer for so many objects, which its later ones must keep."""

    def offers(self, method: str) -> bool:
        return callable(getattr(self.model, method, None))

    @torch.no_grad()
    def ask(self, method: str, slots: Tensor, *actions: Action | None) -> Tensor:
        def call(index: Tensor, then: Tensor | None = None) -> Tensor:
            parts = [None if action is None else action[index].to(self.device) for action in actions]
            given = slots.index_select(0, index)
            given = (given if then is None else push(given, then)).to(self.device)
            expected = expected_shape(method, len(index), *slots.shape[2:])
            if self.frame:
                given, expected = given.view(*given.shape[:2], *self.frame), (len(index), *self.frame)
            elif sizes := self._sizes.get((method, slots.shape[2])):
                expected = (len(index), *sizes)
            answer = check_answer(method, getattr(self.model, method)(given, *parts), expected, given)
            self._sizes[method, slots.shape[2]] = answer.shape[1:]
            answer = answer.detach().to("cpu", torch.float32, copy=True)
            if not all_finite(answer):
                raise Diverged(f"{method}() gave NaN or infinity")
            return answer.flatten(1)[:, None] if self.frame else answer

        if (method, slots.shape[2]) not in self._sizes:
            check_forgetful(self.model, method, call, len(slots))
        answers = [call(index) for index in torch.arange(len(slots)).split(self.batch)]
        return torch.cat(answers) if len(answers) > 1 else answers[0]

    def picks(self, slots: Tensor, action: Action | None) -> Tensor:
        """(n, objects): which of the model's candidates it uses."""
        with randomness_kept(self.model):
            mechanisms = self.ask("candidates", slots[:1], None if action is None else action[:1]).shape[2]
        picks = self.ask("picks", slots, action)
        check_picks(picks, mechanisms)
        return picks.long()

    def view(self, episodes: PerceivedEpisodes, index: Tensor) -> Tensor:
        """What it is shown of these frames, (n, history, objects, features). A planner compares these."""
        return episodes.history(index, self.history)

    def imagine(
        self, episodes: PerceivedEpisodes, index: Tensor, history: Tensor, action_ids: Tensor
    ) -> Tensor:
        """What follows `history`, which stands for these frames. Each of its frames is followed by one of the
        (n, history) actions."""
        past = [episodes.actions(index, action_ids[:, :-1])] if uses_past_actions(self.model) else []
        return self.ask("predict", history, episodes.action(index, action_ids[:, -1]), *past)

    def rollout(self, episodes: PerceivedEpisodes, starts: Tensor, steps: int) -> Tensor:
        """The model's (starts, steps, objects, features), each predicted from the one before."""

        def advance(history: Tensor, index: Tensor) -> Tensor:
            return self.imagine(episodes, index, history, episodes.past_ids(index + 1, self.history))

        return unroll(advance, episodes.history(starts, self.history), starts, steps)


def in_parts(episodes: PerceivedEpisodes, index: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """`compute(index)`, on as many frames at a time as memory allows."""
    return torch.cat([compute(part) for part in index.split(episodes.perception.at_once)])


def push(history: Tensor, slots: Tensor) -> Tensor:
    """The history one frame later."""
    return torch.cat([history[:, 1:], slots[:, None]], 1)


def unroll(
    advance: Callable[[Tensor, Tensor], Tensor], history: Tensor, starts: Tensor, steps: int
) -> Tensor:
    """Feed `advance(history, frame index)` its own output."""
    predictions: list[Tensor] = []
    for step in range(steps):
        history = push(history, predictions[-1]) if step else history
        predictions.append(advance(history, starts + step))
    return torch.stack(predictions, 1) if steps > 1 else predictions[0][:, None]


def offsets(episodes: PerceivedEpisodes, predicted: Tensor, index: Tensor) -> Tensor:
    """Predicted less true positions at these frames, (n, objects, 2) in world units."""
    perception = episodes.perception
    if not perception.ordered:
        predicted = align(predicted, episodes.slots[index])
    located = perception.locate(predicted).double()
    if not located.isfinite().all():
        raise Diverged("a predicted position overflowed")
    if perception.slots_are_objects:
        return located - episodes.position[index]
    return labels_of(episodes, index).offsets(located)


def in_right_cells(episodes: PerceivedEpisodes, predicted: Tensor, index: Tensor) -> Tensor:
    """(n, objects): whether each object is predicted in its true cell."""
    return offsets(episodes, predicted, index).abs().amax(-1) < 0.5


def position_errors(
    episodes: PerceivedEpisodes, rollout: Tensor, starts: Tensor, *, all_events: bool = False
) -> Tensor:
    """(starts, steps): the mean distance over the scorable objects, or NaN where there are none.

    Unless `all_events`, an object that bounces at any step of its rollout is left out of the whole rollout.
    """
    errors, counted = [], episodes.scorable[starts]
    if not all_events:
        counted &= episodes.undisturbed(starts, rollout.shape[1])
    for step, predicted in enumerate(rollout.unbind(1), 1):
        distance = offsets(episodes, predicted, starts + step).norm(dim=-1)
        scored = counted & episodes.scorable[starts + step]
        errors.append(distance.where(scored, torch.nan).nanmean(1))
    return torch.stack(errors, 1)
