"""`bench check-model`: tries a model on the smoke data of each kind of task that it may meet."""

import logging
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.checking.trial import Trial
from benchmarks.data.cache import task_data
from benchmarks.model import Roles
from benchmarks.perception import describe, perceive
from benchmarks.perception.base import Perception
from benchmarks.perception.state import State
from benchmarks.plugins.conformance import MalformedModel
from benchmarks.plugins.loading import load_plugin
from benchmarks.plugins.plugin import Plugin
from benchmarks.plugins.process import choose_device, process_restored, threads_for, using_threads
from benchmarks.tasks import OBSERVATIONS, PROTOCOLS, Task
from benchmarks.tasks.files import find_task
from envgen.errors import InputError, unknown

log = logging.getLogger(__name__)

WITH_ACTIONS, WITHOUT_ACTIONS = "blocks-sticky-3", "particles"
UNORDERED = ("shuffled-masks", "sam")


def check_model(
    model: str | type,
    task: str | Path | None = None,
    *,
    observation: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[str]:
    """What is wrong with a model, as `bench check-model` prints it. The list is empty if nothing is."""
    tasks = dict(map(find_task, [task] if task else [WITH_ACTIONS, WITHOUT_ACTIONS]))
    if observation not in (None, *OBSERVATIONS):
        raise unknown("observation", str(observation), OBSERVATIONS)
    faults: dict[str, list[str]] = {}
    with TemporaryDirectory() as folder, process_restored(), using_threads(threads_for("smoke")):
        try:
            plugin = load_plugin(model)
        except MalformedModel as error:
            return [str(error)]
        for name, seen in _cases(plugin, tasks, observation):
            values = plugin.settings("smoke", settings or {}, seen, domain=tasks[name].simulator("smoke"))
            perception, adapts = (
                _perception(plugin, tasks[name], seen),
                PROTOCOLS[tasks[name].protocol].adapts,
            )
            with plugin.running():
                found = Trial(plugin, perception, values, adapts, Path(folder)).faults()
            log.info("%s with %s: %s", name, seen, "FAULT" if found else "ok")
            for fault in found:
                faults.setdefault(fault, []).append(f"{name} with {seen}")
    return [f"On {', '.join(cases)}:\n{fault}" for fault, cases in faults.items()]


def _cases(plugin: Plugin, tasks: Mapping[str, Task], observation: str | None) -> list[tuple[str, str]]:
    if observation:
        plugin.check_observation(observation)
    domains = {name: task.simulator("smoke") for name, task in tasks.items()}
    cases = [
        (name, seen)
        for seen in ([observation] if observation else plugin.observations)
        for name, domain in domains.items()
        if (seen == "state" or domain.spec.pixels) and (seen not in UNORDERED or domain.layout.moves)
    ]
    if not cases:
        seen = observation or plugin.observations[0]
        raise InputError(f"{', '.join(tasks)} cannot be seen as {seen}. Leave out --task.")
    return cases


def _perception(plugin: Plugin, task: Task, observation: str) -> Perception:
    domain, device = task.simulator("smoke", pixels=observation == "pixels"), choose_device(None)
    dataset = task_data(domain, domain.splits)
    if observation == "pixels":
        settings = describe(observation, domain, "smoke", {}, plugin.uses_symbols, None)
        return perceive(observation, dataset, settings, device, None)
    state = State(dataset, device)
    # A learned perception takes too long to train. The state stands in, without its roles and its units.
    if observation != "state":
        state.roles, state.scaling = Roles(), None
        state.ordered = observation not in UNORDERED
    return state
