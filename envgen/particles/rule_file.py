"""Rule files: the environments, the particle counts and the constants, in TOML."""

import tomllib
from importlib.resources import files

from pydantic import BaseModel, ConfigDict

from envgen.particles.rules import Constants


class Environments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    particles: int
    environments: tuple[tuple[str, ...], ...]


class RuleBook(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    train: Environments
    unseen: Environments
    constants: Constants


DEFAULT_RULES = RuleBook(**tomllib.loads((files(__package__) / "default_rules.toml").read_text("utf-8")))
