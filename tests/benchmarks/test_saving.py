import json
import resource
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from benchmarks.data.tensor_files import load_checked, serialise

COUNTS_FITS = """
def fit(self, data):
    with open("fits", "a") as file: file.write("x")
    self.setup.log(1, loss=0.5)
    super().fit(data)

def predict(self, slots, action):
    assert not os.path.exists("broken")
    return super().predict(slots, action)
"""


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size or limits[0], limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def saved():
    return sorted("".join(path.suffixes) for path in Path("runs").rglob("*") if path.is_file())


@pytest.fixture
def crashed(smoke, model_file, folder):
    """A model whose last run was trained, and crashed in scoring."""
    model = model_file(COUNTS_FITS)
    (folder / "broken").touch()
    result = smoke(model)
    assert (result.exit_code, saved()) == (1, [".unscored.pt"])
    assert "weights are kept" in result.stderr
    (folder / "broken").unlink()
    return model


def test_a_crash_in_scoring_costs_no_training(smoke, crashed, folder):
    again = smoke(crashed, "--json")
    assert (folder / "fits").read_text() == "x"
    assert "its weights are used" in again.stderr
    assert saved() == [".json", ".pt"]

    fresh = smoke(crashed, "--json")
    assert (folder / "fits").read_text() == "xx", "a finished run is trained anew"
    assert json.loads(again.stdout) | {"seconds": 0} == json.loads(fresh.stdout) | {"seconds": 0}


@pytest.mark.parametrize("change", ["seed", "damage"])
def test_unscored_weights_serve_only_whole_and_for_their_own_run(smoke, crashed, folder, change):
    if change == "damage":
        next(Path("runs").rglob("*.pt")).write_text("text")
    assert smoke(crashed, "--seed", int(change == "seed")).exit_code == 0
    assert (folder / "fits").read_text() == "xx"


def test_weights_without_room_are_announced_before_training_and_cost_no_scores(smoke, monkeypatch):
    smoke("copy")
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=150_000))
    with files_limited_to(150_000):
        result = smoke("cswm", "--set", "width=128")
    assert result.exit_code == 0
    assert result.stderr.index("will not fit") < result.stderr.index("Training cswm")
    assert "event_accuracy" in result.stdout
    assert [path.suffix for path in Path("runs").rglob("cswm/*")] == [".json"]


def test_a_full_disk_is_refused_before_training(smoke, model_file, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=0))
    assert "is full" in smoke(model_file("def fit(self, data): 1 / 0")).stderr


def test_scores_are_printed_when_the_disk_fills_during_the_run(smoke, model_file):
    body = """
    def predict(self, slots, action):
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
        return slots[:, -1]
    """
    model = model_file(body)
    with files_limited_to(None):
        result = smoke(model)
    assert result.exit_code == 2
    assert "event_accuracy" in result.stdout
    assert "The record is not saved. File too large" in result.stderr
    assert saved() == [".unscored.pt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--set", "name=\udcff"], "UTF-8"), (["--results", "new/" + "x" * 300], "too long")],
)
def test_a_record_that_cannot_be_named_is_refused_before_training(smoke, model_file, options, message):
    result = smoke(model_file("def fit(self, data): 1 / 0"), *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_long_name_in_wide_characters_still_makes_a_folder(smoke, model_file, records, folder):
    (folder / ("𠮷" * 50)).mkdir()
    assert smoke(model_file(file=f"{'𠮷' * 50}/{'𠮷' * 50}.py")).exit_code == 0
    assert len(records()) == 1


def test_no_flipped_bit_in_the_zip_directory_changes_the_weights(tmp_path):
    weights, path, refused = torch.arange(1.0, 300), tmp_path / "weights.pt", 0
    sound = serialise(weights)
    entry = sound.rindex(b"PK\x01\x02", 0, sound.rindex(b"archive/data/0"))
    for bit in range(8 * entry, 8 * (entry + 60)):
        flipped = bytearray(sound)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        try:
            loaded = load_checked(path)
        except Exception:
            refused += 1
        else:
            assert loaded.equal(weights), bit
    assert refused


@pytest.mark.parametrize(
    "learning",
    ["self.shift = 0.0", "self.shift = torch.nn.Parameter(torch.zeros(1))"],
    ids=["attribute", "late layer"],
)
def test_weights_that_do_not_give_the_trained_model_are_not_reused(smoke, model_file, folder, learning):
    body = f"""
    def fit(self, data): {learning}
    def predict(self, slots, action):
        assert len(slots) <= 8 or not os.path.exists("broken")
        return slots[:, -1] + getattr(self, "shift", 9.0)
    """
    model = model_file(body)
    (folder / "broken").touch()
    assert smoke(model).exit_code == 1
    (folder / "broken").unlink()
    result = smoke(model, "--json")
    assert "trained again" in result.stderr
    assert json.loads(result.stdout)["metrics"]["accuracy_wall"] == 1
