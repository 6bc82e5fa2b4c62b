"""Rule files: the environments, the particle counts and the constants, in TOML."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from envgen.errors import InputError, unknown
from envgen.particles.rules import CONDITIONS, MECHANISMS, Constants

MIN_PARTICLES, MAX_PARTICLES = 2, 64
MAX_ENVIRONMENTS = 1000
MAX_CHARACTERS = 1_000_000
EXAMPLE = '["close: repulsion", "else: straight"]'
SYNONYMS = {"otherwise": "else", "always": "else", "colour": "color"}

DEFAULTS = tomllib.loads((files("envgen.particles") / "default_rules.toml").read_text(encoding="utf-8"))


class Environments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    particles: int
    environments: tuple[tuple[str, ...], ...]


class RuleBook(BaseModel):
    """A rule file with nothing left out, and every rule spelled "condition: mechanism"."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    train: Environments
    unseen: Environments
    constants: Constants


def read_rules(path: Path) -> RuleBook:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over 1 MB. List at most {MAX_ENVIRONMENTS:,} environments a table.")
    try:
        content = tomllib.loads(text.lower())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    if not content:
        raise InputError(f"{path} sets nothing. Give it a [train], [unseen] or [constants] table.")
    return parse_rules(content, str(path))


def parse_rules(content: Any, source: str) -> RuleBook:
    """Check a rule file's content, and fill in what it leaves out. `source` names it in messages."""
    tables = _over_defaults(content, DEFAULTS, source)
    train, unseen = (_parse_section(tables, name, source) for name in ("train", "unseen"))
    for rules in unseen.environments:
        if rules in train.environments and train.particles == unseen.particles:
            raise InputError(
                f"{source}: ({'; '.join(rules)}) is under both [train] and [unseen], with {train.particles} "
                "particles. Remove it from one, or change one's particle count."
            )
    return RuleBook(train=train, unseen=unseen, constants=_parse_constants(tables["constants"], source))


def _over_defaults(table: Any, defaults: dict[str, Any], where: str) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"{where}: Expected one table, with any of: {', '.join(defaults)}.")
    for key in table:
        if key not in defaults:
            raise InputError(f"{where}: {unknown('key', str(key)[:60], defaults)}")
    return {**defaults, **table}


def _parse_section(tables: dict[str, Any], name: str, source: str) -> Environments:
    where = f"{source}, [{name}]"
    table = _over_defaults(tables[name], DEFAULTS[name], where)
    particles, environments = table["particles"], table["environments"]
    if not isinstance(particles, int) or not MIN_PARTICLES <= particles <= MAX_PARTICLES:
        raise InputError(
            f"{where}: particles = {particles!r:.60} is not valid. "
            f"Choose a whole number from {MIN_PARTICLES} to {MAX_PARTICLES}."
        )
    if not isinstance(environments, list | tuple) or not 1 <= len(environments) <= MAX_ENVIRONMENTS:
        raise InputError(f"{where}: List 1 to {MAX_ENVIRONMENTS:,} environments, each like {EXAMPLE}.")
    parsed = []
    for number, rules in enumerate(environments, 1):
        try:
            parsed.append(_parse_environment(rules))
        except InputError as error:
            raise InputError(f"{where} environment {number}: {error}") from error
    return Environments(particles=particles, environments=tuple(parsed))


def _parse_environment(rules: Any) -> tuple[str, ...]:
    if not isinstance(rules, list | tuple) or not rules:
        raise InputError(f"Expected a list of rules, like {EXAMPLE}.")
    mechanisms: dict[str, str] = {}
    for rule in rules:
        if not isinstance(rule, str) or rule.count(":") != 1:
            raise InputError(f'{rule!r:.60} is not a rule. Write "condition: mechanism", as in {EXAMPLE}.')
        condition, mechanism = (
            " ".join(SYNONYMS.get(word, word) for word in part.split()) for part in rule.lower().split(":")
        )
        if condition not in CONDITIONS:
            raise unknown("condition", condition[:60], CONDITIONS)
        if mechanism not in MECHANISMS:
            raise unknown("mechanism", mechanism[:60], MECHANISMS)
        if condition in mechanisms or "else" in mechanisms:
            raise InputError(f"{rule!r:.60} can never apply. Use each condition once, and put else last.")
        mechanisms[condition] = mechanism
    if "else" not in mechanisms:
        raise InputError('A particle may match no rule. End the list with one such as "else: straight".')
    return tuple(f"{condition}: {mechanism}" for condition, mechanism in mechanisms.items())


def _parse_constants(table: Any, source: str) -> Constants:
    where = f"{source}, [constants]"
    try:
        constants = Constants.model_validate(_over_defaults(table, DEFAULTS["constants"], where))
    except ValidationError as error:
        first = error.errors()[0]
        entry = f"{first['loc'][0]} = {first['input']!r:.60}"
        raise InputError(f"{where}: {entry} is not valid. {first['msg']}.") from error
    if not constants.start_speed_min <= constants.start_speed_max <= constants.max_speed:
        raise InputError(
            f"{where}: The speeds {constants.start_speed_min}, {constants.start_speed_max} and "
            f"{constants.max_speed} are out of order. Keep start_speed_min ≤ start_speed_max ≤ max_speed."
        )
    return constants


DEFAULT_RULES = parse_rules(DEFAULTS, "default_rules.toml")
