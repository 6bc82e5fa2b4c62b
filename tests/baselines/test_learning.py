import pytest
import torch

import benchmarks
from baselines.replay import Replay
from baselines.training import adam, train
from benchmarks.data.windows import Windows
from benchmarks.model import Diverged


def numbered(frames):
    """One long episode whose slots hold their frame's number."""
    slots = torch.arange(frames, dtype=torch.float32).view(-1, 1, 1).expand(-1, 3, 7)
    visible = torch.ones(frames, 3, dtype=torch.bool)
    return Windows(slots, None, visible, visible, torch.arange(frames).flip(0), 0, torch.device("cpu"))


def test_the_loop_finds_a_minimum():
    x = torch.nn.Parameter(torch.zeros(1))
    train(adam([x]), lambda step: (x - 3).square().sum(), 300, 0.1)
    assert x.item() == pytest.approx(3, abs=1e-2)


def test_a_gradient_that_is_not_finite_is_a_divergence():
    x = torch.nn.Parameter(torch.zeros(1))
    with pytest.raises(Diverged, match="step 3"):
        train(adam([x]), lambda step: x.sum() * (torch.nan if step == 2 else 1), 10, 0.1)


def test_replay_fills_its_share_with_the_worst_windows():
    torch.manual_seed(0)
    replay, seen = Replay(numbered(1000), 200, 2, 0.5), []

    def losses(window):
        seen.append(window.slots[:, 0, 0, 0])
        return seen[-1]

    for _ in range(20):
        replay.mean(losses)
    fresh, again = seen[-1].split(100)
    assert fresh.min() < 200
    assert again.min() > 750


def test_comet_adapts_its_confidence_networks_alone(make):
    model = make("comet", actions=False)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    model.adapt(numbered(20))
    changed = {
        name.split(".")[0] for name, value in model.state_dict().items() if not value.equal(before[name])
    }
    assert changed == {"confidence"}


@pytest.mark.parametrize(
    ("settings", "learns"), [({}, True), ({"composer": "pairs"}, False), ({"form": "paper"}, False)]
)
def test_only_the_scene_composer_learns_before_it_adapts(make, settings, learns):
    model = make("comet", actions=False, **settings)
    before = [each.clone() for each in model.confidence.parameters()]
    model.fit(numbered(20))
    assert (not all(map(torch.equal, before, model.confidence.parameters()))) == learns


def test_a_short_training_beats_the_references_on_blocks(tmp_path):
    options = {"budget": "smoke", "split": "val", "results": tmp_path}
    trained = benchmarks.run(
        "cswm", "blocks-entity-3", settings={"steps": 400, "width": 32, "batch": 64}, **options
    )
    reference = benchmarks.run("constant-velocity", "blocks-entity-3", **options)
    assert trained.metrics["event_accuracy"] > reference.metrics["event_accuracy"] + 0.15


def test_relational_learns_moves_from_frames_alone(tmp_path):
    settings = {"steps": 250, "batch": 64, "width": 32, "figure_steps": 100, "tracked": 2000}
    settings |= {"perception.probe_steps": 1, "data.episodes": 100}
    options = {"budget": "smoke", "split": "val", "observation": "pixels", "results": tmp_path}
    metrics = benchmarks.run("relational", "blocks-entity-5", settings=settings, **options).metrics
    assert metrics["choice_accuracy_free"] > 0.9 and metrics["choice_accuracy_wall"] > 0.7


def test_a_short_training_from_pixels_learns_which_block_moves_where(tmp_path):
    options = {"budget": "smoke", "split": "val", "observation": "pixels", "results": tmp_path}
    small = {"perception.side": 32, "perception.probe_steps": 1, "data.episodes": 200}
    network = {"steps": 500, "batch": 32, "width": 32, "layers": 1, "patches": 4, "figure_steps": 100}
    trained = benchmarks.run("frame-transformer", "blocks-entity-3", settings=small | network, **options)
    copy = benchmarks.run("copy", "blocks-entity-3", settings=small, **options)
    assert copy.metrics["choice_accuracy_free"] == 0 < 0.9 < trained.metrics["choice_accuracy_free"]
    assert trained.metrics["choice_accuracy"] > copy.metrics["choice_accuracy"] + 0.05
