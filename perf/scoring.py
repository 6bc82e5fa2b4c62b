"""Times the scoring of published weights on `blocks-shifts`: `python perf/scoring.py [OTHER_PYTHON...]`.

Each argument is the interpreter of another checkout's environment, which is measured first, with its own
weights. Times are processor seconds on one thread, with all that runs share already in the cache.
`copy` is also timed as a whole command, which includes the start-up and the trivial baseline.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from usage import peak_megabytes, processor_seconds

TASK = "blocks-shifts"
CASES = {
    "copy": "pixels",
    "relational": "pixels",
    "frame-transformer": "pixels",
    "nps": "state",
    "comet": "state",
}
# With this clock, a record's `seconds` are processor seconds in every version.
BENCH = "import time; time.perf_counter = time.process_time; from benchmarks.cli import main; main()"
MAKE_DATA = f"""
import benchmarks
from envgen.storage.read import open_dataset
for observation in ("state", "pixels"):
    domain = open_dataset(benchmarks.make_data({TASK!r}, observation=observation)).domain
for split in domain.splits[1:]:
    domain.puzzles(split)
"""


def python(interpreter: str, folder: Path, *arguments: str) -> tuple[str, float, float]:
    """Runs some code, and returns its output, its processor seconds and its peak memory in MB."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        [interpreter, "-c", *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{interpreter} failed on {arguments}")
    return output, processor_seconds(usage), peak_megabytes(usage)


def measure(interpreter: str, folder: Path) -> dict[str, tuple[float, float, dict[str, float]]]:
    """Returns the seconds, the peak memory and the scores of each case in one checkout."""
    folder.mkdir(parents=True)
    python(interpreter, folder, MAKE_DATA)
    copy = ["run", "--model", "copy", "--task", TASK, "--observation", "pixels"]
    python(interpreter, folder, BENCH, *copy, "--split", "val", "--json", "--results", "warm-up")
    found = {}
    for model, observation in CASES.items():
        command = copy
        if model != "copy":
            options = "--model", model, "--task", TASK, "--observation", observation
            weights = python(interpreter, folder, BENCH, "weights", *options)[0].strip()
            command = ["run", "--checkpoint", weights, "--json"]
        _, whole, peak = python(interpreter, folder, BENCH, *command, "--results", model)
        record = json.loads(next((folder / model).rglob("*.json")).read_bytes())
        found[f"{model} from {observation}"] = record["seconds"]["scoring"], peak, record["metrics"]
        if model == "copy":
            found["copy, the whole command"] = whole, peak, record["metrics"]
        print(
            f"{interpreter}, {model}: {record['seconds']['scoring']} s of {whole:.1f} s, {peak:.0f} MB",
            flush=True,
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", help="the Python interpreters of other checkouts")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the records")
    options = parser.parse_args()
    interpreters = [*map(os.path.abspath, options.others), sys.executable]
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        *others, own = (measure(each, folder / str(number)) for number, each in enumerate(interpreters))
    for case, (seconds, peak, scores) in own.items():
        print(f"\n{case}: {seconds:.1f} s, {peak:.0f} MB")
        for interpreter, other in zip(interpreters, others, strict=False):
            then, then_peak, then_scores = other[case]
            change, name = max(
                (abs(scores[name] - then_scores[name]), name) for name in scores.keys() & then_scores
            )
            print(
                f"  {then / seconds:4.1f} times as fast as {interpreter} ({then:.1f} s, {then_peak:.0f} MB). "
                f"The largest change of a score is {change:.1g}, in {name}."
            )


if __name__ == "__main__":
    main()
