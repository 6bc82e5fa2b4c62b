"""A run's trained weights, with what they were trained on. Loading one runs no code."""

import io
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from benchmarks.model import Model
from benchmarks.plugins import Plugin
from benchmarks.request import Request
from envgen.errors import InputError
from leaderboard.record import Identity

FORMAT_VERSION = 1
TRAINING_FIELDS = ("spec", "observation", "perception", "budget", "seed", "settings")
"""A record that differed from its checkpoint in one of these would describe a run that never happened."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: Identity
    data: str | None
    overrides: dict[str, Any]
    weights: dict[str, Any]
    perception: dict[str, Any]

    def complete(self, request: Request) -> Request:
        """The request, with all that it leaves open as it was in training."""
        if request.task is None and request.data is None:
            request = replace(
                request, **{"task": self.run.task} if self.run.task_version else {"data": self.data}
            )
        return replace(
            request,
            observation=request.observation or self.run.observation,
            budget=request.budget or self.run.budget,
            seed=self.run.seed if request.seed is None else request.seed,
            settings={**self.overrides, **request.settings},
            label=request.label or self.run.label,
        )

    def check_model(self, plugin: Plugin) -> None:
        # A user's file may have moved; its source says whether it is the same.
        if plugin.name.rpartition(":")[2] != self.run.model.rpartition(":")[2]:
            raise InputError(
                f"{self.path} holds weights of {self.run.model}, not {plugin.name}. Use --model {self.run.model}."
            )
        if plugin.version != self.run.model_version:
            raise InputError(
                f"{self.path} comes from version {self.run.model_version} of {self.run.model}, and this is "
                f"version {plugin.version}. Use that version's source, or train again without --checkpoint."
            )

    def check_run(self, run: Identity) -> None:
        for name in TRAINING_FIELDS:
            then, now = getattr(self.run, name), getattr(run, name)
            if then == now:
                continue
            if isinstance(then, dict):
                name = next(key for key in (*then, *now) if then.get(key, ...) != now.get(key, ...))
                then, now = then.get(name), now.get(name)
            raise InputError(
                f"{self.path} was trained on {self.run.task} with {name} {then!r:.60}, not {now!r:.60}. "
                "Leave out the options that differ, or train again without --checkpoint."
            )

    def restore(self, model: Model) -> None:
        for name, value in model.state_dict().items():
            stored = self.weights.get(name)
            if (
                isinstance(value, torch.Tensor)
                and isinstance(stored, torch.Tensor)
                and value.shape != stored.shape
            ):
                raise InputError(
                    f"{self.path} has {name} of shape {tuple(stored.shape)}, and the model needs "
                    f"{tuple(value.shape)}. Train again without --checkpoint."
                )
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            if "in loading state_dict" not in str(error):
                raise
            cause = " ".join(str(error).split()[5:])
            raise InputError(f"{self.path} does not fit: {cause:.200} Train again without it.") from error


def checkpoint_bytes(run: Identity, request: Request, model: Model, perception: dict[str, Any]) -> bytes:
    content = {
        "format_version": FORMAT_VERSION,
        "run": run.model_dump(mode="json"),
        "data": None if request.data is None else str(Path(request.data).resolve()),
        "overrides": dict(request.settings),
        "weights": model.state_dict(),
        "perception": perception,
    }
    buffer = io.BytesIO()
    torch.save(content, buffer)
    return buffer.getvalue()


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}. A run saves one beside its record, as a .pt file.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not check the archive's own checksums.
            if archive.testzip():
                raise ValueError("a checksum fails")
        content = torch.load(path, map_location="cpu", weights_only=True)
        version = content.pop("format_version")
        if version <= FORMAT_VERSION:
            return Checkpoint(path, **{**content, "run": Identity.model_validate(content["run"])})
    except Exception as error:  # torch documents no narrower set for a damaged file.
        raise InputError(
            f"{path} is damaged, holds more than tensors and plain values, or did not come from bench run. "
            "Train again without --checkpoint."
        ) from error
    raise InputError(f"{path} is in checkpoint format {version}, newer than this CompWorld. Upgrade it.")
