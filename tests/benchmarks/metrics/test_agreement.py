import numpy as np
import pytest

from benchmarks.metrics.agreement import commonest_share, matched_accuracy, normalised_mutual_information


def test_two_true_mechanisms_cannot_share_a_learned_one():
    assert matched_accuracy(np.array([[[5, 1], [4, 0]]])) == 0.5


def test_each_kind_of_object_has_its_own_match():
    counts = np.array([[[3, 0], [0, 2]], [[0, 4], [1, 0]]])
    assert matched_accuracy(counts) == 1.0
    assert commonest_share(counts) == 0.7


@pytest.mark.parametrize(
    ("table", "expected"),
    [([[0, 3], [3, 0]], 1.0), ([[2, 2], [2, 2]], 0.0), ([[1, 1, 0], [0, 0, 2]], 2 * 1 / (1 + 1.5))],
)
def test_mutual_information_is_over_the_mean_entropy(table, expected):
    assert normalised_mutual_information(np.array(table)) == pytest.approx(expected)
