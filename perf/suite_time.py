"""Times the README's pytest command in several checkouts: `python perf/suite_time.py CHECKOUT...`.

Each checkout needs the `.venv` that the README's test command makes. The first checkout is the baseline. They
run one after another, so the machine should be idle. Processor time includes every process that tests start.
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from usage import children_seconds


class Timing(NamedTuple):
    wall: float
    processor: float
    summary: str
    passed: bool


def time_tests(checkout: Path) -> Timing:
    """Runs a checkout's whole suite, and returns its times in seconds with pytest's last line."""
    before, start = children_seconds(), time.perf_counter()
    result = subprocess.run([checkout / ".venv/bin/pytest"], cwd=checkout, stdout=subprocess.PIPE, text=True)
    wall, processor = time.perf_counter() - start, children_seconds() - before
    if result.returncode:
        print(result.stdout, file=sys.stderr)
    return Timing(
        wall, processor, result.stdout.rstrip().rpartition("\n")[2].strip("= "), not result.returncode
    )


if __name__ == "__main__":
    checkouts = [Path(each).resolve() for each in sys.argv[1:]] or [Path(__file__).resolve().parents[1]]
    for checkout in checkouts:
        if not (checkout / ".venv/bin/pytest").is_file():
            raise SystemExit(
                f"{checkout} has no .venv/bin/pytest. Run the README's test command there first."
            )
    timings: list[Timing] = []
    for checkout in checkouts:
        timings.append(now := time_tests(checkout))
        print(
            f"{checkout}: {now.summary}\n"
            f"  wall time {now.wall:.0f} s ({timings[0].wall / now.wall:.2f} times as fast as the first)\n"
            f"  processor time {now.processor:.0f} s ({timings[0].processor / now.processor:.2f} times)",
            flush=True,
        )
    sys.exit(not all(each.passed for each in timings))
