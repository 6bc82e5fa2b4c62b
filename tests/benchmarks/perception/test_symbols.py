import numpy as np
import pytest
import torch

import benchmarks
from benchmarks.perception import symbols
from benchmarks.perception.pretrained import from_hub
from benchmarks.perception.settings import SYMBOLS
from benchmarks.runs.checkpoint import read_checkpoint
from envgen.blocks.drawing import draw_boards
from envgen.blocks.library import COLORS, SHAPES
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


def test_weights_from_before_the_phrases_go_on_getting_the_bare_words(
    data, stand_in_labeller, empty_cache, monkeypatch, tmp_path
):
    asked = []

    def ask(model_name, crops, prompts, real=symbols._ask):
        asked.append(prompts["shape"][2])
        return real(model_name, crops, prompts)

    monkeypatch.setattr(symbols, "_ask", ask)
    options = {
        "observation": "masks",
        "budget": "smoke",
        "settings": {"perception.symbols_model": "stand-in"},
    }
    path = benchmarks.run("cosmos", data=data("blocks").folder, results=tmp_path, **options).path(tmp_path)
    checkpoint = read_checkpoint(path.with_suffix(".pt"))
    del checkpoint.run.perception["symbols_version"]
    (tmp_path / "old.pt").write_bytes(checkpoint.to_bytes())
    benchmarks.run(None, checkpoint=tmp_path / "old.pt", results=tmp_path / "again")
    assert asked == ["a solid disc on a black background", "a circle on a black background"]


@pytest.mark.weights
def test_a_model_that_cannot_be_loaded_gets_a_short_message(tmp_path):
    with pytest.raises(InputError, match=r"cannot be loaded: .*\n.*perception\.symbols_model=M$"):
        from_hub(str(tmp_path), "symbols_model", "get_text_features")


@pytest.mark.weights
def test_the_default_model_names_blocks_rightly(data, see):
    perception = see(data("blocks", size=112), uses_symbols=True)
    assert perception.report("val")["symbol_accuracy"][0] >= 0.95


@pytest.mark.weights
def test_the_default_model_tells_all_twelve_shapes_apart():
    shape = np.arange(len(SHAPES))[:, None]
    pixels, _ = draw_boards(np.zeros((len(shape), 1, 2), int), shape, shape % len(COLORS), 1, 28)
    words = symbols.phrased({"shape": list(SHAPES)}, symbols.VERSION)
    named = symbols.name_crops(SYMBOLS["symbols_model"], torch.from_numpy(pixels), words)
    assert [SHAPES[each] for each in named["shape"]] == list(SHAPES)
