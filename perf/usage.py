"""Reads the processor time and the memory that the scripts here report."""

import resource
import sys


def processor_seconds(usage: resource.struct_rusage) -> float:
    """Returns the processor time, which a busy machine hardly changes."""
    return usage.ru_utime + usage.ru_stime


def children_seconds() -> float:
    """Returns the processor time of all the commands that have ended, with that of their workers."""
    return processor_seconds(resource.getrusage(resource.RUSAGE_CHILDREN))


def peak_megabytes(usage: resource.struct_rusage) -> float:
    """Returns the peak memory of the largest process. macOS counts it in bytes, and Linux in kilobytes."""
    return usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
