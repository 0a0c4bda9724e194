"""Minecraft's player. The speeds are the limits of the game's rules, in blocks a second."""

import functools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from pipelines import Controls, Players, World

SOUTH, TICKS = math.pi, 80
NAMES = [
    *("air", "stone", "water", "lava", "vine[south=true]", "ladder[facing=north]"),
    *("oak_trapdoor[open=true,facing=north]", "oak_trapdoor[open=true,facing=east]"),
    *("twisting_vines_plant", "cave_vines", "oak_slab[waterlogged=true]"),
]
STONE, WATER, LAVA, VINE, LADDER, TRAPDOOR, ASKEW, TWISTING, CAVE_VINES, WET_SLAB = range(1, 11)


def lanes(*fillers):
    """A lane along z for each filler, which gets the ids above the floor at y = 0."""
    ids = np.zeros((len(fillers), 40, 60), int)
    ids[:, 0] = STONE
    for lane, fill in zip(ids, fillers, strict=True):
        fill(lane)
    return World.from_array(ids, NAMES, rules="minecraft")


def filled(block, ys=slice(1, None), zs=slice(None)):
    return lambda lane: lane.__setitem__((ys, zs), block)


def wall_with(*blocks):
    """A wall to y = 6 from z = 4 on, with these blocks up its face."""

    def fill(lane):
        lane[1:6, 4:], lane[1:6, 3] = STONE, blocks

    return fill


def run(world, heights, backend, **controls):
    feet = np.stack(np.broadcast_arrays(np.arange(world.bounds.high[0]) + 0.5, heights, 1.5), -1)
    given = {name: np.asarray(value) for name, value in controls.items()}
    return world.step_players(
        Players.at(feet), Controls(SOUTH, **given), ticks=TICKS, backend=backend
    )


def last_speeds(walk):
    return 20 * (walk.position[-1] - walk.position[-2])


@functools.cache
def elements():
    return lanes(filled(0), filled(WATER), filled(LAVA), filled(TWISTING), filled(CAVE_VINES))


def test_walking_swimming_sinking_and_sliding(backend):
    walk = run(elements(), [1, 30, 30, 30, 30], backend, forward=[1, 1, 1, 0, 0])
    expected = [(0, 4.317), (-0.5, 2), (-0.8, 0.8), (-3, 0), (-3, 0)]
    assert_allclose(last_speeds(walk)[:, 1:], expected, atol=2e-3)
    assert walk.fluid[-1].tolist() == [0, WATER, LAVA, 0, 0]
    assert walk.climbing[-1].tolist() == [False, False, False, True, True]
    assert walk.on_ground.all(axis=0).tolist() == [True] + [False] * 4


def test_sprinting_and_rising_by_a_held_jump(backend):
    held = {"forward": [1, 1, 0, 0, 0], "sprint": True, "jump": [0, 0, 1, 1, 1]}
    walk = run(elements(), [1, 30, 5, 5, 5], backend, **held)
    expected = [(0, 5.612), (0, 4), (0.8, 0), (2.352, 0), (2.352, 0)]
    assert_allclose(last_speeds(walk)[:, 1:], expected, atol=2e-3)


def test_a_jump_and_a_fall_tick_by_tick(backend):
    jump = np.zeros((TICKS, 5), bool)
    jump[0, :2] = True
    given = {"forward": [0, 1, 0, 0, 0], "sprint": True, "jump": jump}
    walk = run(lanes(*[filled(0)] * 5), [1, 1, 11, 1, 1], backend, **given)
    assert walk.position[:, 0, 1].max() == pytest.approx(1 + 1.2522, abs=1e-3)
    assert walk.velocity[0, 1, 2] == pytest.approx((0.2 + 1.3 * 0.098) * 0.546, abs=1e-5)
    height, speed, tick = 11.0, 0.0, 0
    while height + speed > 1:
        height, speed, tick = height + speed, (speed - 0.08) * 0.98, tick + 1
    assert np.flatnonzero(walk.impact_speed[:, 2]).tolist() == [tick]
    assert walk.impact_speed[tick, 2] == pytest.approx(-speed, abs=1e-5)
    assert_array_equal(walk.on_ground[:, 2], np.arange(TICKS) >= tick)
    assert not walk.impact_speed[:, 3].any() and not walk.velocity[-1, 2:].any()


def test_a_wall_is_climbed_by_vines_and_by_a_trapdoor_over_its_ladder(backend):
    walls = [VINE] * 5, [LADDER] * 5, [LADDER] * 4 + [TRAPDOOR], [LADDER] * 4 + [ASKEW], [0] * 5
    walk = run(lanes(*(wall_with(*blocks) for blocks in walls)), 1, backend, forward=[1] * 5)
    assert (walk.position[-1, :, 1] == 6).tolist() == [True, True, True, False, False]


def test_a_swimmer_gets_out_over_a_low_shore_but_not_over_a_cliff(backend):
    def pool(shore):
        def fill(lane):
            lane[1:4, :4], lane[1:shore, 4:] = WATER, STONE

        return fill

    world = lanes(pool(4), pool(6), filled(WET_SLAB, 1), filled(WATER, 2), filled(0))
    walk = run(world, [2, 2, 1.5, 1, 1], backend, forward=[1, 1, 0, 0, 0], jump=[1, 1, 0, 0, 0])
    assert (walk.position[-1, :2, 2] > 5).tolist() == [True, False]
    assert walk.fluid[-1, 2:].tolist() == [WET_SLAB, WATER, 0]


def test_legacy_shells_player_reports_its_landing_once(backend):
    world = World.from_array(np.pad(np.ones((3, 1, 3), int), [(0, 0), (0, 4), (0, 0)]), NAMES[:2])
    fall = world.step_players(Players.at((1.5, 3, 1.5)), ticks=TICKS, backend=backend)
    (tick,) = np.flatnonzero(fall.impact_speed)
    assert fall.impact_speed[tick] == pytest.approx(math.sqrt(2 * 0.003 * 2), abs=0.003)
    assert_array_equal(fall.on_ground, np.arange(TICKS) >= tick)


@pytest.mark.parametrize("name", [n for n in jaxcore.available_backends() if n != "portable"])
def test_the_twins_take_the_same_tick_anywhere(name):
    random = np.random.default_rng(0)
    ids = random.integers(0, len(NAMES), (12, 12, 12)) * (random.random((12, 12, 12)) < 0.4)
    world = World.from_array(ids, NAMES, rules="minecraft")
    players = Players.at(random.uniform(1, 11, (3000, 3)), random.normal(0, 0.2, (3000, 3)))
    players = players[~world.collide_players(players.position).hit]
    flags = random.random((2, len(players.dead))) < 0.5
    controls = Controls(*random.uniform(-1, 1, (3, len(players.dead))), *flags)
    players = world.step_players(players, controls)
    found, expected = (world.step_players(players, controls, backend=b) for b in (name, "portable"))
    assert all(field.any() for field in (found.on_ground, found.impact_speed, found.climbing))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours.astype(float), theirs, atol=1e-5)
