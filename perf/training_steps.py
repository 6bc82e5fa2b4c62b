"""Times a training step at the budget `cpu`: `python perf/training_steps.py [OTHER_PYTHON...]`.

Each argument is the interpreter of another checkout's environment. The checkouts take turns at short
trainings, so that a busy machine slows them alike. Times are medians of processor time on one thread. Equal
weights after a training show that two checkouts compute the same thing.
"""

import argparse
import dataclasses
import json
import os
import resource
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from importlib.metadata import entry_points
from statistics import median
from tempfile import TemporaryDirectory

from usage import peak_megabytes

CASES = ["comet blocks-shifts", "comet particles paper", "nps blocks-shifts", "in-context worlds"]
STEPS, UNTIMED_STEPS = 24, 4


def serve(case: str) -> None:
    """Trains once for each line of the standard input, and answers with a line of JSON."""
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    import benchmarks

    name, task, *form = case.split()
    if not (found := entry_points(group="compworld.models", name=name)):
        return
    model_type, clocks = found[name].load(), defaultdict(list)
    fields = [field.name for field in dataclasses.fields(model_type.Settings)]
    settings = {field: STEPS for field in fields if field.endswith("steps")}
    settings |= {field: 0 for field in fields if field in ("warm_start", "trials")}
    register_optimizer_step_post_hook(lambda optimizer, *_: clocks[optimizer].append(time.process_time()))

    class Timed(model_type):
        version = 1

        def fit(self, data):
            for _ in sys.stdin:
                super().fit(data)
                seconds = [(each[-1] - each[UNTIMED_STEPS - 1]) for each in clocks.values()]
                clocks.clear()
                usage = resource.getrusage(resource.RUSAGE_SELF)
                answer = {
                    "ms": [1000 * each / (STEPS - UNTIMED_STEPS) for each in seconds],
                    "MB": peak_megabytes(usage),
                    "weights": torch.cat([each.flatten() for each in self.parameters()]).tolist(),
                }
                print(json.dumps(answer), flush=True)
            os._exit(0)  # Nothing is scored or saved.

    benchmarks.run(Timed, task, settings=settings | ({"form": form[0]} if form else {}))


def compare(case: str, interpreters: list[str], rounds: int) -> None:
    answers = defaultdict(list)
    with ExitStack() as stack:
        options = {
            "cwd": stack.enter_context(TemporaryDirectory()),
            "env": os.environ | {"OMP_NUM_THREADS": "1"},
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "text": True,
        }
        workers = {}
        for _ in range(rounds):
            for each in interpreters:
                if each not in workers:
                    command = [each, os.path.abspath(__file__), "--serve", case]  # noqa: PTH100
                    workers[each] = stack.enter_context(subprocess.Popen(command, **options))
                elif not answers[each]:  # This checkout lacks the model.
                    continue
                print(file=workers[each].stdin, flush=True)
                answers[each] += [json.loads(line)] if (line := workers[each].stdout.readline()) else []
    print(case)
    ours = answers[sys.executable]
    for each, theirs in ((each, answers[each]) for each in interpreters if answers[each]):
        stages = []
        for stage in range(len(theirs[0]["ms"])):
            ratio = median(a["ms"][stage] / b["ms"][stage] for a, b in zip(theirs, ours, strict=True))
            stages.append(f"{median(one['ms'][stage] for one in theirs):.2f} ms ({ratio:.2f}×)")
        first, second = theirs[0]["weights"], ours[0]["weights"]
        same_size = len(first) == len(second)
        apart = f"{median(abs(a - b) for a, b in zip(first, second, strict=True)):.0e}" if same_size else "–"
        print(f"  {each}: {', then '.join(stages)}; {theirs[-1]['MB']:.0f} MB; weights differ by {apart}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", metavar="OTHER_PYTHON")
    parser.add_argument("--case", action="append", help='"MODEL TASK [FORM]"; by default four cases')
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
    else:
        others = [os.path.abspath(each) for each in arguments.others]  # noqa: PTH100
        for case in arguments.case or CASES:
            compare(case, [*others, sys.executable], arguments.rounds)
