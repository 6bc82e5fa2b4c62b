"""The `bench` command. Each sub-command imports what is heavy only when it runs."""

import logging

import click

from benchmarks.cli.listing import list_command
from benchmarks.cli.run import run_command
from envgen.command import PlainErrorGroup


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


@click.group(cls=PlainErrorGroup, commands=[run_command, list_command])
@click.version_option(package_name="compworld")
def main() -> None:
    """Train and score world models on compositions that they never saw."""
    log = logging.getLogger("benchmarks")
    log.handlers = [_ToStderr()]
    log.setLevel(logging.INFO)
