"""Scores as plain functions of arrays."""

from benchmarks.metrics.ranking import eq_mrr, mrr

__all__ = ["eq_mrr", "mrr"]
