from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

import benchmarks
import envgen
from benchmarks.analysis.show import show
from benchmarks.evaluator.answer_choices import AnswerChoices
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.perception.pixels.encodings import Pixels
from envgen import InputError

SHIFTS = ("new-rule", "new-pair", "three", "crowd", "new-move")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    options = {"train_worlds": 100, "unseen_worlds": 2, "episodes": 1, "eval_episodes": 8}
    return envgen.generate("worlds", tmp_path_factory.mktemp("worlds") / "data", workers=1, **options)


@pytest.fixture
def run(folder, data, larger_sample):
    return lambda model, **more: benchmarks.run(model, data=data, budget="smoke", **more)


@pytest.mark.parametrize("observation", ["state", "masks", "pixels"])
def test_the_simulator_is_perfect_and_a_reference_without_rules_is_lost(run, observation):
    exact, *blind = (run(name, observation=observation) for name in ("simulator", "copy", "no-interaction"))
    headline = "adaptation_choice_accuracy" if observation == "pixels" else "adaptation_accuracy"
    assert exact.headline.metric == headline
    assert {value for name, value in exact.metrics.items() if "adaptation" in name} == {1}
    assert all(each.metrics[headline] <= 0.05 for each in blind)


def test_the_grammar_suffices_where_memory_does_not(run, bench):
    ideal, recall, seen = run("ideal"), run("recall"), run("recall", observation="pixels")
    assert ideal.metrics["adaptation_accuracy_at_8"] > 0.9 > 0.3 > recall.metrics["adaptation_accuracy_at_8"]
    curves = [ideal.curves[f"adaptation_accuracy_{shift.replace('-', '_')}"] for shift in SHIFTS]
    assert ideal.metrics["adaptation_accuracy"] == pytest.approx(np.mean([[c[2], c[8]] for c in curves]))
    assert (
        ideal.metrics["val_adaptation_accuracy"] == run("ideal", split="val").metrics["adaptation_accuracy"]
    )
    assert "true states" in " ".join(seen.notes)
    assert bench("validate").exit_code == 0


class Spy(torch.nn.Module):
    """Writes down all that it is given, in a list outside its state."""

    observations = ("state", "pixels")
    made = []

    def __init__(self, setup):
        super().__init__()
        self.setup, self.shown, self.asked, self.actions, self.numbers = setup, [], [], [], set()
        self.register_buffer("lessons", torch.zeros(()))
        self.made.append(self)

    def fit(self, data):
        self.lessons += 100

    def adapt(self, data):
        self.lessons += 1
        for window in data.episodes():
            self.shown += self._frames(window.slots[0] if window.pixels is None else window.pixels[0])
            self.numbers.add(int(window.environment))
        self.texts = [
            value for each in (data, window) for value in vars(each).values() if isinstance(value, str)
        ]

    def predict(self, slots, action):
        assert slots.untyped_storage().nbytes() == slots.numel() * slots.element_size()
        self.asked += self._frames(slots[:, -1])
        self.actions.append(action.values.shape[1:])
        return slots[:, -1]

    def _frames(self, frames):
        if self.setup.image:
            return [(255 * each).round().byte().movedim(0, -1).numpy().tobytes() for each in frames]
        return [as_set(self.setup.to_state(each).round().numpy()) for each in frames]


def as_set(state):
    return frozenset(map(tuple, state.astype(int).tolist()))


@pytest.mark.parametrize("observation", ["state", "pixels"])
def test_a_model_sees_one_worlds_episodes_and_questions_and_nothing_else(run, data, observation):
    Spy.made.clear()
    run(Spy, observation=observation)
    stored = envgen.open_dataset(data)

    def frames(split, world, steps):
        columns = stored.columns(split)
        rows = np.flatnonzero((columns["env_id"] == world) & np.isin(columns["step_idx"], steps))
        if observation == "pixels":
            return {picture.tobytes() for picture in stored.images(split, rows)[0]}
        return set(map(as_set, columns["state"][rows]))

    spies = [spy for spy in Spy.made if spy.shown]
    adaptations = list(product((*SHIFTS, "val"), range(2), (2, 8)))
    # The spy changes a class variable, so the first adaptation is repeated to see whether that matters.
    for spy, (shift, world, size) in zip(spies, [*adaptations, adaptations[0]], strict=True):
        assert len(spy.shown) == 5 * size and set(spy.shown) <= frames(f"adapt-{shift}", world, range(5))
        # Each adaptation has a model of its own, in the state that training left.
        assert (spy.lessons, spy.numbers, spy.texts) == (101, {0}, [])
        assert set(spy.asked) == frames(f"eval-{shift}", world, [0])
        rows = 1 if observation == "pixels" else 8 if shift == "crowd" else 5
        assert set(spy.actions) == {(rows, 4)}
    assert spies[0].setup.action_rows == (1 if observation == "pixels" else 5)


def test_the_candidates_are_those_of_the_manual_and_equal_pictures_count_once(data):
    dataset = envgen.open_dataset(data)
    perception = Pixels(dataset, torch.device("cpu"), {"side": 64})
    perception.frame = perception.image
    episodes, domain = PerceivedEpisodes(perception, "eval-three"), dataset.domain
    asked = episodes.remaining.nonzero()[:, 0]
    choices, counts = AnswerChoices(episodes, asked), []
    counted = choices.distances(episodes.slots_at(asked)).isfinite()
    questions = episodes.state[asked].numpy(), episodes.action_id[asked].numpy()
    rivals = domain.rival_answers("eval-three", *questions)
    for number, frame in enumerate(asked):
        now, true = episodes.state[frame].numpy(), episodes.state[frame + 1].numpy()
        boards = [true, domain.step_alone(now[None], episodes.action_id[frame, None].numpy())[0]]
        for block, step in product(range(5), [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]):
            boards.append(true.copy())
            boards[-1][block, :2] = now[block, :2] + step
        boards += list(rivals[:, number])
        expected = {picture.tobytes() for picture in domain.draw({"state": np.array(boards)})[0]}
        found = [
            each["pixels"][number].tobytes()
            for each, c in zip(choices.boards, counted[number], strict=True)
            if c
        ]
        assert sorted(found) == sorted(expected)
        counts.append(len(found))
    assert 22 < min(counts) < max(counts) <= 22 + 20


def test_the_papers_mechanisms_are_scored(run):
    record = run("comet")
    assert record.samples["disentanglement"] > 0
    assert {"player", "stay", "flee"} <= set(record.matrices["disentanglement"].rows)


@pytest.mark.parametrize(
    ("model", "observation", "wrong"), [("simulator", "state", 0), ("copy", "pixels", 3)]
)
def test_show_draws_a_worlds_episodes_and_questions(run, data, folder, model, observation, wrong):
    run(model, observation=observation)
    (weights,) = (folder / "runs").rglob("*.pt")
    errors = show(weights, "a.png", shift="three", world=1, adapt_on=2, worst=3, data=data)
    assert [number % 2 for number in errors] == [1, 1, 1]
    assert sum(error > 1e-4 for error in errors.values()) == wrong
    assert Image.open("a.png").height == 5 * (192 + 40)


@pytest.mark.parametrize(
    ("model", "task", "observation", "message"),
    [
        ("ideal", "particles", "state", "is for worlds alone"),
        ("always-push", "worlds", "state", "is for blocks alone"),
        ("copy", "worlds", "shuffled-masks", "is for blocks alone"),
    ],
)
def test_what_a_domain_cannot_give_is_refused(folder, model, task, observation, message):
    with pytest.raises(InputError, match=message):
        benchmarks.run(model, task, observation=observation, budget="smoke")


def test_check_model_gives_the_data_of_a_run(model_file):
    body = """
    observations = ("state",)

    def adapt(self, data):
        window = data.sample(4, 2, together=2)
        assert (len(list(data.episodes())), data.longest_window) == (2, 2)
        assert window.slots.shape[2] == self.setup.objects, "more blocks than in training"
    """
    (fault,) = benchmarks.check_model(model_file(body), "worlds")
    assert "AssertionError: more blocks than in training" in fault


class Tuner(Spy):
    observations = ("masks",)

    def fit(self, data):
        self.tunable = len(data.perception_parameters())

    adapt = fit

    def predict(self, slots, action):
        return slots[:, -1]


def test_an_encoder_can_be_tuned_in_training_but_not_on_a_world(run):
    Spy.made.clear()
    run(Tuner, observation="masks", settings={"perception.encoder": "resnet"}, split="val")
    trained, *adapted = (spy.tunable for spy in Spy.made if hasattr(spy, "tunable"))
    assert trained > 0
    assert adapted == [0] * 5  # Two sizes in each of two worlds, and the repeat of the first.


class Checksum(torch.nn.Module):
    """Knows no rule. Its encoding of a board is one bit of a checksum of the cells that are taken."""

    observations = ("pixels",)

    def __init__(self, setup):
        super().__init__()

    def fit(self, data):
        pass

    adapt = fit

    def encode(self, pictures):
        taken = torch.nn.functional.max_pool2d(pictures.amax(1), 8) > 0
        total = (taken * (torch.arange(8)[:, None] + 2 * torch.arange(8))).sum((1, 2))
        return (total % 5 == 0).float()[:, None, None]

    def predict(self, slots, action):
        return torch.ones_like(slots[:, -1])


def test_a_checksum_of_the_board_does_not_find_the_answer(run):
    # Any other move of one block changes the checksum, so those candidates alone would let it win often.
    assert run(Checksum, observation="pixels").metrics["adaptation_choice_accuracy"] < 0.08
