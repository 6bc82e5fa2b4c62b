"""Carries out a planned run: prepares its data, trains and scores its model, and saves its record."""

import io
import logging
import platform
import time
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from PIL import Image
from torch.nn.parameter import is_lazy

from benchmarks.data.cache import cache_key
from benchmarks.data.precision import arithmetic
from benchmarks.data.transfer import folders_of
from benchmarks.evaluator.declarations import history_of
from benchmarks.evaluator.model_state import state_so_far
from benchmarks.evaluator.references import Simulator
from benchmarks.evaluator.scores import Scores
from benchmarks.evaluator.trained_start import Restart
from benchmarks.model import Diverged, Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.perception.store import digest
from benchmarks.runs.checkpoint import Checkpoint
from benchmarks.runs.devices import using_threads
from benchmarks.runs.input_files import are_unchanged, path_of
from benchmarks.runs.leaks import data_seen_by, leak_through
from benchmarks.runs.model_errors import explaining_errors
from benchmarks.runs.named_files import named_paths
from benchmarks.runs.output_files import OutputFiles
from benchmarks.runs.plan import Plan
from benchmarks.runs.pretrained import check_fingerprint
from benchmarks.runs.score import evaluator_for, score
from benchmarks.runs.train import build_model, restore, train, training_so_far, unscored_weights
from benchmarks.runs.training_log import TrainingLog
from envgen.answerable import is_answerable, rival_evidence
from envgen.domain import Images
from leaderboard.record import Identity, Record

log = logging.getLogger(__name__)

PACKAGES = ("compworld", "torch", "numpy", "scipy", "h5py")
UNSEEN_LOOK = "Only --observation pixels shows a model the look, so these scores are those of plain."


def execute(plan: Plan) -> Record:
    run, inputs, files = plan.identity, plan.inputs, OutputFiles(plan.identity, plan.results)
    files.check_place(plan.command)
    inputs.add_named(named_paths(plan))
    start, processor_start = time.perf_counter(), time.process_time()
    scores, seconds = None, {}
    with explaining_errors(plan.model_class), using_threads(plan.threads):
        perception = plan.perception()
        dataset = perception.dataset
        fingerprint = plan.checkpoint and plan.checkpoint.fingerprint
        if run.pretrained_on == "this data":
            check_fingerprint(plan.request, plan.home, fingerprint or dataset.fingerprint)
        evaluator, episodes = evaluator_for(run, perception), PerceivedEpisodes(perception, "train")
        # Scoring saved weights must not disturb what a killed training of the same run has left.
        work = files.work.with_suffix(".scoring") if plan.checkpoint else files.work
        with inputs.watching([work, *folders_of(dataset)]), plan.model_class.keeping_version():
            trained = plan.checkpoint or unscored_weights(plan, files, episodes)
            unscored = trained is not None and trained.path == files.unscored
            training_log = _training_log(plan, work, dataset.fingerprint, has_weights=trained is not None)
            model = build_model(plan, episodes, training_log)
            hardware = _hardware(perception)
            if trained:
                restore(deepcopy(trained), model, perception)
            seconds["preparation"] = time.perf_counter() - start
            try:
                if not trained:
                    trained, unscored = train(plan, model, episodes, training_log, files)
                start = time.perf_counter()
                with using_threads(plan.threads):  # The model may have changed their number.
                    rebuild = partial(build_model, plan, episodes, training_log)
                    scores = score(run, evaluator, model, Restart(rebuild, training_log.begin_adaptation))
                seconds["scoring"] = time.perf_counter() - start
                scores.samples.update(trained.training_counts)
            except Diverged as error:
                log.warning("The run diverged: %s", error)
            except BaseException:
                if unscored:
                    log.warning("The trained weights are kept in %s", files.unscored)
                raise
            of_model = {"parameters": _count_parameters(model), "history": history_of(model)}

    run = _with_files(plan, trained, drew_data=not trained or trained.training.windows != 0)
    plan = replace(plan, identity=run)
    seconds["training"] = trained.training_seconds if trained else training_log.seconds
    seconds |= {"total": sum(seconds.values()), "processor": time.process_time() - processor_start}
    training = dict(trained.training if trained else training_so_far(training_log))
    training["resumed"] = max(training["resumed"], training_log.resumed)
    if not plan.needs_checkpoint:
        training["command"] = None
    status, scores = "ok" if scores else "diverged", scores or Scores()
    from_elsewhere = trained and trained.from_elsewhere and not plan.model_class.ours
    record = Record.model_validate(
        {
            **run.model_dump(),
            **of_model,
            "status": status,
            "fingerprint": dataset.fingerprint,
            "backend": plan.run_data.domain.backend,
            "notes": _notes(plan, perception, scores),
            "unreadable": scores.unreadable,
            "leak": run.leak or scores.leak,
            "ceiling": type(model) is Simulator,
            "trained_elsewhere": bool(run.pretrained_on or from_elsewhere),
            "answerable": is_answerable(rival_evidence(dataset)) if run.split == "eval" else None,
            "seconds": {name: round(value, 1) for name, value in seconds.items()},
            "hardware": hardware,
            "packages": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
            "command": plan.command,
            "training": training,
            **{name: getattr(scores, name) for name in ("samples", "metrics", "curves", "matrices")},
        }
    )
    # The record goes first: until it is there, the weights must stay marked as unscored.
    files = files.save_record(record)
    if unscored:
        files.keep_weights()
    elif plan.checkpoint is None or plan.checkpoint.path.resolve() != files.weights.resolve():
        files.save_beside(files.weights, _copy_of_weights(plan), "checkpoint")
    files.save_beside(files.sheet, _as_png(scores.sheet), "picture")
    training_log.remove()
    return record


def _training_log(plan: Plan, folder: Path, fingerprint: str, has_weights: bool) -> TrainingLog:
    """Returns the run's log, which goes on from a killed attempt's if nothing that it read has changed."""
    inputs = plan.inputs
    named = [content for name, content in inputs.named.items() if path_of(name, plan.home).is_file()]
    training_log = TrainingLog(folder, cache_key(plan.identity.settings, fingerprint, *named))
    if training_log.resume(has_weights, partial(are_unchanged, home=plan.home)):
        log.warning("Going on from what the last attempt saved. To start anew, delete %s", folder)
    inputs.opened |= training_log.files
    inputs.on_open = training_log.add_files
    training_log.add_files(dict(inputs.opened))
    return training_log


def _with_files(plan: Plan, trained: Checkpoint | None, drew_data: bool) -> Identity:
    """Returns the run's identity with the files that were read in training or since, and any leak in them."""
    run, then = plan.identity.model_copy(), trained.run.files if trained else {}
    run.files = dict(then)
    for name, content in plan.inputs.listing(drew_data).items():
        # Weights that were trained with one version of a file, and are scored with another, match neither.
        old = then.get(name, content).partition("+")[0]
        run.files[name] = content if old == content else f"{old}+{content}"
    if run.split == "eval" and not run.leak:
        seen = [*(trained.seen_data if trained else ()), *data_seen_by(plan, run.files)]
        run.leak = leak_through(seen, plan.run_data.domain)
    return run


def _notes(plan: Plan, perception: Perception, scores: Scores) -> list[str]:
    """Returns what a reader must know to judge the scores, and warns of what may come as a surprise."""
    run, model_type, notes = plan.identity, plan.model_class.model_type, list(perception.notes)
    notes += [_what_the_ceiling_knows(perception)] if model_type is Simulator else []
    notes += [model_type.note] if issubclass(model_type, Simulator) and model_type.note else []
    if scores.unreadable:
        log.warning("%s %s", _unreadable(run.model), scores.unreadable)
        notes.append(_unreadable(run.model))
    if plan.run_data.domain.look_numbers and run.observation != "pixels":
        log.warning(UNSEEN_LOOK)
        notes.append(UNSEEN_LOOK)
    return notes


def _unreadable(model: str) -> str:
    return f"The probe cannot read positions from {model}, so the metrics that need them are left out."


def _what_the_ceiling_knows(perception: Perception) -> str:
    if perception.from_images:
        return "The simulator gives the slots of the true next frames, so its errors are the perception's."
    return perception.dataset.domain.knows


def _copy_of_weights(plan: Plan) -> bytes | None:
    """Returns the weights from --checkpoint, to go beside their new record, unless that is of other data."""
    if plan.checkpoint is None or plan.identity.trained_on:
        return None
    seen = [*plan.checkpoint.seen_data, *data_seen_by(plan, ())]  # --trained-on may be new.
    return replace(plan.checkpoint, run=plan.identity, seen_data=seen).to_bytes()


def _as_png(sheet: Images | None) -> bytes | None:
    if sheet is None:
        return None
    picture = io.BytesIO()
    Image.fromarray(sheet).save(picture, "PNG")
    return picture.getvalue()


def _count_parameters(model: Model) -> int:
    tensors = model.parameters() if isinstance(model, torch.nn.Module) else state_so_far(model).values()
    return sum(each.numel() for each in tensors if isinstance(each, torch.Tensor) and not is_lazy(each))


def _hardware(perception: Perception) -> dict[str, str]:
    return {
        **arithmetic(perception.device),
        **({"encoder": digest(perception.encoder_weights)[:12]} if perception.encoder_weights else {}),
        "processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "system": platform.system(),
        "threads": str(torch.get_num_threads()),
    }
