"""`bench show`: a trained model's rollouts, drawn beside the true ones."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from benchmarks.evaluator.frames import how_drawn, predicted_frames, true_frames
from benchmarks.evaluator.images import pixel_errors
from benchmarks.evaluator.predictor import Predictor, position_errors
from benchmarks.evaluator.probing import score_probe
from benchmarks.evaluator.rollouts import STEPS, rollout_starts
from benchmarks.evaluator.scores import Scores
from benchmarks.model import Diverged
from benchmarks.perception.base import Perception
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.plugins.journal import Journal
from benchmarks.plugins.process import process_restored, using_threads
from benchmarks.randomness import seed_everything
from benchmarks.runs.checkpoint import read_checkpoint
from benchmarks.runs.errors import explaining
from benchmarks.runs.plan import Plan, plan
from benchmarks.runs.request import Request
from benchmarks.runs.score import evaluator_for
from benchmarks.runs.train import build_model, restore
from benchmarks.tasks import BUDGETS
from envgen.domain import Images
from envgen.errors import InputError, unknown
from envgen.sheets import Strip, check_destination, save_strips, tile

log = logging.getLogger(__name__)

EPISODES, MOST_EPISODES, MOST_STEPS = 4, 12, 40
TILE = 192
BADGE = 8
"""The radius of a mechanism's mark, in pixels."""
BADGE_COLORS = ("#ffffff", "#ffd54f", "#80deea", "#f8bbd0", "#c5e1a5", "#ffab91", "#d1c4e9", "#bcaaa4")


def show(
    checkpoint: Path | str,
    out: Path | str = "rollouts.png",
    *,
    model: str | type | None = None,
    task: str | Path | None = None,
    data: Path | str | None = None,
    split: str | None = None,
    shift: str | None = None,
    episodes: int | None = None,
    worst: int | None = None,
    steps: int | None = None,
    device: str | None = None,
    sam_checkpoint: Path | str | None = None,
    force: bool = False,
) -> dict[int, float]:
    """Draw as `bench show` does. Returns the number of each episode that is drawn, with its mean error."""
    if episodes is not None and worst is not None:
        raise InputError("--episodes and --worst both choose the episodes. Give one of them.")
    limits = [
        ("--episodes", episodes, MOST_EPISODES),
        ("--worst", worst, MOST_EPISODES),
        ("--steps", steps, MOST_STEPS),
    ]
    for option, value, most in limits:
        if value is not None and not 1 <= value <= most:
            raise InputError(f"{option} {value} is out of range. Choose from 1 to {most}.")
    check_destination(Path(out), force)
    out, split = Path(out).absolute(), split or read_checkpoint(Path(checkpoint)).run.split
    request = Request(
        model, task, data, device=device, split=split, checkpoint=checkpoint, sam_checkpoint=sam_checkpoint
    )
    with TemporaryDirectory() as scratch, process_restored():
        planned = plan(request)
        with explaining(planned.plugin), using_threads(planned.threads), ExitStack() as model_running:
            perception = planned.perception()
            model_running.enter_context(planned.plugin.running())
            try:
                predictor, scored = _as_scored(planned, perception, Journal(Path(scratch)), shift)
                steps = steps or min(STEPS, int(scored.remaining.max()))
                starts = _first_windows(scored, steps)[: None if worst else episodes or EPISODES]
                readable = _is_readable(scored, planned)
                drawn = _rollouts(predictor, scored, starts, steps, readable, worst)
                grid = [_strips(predictor, scored, *each, readable) for each in drawn]
            except Diverged as error:
                raise InputError(f"There is nothing to draw, as the model diverged: {error}.") from error
    save_strips(grid, out, slowly=True)
    return {int(scored.episode[start]): float(errors.nanmean()) for start, _, errors in drawn}


def _as_scored(
    plan: Plan, perception: Perception, journal: Journal, shift: str | None
) -> tuple[Predictor, PerceivedEpisodes]:
    """The model as its last score finds it, adapted where the protocol adapts, and the scored episodes."""
    assert plan.checkpoint
    evaluator, train = evaluator_for(plan.identity, perception), PerceivedEpisodes(perception, "train")
    if shift is not None and shift.lower() not in filter(None, evaluator.scored):
        raise (
            unknown("shift", shift, evaluator.scored)
            if all(evaluator.scored)
            else InputError(f"The {plan.identity.split} split of this data has no shifts. Leave out --shift.")
        )
    shift = (shift or next(iter(evaluator.scored))).lower()
    model = build_model(plan, train, journal)
    restore(plan.checkpoint, model, perception)
    seed_everything(plan.identity.seed)
    return evaluator.prepare(model, shift), evaluator.scored[shift]


def _first_windows(episodes: PerceivedEpisodes, steps: int) -> Tensor:
    """Where each episode's first rollout that could be scored begins."""
    if steps > (longest := int(episodes.remaining.max())):
        raise InputError(f"The longest episode has {longest} steps. Use --steps {longest} or fewer.")
    starts = rollout_starts(episodes, None, steps=steps)
    return starts[np.unique(episodes.episode[starts].numpy(), return_index=True)[1]]


def _is_readable(episodes: PerceivedEpisodes, plan: Plan) -> bool:
    if episodes.perception.slots_are_objects:
        return True
    if doubt := score_probe(episodes, BUDGETS[plan.identity.budget], Scores()):
        errors = "mean squared errors of pixels" if episodes.perception.decodes else "mostly the probe's own"
        log.warning("The probe cannot read this model's positions, so the errors are %s. %s", errors, doubt)
    return doubt is None


def _by_pixels(episodes: PerceivedEpisodes, readable: bool) -> bool:
    return episodes.perception.decodes and not readable


def _rollouts(
    predictor: Predictor,
    episodes: PerceivedEpisodes,
    starts: Tensor,
    steps: int,
    readable: bool,
    worst: int | None,
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Each start with its rollout and errors. Frames are large, so only the `worst` so far are kept."""
    kept: list[tuple[Tensor, Tensor, Tensor]] = []
    for part in starts.split(episodes.perception.at_once):
        rollout = predictor.rollout(episodes, part, steps)
        kept += zip(part, rollout, _errors(episodes, rollout, part, readable), strict=True)
        if worst:
            kept = sorted(kept, key=lambda each: -float(each[2].nanmean()))[:worst]
    return kept


def _errors(episodes: PerceivedEpisodes, rollout: Tensor, starts: Tensor, readable: bool) -> Tensor:
    """(starts, steps): of the positions or, where the probe cannot read them, of the model's own frames."""
    if not _by_pixels(episodes, readable):
        return position_errors(episodes, rollout, starts)
    index = starts[:, None] + torch.arange(1, rollout.shape[1] + 1)
    return pixel_errors(episodes, rollout.flatten(0, 1), index.flatten()).view_as(index)


def _strips(
    predictor: Predictor,
    episodes: PerceivedEpisodes,
    start: Tensor,
    rollout: Tensor,
    errors: Tensor,
    readable: bool,
) -> list[Strip]:
    """The true frames of one window, and its first frame followed by the predicted ones."""
    index = start + torch.arange(len(rollout) + 1)
    true = [tile(frame, TILE) for frame in true_frames(episodes, index)]
    pixels, masks = predicted_frames(episodes, rollout, index[1:])
    predicted = [tile(frame, TILE) for frame in pixels]
    for picture, mask, picks in zip(
        predicted, masks, _picks(predictor, episodes, start, rollout), strict=False
    ):
        _mark(picture, mask, picks)
    name, perception = f"episode {int(episodes.episode[start])}", episodes.perception
    labels = [
        f"mse {error:.5f}" if _by_pixels(episodes, readable) else f"error {error:.3f}" for error in errors
    ]
    times = [f"t = {step + perception.lead}" for step in episodes.step[index].tolist()]
    return [
        Strip(f"{name}: true", times, true),
        Strip(f"{name}: {how_drawn(perception, readable)}", ["given", *labels], [true[0], *predicted]),
    ]


def _picks(
    predictor: Predictor, episodes: PerceivedEpisodes, start: Tensor, rollout: Tensor
) -> Iterator[Tensor]:
    """For each step, the mechanism that moved each stored object. Nothing for a model without mechanisms."""
    followed = episodes.perception.ordered and episodes.perception.slots_are_objects
    if followed and predictor.caller.offers("candidates") and predictor.caller.offers("picks"):
        frames = torch.cat([episodes.history(start[None], predictor.history)[0], rollout[:-1]])
        histories = frames.unfold(0, predictor.history, 1).movedim(-1, 1)
        picks = predictor.picks(episodes, start + torch.arange(len(rollout)), histories)
        yield from picks[:, episodes.order[start].argsort()]


def _mark(picture: Image.Image, mask: Images, picks: Tensor) -> None:
    """Mechanisms are numbered from 1, like the columns of the disentanglement matrix."""
    pen, font, scale = ImageDraw.Draw(picture), ImageFont.load_default(12), picture.width / len(mask)
    for number, pick in enumerate(picks.tolist(), 1):
        rows, columns = np.nonzero(mask == number)
        if len(rows):
            corner = np.array([columns.max() + 1, rows.min()]) * scale
            x, y = corner.clip(BADGE, picture.width - BADGE - 1)
            color = BADGE_COLORS[pick % len(BADGE_COLORS)]
            pen.ellipse([x - BADGE, y - BADGE, x + BADGE, y + BADGE], fill=color, outline="black")
            pen.text((x, y), str(pick + 1), fill="black", font=font, anchor="mm")
