"""Finds a model's class, and reads what it declares. Listing the models loads none of them."""

import dataclasses
import hashlib
import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from copy import deepcopy
from importlib import import_module
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchmarks.plugins.blame import blaming
from benchmarks.plugins.conformance import check_class
from benchmarks.plugins.versions import Version, own_bases, version_of
from envgen.errors import InputError, unknown
from envgen.registry import installed, is_ours

if TYPE_CHECKING:
    from envgen.domain import Domain

GROUP = "compworld.models"


def installed_models() -> dict[str, EntryPoint]:
    return installed(GROUP)


@dataclasses.dataclass(frozen=True)
class Plugin:
    """A model's class, with the name and the version that its records carry."""

    name: str
    version: Version
    model_type: type
    ours: bool

    @property
    def observations(self) -> tuple[str, ...]:
        return tuple(getattr(self.model_type, "observations", ("state", "masks")))

    @property
    def default_task(self) -> tuple[str, str]:
        """A task and an observation."""
        return getattr(self.model_type, "default_task", ("blocks-sticky-5", self.observations[0]))

    @property
    def uses_symbols(self) -> bool:
        return getattr(self.model_type, "uses_symbols", False)

    @property
    def modules(self) -> list[str]:
        """The names of those that hold the model's own code."""
        return [base.__module__ for base in own_bases(self.model_type)]

    def check_observation(self, observation: str) -> None:
        if observation not in self.observations:
            raise InputError(
                f"{self.name} cannot take --observation {observation}. "
                f"Choose from: {', '.join(self.observations)}."
            )

    def settings(
        self,
        budget: str,
        overrides: Mapping[str, Any],
        observation: str = "",
        task: str = "",
        domain: "Domain[Any] | None" = None,
    ) -> dict[str, Any]:
        """The class's defaults, then its values for the form, the data and the budget, then the user's."""
        from pydantic import TypeAdapter, ValidationError

        budgets = getattr(self.model_type, "budgets", {})
        given: dict[str, Any] = {}
        # Forms and recipes are the baselines' own. A user's class may have attributes of those names.
        if self.version.baseline:
            form = str(overrides.get("form", "improved"))
            given |= getattr(self.model_type, "forms", {}).get(form, {})
            for when, values in getattr(self.model_type, "recipes", ()):
                given |= values if domain and when.holds(budget, form, observation, domain) else {}
        for key in (budget, f"{budget}/{task}", f"{budget}/{observation}"):
            given |= budgets.get(key, {})
        given |= overrides
        given = deepcopy(given)  # A class may change what it is given.
        declared = getattr(self.model_type, "Settings", None)
        if declared is None:
            return as_json(given)
        adapter = TypeAdapter(declared)
        is_dataclass = dataclasses.is_dataclass(declared)
        known = (
            [f.name for f in dataclasses.fields(declared)] if is_dataclass else list(declared.model_fields)
        )
        for name in given:
            if name not in known:
                raise (
                    unknown("setting", name, known) if known else InputError(f"{self.name} has no settings.")
                )
        try:
            return as_json(adapter.dump_python(adapter.validate_python(given)))
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "missing":
                name = str(first["loc"][0])
                raise InputError(f"The setting {name} has no default. Give --set {name}=VALUE.") from error
            what = f"--set {first['loc'][0]}={first['input']}" if first["loc"] else "The settings"
            raise InputError(f"{what}: {first['msg'].removeprefix('Value error, ')}.") from error


def as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(settings, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"Settings must be finite numbers, text, booleans or lists: {error}.") from error


def load_plugin(model: str | type) -> Plugin:
    """From an entry point's name, `path/to/file.py:Class`, `package.module:Class`, or the class itself."""
    points = installed_models()
    if isinstance(model, type):
        target = f"{model.__module__}:{model.__qualname__}"
        name = next((name for name in points if points[name].value == target), None) or _class_name(model)
        found = model
    elif ":" in model:
        source, _, attribute = model.rpartition(":")
        name, found = model, _find_class(_import(source), source, attribute)
    elif model in points:
        with blaming():
            name, found = model, points[model].load()
    else:
        raise InputError(f"{unknown('model', model, points)}\nFor your own, use path/to/file.py:Class.")
    check_class(name, found)
    ours = name in points and is_ours(points[name])
    return Plugin(name, version_of(found), found, ours)


def _class_name(model_type: type) -> str:
    """What --model would take. A script's class goes by the script's path."""
    source = model_type.__module__
    if source == "__main__" and (file := getattr(sys.modules[source], "__file__", None)):
        source = os.path.relpath(file)
    return f"{source}:{model_type.__qualname__}"


def _import(source: str) -> ModuleType:
    if source.endswith(".py"):
        return _import_file(Path(source))
    if not all(part.isidentifier() for part in source.split(".")):
        raise InputError(f"{source!r} is no module. Use path/to/file.py:Class or package.module:Class.")
    _search(Path.cwd())
    try:
        with blaming():
            return import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports failed.
        raise InputError(f"There is no module {source}. Install it, or use path/to/file.py:Class.") from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the path from the current folder.")
    _search(path.resolve().parent)
    name = f"compworld_model_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # From the source, never from cached bytecode: what runs must be what the record's hash describes.
    source = path.read_bytes()
    with blaming():
        exec(compile(source, path.resolve(), "exec", dont_inherit=True), vars(module))
    return module


def _search(folder: Path) -> None:
    """Let a model import its neighbours, without letting them shadow an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _find_class(module: ModuleType, source: str, attribute: str) -> type:
    classes = {name: value for name, value in vars(module).items() if isinstance(value, type)}
    if attribute not in classes:
        own = [name for name, value in classes.items() if value.__module__ == module.__name__]
        raise unknown(f"class in {source}:", attribute, own)
    return classes[attribute]
