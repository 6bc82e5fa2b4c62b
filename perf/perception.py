"""The figures of perception that no record holds: `python perf/perception.py tracking|velocity|sam [BUDGET]`.

The budget is `cpu` unless another is given. Whatever data and encoders the cache lacks are made first, which
takes about half an hour for `velocity`. `sam` needs the `vision` extra.
"""

import sys

import numpy as np
import torch

from benchmarks.perception.masks import sam
from benchmarks.perception.probe import NetworkProbe
from benchmarks.runs.plan import Plan, plan
from benchmarks.runs.request import Request

FRAMES, SAM_FRAMES = 20_000, 3


def planned(task: str, observation: str, budget: str, **perception: str) -> Plan:
    settings = {f"perception.{name}": value for name, value in perception.items()}
    return plan(Request("copy", task, observation=observation, budget=budget, split="val", settings=settings))


def tracking(budget: str) -> None:
    """The errors of the encoder `template`, in pixels, over the visible objects of val.h5.

    The laws of motion differ by accelerations of a fraction of a pixel, so the error of the position's second
    difference matters most.
    """
    for task in ("particles", "traffic"):
        perception = planned(task, "masks", budget).perception()
        val, domain = perception.dataset.columns("val"), perception.dataset.domain
        found = perception.locate(perception.slots("val", np.arange(len(val["state"])))).numpy()
        error = (found - val["state"][..., :2]) * domain.spec.size / domain.layout.width
        seen = val["visible"] > 0
        in_a_row = (val["step_idx"][2:, None] >= 2) & seen[2:] & seen[:-2]
        errors = {"position": error[seen], "second difference": np.diff(error, 2, axis=0)[in_a_row]}
        for name, each in errors.items():
            median, tail = np.quantile(np.linalg.norm(each, axis=-1), [0.5, 0.99])
            print(f"{task}, {name}: median {median:.2g} px, 99th percentile {tail:.2g} px")


def velocity(budget: str) -> None:
    """How much of a particle's last move a small network can read from its learned slot."""
    for encoder in ("contrastive", "motion"):
        run = planned("particles", "masks", budget, encoder=encoder)
        perception = run.perception()
        train = perception.dataset.columns("train")
        rows = np.flatnonzero(train["step_idx"])[:FRAMES]
        slots = perception.slots("train", rows).flatten(0, 1)
        moves = torch.tensor(train["state"][rows] - train["state"][rows - 1]).flatten(0, 1)[:, :2]
        fitted = len(slots) * 5 // 6
        probe = NetworkProbe(slots[:fitted], moves[:fitted], run.identity.perception["probe_steps"])
        explained = 1 - (probe(slots[fitted:]) - moves[fitted:]).square().mean() / moves[fitted:].var()
        print(f"{encoder}: {explained:.0%} of the velocity's variance")


def masks(budget: str) -> None:
    """`sam_iou` on a few frames, since a run would segment them all."""
    run = planned("blocks-sticky-5", "sam", budget)
    sam.IOU_FRAMES = SAM_FRAMES
    frames = sam.Sam(run.dataset(), run.identity.perception, run.device, None)("val")
    iou, objects = frames.report()["sam_iou"]
    print(f"sam_iou: {iou:.3f} over {objects} objects")


FIGURES = {"tracking": tracking, "velocity": velocity, "sam": masks}

if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1] not in FIGURES:
        sys.exit(__doc__)
    FIGURES[sys.argv[1]](sys.argv[2] if sys.argv[2:] else "cpu")
