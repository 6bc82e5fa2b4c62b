"""Time `bench leaderboard` on synthetic records, beside the time that it takes only to parse them.

python perf/leaderboard_build.py [RECORDS]
"""

import itertools
import json
import random
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from usage import peak_megabytes, processor_seconds

from benchmarks.tasks import BUDGETS, PROTOCOLS, TASKS

TARGET_SECONDS = 30
MODELS = ("comet", "nps", "cswm", "cosmos", "aligned-nps", "transformer", "copy", "constant-velocity")
EVENTS = ("wall", "blocked", "push", "linked", "free")
MECHANISMS = ("straight", "repulsion", "attraction", "spring", "spiral")


def scores(domain: str, rng: random.Random, skill: float) -> dict[str, Any]:
    """Made-up scores, as many as a real record holds."""

    def near(value: float) -> float:
        return min(1, value * rng.uniform(0.97, 1.03))

    if domain == "blocks":
        shares = [
            "event_accuracy",
            "accuracy",
            "hits_at_1",
            "mrr",
            "eq_mrr",
            *(f"accuracy_{e}" for e in EVENTS),
        ]
        plans = ["planning_l1", "planning_l1_executed"]
        metrics = {prefix + name: near(skill) for name in shares for prefix in ("", "val_")}
        metrics |= {name + end: near(1 - skill) for name in plans for end in ("", "_random", "_copy")}
        curves = {name: {step: near(step / 32 * (1 - skill)) for step in range(1, 33)} for name in plans}
        curves["rollout_accuracy"] = {step: near(skill**step) for step in (1, 5, 10)}
        # Scores that contradict each other would be left out.
        metrics |= {name: fmean(curves[name].values()) for name in plans}
        for prefix in ("", "val_"):
            mean = fmean(metrics[f"{prefix}accuracy_{event}"] for event in EVENTS)
            metrics |= dict.fromkeys((f"{prefix}event_accuracy", f"{prefix}accuracy"), mean)
            metrics[f"{prefix}mrr"] = metrics[f"{prefix}hits_at_1"]
        headline, matrices = {"metric": "event_accuracy", "direction": "higher"}, {}
    else:
        rollouts = ["rollout_error", "oracle_rollout_error", "oracle_rollout_error_control"]
        errors = ["adaptation_error", "adaptation_error_all_events", *rollouts[1:]]
        metrics = {name: near(1 - skill) for name in errors}
        metrics |= {"disentanglement" + end: near(skill) for end in ("", "_nmi", "_coverage", "_predicted")}
        metrics["disentanglement_floor"] = 0.3
        curves = {name: {step: near(step / 10 * (1 - skill)) for step in range(1, 11)} for name in rollouts}
        curves["adaptation"] = {
            size: near((1 - skill) / size**0.3) for size in BUDGETS["cpu"].adaptation_sizes
        }
        curves["rollout_error"][10] = curves["adaptation"][100]
        metrics |= {name: curves[name][10] for name in rollouts[1:]}
        metrics["adaptation_error"] = fmean(curves["adaptation"].values())
        counts = [[rng.randrange(50) + 400 * (i == j) for j in range(5)] for i in range(5)]
        metrics["disentanglement"] = sum(map(max, counts)) / sum(map(sum, counts))
        matrices = {"disentanglement": {"rows": MECHANISMS, "columns": list("01234"), "values": counts}}
        headline = {"metric": "adaptation_error", "direction": "lower"}
    samples = dict.fromkeys(metrics, 2000)
    return {
        "metrics": metrics,
        "curves": curves,
        "matrices": matrices,
        "headline": headline,
        "samples": samples,
        "training": {"windows": 100_000, "curves": {"loss": {40 * k: near(1 / k) for k in range(1, 101)}}},
    }


def write_records(folder: Path, count: int) -> None:
    """Three seeds of every model on every task, then more such rounds as labelled variants."""
    rng = random.Random(0)
    runs = ((n, *run) for n in itertools.count() for run in itertools.product(MODELS, TASKS, range(3)))
    for index, (variant, model, task, seed) in enumerate(itertools.islice(runs, count)):
        skill = random.Random(f"{variant}{model}{task}").uniform(0.3, 0.95)
        record = {
            "task": task,
            "task_version": TASKS[task].version,
            "format_version": 2,
            "task_origin": "builtin",
            "generator_version": 1,
            "data_options": TASKS[task].options,
            "backend": "builtin",
            "protocol": TASKS[task].protocol,
            "evaluator_version": PROTOCOLS[TASKS[task].protocol].version,
            "perception_version": 1,
            "overrides": {"width": 64 + variant} if variant else {},
            "spec": {"domain": TASKS[task].domain, **TASKS[task].options},
            "model": model,
            "model_version": "1",
            "label": f"variant-{variant}" if variant else None,
            "observation": "state",
            "perception": {},
            "budget": "cpu",
            "split": "eval",
            "settings": {"width": 64 + variant},
            "seed": seed,
            "status": "ok",
            "fingerprint": "0" * 64,
            "parameters": 50_000,
            "seconds": {"training": 60, "processor": round(rng.uniform(60, 600), 1)},
            "hardware": {},
            "packages": {},
            "command": f"bench run --model {model} --task {task} --seed {seed}",
            **scores(TASKS[task].domain, rng, skill),
        }
        (folder / f"{index}.json").write_text(json.dumps(record, indent=1), encoding="utf-8")


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        results, site = Path(scratch, "results"), Path(scratch, "site")
        results.mkdir()
        write_records(results, count)
        start = time.perf_counter()
        for path in results.iterdir():
            json.loads(path.read_bytes())
        parsed = time.perf_counter()
        bench = Path(sysconfig.get_path("scripts"), "bench")
        subprocess.run([bench, "leaderboard", results, "--out", site], check=True, stdout=subprocess.DEVNULL)
        built = time.perf_counter()
        size = sum(path.stat().st_size for path in site.rglob("*") if path.is_file())
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{count:,} records")
    print(f"json.loads alone   {parsed - start:6.1f} s")
    print(f"bench leaderboard  {built - parsed:6.1f} s (target for 10,000: {TARGET_SECONDS} s)")
    print(
        f"  {processor_seconds(usage):.1f} s of CPU, {peak_megabytes(usage):.0f} MB of memory, "
        f"{size / 1e6:.0f} MB written"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
