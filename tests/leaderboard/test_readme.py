"""The README's tables, and the figures in its sentences, are what the published records give.

Run this file to write them anew.
"""

import re
from pathlib import Path

from benchmarks.cli.results import current_versions
from leaderboard.board import load
from leaderboard.records.metrics import at_size, of_shift
from leaderboard.render.formatting import GAP, mean_and_interval
from leaderboard.render.remarks import mastery_mark

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
SIZES, SEEDS = (2, 8, 64), 5
RESULTS = re.compile(r"^\| (?:model|Is \w+'s claim reproduced\?) \|.*\n(?:\|.*\n)*", re.MULTILINE)
DOMAINS = {"COMET": ("particles", "traffic", "hockey"), "COSMOS": ("blocks",)}
ANSWERS = {"reproduced": "**yes**", "not reproduced": "**no**"}


def rows_of(board, task, references=()):
    """Returns the rows from states by model, each with its table: the learned models, the best first, and
    then these references. A current table has the last word."""
    rows = {
        row.first.model: (table, row)
        for table in sorted(board.tables, key=lambda table: not table.earlier)
        if table.official and (table.first.task, table.first.observation) == (task, "state")
        for row in table.rows
        if not row.first.label and (not row.reference or row.first.model in references)
    }
    return dict(sorted(rows.items(), key=lambda item: item[1][1].reference))


def mean(row, metric):
    return f"{row.scores[metric].mean:.2f}"


def headline(table, row, seeds):
    """Returns a row's headline, with a remark if it is out of date or lacks the stated number of seeds."""
    text = mean_and_interval(row.scores[table.headline], ".3f")
    remarks = {
        f"seeds: {len(row.records)}": len(row.records) != seeds,
        "earlier version": row.earlier or row.earlier_model,
        "training not mastered": mastery_mark(row),
    }
    text = f"**{text}**" if row in table.best else text
    return text + "".join(f" ({remark})" for remark, applies in remarks.items() if applies)


def worlds(board):
    lines = []
    for model, (table, row) in rows_of(board, "worlds", ("ideal", "recall")).items():
        sizes, seeds = (mean(row, at_size(table.headline, size)) for size in SIZES), len(row.records)
        lines.append([f"`{model}`", *sizes, headline(table, row, seeds), str(seeds)])
    return markdown(["model", "2 episodes", "8", "64", "mean ↑", "seeds"], lines, "---:")


def shifts(board):
    blocks, particles = (
        rows_of(board, task, ("always-push", "copy", "constant-velocity"))
        for task in ("blocks-shifts", "particles-shifts")
    )
    either, lines = blocks | particles, []
    for model in sorted(either, key=lambda model: either[model][1].reference):
        scores = blocks[model][1].scores if model in blocks else {}
        others = (
            mean(blocks[model][1], metric) if metric in scores else GAP
            for metric in (of_shift("event_accuracy", "color"), "goal_success")
        )
        first, last = (
            headline(*rows[model], SEEDS) if model in rows else GAP for rows in (blocks, particles)
        )
        lines.append([f"`{model}`", first, *others, last])
    head = ["model", "`blocks-shifts` ↑", "`color` alone", "puzzles", "`particles-shifts` ↓"]
    return markdown(head, lines, "---:")


def verdict_on(judgement, domain):
    """Returns a domain's verdict. Blocks has several tasks, so its verdict is that of the whole claim."""
    verdict = judgement.verdict if domain == "blocks" else judgement.by_task.get(domain, GAP)
    return ANSWERS.get(verdict, verdict)


def verdicts(board, paper):
    lines = []
    for finding in (each for each in board.findings if each.claim.paper.startswith(paper)):
        pairs = [(verdict_on(finding.paper, each), verdict_on(finding.ours, each)) for each in DOMAINS[paper]]
        lines.append([finding.claim.title, *(a if a == b else f"{a} ({b})" for a, b in pairs)])
    return markdown([f"Is {paper}'s claim reproduced?", *DOMAINS[paper]], lines, "---")


def markdown(head, lines, alignment):
    rule = ["---"] + [alignment] * (len(head) - 1)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *lines))


def tables(board):
    return [worlds(board), shifts(board), *(verdicts(board, paper) for paper in DOMAINS)]


def figures(board):
    """Returns each figure that a sentence quotes, by a pattern that finds it."""

    def scores(task, metric, *references):
        rows = rows_of(board, task, references)
        return {model: row.scores[metric].mean for model, (_, row) in rows.items()}

    few = scores("worlds", at_size("adaptation_accuracy", 2), "ideal")
    errors = scores("particles-shifts", "adaptation_error_all_events")
    ideal, _, ours = few.pop("ideal"), few.pop("rule-search"), errors.pop("relational")
    return {
        r"\d+%(?= of the next boards)": f"{ideal:.0%}",
        r"(?<=general model predicts )\d+%": f"{max(few.values()):.0%}",
        r"[\d.]+ against [\d.]+(?= for the next model)": f"{ours:.3f} against {min(errors.values()):.3f}",
    }


def test_the_tables_hold_the_published_figures(published_board):
    assert RESULTS.findall(README.read_text(encoding="utf-8")) == tables(published_board)


def test_the_sentences_quote_the_published_figures(published_board):
    for pattern, figure in figures(published_board).items():
        assert re.findall(pattern, README.read_text(encoding="utf-8")) == [figure]


if __name__ == "__main__":
    published = load(ROOT / "results", current_versions())
    fresh = tables(published)
    page = RESULTS.sub(lambda _: fresh.pop(0), README.read_text(encoding="utf-8"))
    for pattern, figure in figures(published).items():
        page = re.sub(pattern, figure, page)
    README.write_text(page, encoding="utf-8")
