"""Times every command on small and large inputs, beside the least that its work should cost.

    python perf/commands.py [WORD...]

With words, it times only the cases that hold one of them, and those must not need an earlier case's files.
Each command calls the public function of its name, and the functions that have no command are cases too. The
figures are processor seconds on one thread, start-up included.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from leaderboard_build import write_records
from usage import children_seconds

ROOT = Path(__file__).parents[1]
RECORDS = 5000


def python(code: str) -> str:
    return f"python -c {shlex.quote(code)}"


def read(dataset: str, pictures: bool = True) -> str:
    """Returns a command that reads a dataset's columns with plain h5py."""
    return python(
        f"import glob, h5py\nfor path in glob.glob('{dataset}/*.h5'):\n"
        f"  [each[()] for name, each in h5py.File(path).items() if {pictures} or each.ndim < 3]"
    )


def parse(folder: object) -> str:
    """Returns a command that only parses the records in a folder."""
    return python(
        f"import json, pathlib\nfor p in pathlib.Path('{folder}').rglob('*.json'): json.load(p.open())"
    )


def play(environment: str) -> str:
    """Returns a command that takes 2,000 random steps in a Gymnasium environment."""
    return python(
        f"import gymnasium\nenv = gymnasium.make({environment})\nenv.reset(seed=0)\nfor _ in range(2000):\n"
        "  if any(env.step(env.action_space.sample())[2:4]): env.reset()"
    )


PYTHON, ARRAYS, TORCH = python("pass"), python("import h5py"), python("import h5py, torch")
PLOT = python("import matplotlib.pyplot as p; p.plot([1]); p.savefig('least.pdf')")
WEIGHTS = "$(bench weights --model nps --task blocks-shifts)"
SMOKE = "--budget smoke --seed 1"
WIDE = "--composition team --objects 10 --grid 12 --size 96 --episodes 400 --eval-episodes 100"
DATA = {
    "wide": f"blocks {WIDE}",
    "worlds": "worlds --grid 11 --objects 7 --colors 6 --size 88 --train-worlds 200",
    "weather": "weather --balloons 10",
}

CASES: list[tuple[str, str, str]] = [
    ("bench list", "bench list", PYTHON),
    ("bench weights", "bench weights --model nps --task blocks-shifts", PYTHON),
    *(
        case
        for name, options in DATA.items()
        for case in [
            (f"envgen, {name}", f"envgen {options} --out {name} --workers 1", read(name)),
            (f"envgen verify, {name}", f"envgen verify {name}", read(name)),
            (f"envgen inspect, {name}", f"envgen inspect {name}", read(name, pictures=False)),
            (f"envgen preview, {name}", f"envgen preview {name} --out {name}.gif", ARRAYS),
            (f"bench run copy, {name}", f"bench run --model copy --data {name}", TORCH),
            (f"bench run nps at smoke, {name}", f"bench run --model nps --data {name} {SMOKE}", TORCH),
        ]
    ),
    ("envgen rebuild, weather", "envgen rebuild weather/dataset.json --out again", read("weather")),
    ("envgen export, wide", "envgen export wide --out exported", read("wide")),
    (
        "bench run copy from pixels, wide",
        "bench run --model copy --data wide --observation pixels",
        read("wide"),
    ),
    ("bench data, cached", "bench data --task blocks-shifts", PYTHON),
    ("bench check-model", f"bench check-model {ROOT}/examples/my_model.py:MyModel", TORCH),
    (
        "bench sweep, 4 small runs",
        "bench sweep --models copy,nps --tasks traffic --seeds 0,1 --budget smoke",
        TORCH,
    ),
    ("bench show", f"bench show {WEIGHTS}", TORCH),
    ("bench show --worst", f"bench show {WEIGHTS} --worst 8 --shift crowd --out worst.gif", TORCH),
    ("bench predictions", f"bench predictions {WEIGHTS} --out rows.parquet", TORCH),
    ("bench predictions, CSV", f"bench predictions {WEIGHTS} --out rows.csv", TORCH),
    ("bench figures, cosmos", "bench figures --published --paper cosmos", PLOT),
    *(
        case
        for name, source, folder in [("published", "--published", ROOT / "results"), ("many", "many", "many")]
        for case in [
            (f"bench validate, {name}", f"bench validate {folder}", parse(folder)),
            (f"bench compare, {name}", f"bench compare comet nps {source}", parse(folder)),
            (
                f"bench plot, {name}",
                f"bench plot adaptation {source} --tasks traffic --models comet,nps",
                PLOT,
            ),
            (f"bench leaderboard, {name}", f"bench leaderboard {source} --out site-{name}", parse(folder)),
        ]
    ),
    (
        "results, many",
        python("import benchmarks; benchmarks.results('many', published=False)"),
        parse("many"),
    ),
    (
        "load_model and 500 predictions",
        python(
            "import benchmarks as b\nmodel = b.load_model(b.weights('nps', 'blocks-shifts'))\n"
            "state = b.WindowDataset(b.make_data('blocks-shifts'), 'val')[0]['state'][0]\n"
            "for _ in range(500): model.predict(model.observe(state=state), [0])"
        ),
        TORCH,
    ),
    (
        "training_data and 2,000 batches",
        python(
            "import benchmarks\n_, data = benchmarks.training_data('worlds')\n"
            "for _ in range(2000): data.sample(64, 2)"
        ),
        TORCH,
    ),
    (
        "Blocks-v0, 2,000 steps",
        play("'envgen.gym:compworld/Blocks-v0', objects=10, grid=12, composition='team'"),
        ARRAYS,
    ),
    ("Worlds-v0, 2,000 steps", play("'envgen.gym:compworld/Worlds-v0', grid=11, size=88"), ARRAYS),
]
"""A case has a name, a command, and a command that does only the least of its work: the imports that it
cannot avoid, or reading its input once."""


def install_weather(folder: Path) -> None:
    """Makes the example plug-in domain visible to a Python that has this folder on its path."""
    (folder / "compworld_weather.py").symlink_to(ROOT / "examples/weather/compworld_weather.py")
    (folder / "weather-1.dist-info").mkdir()
    (folder / "weather-1.dist-info/METADATA").write_text("Name: weather\nVersion: 1\n")
    points = "[compworld.domains]\nweather = compworld_weather:Weather\n"
    (folder / "weather-1.dist-info/entry_points.txt").write_text(points)


def seconds(command: str, folder: Path) -> float:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(folder / "plug-in"), "OMP_NUM_THREADS": "1"}
    before = children_seconds()
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(f"{command} failed: {done.stderr[-500:]}", file=sys.stderr)
    return float("nan") if done.returncode else children_seconds() - before


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder, least = Path(scratch), {}
        for name in ("many", "plug-in"):
            (folder / name).mkdir()
        write_records(folder / "many", RECORDS)
        install_weather(folder / "plug-in")
        for name, command, simplest in CASES:
            if any(word in name for word in sys.argv[1:] or [""]):
                took = seconds(command, folder)
                least[simplest] = least.get(simplest) or seconds(simplest, folder)
                print(f"{name:40} {took:6.1f} s, least {least[simplest]:4.1f} s", flush=True)
