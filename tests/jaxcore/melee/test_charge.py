import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxcore import ChargeDelay, ChargeState, Guard, charge_tick, guard_hits, select_tier

SHIELD = Guard(
    half_arc=math.pi / 2, in_arc=True, arc_damage=0, arc_knockback=0.25, stamina_per_damage=1 / 7
)


@pytest.fixture(params=["numpy", "jit"])
def call(request):
    return lambda kernel, *given: (jax.jit(kernel) if request.param == "jit" else kernel)(*given)


def test_the_highest_tier_that_is_reached(call):
    charges = np.array([0.49, 0.5, 2, 99, -1, -2, math.inf])
    tiers = np.array([0.5, 1.5, 3, math.inf])
    assert call(select_tier, tiers, charges).tolist() == [-1, 0, 1, 2, -1, -1, 2]
    assert call(select_tier, np.array([0.1]), 0.1 - 1e-12) == 0  # they are the same in float32


def test_a_release_wins_over_damage_and_that_over_another_click(call):
    held, damaged, clicked = np.array([(1, 0, 0), (0, 1, 1), (1, 1, 1), (1, 0, 1)], bool).T
    state, charge = call(charge_tick, 0.25, held, 1.0, damaged, clicked)
    names = [ChargeState(each).name for each in state.tolist()]
    assert names == ["NOT_FINISHED", "FINISHED", "FAILED", "FINISHED"]
    assert charge.tolist() == [-1, 0.25, -1, -2]
    assert call(charge_tick, 1.25, True, 1.0, True).charge == 1.25


def test_damage_delays_by_its_share_of_health_up_to_a_total(call):
    delay = ChargeDelay(0.1, 0.5, 0.6, 0.05, 0.25)
    totals, shares = np.array([0, 0, 0, 0, 0.5]), np.array([0.04, 0.05, 0.15, 0.9, 0.15])
    assert_allclose(call(ChargeDelay.after, delay, totals, shares), [0, 0.1, 0.3, 0.5, 0.6], 1e-6)


def test_the_stock_shield_guards_its_front(call):
    attackers = np.array([(0, 0, -2), (0, 0, 2), (-2, 0, 0), (-2, 5, -0.01)], float)
    hits = call(guard_hits, SHIELD, 21.0, attackers, np.zeros(3), 0.0)
    assert hits.blocked.tolist() == [True, False, False, True]  # the arc's edge is outside
    assert_allclose(np.transpose(list(hits)[1:])[:2], [(0, 0.25, 3), (21, 1, 0)], rtol=1e-6)


def test_an_arc_turns_with_the_body_and_multiplies_the_rest(call):
    guard = Guard(True, 0.5, 1.0, math.pi / 2, 0.1, True, 0.5)
    yaw = np.array([0, -math.tau, math.pi])
    hits = call(guard_hits, guard, 8.0, np.array([-1.0, 0, 0]), np.zeros(3), yaw)
    assert hits.damage.tolist() == [2, 2, 4] and hits.blocked.all()
