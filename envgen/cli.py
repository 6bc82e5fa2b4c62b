"""The `envgen` command. Whatever is slow to import is imported by the command that needs it."""

import json
import signal
import sys
from pathlib import Path

import click

import envgen
from envgen.command import PlainErrorGroup
from envgen.registry import domain_summaries

PATH = click.Path(path_type=Path)
OUTPUT_OPTIONS: list[click.Parameter] = [
    click.Option(["--out"], type=PATH, metavar="DIR", help="The dataset's folder.  [default: data/NAME]"),
    click.Option(
        ["--workers"], type=int, help="Processes that simulate and draw.  [default: one a core, up to 8]"
    ),
    click.Option(["--force"], is_flag=True, help="Replace the dataset in --out. Other files there are kept."),
]


class _Commands(PlainErrorGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*domain_summaries(), *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in domain_summaries():
            return super().get_command(ctx, cmd_name)
        from envgen.domain_commands import domain_command

        return domain_command(cmd_name, OUTPUT_OPTIONS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Make a dataset"):
            formatter.write_dl(list(domain_summaries().items()))
        with formatter.section("Use a dataset"):
            formatter.write_dl(
                [(name, command.get_short_help_str(80)) for name, command in self.commands.items()]
            )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="compworld")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Datasets that test a world model on compositions it never saw."""
    # A scheduler's SIGTERM then clears up as Ctrl-C does.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, before))


@main.command(params=list(OUTPUT_OPTIONS))
@click.argument("manifest", type=PATH, metavar="DIR/dataset.json")
def rebuild(manifest: Path, out: Path | None, workers: int | None, force: bool) -> None:
    """Make a dataset again from its dataset.json."""
    click.echo(envgen.rebuild(manifest, out, workers=workers, force=force))


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def inspect(folder: Path, as_json: bool) -> None:
    """Show a dataset's sizes, splits, shares of events, and whether it is answerable."""
    from envgen.summary import as_text

    summary = envgen.inspect(folder)
    click.echo(json.dumps(summary, indent=2) if as_json else as_text(summary))


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--out", type=PATH, metavar="FILE", default="preview.png", help="A .png sheet or a .gif.")
@click.option("--split", help="The split to show.  [default: train and every held-out split]")
@click.option("--episodes", default=3, help="Episodes of each split.")
@click.option("--frames", type=int, help="Frames of each episode.  [default: 8 on a sheet, 200 in a GIF]")
@click.option("--force", is_flag=True, help="Replace --out even if it is not an earlier preview.")
def preview(
    folder: Path, out: Path, split: str | None, episodes: int, frames: int | None, force: bool
) -> None:
    """Draw some episodes as a PNG sheet or a GIF."""
    click.echo(envgen.preview(folder, out, split=split, episodes=episodes, frames=frames, force=force))


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
def verify(folder: Path) -> None:
    """Check the checksums, the format, the rules and the splits.

    Prints each fault, and exits with 1 if there is any.
    """
    faults = envgen.verify(folder)
    if faults:
        click.echo("\n".join(faults))
        raise SystemExit(1)
    if envgen.open_dataset(folder).domain.replayable:
        click.echo(f"{folder} is sound: checksums, format, replayed rules and disjoint splits.")
    else:
        click.echo(
            f"{folder} is sound: checksums, its domain's checks and disjoint splits. "
            "Recorded pictures are not drawn again."
        )


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--format", "layout", type=click.Choice(["cswm"], case_sensitive=False), default="cswm")
@click.option("--out", type=PATH, metavar="DIR", help="The export's folder.  [default: DIR-cswm]")
@click.option("--force", is_flag=True, help="Replace an earlier export in --out.")
def export(folder: Path, layout: str, out: Path | None, force: bool) -> None:
    """Write a dataset in the layout that another project reads."""
    click.echo(envgen.export(folder, out, format=layout, force=force))
