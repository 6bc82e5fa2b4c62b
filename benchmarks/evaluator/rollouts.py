"""The fixed rollouts on which a domain without actions is scored."""

from torch import Tensor

from benchmarks.data.episodes import fixed_subset
from benchmarks.data.windows import window_starts
from benchmarks.evaluator.predictor import Predictor, in_parts, position_errors
from benchmarks.perception.episodes import PerceivedEpisodes
from envgen.errors import InputError

STEPS = 10


def rollout_starts(
    episodes: PerceivedEpisodes, limit: int | None, *, all_events: bool = False, steps: int = STEPS
) -> Tensor:
    """Where rollouts begin: some moving object is in the frame at both ends, and undisturbed between."""
    starts = window_starts(episodes.remaining, steps + 1)
    counted = episodes.scorable[starts] & episodes.scorable[starts + steps]
    unscored = () if all_events else episodes.dataset.domain.layout.unscored_events
    usable = (counted & episodes.undisturbed(starts, steps) if unscored else counted).any(1)
    if not usable.any():
        without = "".join(f" without a {name}" for name in unscored)
        raise InputError(
            f"{episodes.split}.h5 has no {steps} steps in a row{without} that can be scored. "
            "Use data with more --steps or --eval-episodes."
        )
    return fixed_subset(starts[usable], limit)


def rollout_errors(
    predictor: Predictor, episodes: PerceivedEpisodes, starts: Tensor, *, all_events: bool = False
) -> Tensor:
    """(starts, steps), in world units."""

    def of_part(part: Tensor) -> Tensor:
        rollout = predictor.rollout(episodes, part, STEPS)
        return position_errors(episodes, rollout, part, all_events=all_events)

    return in_parts(episodes, starts, of_part)
