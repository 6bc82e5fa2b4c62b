import os

import numpy as np
import pytest
import torch

import benchmarks
import envgen
from benchmarks.evaluator.trained_start import CARRIED_OVER
from envgen import InputError

OPTIONS = {
    "particles": {"episodes": 4, "eval_episodes": 10},
    "worlds": {"train_worlds": 100, "unseen_worlds": 2, "episodes": 1, "eval_episodes": 8},
}
CALLS = []


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained-start")
    return {name: envgen.generate(name, root / name, workers=1, **each) for name, each in OPTIONS.items()}


@pytest.fixture
def run(folder, made):
    CALLS.clear()
    InClass.seen.clear()
    return lambda model, domain, **more: benchmarks.run(model, data=made[domain], budget="smoke", **more)


class Drifting(torch.nn.Module):
    """Adds a learned drift to whatever it is given."""

    observations = ("state", "pixels")

    def __init__(self, setup):
        super().__init__()
        self.setup = setup
        self.register_buffer("drift", torch.zeros(()))

    def fit(self, data):
        self.drift += 0.01

    def adapt(self, data):
        self.drift += 0.01

    def predict(self, slots, action):
        return slots[:, -1] + self.drift


class InList(Drifting):
    def fit(self, data):
        self.seen = []

    def adapt(self, data):
        self.seen.append(data.transitions)
        self.drift += 0.001 * len(self.seen)


class InClass(InList):
    seen = []

    def fit(self, data):
        pass


class InGlobal(Drifting):
    def adapt(self, data):
        CALLS.append(data.transitions)
        self.drift += 0.001 * len(CALLS)


class InOptimiser(Drifting):
    def fit(self, data):
        self.optimiser = torch.optim.SGD([self.drift], lr=0.01, momentum=0.9)

    def adapt(self, data):
        self.drift.grad = torch.ones(())
        self.optimiser.step()


@pytest.mark.parametrize(
    ("model", "domain", "observation"),
    [
        (InList, "particles", "state"),
        (InOptimiser, "particles", "state"),
        (InGlobal, "particles", "state"),
        (InClass, "worlds", "state"),
        (InGlobal, "worlds", "pixels"),
    ],
)
def test_a_model_that_remembers_other_adaptations_has_leaked(run, model, domain, observation):
    record = run(model, domain, observation=observation)
    assert record.leak == CARRIED_OVER
    assert record.headline.metric in record.metrics


class Rehearsing(Drifting):
    """Keeps the training data, draws from a generator of its own, and logs its calls."""

    def fit(self, data):
        self.data, self.random = data, np.random.default_rng(self.setup.seed)

    def adapt(self, data):
        self.drift += 0.01 * (self.random.random() + self.data.sample(4, 2).slots.mean())
        CALLS.append(float(self.drift))


def test_each_adaptation_starts_from_the_same_random_numbers(run):
    assert run(Rehearsing, "particles").leak is None
    assert len(CALLS) > 2 and len(set(CALLS)) == 1


class Logging(Drifting):
    def adapt(self, data):
        CALLS.append(data.transitions)


@pytest.mark.parametrize("observation", ["state", "pixels"])
def test_a_log_in_a_global_is_no_leak(run, observation):
    assert run(Logging, "worlds", observation=observation).leak is None


class Unrepeatable(Drifting):
    """Stands for a GPU, on which two adaptations never end quite alike."""

    def fit(self, data):
        self.hard_to_hash = (
            torch.ones(3, dtype=torch.cfloat),
            torch.eye(3).to_sparse(),
            [torch.nn.LazyLinear(2)],
        )

    def adapt(self, data):
        self.drift += 0.01 * np.random.default_rng().random()


@pytest.mark.parametrize("domain", OPTIONS)
def test_a_model_that_keeps_nothing_need_not_repeat_itself(run, domain):
    assert run(Unrepeatable, domain).leak is None


class Forgetful(Drifting):
    mean = 0.0

    def fit(self, data):
        self.mean = 0.1

    def predict(self, slots, action):
        return slots[:, -1] + self.mean


@pytest.mark.parametrize("observation", ["state", "pixels"])
def test_a_model_that_is_rebuilt_is_never_scored_half_trained(run, observation):
    with pytest.raises(InputError, match=r"All that fit\(\) learns must be in state_dict"):
        run(Forgetful, "worlds", observation=observation)


class Unready(Drifting):
    def adapt(self, data):
        self.offset = 0.0

    def predict(self, slots, action):
        return slots[:, -1] + self.offset


def test_on_worlds_a_model_need_not_predict_before_it_adapts(run):
    assert run(Unready, "worlds").metrics["adaptation_accuracy"] == 0


class Resuming(Drifting):
    """Learns in one resumable loop, as the manual advises for `fit`, and notes the progress that it finds."""

    version = 1

    def __init__(self, setup):
        super().__init__(setup)
        self.progress = setup.scratch / "progress"

    def fit(self, data):
        self.learn("fit")

    def adapt(self, data):
        self.learn(f"adaptation on {float(data.sample(8, 2).slots.sum())} of {data.transitions}")

    def learn(self, name):
        CALLS.append((name, self.progress.read_text() if self.progress.exists() else None))
        self.progress.write_text(name)
        if str(len(CALLS)) == os.environ.get("KILL_AT"):
            raise KeyboardInterrupt


@pytest.mark.parametrize("domain", OPTIONS)
def test_an_adaptation_finds_no_progress_but_its_own(run, domain):
    assert run(Resuming, domain).leak is None
    assert len(CALLS) > 3 and {found for _, found in CALLS} == {None}


@pytest.mark.parametrize("domain", OPTIONS)
def test_a_killed_run_gives_each_adaptation_its_progress_back(run, domain, monkeypatch):
    monkeypatch.setenv("KILL_AT", "4")
    with pytest.raises(KeyboardInterrupt):
        run(Resuming, domain)
    _, *begun = (name for name, _ in CALLS)
    CALLS.clear()
    monkeypatch.delenv("KILL_AT")
    run(Resuming, domain)
    assert len(set(begun)) > 1 and CALLS[:3] == [(name, name) for name in begun]
    assert {found for _, found in CALLS[3:]} == {None}
