from importlib.resources import files

import numpy as np
import pytest

import envgen
from envgen.errors import InputError
from envgen.specs import make_domain

CLEAN = """[train]
particles = 5
environments = [["same color: spring", "else: straight"], ["else: straight"]]
[constants]
start_speed_min = 0.03
start_speed_max = 0.03
"""


@pytest.fixture
def load(tmp_path):
    def load(text=CLEAN, **options):
        (tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_domain("particles", rules=tmp_path / "mine.toml", **options)

    return load


def test_the_file_sets_environments_counts_and_constants_and_the_rest_keep_their_defaults(load):
    domain = load()
    velocity = domain.simulate("train", range(1, 2))["state"][..., 2:4]
    np.testing.assert_allclose(np.linalg.norm(velocity, axis=-1), np.full((50, 5), 0.03), rtol=1e-6)
    assert domain.episode_count("train") == 2 * 2000
    assert domain.names("eval").environments == ["same color: spring; else: repulsion"]
    assert domain.spec.rules.constants.spring_stiffness == 0.05


def test_the_shipped_file_gives_the_default_spec(load):
    shipped = (files("envgen.particles") / "default_rules.toml").read_bytes()
    assert load(shipped).spec == make_domain("particles").spec


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\n"),
        CLEAN.upper(),
        CLEAN.replace("same color: ", " same  colour :").replace("else", "otherwise"),
    ],
    ids=["crlf", "bom", "blank lines", "upper case", "the paper's words"],
)
def test_a_file_as_people_save_it_gives_the_same_spec(load, text):
    assert load(text).spec == load().spec


def test_rebuild_needs_no_rules_file(tmp_path):
    (path := tmp_path / "mine.toml").write_text(CLEAN)
    small = {"episodes": 1, "eval_episodes": 1, "steps": 2, "pixels": False}
    first = envgen.generate("particles", tmp_path / "first", workers=1, rules=path, **small)
    path.unlink()
    second = envgen.rebuild(first / "dataset.json", tmp_path / "second", workers=1)
    assert envgen.open_dataset(second).fingerprint == envgen.open_dataset(first).fingerprint


BAD_FILES = {
    r"\[train\] environment 1: Unknown mechanism 'sprng'.*straight, repulsion": CLEAN.replace(
        "spring", "sprng"
    ),
    r"environment 1: Unknown condition 'same shape'.*close, same color": CLEAN.replace("color", "shape"),
    r"environment 1: 'spring' is not a rule": CLEAN.replace("same color: ", ""),
    r"environment 1: 'else: straight' can never apply": CLEAN.replace("same color", "else"),
    r"environment 1: A particle may match no rule": CLEAN.replace("else", "close"),
    r"environment 1: Expected a list of rules": '[unseen]\nenvironments = ["else: spring"]',
    r"List 1 to 1,000 environments": "[train]\nenvironments = [" + '["else: spring"],' * 1001 + "]",
    r"particles = 65 is not valid.*2 to 64": CLEAN.replace("5", "65"),
    r"particles = 2.5 is not valid": CLEAN.replace("5", "2.5"),
    r"Unknown key 'constant'.*train, unseen, constants": CLEAN.replace("constants", "constant"),
    r"\[constants\]: Unknown key 'gravity'.*spring_stiffness": CLEAN + "gravity = 1",
    r"softening = 0 is not valid": CLEAN + "softening = 0",
    r"repulsion = nan is not valid": CLEAN + "repulsion = nan",
    r"repulsion = True is not valid": CLEAN + "repulsion = true",
    r"max_speed = 3 is not valid": CLEAN + "max_speed = 3",
    r"are out of order": CLEAN + "max_speed = 0.01",
    r"\(else: spiral\) is under both": '[unseen]\nparticles = 3\nenvironments = [["always: spiral"]]',
    r"Expected one table": "[[train]]\nparticles = 3",
    r"is not valid TOML.*line 2": CLEAN.replace("= 5", "5"),
    r"sets nothing": "",
    r"is not UTF-8": CLEAN.encode("utf-16"),
    r"is over 1 MB": "#" * 1_000_001,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_wrong_file_is_named_with_the_entry_and_the_choices(load, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}") as error:
        load(BAD_FILES[message])
    assert len(str(error.value).splitlines()) <= 2
