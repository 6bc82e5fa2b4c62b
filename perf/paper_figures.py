"""Measures how long `bench figures --published` takes from an empty cache, and again with its data cached."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from usage import children_seconds


def processor_seconds(paper: str, folder: str) -> float:
    """Returns the processor time of one command, with that of the workers which make its data."""
    before = children_seconds()
    command = [Path(sys.executable).with_name("bench"), "figures", "--published", "--paper", paper]
    environment = os.environ | {"COMPWORLD_CACHE": f"{folder}/cache"}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return children_seconds() - before


if __name__ == "__main__":
    for paper in ("comet", "cosmos"):
        with TemporaryDirectory() as folder:
            empty, cached = (processor_seconds(paper, folder) for _ in range(2))
        print(f"{paper}: {empty:.0f} s of processor time from an empty cache, {cached:.0f} s with its data")
