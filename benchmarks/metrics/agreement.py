"""How well learned mechanisms agree with true ones, from tables of counts (true × learned)."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy

from envgen.domain import Ints


def matched_accuracy(counts: Ints) -> float:
    """Accuracy under the best one-to-one match, made separately in each table of (kinds, true, learned)."""
    right = sum(table[linear_sum_assignment(table, maximize=True)].sum() for table in counts)
    return float(right / counts.sum())


def commonest_share(counts: Ints) -> float:
    """The `matched_accuracy` of a model with a single mechanism."""
    return float(counts.sum(2).max(1).sum() / counts.sum())


def normalised_mutual_information(table: Ints) -> float:
    """Mutual information over the mean of the two entropies; 1 where both sides have a single value."""
    apart = entropy(table.sum(0)) + entropy(table.sum(1))
    return float(np.clip(2 * (apart - entropy(table.ravel())) / apart, 0, 1)) if apart else 1.0
