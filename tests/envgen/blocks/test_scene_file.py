import json

import numpy as np
import pytest

import envgen
from envgen.errors import InputError
from envgen.specs import make_domain

TRAIN = [["red square", "red triangle", "green circle"], ["red square", "blue triangle", "blue star"]]
EVAL = [["green square", "red triangle", "green circle"]]
CLEAN = json.dumps({"composition": "sticky", "train": TRAIN, "eval": EVAL}, indent=1)


@pytest.fixture
def load(tmp_path):
    def load(text=CLEAN, **options):
        (tmp_path / "mine.json").write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_domain("blocks", scenes=tmp_path / "mine.json", **options)

    return load


def test_episodes_show_the_listed_scenes_in_turn(load):
    domain = load(steps=1)
    spec, columns = domain.spec, domain.simulate("train", range(3))
    assert (spec.composition, spec.objects, spec.grid, spec.shapes, spec.colors) == ("sticky", 3, 4, 5, 5)
    assert columns["shape"][::2].tolist() == [[0, 1, 2], [0, 1, 4], [0, 1, 2]]
    assert columns["color"][::2].tolist() == [[0, 0, 1], [0, 4, 4], [0, 0, 1]]
    assert domain.names("eval").environments == ["green square, red triangle, green circle"]


@pytest.mark.parametrize(
    "options", [{"composition": "team"}, {"objects": 2}, {"objects": 3, "shapes": 6, "colors": 2}]
)
def test_the_scenes_file_that_we_write_gives_the_same_episodes(load, options):
    original = make_domain("blocks", **options)
    copy = load(original.side_files()["scenes.json"])
    assert copy.side_files() == original.side_files()
    np.testing.assert_equal(copy.simulate("eval", range(5)), original.simulate("eval", range(5)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\n"),
        CLEAN.upper(),
        CLEAN.replace("red square", " Red  Square "),
        json.dumps({"eval": [EVAL[0][::-1]], "train": TRAIN, "composition": "sticky"}),
    ],
    ids=["crlf", "bom", "blank lines", "upper case", "spaces", "order"],
)
def test_a_file_as_people_save_it_gives_the_same_spec(load, text):
    assert load(text).spec == load().spec


def test_options_come_before_the_file(load):
    spec = load(composition="team", shapes=7).spec
    assert (spec.composition, spec.shapes) == ("team", 7)


def test_rebuild_needs_no_scenes_file(tmp_path):
    (path := tmp_path / "mine.json").write_text(CLEAN)
    small = {"episodes": 2, "eval_episodes": 1, "steps": 2, "pixels": False}
    first = envgen.generate("blocks", tmp_path / "first", workers=1, scenes=path, **small)
    path.unlink()
    (first / "scenes.json").unlink()
    second = envgen.rebuild(first / "dataset.json", tmp_path / "second", workers=1)
    assert envgen.open_dataset(second).fingerprint == envgen.open_dataset(first).fingerprint


def changed(**entries):
    return json.dumps(json.loads(CLEAN) | entries)


BAD_FILES = {
    r"train scene 2: Unknown shape 'starr'. Did you mean 'star'": CLEAN.replace("star", "starr"),
    r"train scene 2: Unknown colour 'navy'.*red, green": CLEAN.replace("blue", "navy"),
    r"train scene 1: 'circle' is not an object": CLEAN.replace("green circle", "circle"),
    r"train scene 1: A shape is repeated": CLEAN.replace("circle", "square"),
    r"train scene 2: .* is not a sticky scene": CLEAN.replace("blue star", "pink star"),
    r"eval scene 1: It has 2 objects. Give it 3": changed(eval=[["red plus", "red star"]]),
    r"eval scene 1: Expected a list of 2 to 10": changed(eval=EVAL[0]),
    r"eval: Expected a list of 1 to 10,000": changed(eval=[]),
    r"train: Expected a list of 1 to 10,000": changed(train=TRAIN * 5001),
    r"Unknown key 'val'.*train, eval": changed(val=EVAL),
    r"Unknown composition 'glued'.*entity, sticky, team": changed(composition="glued"),
    r"share the scene \(red square, red triangle, green circle\)": changed(eval=[TRAIN[0][::-1]]),
    r"share the linked pair \(red square, red triangle\)": changed(eval=[[*TRAIN[0][:2], "blue plus"]]),
    r"'train' appears 2 times": CLEAN.replace("eval", "TRAIN"),
    r"is not valid JSON.*line": CLEAN[:-5],
    r"is not valid JSON": "[" * 100_000,
    r'Expected {"train"': "[]",
    r"is not UTF-8": CLEAN.encode("utf-16"),
    r"is over 10 MB": " " * 10_000_001,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_wrong_file_is_named_with_the_entry_and_the_choices(load, message):
    with pytest.raises(InputError, match=rf"mine\.json.*{message}") as error:
        load(BAD_FILES[message])
    assert len(str(error.value).splitlines()) <= 2


@pytest.mark.parametrize("option", [{"objects": 5}, {"shapes": 4}, {"colors": 3}])
def test_options_that_the_scenes_do_not_fit_are_refused(load, option):
    with pytest.raises(InputError, match=rf"mine\.json needs --{next(iter(option))}"):
        load(**option)
