"""Real kills and real write failures, in processes of their own."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import envgen

SMALL = {"episodes": 3, "eval_episodes": 2, "steps": 4, "size": 48}
ENVGEN = [sys.executable, "-c", "from envgen.cli import main; main()"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def start(folder):
    """Starts a long generation. Returns the process and its children once frames are being written."""
    family = []

    def begin(*options):
        command = [
            *ENVGEN,
            "blocks",
            "--episodes=90000",
            "--steps=8",
            "--size=48",
            "--workers",
            "2",
            "--out",
            folder,
            *options,
        ]
        family.append(psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True))
        wait_for(lambda: any(path.stat().st_size > 10**6 for path in folder.parent.glob(".*/train.h5")))
        family.extend(family[0].children(recursive=True))
        assert len(family) >= 3
        return family[0], family[1:]

    yield begin
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_a_kill_leaves_no_dataset_and_no_worker_and_the_next_run_clears_up(start, folder):
    process, workers = start()
    with pytest.raises(envgen.InputError, match="Another run is writing"):
        envgen.generate("blocks", folder, force=True, **SMALL)
    assert list(folder.parent.glob(".*/train.h5"))
    process.kill()
    process.communicate()
    wait_for(lambda: not any(map(running, workers)))
    assert not folder.exists()
    envgen.generate("blocks", folder, **SMALL)
    assert list(folder.parent.iterdir()) == [folder]


def test_a_kill_during_force_keeps_the_old_data(start, folder):
    before = contents(envgen.generate("blocks", folder, **SMALL))
    process, _ = start("--force")
    process.kill()
    process.communicate()
    assert contents(folder) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_behind(number, start, folder):
    process, workers = start()
    os.killpg(process.pid, number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    wait_for(lambda: not any(map(running, workers)))
    assert list(folder.parent.iterdir()) == []


def test_a_worker_that_dies_is_reported(start, folder):
    process, children = start()
    children[0].kill()
    assert "A worker died" in process.communicate()[1]
    assert process.returncode == 2
    assert list(folder.parent.iterdir()) == []


@pytest.mark.parametrize("limit", [1_000, 600_000])
def test_a_write_that_fails_is_reported_and_keeps_the_old_data(limit, folder):
    before = contents(envgen.generate("blocks", folder, **SMALL))
    result = subprocess.run(
        [*ENVGEN, "blocks", "--episodes", "20", "--workers", "1", "--out", folder, "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert result.stderr.startswith(f"Error: File too large: {folder}.")
    assert len(result.stderr.splitlines()) == 1
    assert contents(folder) == before
    assert list(folder.parent.iterdir()) == [folder]
