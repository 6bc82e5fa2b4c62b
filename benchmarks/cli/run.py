"""`bench run`."""

import json
from typing import TYPE_CHECKING, Any

import click

from benchmarks.cli.options import PATH, data_option, run_options, task_option
from benchmarks.runs.console import running_models
from envgen.errors import InputError

if TYPE_CHECKING:
    from leaderboard.record import Record


@click.command("run")
@click.option(
    "--model",
    help="A name from `bench list`, path/to/file.py:Class or package.module:Class.  "
    "[default: comet, or the checkpoint's]",
)
@task_option("the model's own")
@data_option
@click.option("--seed", type=int, help="The training seed. It also picks a task's fold.  [default: 0]")
@run_options
@click.option(
    "--checkpoint",
    type=PATH,
    metavar="FILE",
    help="Score a run's saved weights, without training. With --task or --data, score them on that.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the record and nothing else.")
def run_command(as_json: bool, **options: Any) -> None:
    """Train a model, score it, and save the record."""
    from benchmarks.runs.execute import run
    from benchmarks.runs.files import RecordNotSaved

    def print_scores(record: "Record") -> None:
        click.echo(json.dumps(record.model_dump(mode="json"), indent=1) if as_json else _summary(record))
        leak = record.leak and f"This run is not ranked, because {record.leak}."
        for warning in filter(None, (leak, _on_mastery(record))):
            click.echo(warning, err=as_json)

    try:
        with running_models():
            record = run(**options)
    except RecordNotSaved as error:
        print_scores(error.record)
        raise InputError(
            f"The record is not saved. {error.strerror}: {error.filename}. "
            "Make room, or choose another --results."
        ) from error
    print_scores(record)
    click.echo(f"Saved {record.path(options['results'])}", err=True)


def _on_mastery(record: "Record") -> str | None:
    from leaderboard.records.learning import MASTERY, is_mastery, mastery_metric

    metric = mastery_metric(record)
    if metric is None or metric not in record.metrics or is_mastery(record.metrics[metric]):
        return None
    return (
        f"This run has not mastered training: {metric} is {record.metrics[metric]:.4g}, under {MASTERY}.\n"
        "Its scores say little about composition, and a row with such a mean gets no rank."
    )


def _summary(record: "Record") -> str:
    name = f"{record.model} [{record.label}]" if record.label else record.model
    name += ", trained elsewhere," if record.trained_elsewhere and not record.trained_on else ""
    name += f", trained on {record.trained_on.task}," if record.trained_on else ""
    lines = [f"{name} on {record.task} ({record.observation}, {record.budget}, seed {record.seed})"]
    if record.status == "diverged":
        return f"{lines[0]}: diverged"
    first = record.headline.metric
    width = max(map(len, record.metrics))
    for metric in sorted(record.metrics, key=lambda metric: metric != first):
        note = f"  headline, {record.headline.direction} is better" if metric == first else ""
        lines.append(
            f"  {metric:<{width}}  {record.metrics[metric]:<9.4g} n={record.samples[metric]:,}{note}"
        )
    for curve in ("adaptation", "rollout_accuracy"):
        if curve in record.curves:
            lines.append(f"  {curve}  " + "  ".join(f"{x}: {y:.3g}" for x, y in record.curves[curve].items()))
    return "\n".join(lines)
