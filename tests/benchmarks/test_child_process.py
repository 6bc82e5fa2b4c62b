"""A model that is given by name runs in a process of its own. These tests start real ones."""

import logging
import os
import signal
import subprocess
import sys
from enum import StrEnum
from pathlib import Path

import pytest
import torch

import benchmarks
from benchmarks.runs.loading import load_model_class
from envgen import InputError

pytestmark = pytest.mark.own_process

TASK = {"task": "blocks-entity-3", "budget": "smoke"}


def test_progress_and_output_reach_the_caller_and_nothing_else_does(
    model_file, caplog, capsys, folder, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    body = """
    def fit(self, data):
        print("from", os.getpid(), "模型")
        print("a complaint", file=sys.stderr)
        os.system("echo from a shell")
        if not os.fork():
            print("from a fork")
            os._exit(0)
        __import__("atexit").register(print, "at exit", file=sys.stderr)
        __import__("logging").getLogger("lab").warning("from the model's logger")
        assert "PYTHONPATH" not in os.environ and self.setup.settings == {"kind": "a"}
        os.chdir("/")
        os.environ["CHANGED"] = "yes"
        torch.set_grad_enabled(False)
    """
    with caplog.at_level(logging.INFO, "benchmarks"):
        record = benchmarks.run(model_file(body), **TASK, settings={"kind": StrEnum("Kind", ["a"]).a})
    printed = capsys.readouterr()  # Like a notebook, pytest has replaced sys.stdout and sys.stderr.
    _, pid, text = printed.out.split()
    assert (int(pid) != os.getpid(), text, printed.err) == (True, "模型", "a complaint\nat exit\n")
    assert "from the model's logger" in caplog.text
    assert "Training mine.py:Mine on blocks-entity-3" in caplog.text
    assert record.path(Path("runs")).is_file()
    assert (Path.cwd(), "CHANGED" in os.environ, torch.is_grad_enabled()) == (folder, False, True)


@pytest.mark.parametrize(
    ("statement", "kind", "message"),
    [
        ("1 / 0", ZeroDivisionError, "division by zero"),
        ("raise type('Odd', (Exception,), {})('odd')", RuntimeError, "Odd: odd"),
        ("data.sample(1, 1000)", InputError, "Every episode is shorter"),
    ],
)
def test_an_error_reaches_the_caller_with_its_traceback(model_file, statement, kind, message):
    with pytest.raises(kind, match=message) as caught:
        benchmarks.run(model_file(f"def fit(self, data): {statement}"), **TASK)
    assert 'mine.py", line' in str(caught.value.__cause__)


def test_a_crash_is_reported_and_leaves_no_worker(model_file, wait_until, has_ended):
    body = """
    if not (worker := os.fork()):
        time.sleep(300)
    pathlib.Path("pid").write_text(str(worker))
    os.kill(os.getpid(), 9)
    """
    with pytest.raises(ChildProcessError, match="status -9"):
        benchmarks.run(model_file(body), **TASK)
    wait_until(lambda: has_ended(Path("pid").read_text()), seconds=20)


def test_a_model_that_leaves_a_thread_running_still_closes_what_it_left_in_garbage(model_file):
    body = """
    def fit(self, data):
        import gc, threading
        sys.modules["benchmarks.runs.child_process"].SECONDS_TO_EXIT = 0.1
        threading.Thread(target=threading.Event().wait).start()
        gc.disable()
        log = type("Log", (), {"__del__": lambda _: os.mkdir("closed")})()
        log.itself = log
    """
    benchmarks.run(model_file(body), **TASK)
    assert Path("closed").exists()


def test_a_file_that_runs_itself_as_it_is_imported_is_refused(model_file):
    with pytest.raises(InputError, match="would never end"):
        benchmarks.run(model_file("__import__('benchmarks').run('mine.py:Mine')"), **TASK)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_model_ends_with_its_caller(model_file, wait_until, has_ended, ending):
    body = """
    def predict(self, slots, action):
        if len(slots) > 8:
            pathlib.Path("draft").write_text(str(os.getpid()))
            os.rename("draft", "pid")
            time.sleep(300)
        return slots[:, -1]
    """
    program = f"import benchmarks; benchmarks.run({model_file(body)!r}, **{TASK})"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as caller:
        wait_until(Path("pid").exists)
        caller.send_signal(ending)
        said = caller.communicate(timeout=60)[1]
    wait_until(lambda: has_ended(Path("pid").read_text()), seconds=20)
    if ending == signal.SIGINT:
        assert "The trained weights are kept" in said and said.endswith("KeyboardInterrupt\n")


def test_a_script_needs_no_main_guard_no_torch_and_may_have_its_own_baselines(folder):
    Path("baselines").mkdir()
    Path("baselines/__init__.py").touch()
    Path("script.py").write_text(
        f"import sys, benchmarks\nprint(benchmarks.run('copy', **{TASK}).status, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "ok False\n"


def test_a_sweep_plans_each_model_with_its_own_neighbours(model_file, monkeypatch):
    models = [model_file("from net import observations", f"{place}/model.py") for place in "ab"]
    Path("a/net.py").write_text("observations = ('state',)")
    Path("b/net.py").write_text("observations = ('pixels',)")
    outcome = benchmarks.sweep(models, [TASK["task"]], seeds=[0], budget="smoke", observation="state")
    assert [record.model for record in outcome.records] == ["a/model.py:Mine"]
    assert list(outcome.refused) == ["b/model.py:Mine on blocks-entity-3"]
    assert "net" not in sys.modules


@pytest.mark.parametrize("call", [benchmarks.run, benchmarks.check_model])
def test_an_instance_is_refused_with_the_way_out(folder, call):
    setup, _ = benchmarks.training_data(**TASK)
    with pytest.raises(InputError, match=r"instance of Copy.* Pass its class"):
        call(load_model_class("copy").model_type(setup))


def test_a_setting_that_is_no_plain_value_is_refused(folder):
    with pytest.raises(InputError, match="numbers, text"):
        benchmarks.run("copy", **TASK, settings={"activation": lambda x: x})
