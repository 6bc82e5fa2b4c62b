"""One run: data, perception, training, scoring, and the record."""

import io
import logging
import os
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from benchmarks.checkpoint import checkpoint_bytes
from benchmarks.episodes import Episodes
from benchmarks.evaluator.protocol import headline, protocol_for
from benchmarks.evaluator.scores import Scores
from benchmarks.files import write_whole
from benchmarks.learning import build, learn
from benchmarks.model import Diverged, Model
from benchmarks.planned import PlannedRun, plan
from benchmarks.request import Request
from benchmarks.tasks import BUDGETS
from envgen.errors import InputError
from leaderboard.record import Record

log = logging.getLogger(__name__)

PACKAGES = ("compworld", "torch", "numpy", "scipy", "h5py")


def run(
    model: str | type,
    task: str | None = None,
    *,
    data: Path | str | None = None,
    observation: str | None = None,
    budget: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    settings: Mapping[str, Any] | None = None,
    label: str | None = None,
    split: str = "eval",
    checkpoint: Path | str | None = None,
    sam_checkpoint: Path | str | None = None,
    results: Path | str = "runs",
) -> Record:
    """Train and score a model as `bench run` does. The record is saved under `results`, and returned."""
    return execute(plan(Request(**{**locals(), "settings": settings or {}})))


def execute(planned: PlannedRun) -> Record:
    run, path = planned.identity, planned.record_path
    _check_writable(path)
    seconds: dict[str, float] = {}
    weights, processor_start = None, time.process_time()
    with threads_for(run.budget), _timed(seconds, "total"):
        with _timed(seconds, "preparation"):
            perception = planned.perception()
            protocol = protocol_for(perception, BUDGETS[run.budget], run.split, run.seed)
            train = Episodes(perception, "train")
            model = build(planned.plugin.model_type, train, run.budget, run.settings, run.seed)
        try:
            with _timed(seconds, "training"):
                skipped = _train(planned, model, train)
            weights = checkpoint_bytes(run, planned.request, model, perception.state_dict())
            log.info("Scoring on the %s split", run.split)
            with _timed(seconds, "scoring"):
                perception.follow(model, train)
                scores, status = protocol.score(model), "ok"
            scores.samples.update(skipped)
        except Diverged as error:
            log.warning("The run diverged: %s", error)
            scores, status = Scores(), "diverged"
        hardware = _hardware(planned.device)
    record = Record.model_validate(
        {
            **run.model_dump(),
            "status": status,
            "fingerprint": perception.dataset.fingerprint,
            "parameters": _count_parameters(model),
            "seconds": {**seconds, "processor": round(time.process_time() - processor_start, 1)},
            "hardware": hardware,
            "packages": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
            "command": planned.command,
            "headline": headline(planned.domain),
            **{name: getattr(scores, name) for name in ("samples", "metrics", "curves", "matrices")},
        }
    )
    if weights is not None:
        write_whole(path.with_suffix(".pt"), weights)
    if scores.sheet is not None:
        picture = io.BytesIO()
        Image.fromarray(scores.sheet).save(picture, "PNG")
        write_whole(path.with_suffix(".png"), picture.getvalue())
    record.save(Path(planned.request.results))  # Last, because it is what marks the run as finished.
    return record


def _train(planned: PlannedRun, model: Model, train: Episodes) -> dict[str, int]:
    if planned.checkpoint:
        planned.checkpoint.restore(model)
        train.perception.load_state_dict(planned.checkpoint.perception)
        return {}
    run = planned.identity
    log.info(
        "Training %s on %s (%s, budget %s, seed %d)",
        run.model,
        run.task,
        run.observation,
        run.budget,
        run.seed,
    )
    return {"skipped_training_episodes": learn(model, "fit", train, run.seed)}


def _check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Records cannot be written in {folder}. Choose another folder with --results.")


@contextmanager
def threads_for(budget: str) -> Iterator[None]:
    """The small budgets use one thread, so that their results do not depend on the number of cores."""
    before = torch.get_num_threads()
    if budget != "paper" and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 1)


def _count_parameters(model: Model) -> int:
    tensors = model.parameters() if isinstance(model, torch.nn.Module) else model.state_dict().values()
    return sum(tensor.numel() for tensor in tensors if isinstance(tensor, torch.Tensor))


def _hardware(device: torch.device) -> dict[str, str]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "system": platform.system(),
        "threads": str(torch.get_num_threads()),
    }
