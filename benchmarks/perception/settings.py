"""What `--set perception.KEY=VALUE` can change, and the defaults of each budget."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from envgen.errors import InputError, unknown

VERSION = 1
"""Goes up whenever a change here moves any slot. Records and the cache are keyed on it."""

ENCODERS: dict[str, dict[str, Any]] = {
    "patch": {"code": 8, "frames": 1000, "steps": 1500, "rate": 3e-3},
    "template": {"code": 8, "frames": 2000, "kinds": 16},
    "resnet": {"code": 64, "width": 64, "steps": 10_000, "batch": 64, "rate": 3e-4},
    "contrastive": {"code": 8, "width": 64, "steps": 50_000, "batch": 1024, "rate": 5e-4},
}
SMOKE = {"frames": 200, "steps": 200}
SYMBOLS = {"symbols_model": "google/siglip-base-patch16-224"}
SAM = {"sam_model": "facebook/sam-vit-base", "sam_points": 8}

LIMITS = {"code": 1024, "width": 1024, "kinds": 64, "frames": 20_000, "side": 1024, "sam_points": 64}


def with_overrides(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Numbers are positive, and text is not empty."""
    settings = dict(defaults)
    for name, value in overrides.items():
        if name not in defaults:
            raise unknown("setting", f"perception.{name}", (f"perception.{each}" for each in defaults))
        rule: Any = {
            int: Annotated[int, Field(gt=0, le=LIMITS.get(name))],
            float: Annotated[float, Field(gt=0, allow_inf_nan=False)],
            str: Annotated[str, Field(min_length=1)],
        }[type(defaults[name])]
        try:
            settings[name] = TypeAdapter(rule).validate_python(value)
        except ValidationError as error:
            raise InputError(f"--set perception.{name}={value}: {error.errors()[0]['msg']}.") from error
    return settings


def encoder_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that decide the encoder, so that models with and without symbols share one."""
    return {name: settings[name] for name in ("version", "encoder", *ENCODERS[settings["encoder"]])}
