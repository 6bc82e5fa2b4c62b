"""Each model against its paper's equation, worked out again with plain loops."""

from dataclasses import replace
from functools import partial
from itertools import permutations, product

import numpy as np
import pytest
import torch

from baselines.improved.nps import Stages
from baselines.layers.motion import Motion
from baselines.layers.selection import choose
from baselines.paper.howm import ActionAttention
from benchmarks.model import Action, Roles, Window


def bank_member(bank, member, inputs, activation):
    layers = [
        (w[member].detach().numpy(), b[member, 0].detach().numpy())
        for w, b in zip(bank.weights, bank.biases, strict=True)
    ]
    for weight, bias in layers[:-1]:
        inputs = activation(inputs @ weight + bias)
    return inputs @ layers[-1][0] + layers[-1][1]


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def relu(x):
    return np.maximum(x, 0)


def pair(own, other):
    return np.concatenate([own, 2 * (other[:2] - own[:2]), other[2:]])


def contexts(i):
    return [(i + 1) % 3, (i + 2) % 3]


def comet_errors(model, frames, i):
    """(mechanism, context) → Σ_τ d(z + Δz(m, j), z′), for object i."""
    z = frames.numpy()[..., :4]
    return {
        (m, j): sum(
            np.linalg.norm(
                z[t, i] + bank_member(model.mechanisms, m, pair(z[t, i], z[t, j]), elu) - z[t + 1, i]
            )
            for t in range(len(z) - 1)
        )
        for m, j in product(range(5), contexts(i))
    }


@pytest.mark.parametrize("horizon", [1, 4])
def test_comet_competes_by_its_equation_5(make, window, horizon):
    model, batch = make("comet", actions=False), window(4, horizon + 1, actions=False)
    errors = [comet_errors(model, frames, i) for frames in batch.slots for i in range(3)]
    loss = model.competition_loss(batch)
    assert loss.item() == pytest.approx(sum(min(each.values()) for each in errors) / (12 * horizon), rel=1e-5)
    everyone = np.mean([list(each.values()) for each in errors]) / horizon
    assert model.warm_start_loss(batch).item() == pytest.approx(everyone, rel=1e-5)


def test_only_the_mechanisms_that_won_get_a_gradient(make, window):
    model = make("comet", actions=False)
    batch = window(1, 3, actions=False)
    model.competition_loss(batch).backward()
    errors = [comet_errors(model, batch.slots[0], i) for i in range(3)]
    moved = model.mechanisms.weights[0].grad.abs().sum((1, 2)).nonzero()[:, 0]
    assert set(moved.tolist()) == {min(each, key=each.get)[0] for each in errors}


def test_comet_composes_by_the_likelihood_of_the_winner(make, window):
    model, batch = make("comet", actions=False, composer="pairs", target="winner"), window(1, actions=False)
    z, expected = batch.slots[0, 0].numpy(), []
    for i in range(3):
        errors = comet_errors(model, batch.slots[0], i)
        odds = {
            (m, j): np.exp(bank_member(model.confidence, m, pair(z[i], z[j]), relu)[0]) for m, j in errors
        }
        expected.append(-np.log(odds[min(errors, key=errors.get)] / sum(odds.values())))
    assert model.composition_losses(batch).item() == pytest.approx(np.mean(expected), rel=1e-5)


def test_our_composer_pays_the_expected_error_above_the_best(make, window):
    model, batch = make("comet"), window(1)
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    batch.slots[:, 1] = batch.slots[:, 0]
    model.mechanisms.biases[-1].data[:, 0, 0] = torch.tensor([1.0, 1.05, 2.0, 2.0, 2.0])
    # All five are equally likely. One is the best, one is a temperature worse, and three are far worse.
    expected = (0.05 + 3) / 5 - 0.1 * np.log((1 + np.exp(-1)) / 5)
    assert model.composition_losses(batch).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("composer", "sees_it"), [("pairs", False), ("scene", True)])
def test_only_the_scene_composer_judges_a_pair_by_a_third_object(make, window, composer, sees_it):
    model, slots = make("comet", actions=False, composer=composer), window(8).slots[:, 0]
    altered = slots + torch.eye(3)[2, :, None]
    first, second = (
        model.confidence.logits(each, None, model.motion)[:, 0, :, 0] for each in (slots, altered)
    )
    assert (not torch.allclose(first, second)) == sees_it


def test_each_stage_applies_one_rule_to_a_slot_and_one_offer(make, window):
    model, batch = make("nps", stages=2), window(1)
    net, width, action = model.network.stages, model.settings.width, batch.actions.values[0, 0]
    torch.nn.init.normal_(net.marks)
    inputs = torch.cat([batch.slots[0, 0], action, action.sum(0).expand(3, -1)], -1)
    with torch.no_grad():
        latent = net.embed(inputs)
        for mark in net.marks:
            normalised = net.normalise(latent + mark)
            query, message, logits = net.read(normalised).split([width, width, 3], -1)
            for i in range(3):
                edges = {j: net.edge(torch.from_numpy(pair(*inputs[[i, j]].numpy()))) for j in contexts(i)}
                offer = max(((edge + message[j]).relu() for j, edge in edges.items()), key=query[i].dot)
                read = torch.cat([normalised[i], offer]).numpy()
                latent[i] += torch.from_numpy(bank_member(net.rules, int(logits[i].argmax()), read, relu))
        expected = batch.slots[0, 0, :, :4] + net.decode(latent)
    assert torch.allclose(model.predict(batch.slots[:, :1], batch.action(0))[0, :, :4], expected, atol=1e-5)


def test_with_ordered_slots_aligned_nps_is_nps(make, window):
    batch = window()
    first, second = (
        make(name).predict(batch.slots[:, :1], batch.action(0)) for name in ("nps", "aligned-nps")
    )
    assert first.equal(second)


@pytest.mark.parametrize("form", ["improved", "paper"])
@pytest.mark.parametrize("name", ["comet", "nps"])
def test_a_prediction_is_a_candidate_of_the_mechanism_that_was_picked(make, window, name, form):
    model, batch = make(name, form=form), window(20)
    inputs = batch.slots[:, :1], batch.action(0)
    picked = model.candidates(*inputs).take_along_dim(model.picks(*inputs)[..., None, None, None], 2)[:, :, 0]
    assert (picked - model.predict(*inputs)[:, :, None]).norm(dim=-1).amin(-1).max() < 1e-5


@pytest.mark.parametrize("name", ["nps", "cswm", "transformer", "aligned-nps", "cosmos", "cosmos-symbols"])
@pytest.mark.parametrize(("loss", "expected"), [("squared", 25 + 4), ("absolute", 7 + 2), ("both", 29 + 9)])
def test_the_next_step_loss_is_the_error_averaged_over_objects(make, window, name, loss, expected):
    model, batch = make(name, loss=loss), window(1)
    batch.slots[:, 1] = model.predict(batch.slots[:, :1], batch.action(0)).detach()
    batch.slots[0, 1, 0, :2] += torch.tensor([3.0, -4.0])
    batch.slots[0, 1, 1, 3] += 2
    batch.slots[0, 1, 2, 0] += 100
    batch.scored[0, 0, 2] = False
    assert model.losses(batch).item() == pytest.approx(expected / 3, rel=1e-5)


def test_howm_takes_the_least_loss_over_slot_orders(make, window):
    model, batch = make("howm", ordered=False, loss="squared"), window(8, ordered=False)
    batch.slots[..., 4:] = 0
    predicted = model.predict(batch.slots[:, :1], batch.action(0))
    each = [
        (predicted - batch.slots[:, 1, list(order)]).square().sum((1, 2)) / 3
        for order in permutations(range(3))
    ]
    assert model.losses(batch).tolist() == pytest.approx(torch.stack(each).amin(0).tolist(), rel=1e-5)


def test_cswm_from_pixels_minimises_energy_plus_hinge(make):
    model = make("cswm", image=(3, 64, 64), embedding=1)
    zero = torch.zeros(2, 2, 1)
    predicted = torch.tensor([[[1.0], [0.0]], [[0.0], [0.0]]])
    negative = torch.tensor([[[0.5], [0.5]], [[3.0], [3.0]]])
    # With σ = 0.5 the energy is twice the mean square: 1 + (1 − 0.5), and 0 + nothing.
    assert model.contrastive_loss(predicted, zero, zero, negative).tolist() == [1.5, 0.0]


def test_a_slot_of_cswm_reads_the_place_and_the_colour_that_its_map_points_at(make):
    model = make("cswm", image=(3, 64, 64), read_maps=True)
    pixels, maps = torch.zeros(1, 3, 64, 64), torch.full((1, 3, 8, 8), 0.5)
    pixels[0, :, 10:14, 50:54] = torch.tensor([0.9, 0.0, 0.3])[:, None, None]
    pixels[0, 1, 58:62, 2:6] = 1.0
    maps[0, 0, 1, 6], maps[0, 1, 7, 0] = 1.0, 0.0  # A map may stand out either way. The third finds nothing.
    model.extractor.maps.forward = lambda _: maps
    slots, roles = model.encode(pixels)[0].detach(), model.motion.roles
    places, colours = [[-1.25, 1.25], [1.75, -1.75], [0, 0]], [[0.9, 0, 0.3], [0, 1, 0], [0, 0, 0]]
    assert slots[:, roles.position].numpy() == pytest.approx(np.array(places), abs=0.03)
    assert slots[:, roles.constant].numpy() == pytest.approx(np.array(colours), abs=0.03)


def test_a_collapsed_extractor_pays_the_whole_hinge(make):
    model = make("cswm", image=(3, 64, 64), actions=False)
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    batch = Window(
        torch.zeros(4, 2, 3, 0), None, torch.ones(4, 2, 3), torch.ones(4, 1, 3), torch.rand(4, 2, 3, 64, 64)
    )
    assert model.losses(batch).tolist() == [1.0] * 4


@pytest.mark.parametrize(
    ("settings", "acted", "moves", "extra"),
    [
        ({}, 1, True, 0.5 - 0.18),
        ({}, 0, True, 0.5),
        ({}, 0, False, 0.0),
        ({"move_hinge": 0.1}, 1, True, 0.0),
        ({"form": "paper"}, 0, True, 0.0),
    ],
)
def test_the_slot_that_an_action_names_must_change_with_the_frame(make, settings, acted, moves, extra):
    model = make("cswm", image=(3, 64, 64), **settings)
    pixels = torch.zeros(1, 2, 3, 64, 64)
    pixels[0, 1, 2, 40, 9] = float(moves)
    slots = torch.zeros(2, 3, model.features)
    slots[1, 1, 0] = 0.3  # Only slot 1 changes, by an energy of 0.3² / (2 × 0.5²).
    model.encode = lambda _: slots
    model.contrastive_loss = lambda *_: torch.zeros(1)
    values = torch.zeros(1, 1, 3, model.setup.action_features)
    values[0, 0, acted, 0] = 1
    losses = model.losses(
        Window(torch.zeros(1, 2, 3, 0), Action(values), torch.ones(1, 2, 3), torch.ones(1, 1, 3), pixels)
    )
    assert losses.tolist() == pytest.approx([extra])


def test_cswm_updates_a_node_from_the_sum_of_its_messages(make, window):
    model, batch = make("cswm", form="paper"), window(1)
    z, a = batch.slots[0, 0], batch.actions.values[0, 0]
    for i, predicted in enumerate(model.predict(batch.slots[:, :1], batch.action(0))[0]):
        messages = sum(
            model.graph.edge(torch.from_numpy(pair(z[i].numpy(), z[j].numpy()))) for j in contexts(i)
        )
        change = model.graph.node(torch.cat([z[i], a[i], messages]))
        assert torch.allclose(predicted, torch.cat([z[i, :4] + change, z[i, 4:]]), atol=1e-5)


@pytest.mark.parametrize(("edge_actions", "reached"), [(False, [0]), (True, [0, 1, 2])])
def test_an_action_reaches_other_objects_through_the_edges_alone(make, window, edge_actions, reached):
    model, slots = make("cswm", edge_actions=edge_actions, rounds=1), window(1).slots[:, :1]
    north, east = (model.predict(slots, Action(torch.eye(12)[chosen].view(1, 3, 4))) for chosen in (0, 1))
    assert (north != east).any(-1)[0].nonzero()[:, 0].tolist() == reached


def test_action_attention_takes_its_softmax_over_slots():
    attention = ActionAttention(2, 2)
    attention.query, attention.key = torch.nn.Identity(), torch.nn.Identity()
    slots = torch.tensor([[[np.log(3.0), 9.0], [0.0, 0.0]]], dtype=torch.float32)
    action = Action(torch.tensor([[[0.0, 1.0], [0.0, 0.0]]]), torch.eye(2)[None])
    assert torch.allclose(attention(slots, action)[0, :, 2:], torch.tensor([[0, 0.75], [0, 0.25]]))


@pytest.mark.parametrize("name", ["aligned-nps", "cosmos", "cosmos-symbols"])
@pytest.mark.parametrize("rounds", [1, 2])
def test_each_printed_round_updates_one_slot(make, window, name, rounds):
    batch = window(10)
    predicted = make(name, form="paper", updates="picked", rounds=rounds).predict(
        batch.slots[:, :1], batch.action(0)
    )
    assert set((predicted != batch.slots[:, 0]).any(-1).sum(1).tolist()) <= set(range(1, rounds + 1))


@pytest.mark.parametrize(
    ("name", "same_edges", "same_update"),
    [("aligned-nps", False, False), ("cosmos", True, False), ("cosmos-symbols", True, True)],
)
def test_in_stages_the_symbols_make_the_edges(make, window, name, same_edges, same_update):
    model, batch, edges = make(name), window(), []
    model.stages.edge.register_forward_hook(lambda _, inputs, output: edges.append(output.clone()))
    slots = batch.slots[:, :1]
    first, second = (
        model.predict(each, batch.action(0)) - each[:, 0] for each in (slots, slots + torch.eye(7)[2])
    )
    assert edges[0].equal(edges[1]) == same_edges
    assert torch.allclose(first, second, atol=1e-5) == same_update


@pytest.mark.parametrize(
    ("name", "same_primary", "same_update"),
    [("aligned-nps", False, False), ("cosmos", True, False), ("cosmos-symbols", True, True)],
)
def test_what_the_symbols_leave_out_reaches_only_the_neural_parts(
    make, window, name, same_primary, same_update
):
    model, batch = make(name, form="paper", updates="picked", rounds=1), window(40)
    slots = batch.slots[:, :1]
    altered = slots + 3 * torch.eye(7)[2]
    first, second = (model.predict(each, batch.action(0)) - each[:, 0] for each in (slots, altered))
    assert (first != 0).any(-1).equal((second != 0).any(-1)) == same_primary
    assert torch.allclose(first, second, atol=1e-5) == same_update


def test_a_hard_pick_is_a_one_hot_sample_of_the_softmax_with_a_gradient():
    torch.manual_seed(0)
    logits = torch.tensor([0.0, np.log(3.0)], dtype=torch.float32, requires_grad=True)
    picks = choose(logits.expand(4000, 2), training=True)
    assert set(picks.flatten().tolist()) == {0.0, 1.0}
    assert picks[:, 1].mean().item() == pytest.approx(0.75, abs=0.03)
    picks[:, 1].sum().backward()
    assert logits.grad[1] > 0 > logits.grad[0]


def test_aligned_nps_can_follow_algorithm_2_as_it_is_printed(make, window):
    model, batch = make("aligned-nps", form="paper", updates="picked", rounds=2), window(1)
    slots, action = batch.slots[0, 0].clone(), batch.actions.values[0, 0]
    with torch.no_grad():
        for _ in range(2):
            keys = torch.cat([slots, action], -1)
            scores = model.network.primary_key(keys) @ model.network.rule_queries.T
            primary, rule = divmod(int(scores.argmax()), 3)
            partial = bank_member(model.network.left, rule, keys[primary].numpy(), relu)
            context = (model.network.context_key(keys).numpy() @ partial).argmax()
            inputs = np.concatenate([keys[context].numpy(), partial])
            slots[primary, :4] += torch.from_numpy(bank_member(model.network.right, rule, inputs, relu))
    assert torch.allclose(model.predict(batch.slots[:, :1], batch.action(0))[0], slots, atol=1e-5)


def test_the_papers_form_of_aligned_nps_updates_every_slot_once_from_the_same_state(make, window):
    model, batch = make("aligned-nps", form="paper"), window(1)
    net, expected = model.network.requires_grad_(False), batch.slots[0, 0].clone()
    slots = torch.cat([expected, batch.actions.values[0, 0]], -1)
    for p in range(3):
        rule = int((net.rule_queries @ net.primary_key(slots[p])).argmax())
        partial = bank_member(net.left, rule, slots[p].numpy(), relu)
        seen = [pair(slots[p].numpy(), slots[c].numpy())[11:] for c in contexts(p)]
        context = max(seen, key=lambda each: net.context_key(torch.from_numpy(each)).numpy() @ partial)
        expected[p, :4] += torch.from_numpy(bank_member(net.right, rule, np.append(context, partial), relu))
    assert torch.allclose(model.predict(batch.slots[:, :1], batch.action(0))[0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["cswm", "howm"])
def test_in_the_papers_form_an_action_reaches_its_own_object_alone(make, window, name):
    model, slots = make(name, form="paper"), window(1).slots[:, :1]
    north, east = (model.predict(slots, Action(torch.eye(12)[chosen].view(1, 3, 4))) for chosen in (0, 1))
    assert (north != east).any(-1)[0].tolist() == [True, False, False]
    assert (model.settings.loss, model.settings.replay) == ("squared", 0)
    assert make(name, form="paper", edge_actions=True).settings.edge_actions, "--set overrides the form"


@pytest.mark.parametrize(
    ("roles", "seen"),
    [
        ({}, [0, 1, 2, 3]),
        ({"kind": (4, 5)}, [0, 1, 2, 3, 4, 5]),
        ({"constant": (), "appearance": (3, 4, 5, 6)}, [0, 1, 2]),
    ],
)
def test_a_mechanism_sees_an_objects_kind_and_not_its_looks(make, roles, seen):
    usual = make("comet", actions=False)
    model = type(usual)(replace(usual.setup, roles=replace(usual.setup.roles, **roles), mechanisms=8))
    assert (model.mechanisms.inputs[: len(model.mechanisms.inputs) // 2], model.mechanisms.count) == (seen, 8)


def test_comets_horizon_leaves_the_number_of_windows_as_it_is(run):
    records = (run("comet", "particles", settings={"horizon": horizon, "batch": 90}) for horizon in (1, 10))
    assert {record.training.windows for record in records} == {20 * 3 + 64 * 64 + 4 * 16}


def test_running_only_the_picked_rule_gives_what_mixing_the_rules_does():
    torch.manual_seed(0)
    stages, features, motion = Stages(6, 6, 8, 3, 4, 6), torch.randn(20, 5, 6), Motion(6, Roles())
    pick = partial(choose, training=False)
    mixed, routed = (stages.train(mode)(features, features, motion, pick) for mode in (True, False))
    assert torch.allclose(mixed, routed, atol=1e-5)


def test_an_offset_has_the_type_of_its_slots_whatever_came_before():
    motion, own, other = Motion(3, Roles(position=(0,))), torch.tensor([1, 2, 3]), torch.tensor([4, 5, 6])
    for dtype in (torch.float64, torch.bfloat16, torch.float32):
        offset = motion.relative(own.to(dtype), other.to(dtype))
        assert (offset.dtype, offset.tolist()) == (dtype, [6, 5, 6])
