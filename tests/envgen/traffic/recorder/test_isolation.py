"""The generators are nested, so that they are pickled by value for the other process."""

import os
import signal
import subprocess
import sys
import time

import pytest

from envgen import InputError
from envgen.traffic.recorder import isolation
from envgen.traffic.recorder.isolation import isolated

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")


def test_a_crash_of_the_client_is_a_message_and_keeps_what_came_before():
    def crash():
        yield 1
        os._exit(134)

    items = isolated(crash)
    assert next(items) == 1
    with pytest.raises(InputError, match="Restart CARLA"):
        next(items)


SCRIPT = """
import time
from envgen.traffic.recorder.isolation import isolated

def produce():
    try:
        while True:
            yield bytes(2**20)
    finally:
        time.sleep(0.2)
        print("cleaned up", flush=True)

items = isolated(produce)
next(items)
try:
    print("recording", flush=True)
    time.sleep(60)
    print("never stopped", flush=True)
finally:
    items.close()
"""


@posix
@pytest.mark.parametrize(("send", "name"), [("killpg", "SIGINT"), ("killpg", "SIGTERM"), ("kill", "SIGKILL")])
def test_the_recorder_cleans_up_however_the_command_is_stopped(send, name):
    command = [sys.executable, "-c", SCRIPT]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "recording\n"
        getattr(os, send)(process.pid, signal.Signals[name])
        assert "cleaned up" in process.communicate()[1].splitlines()


@posix
def test_the_recorder_leaves_a_scheduler_s_signal_to_its_parent():
    def signalled():
        yield signal.raise_signal(signal.SIGTERM)

    assert list(isolated(signalled)) == [None]


@pytest.mark.parametrize("items", [0, 1])
def test_a_client_that_hangs_ends_itself(items, monkeypatch):
    def hang():
        yield from range(items)
        time.sleep(60)

    monkeypatch.setattr(isolation, "HANG_SECONDS", 0.5)
    with pytest.raises(InputError, match="crashed or hung"):
        list(isolated(hang))
