"""From a user's options to a validated domain, within the limits that all domains share."""

from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from envgen.domain import Connection, Domain, FromFile
from envgen.errors import InputError, unknown
from envgen.registry import domain_type

LIMITS = {
    "episodes": (1, 10_000_000),
    "eval_episodes": (1, 10_000_000),
    "steps": (1, 10_000),
    "size": (8, 2048),
    "seed": (0, 2**63 - 1),
    "workers": (1, 256),
}

M = TypeVar("M", bound=BaseModel)


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def file_marker(field: FieldInfo) -> FromFile | None:
    return next((item for item in field.metadata if isinstance(item, FromFile)), None)


def check_limit(option: str, value: int, field: FieldInfo | None = None) -> None:
    """A domain's field may narrow the shared range, and the message then gives the narrower one."""
    low, high = LIMITS.get(option, (-inf, inf))
    for bound in field.metadata if field else ():
        low, high = max(low, getattr(bound, "ge", low)), min(high, getattr(bound, "le", high))
    if not low <= value <= high:
        raise InputError(f"{flag(option)} {value} is out of range. Choose from {low} to {high:,}.")


def make_domain(domain: str, **options: Any) -> Domain[Any]:
    """The simulator for these options. Those left out keep their defaults; a file option takes a path."""
    fields = domain_type(domain).spec_type.model_fields
    for name, value in options.items():
        if name not in fields:
            raise unknown("option", flag(name), (flag(field) for field in fields if field != "domain"))
        marker = file_marker(fields[name])
        if marker and isinstance(value, str | Path):
            options[name] = _read(marker, name, Path(value))
    return domain_from_spec({**options, "domain": domain})


def domain_from_spec(spec: Mapping[str, Any], version: int | None = None) -> Domain[Any]:
    """The simulator for a spec as dataset.json holds it, at that version if it still can. No file is read."""
    kind = domain_type(spec["domain"])
    domain = kind.for_spec(_validate(kind.spec_type, spec))
    if version is not None and version in kind.earlier_versions:
        domain.version = version
    return domain


def split_connection(domain: str, options: Mapping[str, Any]) -> tuple[Connection, dict[str, Any]]:
    """The domain's connection, and the options that are left for its spec."""
    kind = domain_type(domain).connection_type
    own = {name: value for name, value in options.items() if name in kind.model_fields}
    return _validate(kind, own), {name: value for name, value in options.items() if name not in own}


def _read(marker: FromFile, option: str, path: Path) -> Any:
    try:
        return marker.read(path)
    except OSError as error:
        raise InputError(f"{flag(option)}: cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{flag(option)}: {path} is not UTF-8 text. Save it as UTF-8.") from error


def _validate(model: type[M], values: Mapping[str, Any]) -> M:
    # Once before pydantic, whose message names only one end, and once after, for values that it converted.
    _check_limits(model, values)
    try:
        valid = model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raised = first.get("ctx", {}).get("error")
        cause = str(raised if isinstance(raised, ValueError) else first["msg"]).rstrip(".")
        if not first["loc"] or isinstance(raised, InputError):
            raise InputError(f"{cause}.") from error
        option, *inside = (str(part) for part in first["loc"])
        if first["type"] == "missing" and not inside:
            raise InputError(f"{flag(option)} has no default. Give it a value.") from error
        where = f"at {'.'.join(inside)}" if inside else f"{first['input']!r:.60}"
        raise InputError(f"{flag(option)} {where} is not valid. {cause}.") from error
    _check_limits(model, dict(valid))
    return valid


def _check_limits(model: type[BaseModel], values: Mapping[str, Any]) -> None:
    for name, field in model.model_fields.items():
        if isinstance(values.get(name), int):
            check_limit(name, values[name], field)
