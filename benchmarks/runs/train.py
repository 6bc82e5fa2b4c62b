"""Trains a run's model and saves its weights, or finds the weights that an earlier attempt left unscored."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from benchmarks.data.tensor_files import serialise
from benchmarks.evaluator.caller import Caller, agree
from benchmarks.evaluator.learning import learn
from benchmarks.evaluator.model_state import check_savable, state_so_far
from benchmarks.evaluator.predictor import Predictor
from benchmarks.evaluator.randomness import seeded
from benchmarks.model import Model
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.runs.building import build, setup_for
from benchmarks.runs.checkpoint import Checkpoint, read_checkpoint
from benchmarks.runs.input_files import are_unchanged
from benchmarks.runs.leaks import data_seen_by
from benchmarks.runs.output_files import OutputFiles
from benchmarks.runs.plan import Plan
from benchmarks.runs.pretrained import has_weights, undeclared
from benchmarks.runs.training_log import TrainingLog
from benchmarks.tasks import PROTOCOLS
from benchmarks.tasks.files import is_task_file
from envgen.errors import InputError
from leaderboard.record import Training

log = logging.getLogger(__name__)

SAMPLED_FRAMES = 8


def build_model(plan: Plan, episodes: PerceivedEpisodes, training_log: TrainingLog | None) -> Model:
    run = plan.identity
    adapts = PROTOCOLS[run.protocol].adapts
    return build(
        plan.model_class.model_type,
        setup_for(
            episodes, run.budget, run.settings, run.seed, adapts, training_log, plan.model_class.uses_symbols
        ),
    )


def unscored_weights(plan: Plan, files: OutputFiles, episodes: PerceivedEpisodes) -> Checkpoint | None:
    """Returns the weights of this very run, if its last attempt ended between training and its record."""
    if not files.unscored.exists():
        return None
    try:
        found = read_checkpoint(files.unscored)
    except InputError:
        log.warning("The unscored weights in %s are damaged, so the model is trained again.", files.unscored)
        return None
    same_settings = found.run.settings.items() <= plan.identity.settings.items()
    same_inputs = found.fingerprint == episodes.dataset.fingerprint and are_unchanged(
        found.run.files, plan.home
    )
    if not (found.run.is_same_run(plan.identity) and same_settings and same_inputs):
        return None
    if not _restores_whole(plan, found, episodes):
        log.warning(
            "The model is trained again, since the unscored weights do not give the one that was trained. "
            "Keep all that fit() learns in state_dict(): bench check-model tests that."
        )
        return None
    log.warning(
        "The last attempt was trained but not scored, so its weights are used. To train again, delete %s",
        files.unscored,
    )
    return found


def train(
    plan: Plan,
    model: Model,
    episodes: PerceivedEpisodes,
    training_log: TrainingLog,
    files: OutputFiles,
) -> tuple[Checkpoint, bool]:
    """Fits the model and saves its weights at once. Returns them, and whether they could be saved."""
    run, request, perception = plan.identity, plan.request, episodes.perception
    untrained = state_so_far(model)
    check_savable(untrained)
    if not files.has_room(size := len(serialise(untrained))):
        log.warning(
            "The weights, of %s bytes, will not fit in %s. The run goes on.", f"{size:,}", plan.results
        )
    log.info(
        "Training %s on %s (%s, budget %s, seed %d)",
        run.model,
        run.task,
        run.observation,
        run.budget,
        run.seed,
    )
    with training_log.training():
        skipped = learn(model, "fit", episodes, run.seed, training_log.drawn)
    drew_data = training_log.drawn.windows > 0
    read = plan.inputs.listing(drew_data)
    task, folder = request.task, plan.run_data.folder
    checkpoint = Checkpoint(
        path=files.unscored,
        run=run.model_copy(update={"files": read}),
        from_elsewhere=not (drew_data or plan.model_class.ours)
        and has_weights(model, read, plan.inputs.named),
        seen_data=data_seen_by(plan, read),
        task=None if task is None else str(plan.home / task if is_task_file(task) else task),
        data=None if folder is None else str(folder.resolve()),
        fingerprint=perception.dataset.fingerprint,
        overrides=dict(request.settings),
        source=plan.model_class.version.files,
        trained_on=None if request.trained_on is None else str(request.trained_on),
        baseline=plan.model_class.version.baseline,
        weights=model.state_dict(),
        perception=perception.state_dict(),
        encoder=perception.encoder_weights,
        scaling=perception.scaling,
        training=training_so_far(training_log).model_copy(update={"command": plan.command}),
        training_seconds=round(training_log.seconds, 1),
        training_counts={"skipped_training_episodes": skipped},
    )
    if checkpoint.from_elsewhere and not run.pretrained_on and plan.run_data.is_a_fold:
        raise undeclared(run)
    try:
        check_savable(checkpoint.weights)
    except InputError as error:
        # It showed only after the training, which is worth more than its checkpoint.
        log.warning("No checkpoint is saved. %s", error)
        return checkpoint, False
    saved = files.save_unscored(checkpoint.to_bytes())
    if saved:
        training_log.mark_trained()
        with suppress(Exception):  # Scoring reports the error, unless it is that the model has not adapted.
            files.save_unscored(
                replace(checkpoint, witness=_sample_predictions(plan, model, episodes)).to_bytes()
            )
    return checkpoint, saved


@torch.no_grad()
def _sample_predictions(plan: Plan, model: Model, episodes: PerceivedEpisodes) -> Tensor | None:
    """Returns the model's predictions for a few training frames, by which a restored model is compared."""
    if not episodes.view.slots_are_objects:
        return None
    starts = episodes.first_steps(SAMPLED_FRAMES)
    with seeded(model, plan.identity.seed):
        return Predictor(Caller(model, plan.device), episodes.perception).rollout(episodes, starts, 1)


def _restores_whole(plan: Plan, checkpoint: Checkpoint, episodes: PerceivedEpisodes) -> bool:
    """Returns whether a new model with these weights predicts what the trained one did. A model that keeps
    what it learns outside its state would otherwise be scored half trained."""
    with TemporaryDirectory() as scratch:
        model = build_model(plan, episodes, TrainingLog(Path(scratch)))
        try:
            checkpoint.restore(model)
        except InputError:
            return False
        if checkpoint.witness is None:
            return True
        try:
            predicted = _sample_predictions(plan, model, episodes)
        except Exception:
            return False
        return predicted is not None and agree(predicted, checkpoint.witness)


def training_so_far(training_log: TrainingLog) -> Training:
    return Training(
        windows=training_log.drawn.windows, resumed=training_log.resumed, curves=training_log.curves()
    )


def restore(checkpoint: Checkpoint, model: Model, perception: Perception) -> None:
    checkpoint.restore(model)
    perception.load_state_dict(checkpoint.perception)
