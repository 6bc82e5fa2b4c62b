"""Exact Eq.MRR beside an assignment solver for each pair: `python perf/ranking.py [PREDICTIONS]`."""

import resource
import sys
import time

import numpy as np
from scipy.optimize import linear_sum_assignment
from usage import peak_megabytes

from benchmarks.metrics import eq_mrr

OBJECTS, FEATURES = 5, 12
SOLVER_PAIRS = 20_000


def solver_seconds_a_pair(predicted: np.ndarray, target: np.ndarray) -> float:
    start = time.perf_counter()
    for pair in range(SOLVER_PAIRS):
        cost = np.square(predicted[0, :, None] - target[pair % len(target)]).sum(-1)
        cost[linear_sum_assignment(cost)].sum()
    return (time.perf_counter() - start) / SOLVER_PAIRS


def main(count: int = 16_000) -> None:
    rng = np.random.default_rng(0)
    target = rng.normal(size=(count, OBJECTS, FEATURES))
    noise = rng.normal(size=target.shape)
    # The bounds rule out nearly every pair for a good model, and the fewest for one that knows nothing.
    for name, predicted in {"good predictions": target + 0.3 * noise, "random predictions": noise}.items():
        start = time.perf_counter()
        score = eq_mrr(predicted, target)
        print(f"{name}: {time.perf_counter() - start:.1f} s for {count:,} (Eq.MRR {score:.4f})")
    peak = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    print(f"peak memory: {peak:.0f} MB")
    estimate = solver_seconds_a_pair(noise, target) * count**2
    print(f"a solver for each pair: {estimate:,.0f} s, extrapolated from {SOLVER_PAIRS:,} pairs")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
