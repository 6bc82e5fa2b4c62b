"""How long `--help` takes, beside an interpreter that does nothing."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

RUNS = 9
COMMANDS = ("python -c pass", "envgen --help", "bench --help", "envgen blocks --help")


def seconds(command: str) -> float:
    program, *arguments = command.split()
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    for command in COMMANDS:
        print(f"{command}: {median(seconds(command) for _ in range(RUNS)):.2f} s (median of {RUNS})")
