import json
from pathlib import Path

import pytest
import torch

import benchmarks

SAMPLES = """
def fit(self, data):
    assert not os.path.exists("trained")
    pathlib.Path("trained").touch()
    time.sleep(0.2)
    super().fit(data)
    torch.rand(5)

def predict(self, slots, action):
    return slots[:, -1] + self.drift + 0.2 * torch.randn_like(slots[:, -1])
"""


@pytest.fixture
def weights(smoke, model_file, records):
    smoke(model_file(), "--set", "width=4")
    return records()[0].with_suffix(".pt")


@pytest.mark.parametrize("task", ["blocks-entity-3", "particles"])
def test_a_checkpoint_gives_the_same_record_without_training(bench, model_file, records, task):
    model = model_file(SAMPLES)
    first = benchmarks.run(model, task, budget="smoke", seed=5, label="a", settings={"width": 4})
    result = bench("run", "--model", model, "--checkpoint", records()[0].with_suffix(".pt"), "--json")
    again = json.loads(result.stdout)
    assert again.pop("seconds")["training"] == first.seconds["training"] >= 0.2
    assert again == first.model_dump(mode="json", exclude={"seconds"})


def test_weights_tuned_on_val_can_be_scored_on_eval(smoke, model_file, records):
    smoke(model_file(), "--split", "val")
    result = smoke("mine.py:Mine", "--checkpoint", records()[0].with_suffix(".pt"), "--json")
    assert (
        json.loads(result.stdout)["metrics"] == json.loads(smoke("mine.py:Mine", "--json").stdout)["metrics"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model copy", "holds weights of mine.py:Mine, not copy"),
        ("--task blocks-entity-5", "train on data made with --grid 8 --shapes 5 --colors 5"),
        ("--set width=8", "width 4, not 8"),
        ("--seed 1", "seed 0, not 1"),
    ],
)
def test_weights_of_another_run_are_refused_by_name(bench, weights, options, message):
    result = bench("run", "--model", "mine.py:Mine", "--checkpoint", weights, *options.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_weights_of_another_version_are_refused(smoke, weights, model_file):
    result = smoke(model_file("history = 2"), "--checkpoint", weights)
    assert result.exit_code == 2
    assert "comes from version" in result.stderr


@pytest.mark.parametrize(
    ("stored", "message"), [({"drift": torch.zeros(99)}, "size mismatch for drift"), ({}, "Missing key(s)")]
)
def test_weights_of_another_shape_are_refused(smoke, weights, stored, message):
    torch.save({**torch.load(weights), "weights": stored}, weights)
    result = smoke("mine.py:Mine", "--checkpoint", weights)
    assert result.exit_code == 2
    assert message in result.stderr


class TouchesOnLoad:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"width", b"wedth")),
        lambda path: path.write_text("text"),
        lambda path: torch.save({"drift": torch.zeros(3)}, path),
        lambda path: torch.save({**torch.load(path), "weights": TouchesOnLoad()}, path),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_runs_no_code(smoke, weights, damage):
    damage(weights)
    result = smoke("mine.py:Mine", "--checkpoint", weights)
    assert result.exit_code == 2
    assert f"{weights} is damaged" in result.stderr
    assert not Path("ran").exists()


def test_a_state_that_cannot_be_loaded_safely_is_refused_before_training(smoke, model_file):
    result = smoke(
        model_file("def state_dict(self): return {'table': np.ones(2)}\ndef fit(self, data): 1 / 0")
    )
    assert result.exit_code == 2
    assert "'table' (ndarray)" in result.stderr


@pytest.mark.parametrize(("table", "saved"), [("np.ones(2)", False), ("torch.ones(2)", True)])
def test_a_state_that_only_training_creates_never_costs_the_scores(smoke, model_file, records, table, saved):
    body = f"def state_dict(self): return dict(table=self.table)\ndef fit(self, data): self.table = {table}"
    result = smoke(model_file(body))
    assert result.exit_code == 0
    assert records()[0].with_suffix(".pt").exists() == saved
    assert ("No checkpoint is saved" in result.stderr) != saved


def test_lazy_layers_are_saved_and_loaded(smoke, model_file, records):
    body = """
    def __init__(self, setup):
        super().__init__(setup)
        self.layer = torch.nn.LazyLinear(setup.features)

    def fit(self, data): self.predict(data.sample(2, 1).slots, None)
    def predict(self, slots, action): return self.layer(slots[:, -1])
    """
    first = smoke(model_file(body))
    assert "event_accuracy" in first.stdout
    assert smoke("mine.py:Mine", "--checkpoint", records()[0].with_suffix(".pt")).stdout == first.stdout
