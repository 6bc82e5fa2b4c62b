import runpy
from pathlib import Path

import pytest

import envgen


@pytest.fixture
def server(monkeypatch):
    """The fake server, with the recorder run in this process so that a test can watch both."""
    carla = pytest.importorskip("carla")
    fake = runpy.run_path(str(Path(__file__).with_name("fake_carla.py")))
    server = fake["Server"]()
    monkeypatch.setattr(carla, "Client", server.connect)
    monkeypatch.setattr(carla.command, "SpawnActor", fake["SpawnActor"])
    monkeypatch.setattr("envgen.traffic.recorder.recording.isolated", lambda produce, *given: produce(*given))
    return server


@pytest.fixture
def record(tmp_path):
    """Records eight short episodes, unless told otherwise."""
    small = {"backend": "carla", "episodes": 1, "eval_episodes": 1, "steps": 2, "workers": 1}
    return lambda **options: envgen.generate("traffic", tmp_path / "data", **(small | options))
