"""What the README says of the results is what the published records give."""

import csv
import re
from pathlib import Path

import pytest

from benchmarks.tasks import TASKS

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
NUMBERS = ["none", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.fixture
def site(command, tmp_path):
    assert command("leaderboard", str(ROOT / "results")).exit_code == 0
    return tmp_path / "site"


def test_the_readmes_table_holds_the_published_figures_of_models_that_ran_every_task(site):
    header, _, *lines = re.search(r"^\| model \|.*\n(\|.*\n)+", README, re.MULTILINE)[0].splitlines()
    tasks = [cell.split()[0] for cell in header.split("|")[2:-1]]
    shown = {}
    for line in lines:
        model, *cells = (cell.strip(" `") for cell in line.split("|")[1:-1])
        shown |= {(model, task): cell for task, cell in zip(tasks, cells, strict=True)}

    published = {}
    for row in csv.DictReader((site / "leaderboard.csv").read_text(encoding="utf-8").splitlines()):
        kind = [row[key] for key in ("observation", "budget", "headline", "label", "seeds")]
        if kind == ["state", "cpu", "True", "", "3"]:
            mean, high = float(row["mean"]), float(row["high"])
            published[row["model"], row["task"]] = f"{mean:.3f} ± {high - mean:.3f}"
    assert shown
    assert shown == {key: published.get(key) for key in shown}
    assert {(model, task) for model, _ in shown for task in TASKS} <= published.keys()


def test_the_readme_counts_the_verdicts_as_the_claims_page_does(site):
    verdicts = re.findall(r"^## .*: (.*)$", (site / "claims.md").read_text(encoding="utf-8"), re.MULTILINE)
    total, against, open_ = len(verdicts), verdicts.count("not reproduced"), verdicts.count("inconclusive")
    assert (
        f"Of {NUMBERS[total]} claims from the papers, {NUMBERS[against]} are not reproduced here "
        f"and {NUMBERS[open_]} are inconclusive"
    ) in README
