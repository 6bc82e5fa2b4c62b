"""What `envgen inspect` tells of a dataset."""

from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from envgen.domain import Ints
from envgen.specs import flag
from envgen.storage.read import StoredDataset, open_dataset


def inspect(folder: Path | str) -> dict[str, Any]:
    """The spec, and each split's sizes and shares, as plain values that JSON can hold."""
    data = open_dataset(folder)
    return {
        "folder": str(data.folder),
        "spec": data.spec,
        "generator_version": data.generator_version,
        "fingerprint": data.fingerprint,
        "splits": {split: _split(data, split) for split in data.splits},
    }


def _split(data: StoredDataset, split: str) -> dict[str, Any]:
    names = data.names(split)
    columns = data.columns(split, ["ep_len", "event", "mechanism"])
    lengths = columns["ep_len"]
    return {
        "episodes": len(lengths),
        "frames": int(lengths.sum()),
        "shortest": int(lengths.min()),
        "longest": int(lengths.max()),
        "objects": columns["mechanism"].shape[1],
        "features": len(names.state),
        "environments": len(names.environments),
        "bytes": (data.folder / f"{split}.h5").stat().st_size,
        "events": _shares(columns["event"], names.event),
        "mechanisms": _shares(columns["mechanism"], names.mechanism),
    }


def _shares(labels: Ints, names: list[str]) -> dict[str, float]:
    total = max(1, int(np.count_nonzero(labels >= 0)))
    return {name: float(np.count_nonzero(labels == index) / total) for index, name in enumerate(names)}


def as_text(summary: dict[str, Any]) -> str:
    splits = summary["splits"].values()
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
    for name in summary["splits"]:
        table.add_column(name, justify="right")
    for key in ("episodes", "frames", "environments", "objects", "features"):
        table.add_row(key, *(f"{split[key]:,}" for split in splits))
    spans = (dict.fromkeys((split["shortest"], split["longest"])) for split in splits)
    table.add_row("frames an episode", *(" to ".join(map(str, span)) for span in spans))
    table.add_row("on disk", *(decimal(split["bytes"]) for split in splits))
    for key in ("events", "mechanisms"):
        table.add_section()
        table.add_row(key)
        for name in dict.fromkeys(name for split in splits for name in split[key]):
            table.add_row(f"  {name}", *(f"{split[key].get(name, 0):.2%}" for split in splits))

    console = Console(markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as captured:
        console.print(table)
    spec = summary["spec"]
    options = " ".join(
        _option(name, value) for name, value in spec.items() if name != "domain" and value is not None
    )
    return (
        f"{summary['folder']}: {spec['domain']}, generator version {summary['generator_version']}\n"
        f"{options}\nfingerprint {summary['fingerprint']}\n\n{captured.get().rstrip()}"
    )


def _option(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {'(in dataset.json)' if isinstance(value, dict | list) else value}"
