import shutil

import pytest

import envgen


@pytest.fixture(scope="session")
def small():
    return {"composition": "sticky", "objects": 3, "episodes": 12, "eval_episodes": 3, "steps": 4, "size": 32}


@pytest.fixture(scope="session")
def pristine(tmp_path_factory, small):
    return envgen.generate("blocks", tmp_path_factory.mktemp("pristine"), **small)


@pytest.fixture
def folder(pristine, tmp_path):
    """A small blocks dataset that the test may damage."""
    return shutil.copytree(pristine, tmp_path / "data")
