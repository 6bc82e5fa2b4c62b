import errno
import os
import signal
import tarfile

import pytest
import torch

HAS_GPU, COUNT_GPUS = torch.cuda.is_available(), torch.cuda.device_count
VISIBLE_GPUS = os.environ.get("CUDA_VISIBLE_DEVICES")


@pytest.fixture(scope="session", autouse=True)
def _gpus_hidden():
    """A run would take a GPU by default, and tests expect the CPU's exact scores."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(torch.cuda, "device_count", lambda: 0)
        yield


@pytest.fixture(autouse=True)
def _gpus_shown_if_marked(request, monkeypatch):
    if not request.node.get_closest_marker("gpu"):
        return
    if not HAS_GPU:
        pytest.skip("needs a CUDA GPU")
    monkeypatch.setattr(torch.cuda, "device_count", COUNT_GPUS)
    if VISIBLE_GPUS is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE_GPUS)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMPWORLD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell starts a background job with SIGINT ignored, and our tests' processes would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """On a busy machine, torch's threads spend longer waiting for each other than on tensors this small."""
    torch.set_num_threads(1)


@pytest.fixture
def unpack():
    """For our own archives. Debian 12's Python, 3.11.2, has no `filter`, and later ones warn without it."""

    def extract(path, folder):
        with tarfile.open(path) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)

    return extract


@pytest.fixture
def extras_installed(monkeypatch):
    monkeypatch.setattr("benchmarks.perception.pretrained.find_spec", lambda module: True)


@pytest.fixture
def no_locks(monkeypatch):
    """As on a network file system without a lock service."""

    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
