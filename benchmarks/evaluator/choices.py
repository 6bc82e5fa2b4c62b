"""`choice_accuracy`: which next board is nearest to a prediction, in the model's own space."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from benchmarks.evaluator.predictor import Predictor, in_parts
from benchmarks.evaluator.scores import Scores
from benchmarks.evaluator.steps import add_by_event, steps_by_event
from benchmarks.perception.episodes import PerceivedEpisodes
from leaderboard.records.metrics import CHOICE_BY_EVENT

BOARDS = 32
STEPS_AT_ONCE = 256
TIE = 1e-6
"""Distances closer than this share of the numbers' size differ by rounding in float32."""


def score_choices(predictor: Predictor, episodes: PerceivedEpisodes, scores: Scores, prefix: str) -> None:
    perception, starts = episodes.perception, steps_by_event(episodes)
    moves = torch.tensor(episodes.dataset.domain.layout.moves, dtype=torch.float32)

    def right(index: Tensor) -> Tensor:
        assert episodes.action_id is not None
        predicted = predictor.rollout(episodes, index, 1)[:, 0]
        moved = (episodes.state[index + 1, :, :2] != episodes.state[index, :, :2]).any(-1)
        acted, direction = episodes.action_id[index] // len(moves), episodes.action_id[index] % len(moves)
        movers = candidates(moved, one_hot(acted, moved.shape[1]).bool())
        distance = perception.distances(predicted, episodes, index, moves[direction], movers)
        return share_of_first(distance, torch.linalg.vector_norm(predicted, dim=(1, 2)))

    add_by_event(
        episodes,
        starts,
        in_parts(episodes, starts, right, STEPS_AT_ONCE),
        scores,
        f"{prefix}choice_accuracy",
        prefix + CHOICE_BY_EVENT,
    )


def candidates(moved: Tensor, acted: Tensor) -> Tensor:
    """Which blocks move on each board, (n, boards, objects), from two (n, objects). The true board is first.

    Those nearest to the true one follow. The unchanged board is always among them, and so is the one on which
    the acted block alone moves.
    """
    boards = moved[:, None] ^ _changes(moved.shape[1])
    needed = ~boards.any(-1) | (boards == acted[:, None]).all(-1)
    needed[:, 0] = True
    return boards.take_along_dim((~needed).byte().argsort(dim=1, stable=True)[:, :BOARDS, None], 1)


@cache
def _changes(objects: int) -> Tensor:
    """Every set of blocks, the smallest first. Those of one size are shuffled, to favour no block."""
    numbers = torch.randperm(2**objects, generator=torch.Generator().manual_seed(0))
    sets = (numbers[:, None] >> torch.arange(objects) & 1).bool()
    return sets[sets.sum(1).argsort(stable=True)]


def share_of_first(distance: Tensor, size: Tensor) -> Tensor:
    """(n,): the chance that the first of (n, boards) is picked, if a tie is settled at random.

    `size` is each prediction's norm.
    """
    least = distance.amin(1, keepdim=True)
    nearest = distance <= least + TIE * (least + size[:, None])
    return nearest[:, 0].double() / nearest.sum(1)
