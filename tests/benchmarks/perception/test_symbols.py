import numpy as np
import pytest
import torch

from benchmarks.perception import symbols
from benchmarks.perception.pretrained import from_hub
from envgen.errors import InputError


def test_symbols_repeat_the_labellers_answers_and_not_the_truth(data, see, stand_in_labeller):
    perception = see(data("blocks"), uses_symbols=True, **stand_in_labeller)
    slots, truth = perception.slots("eval", np.arange(20)), perception.dataset.columns("eval")
    (color, shape), position = perception.symbols()(slots)
    assert perception.symbols().sizes == (3, 3)
    assert (color.argmax(-1).numpy() == truth["color"]).all()
    assert not shape.argmax(-1).any()
    assert position.equal(slots[..., :2])
    # Every colour is right, and one of each scene's three shapes is a square.
    assert perception.report("eval") == {"symbol_accuracy": (pytest.approx(2 / 3), 120)}


def test_gradients_pass_through_symbols_and_leave_the_head_alone(data, see, stand_in_labeller):
    perception = see(data("blocks"), uses_symbols=True, **stand_in_labeller)
    slots = perception.slots("val", np.arange(2)).requires_grad_()
    perception.symbols()(slots)[0][0].sum().backward()
    assert slots.grad[..., 2:].abs().min() > 0
    assert all(weight.grad is None for weight in perception.symbols().head.parameters())


def test_crops_are_labelled_once_for_each_model_and_word_list(empty_cache, monkeypatch):
    asked = []
    monkeypatch.setattr(
        symbols, "_ask", lambda *question: asked.append(question) or {"color": torch.zeros(1)}
    )
    for model, words in [("a", ["red"]), ("a", ["red"]), ("b", ["red"]), ("a", ["blue"])]:
        symbols.name_crops(model, torch.ones(1, 4, 4, 3, dtype=torch.uint8), {"color": words})
    assert len(asked) == 3


@pytest.mark.weights
def test_a_model_that_cannot_be_loaded_gets_a_short_message(tmp_path):
    with pytest.raises(InputError, match=r"cannot be loaded: .*\n.*perception\.symbols_model=M$"):
        from_hub(str(tmp_path), "symbols_model", "get_text_features")


@pytest.mark.weights
def test_the_default_model_names_blocks_rightly(data, see):
    perception = see(data("blocks", size=112), uses_symbols=True)
    assert perception.report("val")["symbol_accuracy"][0] >= 0.95
