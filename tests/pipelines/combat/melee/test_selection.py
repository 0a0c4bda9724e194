import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxcore
from jaxcore import Box
from pipelines import (
    AOECircle,
    AOECylinder,
    Bodies,
    Horizontal,
    Raycast,
    Stab,
    World,
    select_targets,
)
from tests.reference import melee

STATES = ["air", "stone", "oak_slab[type=bottom]", "short_grass", "water"]
POKE = Stab(0.1, 3, 0.25, 0.25, 0.25, 0.25)


def room(origin=(0, 0, 0), **cells):
    """Air from -8 to 8, with the given cells of each state's name."""
    ids = np.zeros((16, 16, 16), int)
    for name, places in cells.items():
        ids[*np.add(places, 8).T] = next(n for n, state in enumerate(STATES) if name in state)
    return World.from_array(ids, STATES, np.subtract(origin, 8), rules="minecraft")


def duel(shift=(0, 0, 0)):
    feet = np.add([(0.5, 0, 0.5), (0.5, 0, -1.7)], shift)
    return Bodies.at(feet, eye_height=1.5, hitboxes=Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3)))


def cells_of(selection):
    return set(map(tuple, selection.blocks.target.tolist()))


@pytest.mark.parametrize("shift", [(0, 0, 0), (30_000_000, 0, -30_000_000)])
def test_no_melee_through_walls(shift):
    world = room(shift, stone=[(0, 0, -1), (0, 1, -1)])
    selectors = [POKE, POKE._replace(line_of_sight=True)]
    entities, blocks = select_targets(world, duel(shift), selectors, [0, 0])
    assert (entities.swing.tolist(), entities.target.tolist()) == ([0], [1])
    assert_allclose(entities.point - shift, [(0.5, 1.5, -1.4)], atol=1e-6)
    assert (blocks.target - shift).tolist() == [[0, 1, -1]] * 2  # a wall does not hide itself


@pytest.mark.parametrize(("name", "eye_height", "is_hit"), [
    ("slab", 1.6, True), ("slab", 1.3, False), ("grass", 1.3, True), ("water", 1.3, True),
])  # fmt: skip
def test_only_the_shapes_of_solid_blocks_hide(name, eye_height, is_hit):
    bodies = duel()._replace(eye_height=np.full(2, eye_height))
    poke = Stab(0.1, 3, *[0.05] * 4, line_of_sight=True)
    found = select_targets(room(**{name: [(0, 1, -1)]}), bodies, poke, 0)
    assert len(found.entities.target) == is_hit
    assert len(found.blocks.target) == (eye_height < 1.5 and name != "water")


def test_the_kernel_takes_the_same_line_of_sight():
    sight = jaxcore.solid_sight(room(stone=[(0, 1, -1)]).grid)
    volume, eye = POKE.projection(0, 1), (0.5, 1.5, 0.5)
    seen = jaxcore.hit_points(volume, eye, 0, 0, [(0.5, 1.5, 0.2), (0.5, 1.5, -2)], sight=sight)
    assert seen.tolist() == [True, False]


def test_a_crowd_and_rubble_against_every_pair_of_the_reference():
    random = np.random.default_rng(1)
    bodies = Bodies.at(random.uniform(-4, 4, (50, 3)), *random.uniform(-3, 3, (2, 50)))
    stones = np.unique(random.integers(-6, 6, (150, 3)), axis=0)
    stab = {"StartDistance": 0.5, "EndDistance": 4, "ExtendLeft": 0.3, "RollOffset": 30}
    swing = {"Direction": "ToRight", "Length": 120, "StartDistance": 1, "EndDistance": 3}
    selectors = [
        Stab(0.5, 4, 0.3, offsets=(0, 0, math.radians(30))),
        Horizontal(math.radians(120), 1, 3, to_left=False, line_of_sight=False),
    ] * 8
    found = select_targets(room(stone=stones), bodies, selectors, range(16), 0.1, 0.6)

    def met(corners, lows, highs):
        near = Box(lows, highs).overlaps(Box(corners.min(axis=0), corners.max(axis=0)))
        return [n for n in np.flatnonzero(near) if melee.gap(corners, lows[n], highs[n]) < 0]

    for n, (shape, keys) in enumerate([(melee.stab, stab), (melee.horizontal, swing)] * 8):
        eye = bodies.position[n] + (0, 1.6, 0)
        corners = shape(eye, bodies.yaw[n], bodies.pitch[n], keys, 0.1, 0.6)
        others = set(met(corners, bodies.position + bodies.low, bodies.position + bodies.high))
        assert set(found.entities.target[found.entities.swing == n]) == others - {n}
        cells = sorted(found.blocks.target[found.blocks.swing == n].tolist())
        assert cells == stones[met(corners, stones, stones + 1)].tolist()
        assert np.all(np.diff(found.entities.distance[found.entities.swing == n]) >= 0)
    assert min(len(found.entities.swing), len(found.blocks.swing)) > 10


def test_a_circle_is_a_sphere_ahead_of_the_feet():
    feet = [(0.5, 0, 0.5), (-2.5, 1.5, 0.5), (-2.5, 1.51, 0.5), (-3.5, 0, 0.5)]
    found = select_targets(room(), Bodies.at(feet, math.pi / 2), AOECircle(1.5, (0, 0, -3)), 0)
    assert found.entities.target.tolist() == [3, 1]
    assert_allclose(found.entities.point, [(-2.5, 0, 0.5)] * 2, atol=1e-9)
    steps = [step for step in itertools.product((-1, 0, 1), repeat=3) if sum(map(abs, step)) <= 1]
    assert cells_of(found) == {(x - 3, y, z) for x, y, z in steps}


def test_a_cylinder_stands_on_its_centre_and_spares_the_invulnerable():
    feet = [(0, 0, 0), (1, 2, 0), (0, -0.1, 0), (0, 2.1, 0), (0.8, 1, 0.8), (0, 1, 0)]
    bodies = Bodies.at(feet, vulnerable=np.arange(6) != 5)
    found = select_targets(room(), bodies, AOECylinder(1, 2), 0)
    assert found.entities.target.tolist() == [1]
    assert cells_of(found) == {(x, y, z) for x, z in [(0, 0), (-1, 0), (0, -1)] for y in (0, 1)}


@pytest.mark.parametrize(
    ("cells", "options", "picked"),
    [
        ({"stone": [(0, 0, -4)]}, {}, 1),
        ({"grass": [(0, 0, -1)]}, {}, (0, 0, -1)),
        ({"grass": [(0, 0, -1)]}, {"ignore_passable": True}, 1),
        ({"stone": [(0, 0, -1)]}, {"block_tag": "short_grass"}, 1),
        ({"stone": [(0, 0, -2)]}, {}, 1),  # its face is nearer, but its middle is not
        ({}, {"distance": 1}, None),
    ],
)
def test_a_raycast_picks_one_thing(cells, options, picked):
    ray = Raycast(offset=(0, 0.5, 0), **options)
    found = select_targets(room(**cells), duel(), ray, 0, tags_of=lambda block: {block.name})
    assert [*found.entities.target, *cells_of(found)] == [picked] * (picked is not None)


def test_no_crowd_is_too_dense_and_no_swing_is_fine():
    bodies = Bodies.at([(0, 0, 0)] + [(0, 0, -1)] * 700)
    assert len(select_targets(None, bodies, POKE, 0).entities.target) == 700
    assert select_targets(None, bodies, POKE, []).blocks.target.shape == (0, 3)


@pytest.mark.parametrize(
    ("selectors", "attackers", "message"),
    [
        (POKE, 2, "places among the 2 bodies"),
        ([POKE], [0, 1], "one for each of 2 swings"),
        (Raycast(math.inf), 0, "distance must be one finite number"),
        (Stab(offsets=(1,)), 0, "offsets must be three finite numbers"),
        (AOECircle(1000), 0, "a selector covers 8,012,006,001 cells"),
    ],
)
def test_bad_arguments_are_explained(selectors, attackers, message):
    with pytest.raises(ValueError, match=message):
        select_targets(room(), duel(), selectors, attackers)
