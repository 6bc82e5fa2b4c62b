"""The models that learn from frames alone."""

import pytest
import torch

import benchmarks
from baselines.replay import Replay
from benchmarks.model import Action, Window


@pytest.mark.parametrize("name", ["frame-transformer", "jepa", "slot-attention"])
def test_a_model_passes_the_check(name):
    assert benchmarks.check_model(name) == []


@pytest.mark.parametrize(("source", "cell"), list(enumerate([(1, 1), (2, 1), (0, 1), (1, 2), (1, 0), None])))
def test_each_source_of_the_frame_transformer_moves_a_patch_by_one(make, source, cell):
    model = make("frame-transformer", image=(3, 24, 24), patches=3)
    model.sources.weight.data.zero_()
    model.sources.bias.data = 50 * torch.eye(6)[source]
    frame, expected, block = torch.zeros(3, 3, 8, 3, 8), torch.zeros(3, 3, 8, 3, 8), torch.rand(3, 8, 8)
    frame[:, 1, :, 1] = block
    if cell:
        expected[:, cell[0], :, cell[1]] = block
    predicted = model.predict(frame.view(1, 1, 3, 24, 24), Action(torch.zeros(1, 3, 4)))
    assert torch.allclose(predicted, expected.view(1, 3, 24, 24), atol=1e-6)


def test_jepas_regulariser_is_vicregs(make):
    model = make("jepa", image=(3, 64, 64), variance=1, covariance=10)
    # The variances are 2 and 1/8, and the covariance is 1/2.
    vectors = torch.tensor([[1.0, 0.25], [-1.0, -0.25]])
    assert model.regulariser(vectors).item() == pytest.approx((1 - 8**-0.5) / 2 + 10 * 2 * 0.25 / 2, abs=1e-3)
    assert model.regulariser(torch.ones(4, 2)).item() == pytest.approx(0.99)


def test_the_order_of_slots_changes_neither_the_picture_nor_what_becomes_of_each(make):
    model = make("slot-attention", image=(3, 64, 64))
    slots, action = model.encode(torch.rand(2, 3, 64, 64)), Action(torch.eye(12)[:2].view(2, 3, 4))
    assert torch.allclose(model.decode(slots.flip(1)), model.decode(slots), atol=1e-5)
    predicted = model.predict(slots[:, None], action)
    assert torch.allclose(model.predict(slots.flip(1)[:, None], action), predicted.flip(1), atol=1e-5)


def test_the_replay_brings_back_the_worst_pictures_with_their_actions():
    class Counting:
        def sample(self, batch, frames):
            number = torch.arange(batch).float()
            pixels, values = number.view(-1, 1, 1, 1, 1).expand(-1, 2, 3, 4, 4), number.view(-1, 1, 1, 1)
            visible = torch.ones(batch, 2, 1).bool()
            return Window(torch.empty(batch, 2, 1, 0), Action(values), visible, visible[:, 1:], pixels)

    replay, seen = Replay(Counting(), 8, 2, 0.5), []
    for _ in range(2):
        replay.mean(lambda window: seen.append(window) or window.pixels.mean((1, 2, 3, 4)))
    assert (
        seen[1].pixels[:, 0, 0, 0, 0].tolist()
        == seen[1].actions.values.flatten().tolist()
        == [0, 1, 2, 3, 3, 3, 3, 3]
    )
