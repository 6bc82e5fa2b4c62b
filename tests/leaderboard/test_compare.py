import json

import pytest

from envgen import InputError


def test_each_shift_gets_its_own_test_on_the_folds_that_both_have(runs, command):
    for model, colors in (("ours", [0.9, 0.8, 1.0, 0.9]), ("theirs", [0.5, 0.3, 0.4])):
        for seed, color in enumerate(colors):
            shifts = {"event_accuracy_color": color, "event_accuracy_two_pairs": 0.5}
            runs.add(model, [(color + 0.5) / 2], "blocks-shifts", metrics=shifts, folds=5, seed=seed)
    whole, color, pairs = json.loads(command("compare", "ours", "THEIRS", "--json").stdout)
    assert [line["shift"] for line in (whole, color, pairs)] == [None, "color", "two-pairs"]
    assert [line["outcome"] for line in (whole, color, pairs)] == ["better", "better", "equivalent"]
    # The differences are 0.4, 0.5 and 0.6, and printed tables give 4.303 for two degrees of freedom.
    assert color["interval"] == pytest.approx([0.5 - 0.4303 / 3**0.5, 0.5 + 0.4303 / 3**0.5], rel=1e-3)
    assert (color["paired"], color["counts"]) == (True, [3, 3])
    assert "worse" in command("compare", "theirs", "ours").stdout


def test_one_seed_is_undecided_and_has_no_p_value(runs, command):
    runs.add("ours", [0.9])
    runs.add("theirs", [0.1, 0.1])
    (line,) = json.loads(command("compare", "ours", "theirs", "--json").stdout)
    assert (line["outcome"], line["p_value"], line["interval"]) == ("undecided", None, None)
    assert line["difference"] == pytest.approx(0.8)


def test_a_task_without_records_is_named_even_beside_one_that_has_them(runs, command):
    runs.add("ours", [0.9])
    runs.add("theirs", [0.1])
    with pytest.raises(InputError, match=r"task 'hockey'\. Choose from: blocks-sticky-5\."):
        command("compare", "ours", "theirs", "--tasks", "blocks-sticky-5,hockey")


def test_a_row_is_named_as_its_table_names_it(runs, published, command):
    published.add("comet", [0.5, 0.5])
    published.add("comet", [0.3, 0.3], label="[bold]paper")
    runs.add("comet", [0.6, 0.6])
    runs.add("mine", [0.9, 0.9])

    def difference(name):
        return json.loads(command("compare", name, "comet", "--published", "--json").stdout)[0]["difference"]

    names = "comet [[bold]paper]", "comet (yours)", "mine"
    assert list(map(difference, names)) == pytest.approx([-0.2, 0.1, 0.4])
    assert "[[bold]paper]" in command("compare", names[0], "comet", "--published").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cswn", "nps"], "'cswn'. Choose from: comet, cswm, nps."),
        (["cswm", "nps", "--tasks", "hokey"], "No record has the task 'hokey'"),
        (["cswm", "comet"], "comet has: hockey · state · cpu"),
        (["cswm", "cswm"], "the same row"),
    ],
)
def test_what_has_no_records_is_named(runs, command, arguments, message):
    for model, task in (("cswm", "particles"), ("nps", "particles"), ("comet", "hockey")):
        runs.add(model, [0.5], task)
    with pytest.raises(InputError, match=message):
        command("compare", *arguments)


@pytest.mark.parametrize(
    "fields", [[{"model_version": "ab"}, {"model_version": "cd"}], [{"settings": {"a": n}} for n in (1, 2)]]
)
def test_a_model_with_two_rows_on_a_task_is_compared_in_both(runs, command, fields):
    for task in ("hockey", "traffic"):
        runs.add("copy", [1], task)
    runs.add("mine", [0.75], "traffic")
    for score, own in zip((0.25, 0.5), fields, strict=True):
        runs.add("mine", [score], "hockey", **own)
    lines = json.loads(command("compare", "mine", "copy", "--json").stdout)
    assert [(line["task"], line["difference"]) for line in lines] == [
        ("traffic", -0.25),
        ("hockey", -0.75),
        ("hockey", -0.5),
    ]
    shown = " ".join(command("compare", "mine", "copy").stdout.split())
    assert all(f"of {line['models'][0]} less" in shown for line in lines)
