"""The cache, and each task's data in it."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

import envgen
from envgen.domain import Domain
from envgen.errors import InputError
from envgen.storage.manifest import checksum
from envgen.storage.read import StoredDataset, open_dataset

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("COMPWORLD_CACHE") or user_cache_path("compworld")).expanduser()


def cache_key(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def open_checked(folder: Path, splits: Iterable[str]) -> StoredDataset:
    """The dataset, once these splits are known to be the files that its dataset.json describes."""
    dataset = open_dataset(folder)
    for name in (f"{split}.h5" for split in splits):
        path = dataset.folder / name
        if not path.is_file() or checksum(path) != dataset.checksums.get(name):
            raise InputError(f"{path} is missing or damaged. Make the data again with `envgen rebuild`.")
    return dataset


def task_data(domain: Domain[Any], splits: Iterable[str]) -> StoredDataset:
    """The domain's dataset from the cache. It is made when it is absent or damaged, by one process alone."""
    spec = domain.spec.model_dump(mode="json")
    folder = cache_folder() / "data" / f"{domain.name}-{cache_key(spec, domain.version)}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            try:
                dataset = open_checked(folder, splits)
                if dataset.spec == spec:
                    return dataset
            except InputError:
                pass
            log.warning("The cached data in %s is damaged.", folder)
            shutil.rmtree(folder)
        log.info("Generating %s in %s", domain.name, folder)
        return open_dataset(envgen.generate(out=folder, **spec))
