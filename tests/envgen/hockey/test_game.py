"""Hand-worked ticks. Home is players 0 and 1, and attacks the net at z = −18."""

import numpy as np
import pytest
from pytest import approx

from envgen.hockey.game import Event, observe, tick
from envgen.hockey.puck import carry
from envgen.hockey.rink import NOBODY, PUCK, Games
from envgen.hockey.tactics import Mechanism, Style

APART = {0: (0, 0), 1: (6, 12), 2: (-6, 9), 3: (-6, 15)}
FROZEN = dict.fromkeys(range(4), 9)
DIAGONAL = 0.05 / 2**0.5


def scene(carrier=NOBODY, at=(), moving=(), timers=(), puck=(0, 0), flying=(0, 0)):
    def players(defaults, changes):
        return np.array([list((defaults | dict(changes)).values())])

    return carry(
        Games(
            players(APART, at).astype(float),
            players(dict.fromkeys(range(4), (0, 0)), moving).astype(float),
            players(dict.fromkeys(range(4), 0), timers),
            np.array([puck], float),
            np.array([flying], float),
            np.array([carrier]),
        )
    )


def after(games, style=Style.SIMPLE, luck=(0, 0.5)):
    games, labels = tick(games, np.full((1, 4), style), np.array([luck]))
    return [part._make(field[0] for field in part) for part in (games, labels)]


def test_a_simple_team_advances_while_the_other_blocks():
    game, labels = after(scene(carrier=0, at={2: (-6, -9), 3: (0, -15)}))
    assert labels.mechanism.tolist() == [*[Mechanism.ADVANCE] * 2, *[Mechanism.BLOCK] * 2, Mechanism.CARRIED]
    assert labels.context.tolist() == [-1, -1, 0, 0, 0]
    # The blockers make for (0, −9), halfway from the carrier to their net.
    assert game.velocity == approx(np.array([(0, -0.05), (0, -0.05), (0.05, 0), (0, 0.05)]))
    assert [*game.puck, *game.puck_velocity] == approx([0, -0.05, 0, -0.05])
    assert labels.event == Event.ORDINARY


def test_simple_players_chase_a_puck_that_flies_straight():
    game, labels = after(scene(puck=(5, -5), flying=(0.6, 0.8)))
    assert labels.mechanism.tolist() == [*[Mechanism.CHASE] * 4, Mechanism.FLIGHT]
    assert labels.context.tolist() == [PUCK, PUCK, PUCK, PUCK, -1]
    assert game.velocity[0] == approx([DIAGONAL, -DIAGONAL])
    assert [*game.puck, *game.puck_velocity] == approx([5.6, -4.2, 0.6, 0.8])


@pytest.mark.parametrize("style", [Style.DEFENSIVE, Style.SHY])
@pytest.mark.parametrize("carrier", [NOBODY, 1, 2])
def test_defensive_and_shy_players_retreat_without_the_puck(style, carrier):
    game, labels = after(scene(carrier, puck=(5, -5), flying=(1, 0)), style)
    assert labels.mechanism[0] == Mechanism.RETREAT
    assert game.velocity[0] == approx([0, 0.05])


def test_a_defensive_carrier_advances():
    game, labels = after(scene(carrier=0), Style.DEFENSIVE)
    assert labels.mechanism[0] == Mechanism.ADVANCE
    assert game.velocity[0] == approx([0, -0.05])


def test_a_shy_carrier_flees_from_the_other_net_rather_than_to_its_own():
    game, labels = after(scene(carrier=0, at={0: (8, -6)}), Style.SHY)
    assert labels.mechanism[0] == Mechanism.FLEE
    assert game.velocity[0] == approx([DIAGONAL, DIAGONAL])


@pytest.mark.parametrize(
    ("timer", "mechanism", "vz"), [(2, Mechanism.WAIT, 0), (1, Mechanism.ADVANCE, -0.05)]
)
def test_a_player_glides_until_its_timer_runs_out(timer, mechanism, vz):
    game, labels = after(scene(carrier=0, moving={0: (0.2, 0)}, timers={0: timer}))
    assert (labels.mechanism[0], game.timer[0]) == (mechanism, timer - 1)
    assert game.position[0] == approx([0.2, vz])


def test_a_check_takes_the_puck():
    game, labels = after(scene(carrier=0, at={2: (0, -1)}, timers={0: 5}))
    assert (labels.event, game.carrier, game.timer.tolist()) == (Event.CHECK, 2, [20, 0, 15, 0])
    # The checker skates to −1.05, so the midpoint is −0.525, and each is set 0.7575 from it.
    assert game.position[[0, 2]] == approx(np.array([(0, 0.2325), (0, -1.2825)]))
    assert game.velocity[[0, 2]] == approx(np.array([(0, -0.025), (0, -0.025)]))
    assert game.puck == approx([0, -1.2825])


@pytest.mark.parametrize(("other", "timer"), [(2, 5), (1, 0)])
def test_neither_a_waiting_opponent_nor_a_teammate_takes_the_puck(other, timer):
    game, labels = after(scene(carrier=0, at={other: (0, -1)}, timers={0: 5, other: timer}))
    assert (labels.event, game.carrier) == (Event.COLLISION, 0)


def test_a_check_cancels_a_shot():
    game, labels = after(scene(carrier=0, at={0: (0, -14), 2: (0, -15)}))
    assert (labels.event, game.carrier) == (Event.CHECK, 2)


def test_a_carrier_passes_to_a_teammate_nearer_the_net():
    game, labels = after(scene(carrier=0, at={1: (0, -8)}))
    assert (labels.event, game.carrier, game.timer[0]) == (Event.PASS, NOBODY, 10)
    assert [*game.puck, *game.puck_velocity] == approx([0, -0.05, 0, -1])


@pytest.mark.parametrize(
    ("opponent", "timers", "passes"),
    [
        ((3.6, -4), {}, False),  # The lane is 3.5 + 0.05 × 4 = 3.7 wide on each side here.
        ((3.8, -4), {}, True),
        ((0, 2), {}, True),
        ((0, -4), {2: 5}, True),
        ((3.8, -4), {1: 5}, False),
        ((3.8, -4), {0: 5}, False),
    ],
)
def test_a_pass_needs_two_ready_players_and_no_ready_opponent_in_the_lane(opponent, timers, passes):
    _, labels = after(scene(carrier=0, at={1: (0, -8), 2: opponent}, timers=timers))
    assert (labels.event == Event.PASS) == passes


@pytest.mark.parametrize(("spot", "shoots"), [((0, -6), True), ((0, -5.9), False), ((8, -17), False)])
def test_a_carrier_shoots_from_within_range_unless_the_angle_is_hopeless(spot, shoots):
    _, labels = after(scene(carrier=0, at={0: spot}))
    assert (labels.event == Event.SHOT) == shoots


@pytest.mark.parametrize(("luck", "x"), [((0.49, 0.75), 0.75), ((0.51, 0.75), 2.25), ((0.51, 0.25), -2.25)])
def test_half_of_the_shots_from_eight_units_go_wide(luck, x):
    game, _ = after(scene(carrier=0, at={0: (0, -9.95)}), luck=luck)
    assert game.puck_velocity == approx(np.array([x, -8]) / np.hypot(x, 8))
    assert (game.carrier, game.timer[0]) == (NOBODY, 10)


def test_the_puck_goes_to_a_ready_player_and_past_a_waiting_one():
    game, labels = after(scene(puck=(0, 2), flying=(0, -1)))
    assert (labels.event, game.carrier, game.timer[0]) == (Event.CATCH, 0, 15)
    assert game.puck == approx([0, 0.05])
    assert after(scene(puck=(0, 2), flying=(0, -1), timers=FROZEN))[0].carrier == NOBODY


@pytest.mark.parametrize(
    ("puck", "flying", "event", "expected"),
    [
        ((8.8, 0), (0.6, 0.8), Event.BOUNCE, [8.6, 0.8, -0.6, 0.8]),
        ((1.3, -17.6), (0.6, -0.8), Event.BOUNCE, [1.9, -17.6, 0.6, 0.8]),
        ((1.1, -17.6), (0.6, -0.8), Event.GOAL, [1.4, -18, 0.6, -0.8]),
        ((0, 17.5), (0, 1), Event.GOAL, [0, 18, 0, 1]),
    ],
)
def test_the_puck_scores_between_the_posts_and_bounces_elsewhere(puck, flying, event, expected):
    game, labels = after(scene(puck=puck, flying=flying))
    assert labels.event == event
    assert [*game.puck, *game.puck_velocity] == approx(expected)


def test_the_state_has_the_papers_eleven_features():
    state = observe(scene(carrier=2, moving={2: (0.25, -0.125)}, timers={2: 7}))[0]
    assert state[1].tolist() == [6, 12, 0, 0, 1, 0, 0, 0, 1, 0, 0]
    assert state[2].tolist() == [-6, 9, 0.25, -0.125, 0, 1, 0, 0, 1, 1, 7]
    assert state[PUCK].tolist() == [-6, 9, 0.25, -0.125, 0, 0, 1, 0, 1, 0, 0]
    assert not observe(scene())[..., 7:10].any()
