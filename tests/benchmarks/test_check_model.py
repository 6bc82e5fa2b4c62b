import pytest

import benchmarks

PREDICT = "def predict(self, slots, action): return "
CANDIDATES = "def candidates(self, slots, action): return slots[:, -1, :, None, None]\n"
OWN_GENERATOR = """
def __init__(self, setup):
    super().__init__(setup)
    self.rng, self.noise = np.random.default_rng(setup.seed), torch.Generator().manual_seed(setup.seed)

def fit(self, data): self.drift += self.rng.random()
adapt = fit
def predict(self, slots, action):
    noise = torch.randn(slots[:, -1].shape, generator=self.noise)
    return slots[:, -1] + self.drift + noise * self.rng.random()
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (PREDICT + "slots", "It must give a tensor of shape (7, 3,"),
        (PREDICT + "slots[:, -1].numpy()", "gave a ndarray"),
        (PREDICT + "slots.squeeze()", "for an input of shape (1, 1, 3,"),
        (PREDICT + "slots[:, -1].long()", "floating-point"),
        (PREDICT + "slots[:, -1] / 0", "NaN"),
        (PREDICT + "slots[:, -1].add_(1)", "changed its inputs"),
        (PREDICT + "slots[:, -1] + (0 if action is None else action.values.zero_().sum())", "changed its"),
        (PREDICT + "slots[:, -1] - slots[:, -1].mean(0)", "another batch"),
        (PREDICT + "slots[:, -1].roll(-1, 0) + 0.01 * torch.randn_like(slots[:, -1])", "another batch"),
        (PREDICT + "slots[:, -1] + action.values.sum(-1, True)", "On particles with state:\nTraceback"),
        (PREDICT + "slots[:, -1, : self.setup.objects]", "objects, and those of training had"),
        (PREDICT + "slots.squeeze(1)\nhistory = 3", "for an input of shape (7, 3, 3,"),
        ("history = 0", "history is 0"),
        ("def fit(self, data): self.drift += np.random.default_rng().random()", "one seed differ"),
        ("def fit(self, data): raise __import__('benchmarks').Diverged('oh')", "It diverged: oh"),
        ("def fit(self, data): open('nowhere')", 'mine.py", line'),
        (
            "shift = 0\ndef fit(self, data): self.shift = 1\n" + PREDICT + "slots[:, -1] + self.shift",
            "after load",
        ),
        ("n = 0\ndef adapt(self, data): self.n += 1\n" + PREDICT + "slots[:, -1] + self.n", "does not undo"),
        ("def state_dict(self): return {'table': np.ones(2)}", "'table' (ndarray)"),
        ("def state_dict(self): pass", "must give a dict"),
        ("def candidates(self, slots, action): return slots[:, -1]", "mechanisms, contexts"),
        (
            CANDIDATES + "def picks(self, slots, action): return slots[:, 0, :, 0].long() * 0 + 1",
            "from 0 to 0",
        ),
        ("adapt = None", "lacks adapt"),
    ],
)
def test_each_fault_is_named(bench, model_file, body, message):
    result = bench("check-model", model_file(body), "--observation", "state")
    assert result.exit_code == 1
    assert message in result.stdout


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "history = 50",
        PREDICT + "slots[:, -1] + torch.randn_like(slots[:, -1])",
        OWN_GENERATOR,
        "def fit(self, data):\n    while True: data.sample(2, 2)",
    ],
)
def test_a_sound_model_passes_and_leaves_nothing(bench, model_file, folder, body):
    result = bench("check-model", model_file(body))
    assert (result.exit_code, result.stdout) == (0, "mine.py:Mine passes every check.\n")
    assert [path.name for path in folder.iterdir()] == ["mine.py"]


def test_each_declared_observation_is_tried(model_file):
    needs_roles = PREDICT + "slots[:, -1] + self.setup.roles.position[0]"
    [fault] = benchmarks.check_model(model_file(needs_roles), "blocks-sticky-3")
    assert fault.startswith("On blocks-sticky-3 with masks:")
    ignores_keys = (
        "observations = ('state', 'shuffled-masks')\ndef fit(self, data): assert self.setup.ordered"
    )
    [fault] = benchmarks.check_model(model_file(ignores_keys))
    assert fault.startswith("On blocks-sticky-3 with shuffled-masks:")


def test_a_model_that_shows_its_mechanisms_passes():
    assert benchmarks.check_model("comet", "particles", observation="state") == []


@pytest.mark.parametrize(
    ("slots", "message"), [("pixels.mean(2)[:, :3, :4]", "passes"), ("pixels.mean((2, 3))", "encode() gave")]
)
def test_a_models_own_encoder_is_tried_on_pictures(bench, model_file, slots, message):
    body = f"observations = ('pixels',)\ndef encode(self, pixels): return {slots}\n{PREDICT}slots[:, -1]"
    assert message in bench("check-model", model_file(body), "--task", "blocks-sticky-3").stdout


@pytest.mark.parametrize("task", ["blocks-entity-3", "particles", "traffic", "hockey"])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (PREDICT + "slots[:, -1].to_sparse()", "sparse"),
        (PREDICT + "slots[:, -1] * 1j", "complex"),
        (
            "calls = 0\ndef predict(self, slots, action): self.calls += 1; return slots[:, -1] + self.calls",
            "keeps state",
        ),
        (
            "last = 0\ndef predict(self, slots, action):\n"
            "    answer, self.last = slots[:, -1] + self.last, slots.mean(); return answer",
            "keeps state",
        ),
        (
            "last = torch.zeros(0)\ndef predict(self, slots, action):\n"
            "    self.last = slots[:, -1] + 1 + slots[:, -1].equal(self.last); return self.last",
            "keeps state",
        ),
        (CANDIDATES + "def picks(self, slots, action): return slots[:, 0, :, 0].long() * 0 - 1", "gave -1"),
    ],
)
def test_a_run_refuses_what_the_check_finds(bench, model_file, records, task, body, message):
    model = model_file(body)
    assert message in bench("check-model", model, "--task", task, "--observation", "state").stdout
    if "picks" not in body or "blocks" not in task:  # The protocol of blocks never asks for picks.
        result = bench("run", "--model", model, "--task", task, "--budget", "smoke")
        assert (result.exit_code, records()) == (2, [])
        assert message in result.stderr


@pytest.mark.parametrize(
    "noise",
    [
        "self.rng.random()",
        "self.normal()",
        "self.closure()",
        "torch.rand(1, generator=self.generators[0])",
        "np.random.rand() + __import__('random').random()",
    ],
)
def test_a_run_does_not_take_a_models_own_generator_for_kept_state(smoke, model_file, noise):
    body = f"""
    def fit(self, data): self.rng, self.generators = np.random.default_rng(0), [torch.Generator()]
    normal = np.random.default_rng(1).normal
    closure = staticmethod((lambda rng: lambda: rng.random())(np.random.default_rng(2)))
    {PREDICT}slots[:, -1] + {noise}
    """
    assert smoke(model_file(body)).exit_code == 0


def test_a_model_with_its_own_generator_scores_the_same_from_its_checkpoint(model_file, records):
    model = model_file(OWN_GENERATOR)
    first = benchmarks.run(model, "blocks-entity-3", budget="smoke")
    assert benchmarks.run(model, checkpoint=records()[0]).metrics == first.metrics
