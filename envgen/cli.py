"""The `envgen` command. Whatever is slow to import is imported by the command that needs it."""

from pathlib import Path

import click

import envgen
from envgen.command import PlainErrorGroup
from envgen.registry import DOMAINS

PATH = click.Path(path_type=Path)
OUTPUT_OPTIONS: list[click.Parameter] = [
    click.Option(["--out"], type=PATH, metavar="DIR", help="The dataset's folder.  [default: data/NAME]"),
    click.Option(["--workers"], type=int, help="Processes that simulate and draw.  [default: one a core]"),
    click.Option(["--force"], is_flag=True, help="Replace the dataset in --out. Other files there are kept."),
]


class _Commands(PlainErrorGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*DOMAINS, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in DOMAINS:
            return super().get_command(ctx, cmd_name)
        from envgen.domain_commands import domain_command

        return domain_command(cmd_name, OUTPUT_OPTIONS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Make a dataset"):
            formatter.write_dl([(name, domain.summary) for name, domain in DOMAINS.items()])
        with formatter.section("Use a dataset"):
            formatter.write_dl(
                [(name, command.get_short_help_str(80)) for name, command in self.commands.items()]
            )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="compworld")
def main() -> None:
    """Datasets that test a world model on compositions it never saw."""


@main.command(params=list(OUTPUT_OPTIONS))
@click.argument("manifest", type=PATH, metavar="DIR/dataset.json")
def rebuild(manifest: Path, out: Path | None, workers: int | None, force: bool) -> None:
    """Make a dataset again from its dataset.json."""
    click.echo(envgen.rebuild(manifest, out, workers=workers, force=force))
