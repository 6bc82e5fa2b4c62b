import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMPWORLD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
