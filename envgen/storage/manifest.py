"""dataset.json: what a dataset is, and the hashes that tie it to its files."""

import hashlib
import json
import os
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, StringConstraints, field_validator

from envgen.domain import SPLITS, Columns
from envgen.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "dataset.json"
IMAGES = ("pixels", "masks")

# `--force` removes the files that a manifest lists, so none may lie outside the folder.
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class Manifest(BaseModel):
    format_version: int
    generator_version: int
    fingerprint: str
    checksums: dict[FileName, str]
    spec: dict[str, Any]

    @field_validator("spec")
    @classmethod
    def _names_a_domain(cls, spec: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(spec.get("domain"), str):
            raise ValueError("the spec names no domain")
        return spec

    @property
    def splits(self) -> tuple[str, ...]:
        stored = [name.removesuffix(".h5") for name in self.checksums if name.endswith(".h5")]
        plain = [split for split in SPLITS if split in stored]
        return (*plain, *(split for split in stored if split.startswith(("eval-", "adapt-"))))

    def write(self, path: Path) -> None:
        path.write_bytes(self.model_dump_json(indent=2).encode() + b"\n")
        seal(path)


def no_dataset(manifest: Path) -> InputError:
    return InputError(f"There is no {manifest}, so no whole dataset. Make one with, say, `envgen blocks`.")


def read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise no_dataset(path)
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        if content["format_version"] <= FORMAT_VERSION:
            return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or envgen did not write it. Make the data again.") from error
    raise InputError(
        f"{path} is in format {content['format_version']}, and this CompWorld reads format {FORMAT_VERSION}. "
        "Upgrade CompWorld."
    )


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seal(path: Path) -> str:
    """A new file's checksum, once it is on the disk: a network file system reports a full disk only then."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return checksum(path)


class Fingerprint:
    """A hash of what happens in the episodes, which leaves out the images and the look.

    Each column is hashed on its own, so the batches' sizes do not matter.
    """

    def __init__(self) -> None:
        self._hashes: dict[str, Any] = {}

    def update(self, split: str, columns: Columns) -> None:
        for name, values in columns.items():
            if name != "look":
                running = self._hashes.setdefault(f"{split}/{name}", hashlib.sha256())
                running.update(np.ascontiguousarray(values))

    def hexdigest(self) -> str:
        lines = (f"{name} {running.hexdigest()}\n" for name, running in sorted(self._hashes.items()))
        return hashlib.sha256("".join(lines).encode()).hexdigest()
