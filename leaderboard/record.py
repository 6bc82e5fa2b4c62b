"""The result record: one JSON file a run, and the leaderboard's only source."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat, NonNegativeInt, PositiveInt, model_validator

from envgen.files import write_whole
from leaderboard.migrations import up_to_date

FORMAT_VERSION = 3
SEED = "{seed}"
"""In a setting's value, this stands for the run's seed."""
WRITTEN = "written"
"""In place of the hash of a file or folder that the run wrote to, which is then no input."""
LONGEST_NAME = 255
"""In bytes, of a folder's name on most file systems."""


class Headline(BaseModel):
    metric: str
    direction: Literal["higher", "lower"]


class DataIdentity(BaseModel):
    """Names a task, or a dataset of the user's own."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    task: str
    task_version: NonNegativeInt
    """0 for a user's own data."""
    task_origin: Literal["builtin", "file", "data"]
    folds: PositiveInt = 1
    generator_version: NonNegativeInt
    spec: dict[str, Any]
    data_options: dict[str, Any]
    """The fields of `spec` that differ from the domain's defaults. A fold's seed is not among them."""
    varied: list[str] = []
    """Where this is a task's data with some options changed: the names of those."""
    adaptation_sizes: list[PositiveInt] = []
    """The numbers of episodes to adapt on, where a task file gives them in place of the budget's."""
    data_content: str | None = None
    """A hash of episodes, where the options do not say all: in a recording, and in another package's domain,
    whose defaults may change."""

    @property
    def data_key(self) -> str:
        """Equal for runs on the same data. A built-in task's name and versions say all."""
        own = (
            [] if self.task_origin == "builtin" else [self.spec.get("domain"), self.data_options, self.folds]
        )
        versions = self.task_version, self.task_origin, self.generator_version
        return _hash(self.task, *versions, *own, *self.adaptation_sizes, *filter(None, [self.data_content]))


class Identity(DataIdentity):
    """What is known of a run before it starts, which is enough to name its file."""

    format_version: Literal[3]
    trained_on: DataIdentity | None = None
    """Set where the weights were trained on other data than they are scored on."""
    protocol: str
    evaluator_version: NonNegativeInt
    """The protocol's version."""
    model: str
    model_version: str
    """The version that the class declares, or else a hash of its source."""
    label: str | None = None
    observation: Literal["state", "masks", "shuffled-masks", "sam", "pixels"]
    perception_version: NonNegativeInt
    perception: dict[str, Any]
    budget: Literal["smoke", "cpu", "paper"]
    split: Literal["val", "eval"]
    settings: dict[str, Any]
    overrides: dict[str, Any]
    """Each setting of the model or the perception that the user gave, and that differs from its default."""
    seed: NonNegativeInt

    headline: Headline
    files: dict[str, str] = {}
    """A hash of each file that a setting names, by the setting's value, and of each module that the model
    imported by a computed name."""
    revision: NonNegativeInt = 0
    """Tells apart records that have one key and seed, and yet are of different files."""
    pretrained_on: Literal["this data", "none"] | None = None
    """What --trained-on declared of weights from elsewhere."""
    leak: str | None = None
    """How the model was told what it is tested on. Such a run is never ranked."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        return up_to_date(content) if isinstance(content, dict) else content

    @property
    def key(self) -> str:
        """Equal for the seeds of one row. A new setting or option with a default changes none."""
        shared = {name: held for name, held in self.files.items() if SEED not in name and held != WRITTEN}
        return _hash(self.key_without_files, shared) if shared else self.key_without_files

    @property
    def key_without_files(self) -> str:
        further = {
            "headline": self.task_origin != "builtin" and self.headline.metric,
            "pretrained_on": self.pretrained_on,
            "symbols": self.perception.get("symbols_version", 1) != 1 and self.perception["symbols_version"],
        }
        return _hash(
            *(self.data_key, self.trained_on and self.trained_on.data_key),
            *(self.protocol, self.evaluator_version, self.observation, self.perception_version),
            *(self.model, self.model_version, self.overrides, self.budget, self.split, self.label),
            *((name, value) for name, value in further.items() if value),
        )

    def is_repeated_by(self, run: "Identity") -> bool:
        """Whether `run` is the same run as this finished one. An option that only one has was added later."""
        read = {name for name in {*self.files, *run.files} if self.files.get(name) != WRITTEN}
        return (
            (self.key_without_files, self.seed) == (run.key_without_files, run.seed)
            and all(self.files.get(name) == run.files.get(name) for name in read)
            and all(run.spec.get(name, value) == value for name, value in self.spec.items())
        )

    @property
    def fold(self) -> int:
        return self.seed % self.folds

    def path(self, results: Path) -> Path:
        folders = (_folder_name(name) for name in (self.task, self.observation, self.budget, self.model))
        revision = f"-r{self.revision}" if self.revision else ""
        return results.joinpath(*folders, f"{self.key}{revision}-seed{self.seed}.json")


class Matrix(BaseModel):
    rows: list[str]
    columns: list[str]
    values: list[list[FiniteFloat]]


class Training(BaseModel):
    """How the weights came about. What a run of format 1 did not note is left empty."""

    command: str | None = None
    """Given where it is not the record's own command."""
    windows: NonNegativeInt | None = None
    """How many windows the model drew in `fit`."""
    resumed: NonNegativeInt = 0
    """How many times the run went on from what a killed attempt had left in `setup.scratch`."""
    curves: dict[str, dict[NonNegativeInt, FiniteFloat]] = {}


class Record(Identity):
    """A finished run. One that diverged has no metrics, curves or matrices."""

    status: Literal["ok", "diverged"]
    fingerprint: str
    backend: str
    """The simulator that the data came from."""
    notes: list[str] = []
    """What a reader must know to judge the scores. A table's caption repeats them."""
    answerable: bool | None = None
    """Whether training refutes the rival rules that the held-out data would. None where that is not known."""
    unreadable: str | None = None
    """From pixels: how the probe failed, if it did. Metrics that need it, even a headline, are left out."""
    ceiling: bool = False
    """Set on the simulator's runs, which are never ranked."""
    trained_elsewhere: bool = False
    """Set where the model has weights that it did not learn in the run, or where --trained-on says so."""
    history: PositiveInt | None = None
    """How many frames the model saw."""
    parameters: NonNegativeInt
    seconds: dict[str, FiniteFloat]
    hardware: dict[str, str]
    packages: dict[str, str]
    command: str
    samples: dict[str, NonNegativeInt]
    """How many samples stand behind each metric, by the metric's name, and a few counts of their own."""
    metrics: dict[str, FiniteFloat]
    curves: dict[str, dict[int, FiniteFloat]]
    matrices: dict[str, Matrix]
    training: Training = Training()

    def save(self, results: Path) -> Path:
        """Write the record under `results`. It appears whole or not at all."""
        path = self.path(results)
        write_whole(path, (self.model_dump_json(indent=1) + "\n").encode())
        return path


def _hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def _folder_name(name: str) -> str:
    """A user's model or data may have any name; the key keeps two that look alike here apart."""
    return re.sub(r"[^\w-]+", "_", name)[-80:].encode()[-LONGEST_NAME:].decode(errors="ignore")
