"""No baseline learns from a step that does not count."""

from types import SimpleNamespace

import pytest
import torch

from benchmarks.model import Window

ON_SLOTS = ["comet", "nps", "cswm", "howm", "aligned-nps", "cosmos", "transformer", "relational"]
FROM_FRAMES = ["cswm", "frame-transformer", "jepa"]


def data(draw):
    return SimpleNamespace(sample=draw, perception_parameters=list, transitions=100)


@pytest.mark.parametrize("name", ON_SLOTS)
def test_where_a_step_that_does_not_count_leads_changes_no_weight(make, window, name):
    def trained(jump, counts):
        def draw(batch, frames):
            drawn = window(batch, frames, actions=False)
            drawn.slots[..., 4:] *= 100  # So that matching the slots never swaps two of them.
            drawn.slots[:, -1, 0, :2] += jump
            drawn.scored[:, -1, 0] = counts
            return drawn

        model = make(name, actions=False, steps=8).train()
        model.fit(data(draw))
        model.adapt(data(draw))
        return torch.cat([each.flatten() for each in model.parameters()])

    assert trained(0, False).equal(trained(3, False))
    assert not trained(0, True).equal(trained(3, True))


@pytest.mark.parametrize("name", FROM_FRAMES)
@pytest.mark.parametrize(("in_frame", "learns"), [(True, False), (False, True)])
def test_from_frames_a_bounce_drops_the_step_and_an_absent_object_does_not(make, name, in_frame, learns):
    def draw(batch, frames):
        visible, pixels = torch.ones(batch, 2, 3, dtype=torch.bool), torch.rand(batch, 2, 3, 64, 64)
        visible[..., 0] = in_frame
        drawn = Window(torch.empty(batch, 2, 3, 0), None, visible, visible[:, 1:].clone(), pixels)
        drawn.scored[..., 0] = False
        return drawn

    model = make(name, actions=False, image=(3, 64, 64), adapt_steps=2).train()
    before = [each.clone() for each in model.parameters()]
    model.adapt(data(draw))
    assert (not all(map(torch.equal, before, model.parameters()))) == learns
