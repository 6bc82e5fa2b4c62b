"""A baseline's defaults follow from what the data is, and never from what the task is called."""

import pytest

from baselines.nps import NPS
from benchmarks.runs.plan import plan
from benchmarks.runs.request import Request

LEARNED = ["comet", "nps", "cswm", "howm", "aligned-nps", "cosmos", "transformer"]


def settings(model, task, observation="state", **given):
    return plan(Request(model, task, observation=observation, settings=given)).identity.settings


@pytest.fixture
def task_file(tmp_path):
    def write(name, domain, options=""):
        (tmp_path / f"{name}.toml").write_text(f'domain = "{domain}"\n[options]\n{options}')
        return tmp_path / f"{name}.toml"

    return write


@pytest.mark.parametrize("model", LEARNED)
@pytest.mark.parametrize(
    ("task", "domain", "options"),
    [
        ("blocks-shifts", "blocks", 'composition = "shifts"'),
        ("particles-shifts", "particles", "shifts = true"),
        ("hockey", "hockey", ""),
    ],
)
def test_a_task_file_gets_the_settings_of_the_task_that_it_copies(task_file, model, task, domain, options):
    file = task_file("mine", domain, options)
    for form in ("improved", "paper"):
        assert settings(model, file, form=form) == settings(model, task, form=form)


def test_a_name_alone_changes_nothing(task_file):
    named = settings("transformer", task_file("blocks-shifts", "blocks"))
    assert named == settings("transformer", "blocks-entity-5")
    assert named["steps"] < settings("transformer", "blocks-shifts")["steps"]


@pytest.mark.parametrize("form", ["improved", "paper"])
@pytest.mark.parametrize("model", LEARNED[1:])
def test_hockey_fine_tunes_gently_without_a_flag(model, form):
    limits = [settings(model, task, form=form)["adapt_transitions"] for task in ("hockey", "traffic")]
    assert limits == [2500, 150]


@pytest.mark.parametrize("model", LEARNED[1:])
def test_the_loss_is_squared_where_that_adapts_better(model, extras_installed):
    on_particles = "squared" if model in ("cswm", "howm", "transformer") else None
    losses = {
        "particles": on_particles,
        "particles-shifts": on_particles,
        "traffic": "squared",
        "hockey": None,
    }
    assert {task: settings(model, task)["loss"] for task in losses} == losses
    assert {settings(model, task, "masks")["loss"] for task in ("particles", "traffic")} == {None}


def test_cswm_reads_its_maps_on_blocks_alone_and_not_in_the_papers_form():
    def reads(task, **given):
        return settings("cswm", task, "pixels", **given)["read_maps"]

    assert reads("blocks-shifts") and reads("blocks-team-5")
    assert not reads("particles") and not reads("blocks-shifts", form="paper")


def test_a_users_budget_for_a_task_beats_a_recipe_and_a_flag_beats_both():
    class Mine(NPS):
        budgets = {"cpu/particles-shifts": {"steps": 7}}

    assert settings(Mine, "particles-shifts")["steps"] == 7
    assert settings(Mine, "particles")["steps"] == settings("nps", "particles")["steps"]
    assert settings(Mine, "particles-shifts", steps=9)["steps"] == 9


@pytest.mark.parametrize(("budget", "soft_share"), [("cpu", 0.95), ("paper", 0)])
def test_the_papers_way_of_training_belongs_to_the_budget_paper(budget, soft_share):
    run = plan(Request("nps", "particles", budget=budget, settings={"form": "paper"})).identity
    assert (run.settings["staged"], run.settings["soft_share"]) == (False, soft_share)
