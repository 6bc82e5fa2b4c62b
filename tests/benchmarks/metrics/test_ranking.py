from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.metrics import eq_mrr, mrr, ranking
from benchmarks.metrics.matching import align, least_total


def brute_force(predicted, target, orders):
    """Every pair in every order; a tie scores the mean of the reciprocal ranks that it spans."""
    scores = []
    for own, guess in enumerate(predicted):
        distances = np.min([((guess[list(order)] - target) ** 2).sum((1, 2)) for order in orders], axis=0)
        first = 1 + (distances < distances[own]).sum()
        last = (distances <= distances[own]).sum()
        scores.append(np.mean([1 / rank for rank in range(first, last + 1)]))
    return np.mean(scores)


@pytest.mark.parametrize("objects", [1, 2, 3, 5])
@pytest.mark.parametrize("noise", [0.1, 1.0, 10.0])
@pytest.mark.parametrize("whole_numbers", [False, True], ids=["distinct", "many ties"])
def test_both_ranks_equal_brute_force_across_tiles(objects, noise, whole_numbers, monkeypatch):
    monkeypatch.setattr(ranking, "TILE_ROWS", 7)
    monkeypatch.setattr(ranking, "TILE_COLUMNS", 16)
    rng = np.random.default_rng(objects)
    target = rng.normal(size=(41, objects, 2))
    predicted = rng.permuted(target + noise * rng.normal(size=target.shape), axis=1)
    if whole_numbers:
        predicted, target = predicted.round(), target.round()
    every_order = list(permutations(range(objects)))
    assert eq_mrr(predicted, target) == pytest.approx(brute_force(predicted, target, every_order))
    assert mrr(predicted, target) == pytest.approx(brute_force(predicted, target, every_order[:1]))


def test_a_prediction_nearer_to_another_target_ranks_second():
    assert mrr([[[0.0]], [[0.4]], [[5.0]]], [[[0.0]], [[1.0]], [[5.0]]]) == pytest.approx((1 + 1 / 2 + 1) / 3)


def test_swapped_slots_cost_mrr_but_not_eq_mrr():
    target = np.array([[[0.0], [9.0]], [[8.0], [1.0]]])
    assert mrr(target[:, ::-1], target) == 0.5
    assert eq_mrr(target[:, ::-1], target) == 1.0


@pytest.mark.parametrize("score", [mrr, eq_mrr])
def test_a_collapsed_encoder_scores_chance(score):
    same = torch.full((4, 3, 2), 0.7)
    assert score(same, same) == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 4)


def test_small_differences_far_from_the_origin_are_no_ties():
    target = 1e4 + 1e-5 * np.random.default_rng(0).normal(size=(30, 3, 2))
    assert eq_mrr(target, target) == 1.0


@pytest.mark.parametrize(
    ("predicted", "target", "cause"),
    [
        (np.zeros((3, 2, 1)), np.zeros((4, 2, 1)), "Expected two"),
        (np.zeros((0, 2, 1)), np.zeros((0, 2, 1)), "Expected two"),
        (np.full((1, 2, 1), np.nan), np.zeros((1, 2, 1)), "NaN"),
        (np.zeros((1, 11, 1)), np.zeros((1, 11, 1)), "at most 10 objects"),
    ],
)
def test_what_cannot_be_ranked_is_refused(predicted, target, cause):
    with pytest.raises(ValueError, match=cause):
        eq_mrr(predicted, target)


def test_ten_objects_agree_with_an_assignment_solver():
    costs = np.random.default_rng(0).random((6, 10, 10))
    expected = [cost[linear_sum_assignment(cost)].sum() for cost in costs]
    assert least_total(costs.transpose(1, 2, 0)) == pytest.approx(expected)


def test_align_undoes_a_rotation_of_the_slots():
    reference = torch.tensor([[[0.0], [5.0], [9.0]]])
    assert align(torch.tensor([[[5.1], [9.1], [0.1]]]), reference).flatten().tolist() == pytest.approx(
        [0.1, 5.1, 9.1]
    )


def test_tiles_use_one_thread_and_the_callers_threads_come_back(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, distances = set(), ranking._distances
    monkeypatch.setattr(ranking, "_distances", lambda *tile: seen.update(threads()) or distances(*tile))
    with threadpool_limits(2, "blas"):
        before = threads()
        eq_mrr(*np.random.default_rng(0).normal(size=(2, 4, 3, 2)))
        assert threads() == before
    assert seen == {1 for _ in before}
