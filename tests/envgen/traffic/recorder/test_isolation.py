"""The generators are nested, so that they are pickled by value for the other process."""

import os
import signal
import subprocess
import sys

import pytest

from envgen import InputError
from envgen.traffic.recorder.isolation import isolated


def test_a_crash_of_the_client_is_a_message_and_keeps_what_came_before():
    def crash():
        yield 1
        os._exit(134)

    items = isolated(crash)
    assert next(items) == 1
    with pytest.raises(InputError, match="Restart CARLA"):
        next(items)


def test_a_bug_keeps_its_traceback():
    def divide():
        yield 1 / 0

    with pytest.raises(RuntimeError, match=r"(?s)in divide.*ZeroDivisionError"):
        list(isolated(divide))


SCRIPT = """
import time
from envgen.traffic.recorder.isolation import isolated

def produce():
    try:
        while True:
            yield bytes(2**20)
    finally:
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


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize(("send", "name"), [("killpg", "SIGINT"), ("killpg", "SIGTERM"), ("kill", "SIGKILL")])
def test_the_recorder_cleans_up_however_the_command_is_stopped(send, name):
    command = [sys.executable, "-c", SCRIPT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "recording\n"
        getattr(os, send)(process.pid, signal.Signals[name])
        assert process.stdout.readline() == "cleaned up\n"
