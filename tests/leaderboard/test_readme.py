import csv
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_readmes_table_holds_the_published_figures(command, tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    header, _, *lines = re.search(r"^\| model \|.*\n(\|.*\n)+", readme, re.MULTILINE)[0].splitlines()
    tasks = [cell.split()[0] for cell in header.split("|")[2:-1]]
    shown = {}
    for line in lines:
        model, *cells = (cell.strip(" `") for cell in line.split("|")[1:-1])
        shown |= {(model, task): cell for task, cell in zip(tasks, cells, strict=True) if cell != "–"}

    assert command("leaderboard", str(ROOT / "results"), "--tasks", ",".join(tasks)).exit_code == 0
    published = {}
    for row in csv.DictReader((tmp_path / "site/leaderboard.csv").read_text(encoding="utf-8").splitlines()):
        kind = [row[key] for key in ("observation", "budget", "headline", "label", "seeds")]
        if kind == ["state", "cpu", "True", "", "3"]:
            mean, high = float(row["mean"]), float(row["high"])
            published[row["model"], row["task"]] = f"{mean:.3f} ± {high - mean:.3f}"
    assert shown
    assert shown == {key: published.get(key) for key in shown}
