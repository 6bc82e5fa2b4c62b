import re
import shlex
from pathlib import Path

import pytest

from benchmarks.cli import main
from benchmarks.tasks import TASKS
from leaderboard.record import Record

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_docs_example_is_the_file_and_passes_the_docs_commands(bench, folder, records):
    example = blocks("your-model.md", "python")[0]
    assert example == (ROOT / "examples/my_model.py").read_text(encoding="utf-8")
    assert len(example.splitlines()) < 40
    (folder / "my_model.py").write_text(example, encoding="utf-8")
    for line in blocks("your-model.md", "sh")[0].splitlines()[:2]:
        assert bench(*shlex.split(line)[1:]).exit_code == 0
    assert [Record.model_validate_json(path.read_text()).status for path in records()] == ["ok"]


def test_the_python_example_runs(folder, capsys):
    exec(blocks("running.md", "python")[0], {})
    assert capsys.readouterr().out.endswith("1 1 [] {}\n")


@pytest.mark.parametrize("name", ["your-model.md", "running.md"])
def test_every_command_shown_has_real_options(name):
    commands = re.findall(r"\bbench (.*)", "".join(blocks(name, "sh")))
    assert commands
    for command, *arguments in map(shlex.split, commands):
        main.commands[command].make_context(command, arguments)


def test_every_option_task_and_field_is_documented():
    options = [option.opts[0] for command in ("run", "sweep") for option in main.commands[command].params]
    names = [*options, *TASKS, *Record.model_fields]
    assert [name for name in names if not re.search(f"`{name}[` ]", page("running.md"))] == []
