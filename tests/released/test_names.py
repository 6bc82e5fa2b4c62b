import inspect
import json
from pathlib import Path
from pkgutil import resolve_name

import click
import pytest

import benchmarks
from benchmarks.cli import main as bench
from envgen.cli import main as envgen

STORED = Path(__file__).parent / "stored"
NAMES = json.loads((STORED / "names.json").read_text())
FLAGS = json.loads((STORED / "flags.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_takes_the_arguments_that_it_took(name):
    found = resolve_name(name)
    assert callable(found)
    if NAMES[name] is None:
        return
    parameters = list(inspect.signature(found).parameters.values())
    by_name = {each.name: each for each in parameters}
    for place, released in enumerate(NAMES[name]):
        argument, has_default, default = released.removeprefix("*, ").lstrip("*").partition("=")
        now = by_name.pop(argument)
        if not released.startswith("*"):
            assert parameters[place] is now and now.kind == now.POSITIONAL_OR_KEYWORD
        if has_default:
            assert repr(now.default) == default
    assert [each.name for each in by_name.values() if each.default is each.empty] == []


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command):
    program, name = command.split()
    group = {"bench": bench, "envgen": envgen}[program]
    options = group.get_command(click.Context(group), name).params
    assert set(FLAGS[command]) <= {flag for each in options for flag in each.opts + each.secondary_opts}


def test_the_functions_return_what_they_returned(stored):
    record = benchmarks.run("copy", "blocks-sticky-3", budget="smoke", results="new")
    assert record.metrics[record.headline.metric] == pytest.approx(0.4)
    assert record.path(Path("new")).with_suffix(".pt").is_file()
    outcome = benchmarks.sweep(["copy"], ["blocks-sticky-3"], seeds=[0], budget="smoke", results="new")
    assert (outcome.records, outcome.skipped, outcome.failed, outcome.refused) == ([record], 1, [], {})
    assert benchmarks.check_model("copy", "particles", observation="state") == []


def test_a_setting_may_have_any_name_where_the_model_declares_none(stored):
    settings = {"steps": 1, "data.augment": True}
    record = benchmarks.run("my_model.py:MyModel", "blocks-sticky-3", budget="smoke", settings=settings)
    assert (record.settings, record.task_version) == (settings, 1)
