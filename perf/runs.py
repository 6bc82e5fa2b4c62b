"""Whole `bench run` commands from an empty cache, start-up included: `python perf/runs.py [PART...]`.

`copy` learns nothing, so its run is the baseline: the cost of the data, the perception and the scoring.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from usage import peak_megabytes

PARTS = {
    "comet": ["--model comet", "--model copy --task particles"],
    "blocks": ["--model cosmos", "--model copy --task blocks-sticky-5 --observation masks"],
    "particles": ["--model copy --task particles --observation masks"] * 2,
    "traffic": ["--model copy --task traffic --observation masks"] * 2,
}
"""The first command of each part fills the cache, and the second finds it full."""


def cost(options: str, folder: str) -> str:
    command = [Path(sys.executable).with_name("bench"), "run", *options.split()]
    environment = {**os.environ, "COMPWORLD_CACHE": str(Path(folder, "cache"))}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"bench run {options} failed")
    peak = peak_megabytes(usage) / 1024
    return f"{time.perf_counter() - start:.0f} s, {peak:.1f} GB in the largest process"


if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for cache, options in zip(("empty", "full"), PARTS[part], strict=True):
                print(f"bench run {options}, cache {cache}: {cost(options, scratch)}", flush=True)
