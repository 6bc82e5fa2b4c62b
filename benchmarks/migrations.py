"""What only the checkpoints of earlier releases need."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from leaderboard.migrations import from_format_1
from leaderboard.records.metrics import declared


def checkpoint_up_to_date(content: dict[str, Any], version: int) -> dict[str, Any]:
    if version == 1:
        content = _from_format_1(content)
    if version <= 2:
        metric = content.pop("headline")
        content["run"]["headline"] = {"metric": metric, "direction": declared(metric).direction}
    return content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    run = from_format_1(content["run"], given=content["overrides"])
    blocks = "choice_accuracy" if run["observation"] == "pixels" else "event_accuracy"
    return {
        **content,
        "run": run,
        "headline": {"transitions": blocks, "adaptation": "adaptation_error"}[run["protocol"]],
        "task": run["task"] if content["data"] is None else None,
        "fingerprint": None,
        "source": None,
        "baseline": 1,
        "training": {},
    }


def stored_model(model_type: type, version: int, settings: Mapping[str, Any]) -> tuple[type, dict[str, Any]]:
    """The class and the settings that give a baseline, or a class that inherits from one, as it was."""
    # By name, as every model is loaded: the baselines import this package, and it never imports them.
    return resolve_name("baselines.migrations:as_stored")(model_type, version, settings)


def stored_symbols(perception: Mapping[str, Any]) -> dict[str, int]:
    """Weights go on getting the symbols that they were trained with."""
    return {"symbols_version": perception.get("symbols_version", 1)} if "symbols_model" in perception else {}
