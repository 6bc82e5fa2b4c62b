import numpy as np
import pytest
import torch

import benchmarks
from benchmarks.data.episodes import reorder
from benchmarks.evaluator import transitions
from benchmarks.evaluator.learning import learn
from benchmarks.evaluator.rollouts import rollout_starts
from benchmarks.evaluator.scorer import Scorer
from benchmarks.evaluator.scores import Scores
from benchmarks.model import Action, Diverged
from benchmarks.perception.episodes import PerceivedEpisodes
from benchmarks.perception.state import State
from envgen.errors import InputError


class Still(torch.nn.Module):
    history = 1

    def fit(self, data):
        pass

    def adapt(self, data):
        pass

    def predict(self, slots, action):
        return slots[:, -1]


class BlocksOracle(Still):
    """Runs the simulator's own rules."""

    def __init__(self, perception):
        super().__init__()
        self.perception = perception

    def predict(self, slots, action):
        perception, domain = self.perception, self.perception.dataset.domain
        state = (slots[:, -1] * perception.scale + perception.centre).round()
        order = state[..., list(domain.layout.attributes["shape"])].argmax(-1).argsort(1)
        values = reorder(action.values, order) if action.keys is None else action.values
        moved = domain.step(reorder(state, order).numpy(), values.flatten(1).argmax(1).numpy())
        return (reorder(torch.from_numpy(moved), order.argsort(1)) - perception.centre) / perception.scale


class LookUpOracle(Still):
    """Finds each frame in the data. Its mechanism m is the true mechanism m − 1."""

    def __init__(self, perception):
        super().__init__()
        self.count = len(perception.dataset.names("val").mechanism)
        self.known = {}
        for episodes in (PerceivedEpisodes(perception, split) for split in ("val", "eval")):
            for row in episodes.remaining.nonzero()[:, 0].tolist():
                answer = episodes.slots[row + 1], (episodes.mechanism[row].long() + 1) % self.count
                self.known[episodes.slots[row].numpy().tobytes()] = answer

    def _look_up(self, slots, column):
        return torch.stack([self.known[each.numpy().tobytes()][column] for each in slots[:, -1]])

    def predict(self, slots, action):
        return self._look_up(slots, 0)

    def picks(self, slots, action):
        return self._look_up(slots, 1)

    def candidates(self, slots, action):
        wrong = torch.arange(self.count) != self.picks(slots, action)[..., None]
        return (self.predict(slots, action)[:, :, None] + wrong[..., None])[:, :, :, None]


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("history", [1, 3])
def test_an_oracle_is_perfect_on_blocks(state_of, evaluate, ordered, history):
    perception = state_of("blocks")
    perception.ordered = ordered
    oracle = BlocksOracle(perception)
    oracle.history = history
    scores = evaluate(perception, oracle)
    perfect = {name: value for name, value in scores.metrics.items() if "planning" not in name}
    assert {"accuracy_push", "event_accuracy", "hits_at_1", "mrr", "eq_mrr", "val_eq_mrr"} <= set(perfect)
    assert set(perfect.values()) == {1.0}
    assert scores.curves["rollout_accuracy"] == {1: 1.0, 5: 1.0, 10: 1.0}
    assert scores.metrics["planning_l1_executed"] == 0
    assert scores.metrics["planning_l1"] > 0, "either block of a pair does the same"
    assert scores.metrics["planning_l1_executed_random"] > 1


def test_standing_still_is_right_exactly_when_nothing_moves(state_of, evaluate):
    perception = state_of("blocks")
    scores = evaluate(perception, Still())
    columns, names = perception.dataset.columns("eval"), perception.dataset.names("eval")
    events = [names.event[event] for event in columns["event"] if event >= 0]
    assert scores.metrics["accuracy"] == pytest.approx(np.isin(events, ["wall", "blocked"]).mean())
    assert scores.metrics["event_accuracy"] == pytest.approx(2 / 5)
    assert scores.samples["accuracy_push"] == events.count("push")
    cells = columns["state"][..., :2].reshape(40, 13, 4, 2)
    assert scores.curves["planning_l1_copy"][1] == 1
    assert (
        0
        < scores.curves["planning_l1_executed_copy"][12]
        <= np.abs(cells[:, 12] - cells[:, 0]).sum((1, 2)).max()
    )


def test_a_collapsed_model_ranks_at_chance(state_of, evaluate):
    class Collapsed(Still):
        def predict(self, slots, action):
            return torch.zeros_like(slots[:, -1])

    scores = evaluate(state_of("blocks"), Collapsed())
    count = scores.samples["mrr"]
    chance = sum(1 / rank for rank in range(1, count + 1)) / count
    assert scores.metrics["mrr"] == pytest.approx(chance)
    assert scores.metrics["eq_mrr"] == pytest.approx(chance)
    assert scores.metrics["hits_at_1"] == pytest.approx(1 / count)
    assert scores.metrics["accuracy"] == 0


@pytest.mark.parametrize("history", [1, 2])
def test_an_oracle_is_perfect_on_particles(state_of, evaluate, history):
    perception = state_of("particles")
    oracle = LookUpOracle(perception)
    oracle.history = history
    scores = evaluate(perception, oracle)
    for name in ("adaptation_error", "adaptation_error_all_events", "oracle_rollout_error"):
        assert scores.metrics[name] == pytest.approx(0, abs=1e-6)
    for name in ("disentanglement", "disentanglement_nmi", "disentanglement_predicted"):
        assert scores.metrics[name] == pytest.approx(1)
    assert scores.metrics["oracle_rollout_error_control"] > 1e-3
    counts = np.array(scores.matrices["disentanglement"].values)
    assert np.trace(np.roll(counts, -1, axis=1)) == counts.sum() == scores.samples["disentanglement"]


@pytest.mark.parametrize("domain", ["particles", "traffic", "hockey"])
def test_identical_mechanisms_score_the_chance_level(state_of, evaluate, domain):
    class Alike(Still):
        def candidates(self, slots, action):
            return slots[:, -1, :, None, None].expand(-1, -1, 5, 2, -1)

    scores = evaluate(state_of(domain), Alike())
    assert scores.metrics["disentanglement"] == scores.metrics["disentanglement_floor"] < 0.9
    assert scores.metrics["disentanglement_nmi"] == pytest.approx(0, abs=1e-9) or domain == "hockey"


def bounces(columns):
    """(rows, particles). In any other step, a particle moves by exactly its new velocity."""
    state, following = columns["state"], np.roll(columns["state"], -1, 0)
    astray = np.abs(following[..., :2] - following[..., 2:4] - state[..., :2]).max(-1) > 1e-6
    return astray & (columns["event"] >= 0)[:, None]


def test_a_bounce_costs_only_the_particle_that_bounces_its_window(state_of):
    perception = state_of("particles", shifts=True)
    columns, episodes = perception.dataset.columns("eval-crowd"), PerceivedEpisodes(perception, "eval-crowd")
    assert bounces(columns).any(1).tolist() == (columns["event"] == 1).tolist()
    every = rollout_starts(episodes, None, all_events=True).tolist()
    bounced = np.stack([bounces(columns)[start : start + 10].any(0) for start in every])
    assert bounced.any(1).mean() > 0.5, "most windows of eight particles hold a bounce"
    assert rollout_starts(episodes, None).tolist() == np.array(every)[~bounced.all(1)].tolist()


def test_the_error_with_all_events_counts_every_particle(state_of, evaluate):
    perception = state_of("particles")
    position = perception.dataset.columns("eval")["state"][..., :2]
    starts = rollout_starts(PerceivedEpisodes(perception, "eval"), 200, all_events=True).numpy()
    expected = np.linalg.norm(position[starts + 10] - position[starts], axis=-1).mean()
    metrics = evaluate(perception, Still()).metrics
    assert metrics["adaptation_error_all_events"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("domain", ["particles", "traffic", "hockey", "blocks"])
def test_a_window_says_which_steps_count(state_of, domain):
    perception = state_of(domain)
    window = perception.windows(PerceivedEpisodes(perception, "train"), 0).sample(500, 4)
    expected = window.visible[:, :-1] & window.visible[:, 1:]
    if domain == "particles":
        state = window.slots * perception.scale + perception.centre
        astray = state[:, 1:, :, :2] - state[:, 1:, :, 2:4] - state[:, :-1, :, :2]
        expected &= astray.abs().amax(-1) < 1e-5
    assert window.scored.equal(expected)
    assert window.scored.all() == (domain in ("hockey", "blocks"))


def test_disentanglement_counts_the_cars_together_and_never_the_lamp(state_of, evaluate):
    class Alike(Still):
        def candidates(self, slots, action):
            return slots[:, -1, :, None, None]

        def picks(self, slots, action):
            return torch.zeros(len(slots), 3, dtype=torch.long)

    perception = state_of("traffic", episodes=2, eval_episodes=3, steps=14)
    scores, columns = evaluate(perception, Alike()), perception.dataset.columns("val")
    steady = [
        columns["mechanism"][row, car]
        for row in range(len(columns["state"]) - 3)
        for car in (0, 1)
        if columns["episode_idx"][row] == columns["episode_idx"][row + 3]
        and columns["visible"][row : row + 4, car].all()
        and len(
            {(columns["mechanism"][each, car], columns["context"][each, car]) for each in range(row, row + 3)}
        )
        == 1
    ]
    assert scores.samples["disentanglement"] == len(steady)
    assert scores.metrics["disentanglement"] == pytest.approx(np.bincount(steady).max() / len(steady))
    columns = perception.dataset.columns("eval")
    assert scores.samples["disentanglement_predicted"] == columns["visible"][columns["event"] >= 0, :2].sum()


@pytest.mark.parametrize("domain", ["particles", "traffic"])
def test_the_error_of_standing_still_is_the_distance_that_visible_objects_travel(state_of, evaluate, domain):
    perception = state_of(domain)
    columns = perception.dataset.columns("eval")
    starts = rollout_starts(PerceivedEpisodes(perception, "eval"), 200).numpy()
    travelled = np.linalg.norm(
        columns["state"][starts + 10, :, :2] - columns["state"][starts, :, :2], axis=-1
    )
    seen = columns["visible"][starts] & columns["visible"][starts + 10]
    if domain == "particles":
        seen &= ~bounces(columns)[starts[:, None] + np.arange(10)].any(1)
    seen[:, 2] &= domain != "traffic"  # The light cannot move.
    expected = ((travelled * seen).sum(1) / seen.sum(1)).mean()
    assert evaluate(perception, Still()).metrics["adaptation_error"] == pytest.approx(expected, rel=1e-5)
    assert (columns["episode_idx"][starts] == columns["episode_idx"][starts + 10]).all()


class Spy(Still):
    """Keeps all that it is given, and marks its predictions so that they can be told from true frames."""

    history = 3
    MARK = 1000.0

    def __init__(self):
        super().__init__()
        self.register_buffer("adaptations", torch.zeros(()))
        self.calls, self.adapted, self.started_from = [], [], []

    def adapt(self, data):
        self.started_from.append(int(self.adaptations))
        self.adaptations += 1
        self.adapted.append(frames_of(data.sample(2000, 2).slots))

    def predict(self, slots, action):
        self.calls.append((slots.clone(), action))
        marked = slots[:, -1].clone()
        marked[..., -1] = self.MARK
        slots.fill_(torch.nan)  # Were this the evaluator's own tensor, the scores would show it.
        return marked


def frames_of(slots):
    return {frame.numpy().tobytes() for frame in slots.flatten(0, -3)}


@pytest.mark.parametrize("domain", ["blocks", "particles"])
def test_a_model_is_shown_the_past_and_its_own_predictions_alone(state_of, evaluate, domain):
    perception, spy = state_of(domain), Spy()
    evaluate(perception, spy)
    pasts = set()
    for episodes in (PerceivedEpisodes(perception, split) for split in ("val", "eval")):
        for row in episodes.remaining.nonzero()[:, 0].tolist():
            first = row - int(episodes.step[row])
            pasts.add(episodes.slots[[max(first, row - 2), max(first, row - 1), row]].numpy().tobytes())
    fresh = 0
    for slots, action in spy.calls:
        assert action is None or (type(action) is Action and action.values.shape == (len(slots), 4, 4))
        own = slots[:, :, 0, -1] == Spy.MARK
        assert (own[:, 1:] >= own[:, :-1]).all(), "a true frame followed a predicted one"
        for history in slots[~own.any(1)]:
            assert history.numpy().tobytes() in pasts
            fresh += 1
    assert fresh > 100


def test_the_predictions_of_a_rollout_never_depend_on_later_frames(state_of, evaluate):
    perception, spy = state_of("particles"), Spy()
    evaluate(perception, spy)
    histories = torch.cat([slots for slots, _ in spy.calls if slots.shape[2] == 4])
    later = histories[histories[:, -1, 0, -1] == Spy.MARK]
    # The spy predicts no change, so anything new in a later step came from the truth.
    assert len(later) > 1000 and later[:, -1, :, :-1].equal(later[:, -2, :, :-1])


@pytest.mark.parametrize("domain", ["blocks", "particles"])
def test_training_data_is_the_same_whatever_the_labels_say(state_of, domain):
    class Keeper(Still):
        def fit(self, data):
            self.data, self.window = data, data.sample(64, 4)

    perception = state_of(domain)
    honest, relabelled = PerceivedEpisodes(perception, "train"), PerceivedEpisodes(perception, "train")
    for label in (relabelled.mechanism, relabelled.context, relabelled.event):
        label.zero_()
    models = Keeper(), Keeper()
    for model, episodes in zip(models, (honest, relabelled), strict=True):
        learn(model, "fit", episodes, 0)
    assert set(vars(models[0].window)) == {"slots", "actions", "visible", "pixels", "scored", "environment"}
    assert models[0].window.scored.equal(models[1].window.scored)
    assert models[0].window.slots.equal(models[1].window.slots)
    for name, held in vars(models[0].data).items():
        assert not isinstance(held, PerceivedEpisodes | State), f"{name} leads to the labels"
        assert not isinstance(held, torch.Tensor) or held.equal(vars(models[1].data)[name])


def test_every_size_adapts_from_the_trained_weights_on_nested_subsets_of_adapt(state_of, evaluate):
    perception = state_of("particles")
    spies = Spy(), Spy(), Spy()
    for spy, seed in zip(spies, (0, 0, 1), strict=True):
        evaluate(perception, spy, seed=seed)
    # The spy keeps lists outside its state, so the first adaptation is repeated to see whether that matters.
    one, _, _, three, _, _, repeated = spies[0].adapted
    assert spies[0].started_from == [0] * 7 and repeated == one
    assert (len(one), len(three)) == (50, 150)
    assert one < three <= frames_of(PerceivedEpisodes(perception, "adapt").slots)
    assert spies[0].adapted == spies[1].adapted != spies[2].adapted


def test_tuning_scores_on_episodes_that_were_not_adapted_on(state_of, evaluate):
    perception, spy = state_of("particles"), Spy()
    evaluate(perception, spy, split="val")
    scored = frames_of(spy.calls[0][0])
    assert scored <= frames_of(PerceivedEpisodes(perception, "adapt").slots)
    assert not scored & spy.adapted[-1]


def test_objects_are_shuffled_once_an_episode(state_of):
    episodes = PerceivedEpisodes(state_of("blocks"), "train")
    orders = episodes.order.view(30, 13, 4)
    assert (orders == orders[:, :1]).all()
    assert len(orders[:, 0].unique(dim=0)) > 10


def test_short_episodes_are_skipped_and_counted(state_of, evaluate):
    perception = state_of("hockey")
    episodes = PerceivedEpisodes(perception, "eval")
    episodes.remaining[episodes.episode == 2] = torch.arange(61).flip(0) % 5
    assert episodes.count_shorter(11) == 1
    assert 2 not in episodes.episode[rollout_starts(episodes, None)]


def test_data_with_no_room_for_a_rollout_is_refused(state_of, evaluate):
    with pytest.raises(InputError, match="Every episode is shorter than the window of 11 frames"):
        evaluate(state_of("particles", steps=5), Still())


def test_a_prediction_that_is_not_finite_is_a_divergence(state_of, evaluate):
    class Exploding(Still):
        def predict(self, slots, action):
            return slots[:, -1] * 1e10

    with pytest.raises(Diverged):
        evaluate(state_of("particles"), Exploding())


def test_a_score_that_is_not_finite_is_a_divergence():
    with pytest.raises(Diverged, match="mse"):
        Scores().add_mean("mse", torch.tensor([0.1, torch.nan]))


def test_picks_are_names_whatever_their_numbers(state_of, evaluate):
    class Renumbered(LookUpOracle):
        def picks(self, slots, action):
            return 8 - super().picks(slots, action)

        def candidates(self, slots, action):
            return self.predict(slots, action)[:, :, None, None].expand(-1, -1, 9, 1, -1)

    perception = state_of("particles")
    assert evaluate(perception, Renumbered(perception)).metrics["disentanglement_predicted"] == 1


def test_data_with_a_bounce_in_every_window_is_refused_for_that(state_of):
    episodes = PerceivedEpisodes(state_of("particles"), "eval")
    episodes.left_out[::10] = True
    with pytest.raises(InputError, match="without a bounce"):
        rollout_starts(episodes, None)


def test_a_prediction_of_the_wrong_shape_is_named(state_of, evaluate):
    class Unsqueezed(Still):
        def predict(self, slots, action):
            return slots

    with pytest.raises(InputError, match=r"predict\(\) gave shape \(\d+, 1, 4, 10\).* shape \(\d+, 4, 10\)"):
        evaluate(state_of("blocks"), Unsqueezed())


def test_a_new_score_is_one_declaration_and_is_left_out_where_a_need_is_not_met(folder, monkeypatch):
    def count(case, scores):
        scores.add("blocks", case.episodes.order.shape[1], 1)

    added = [
        Scorer(count, ("blocks",), needs=("board",), also_on_val=True),
        Scorer(lambda case, scores: 1 / 0, (), needs=("images",)),
    ]
    monkeypatch.setattr(transitions, "SCORES", [*transitions.SCORES, *added])
    metrics = benchmarks.run("copy", "blocks-shifts", budget="smoke").metrics
    assert (metrics["blocks"], metrics["val_blocks"]) == ((5 * 5 + 8) / 6, 5)
