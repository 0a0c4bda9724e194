import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import Box
from pipelines import Block, RayStatus, Shape, World
from tests.reference import aiming

EAST = (1, 0, 0)
BODY = Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3))


@pytest.fixture(scope="module")
def row():
    """Along x: air, water, a waterlogged slab, a ladder, air, stone, two unloaded cells, stone."""
    states = ["air", "water", "oak_slab[waterlogged=true]", "ladder", "stone"]
    ids = np.reshape([0, 1, 2, 3, 0, 4, 0, 0, 4], (-1, 1, 1))
    world = World.from_array(ids, states, rules="minecraft")
    world.unload((6, 0, 0), (8, 1, 1))
    return world


def test_the_look_ray():
    yaw, pitch = [0, math.pi / 2, 0, 0.5], [0, 0, math.pi / 2, 0]
    eyes, directions = jaxcore.look_ray((30_000_000.25, 64, 0), 1.6, yaw, pitch)
    assert eyes.tolist() == [[30_000_000.25, 65.6, 0]] * 4
    expected = [(0, 0, -1), (-1, 0, 0), (0, 1, 0), (-0.479425538604, 0, -0.877582561890)]
    assert_allclose(directions, expected, atol=1e-12)


def test_the_target_is_a_full_cube_chosen_by_block_and_fluid(row):
    eye = (0.5, 0.75, 0.5)
    found = row.target_block(eye, EAST)
    assert (found.cell[0], found.point.tolist()) == (2, [2, 0.75, 0.5])
    assert row.target_block(eye, EAST, stops=lambda block: block.fluid == "water").cell[0] == 1
    assert row.target_block(eye, EAST, stops=lambda block: not block.fluid).cell[0] == 3
    assert row.target_block(eye, EAST, 1.4).status == RayStatus.OUT_OF_RANGE
    assert row.target_block(eye, (0, 1, 0)).status == RayStatus.LEFT_WORLD


def test_the_origins_own_cell_counts(row):
    found = row.target_block((5, 0.5, 0.5), (-1, 0, 0))
    assert (found.cell[0], found.distance, found.point[0]) == (5, 0, 5)


def test_skipped_cells_lead_on_to_any_outcome(row):
    skip = [(x, 0, 0) for x in (2, 3, 5)]
    found = row.target_block((0.5, 0.5, 0.5), EAST, [9, 3], skip=skip)
    assert found.status.tolist() == [RayStatus.UNLOADED, RayStatus.OUT_OF_RANGE]
    own_lists = row.target_block((0.5, 0.5, 0.5), EAST, skip=[skip[:2] + skip[:1], skip[:1] * 3])
    assert own_lists.distance.tolist() == [4.5, 2.5]


def test_skipping_a_cell_is_as_if_it_were_air():
    random = np.random.default_rng(0)
    ids = (random.random((5, 5, 5)) < 0.4) * 1
    skip = np.argwhere(ids)[::3]
    whole = World.from_array(ids, ["air", "stone"])
    ids[tuple(skip.T)] = 0
    origins, directions = random.uniform(-1, 6, (700, 3)), random.standard_normal((700, 3))
    origins[:300], directions[:300] = origins[:300] // 1 + 0.5, np.sign(directions[:300])
    expected = World.from_array(ids, ["air", "stone"]).raycast(origins, directions, 4)
    for ours, theirs in zip(
        whole.target_block(origins, directions, 4, skip=skip), expected, strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-5)


def test_any_block_ends_the_npc_test_and_only_a_member_is_hit(row):
    eyes = [(0.5, 0.5, 0.5), (4.5, 0.5, 0.5)]
    for members in ({"stone"}, "stone", lambda block: block.name == "stone", np.arange(5) == 4):
        found = row.target_in_set(eyes, EAST, 9, members)
        assert found.hit.tolist() == [False, True] and found.cell[:, 0].tolist() == [2, 5]
    traced = jax.jit(jaxcore.target_in_set)(row.grid, np.float32(eyes), EAST, 9, np.arange(5) == 2)
    assert traced.hit.tolist() == [True, False]


def test_a_bad_look_is_named(row):
    with pytest.raises(ValueError, match="ray 1 has a zero direction"):
        row.target_block((0, 0, 0), [EAST, (0, 0, 0)])
    with pytest.raises(ValueError, match=r"positions must have the shape \[entity, 3\]"):
        row.target_entity((0, 0, 0), 1.6, 0, 0, (1, 2, 3), BODY)


def test_the_nearest_feet_win_and_the_first_wins_a_tie(row):
    long = Box([(-0.3, 0, -0.3), (-0.3, 0, -0.3)], [(0.3, 1.8, 4), (0.3, 1.8, 0.3)])
    assert row.target_entity((0, 0, 0), 1.6, 0, 0, [(0, 0, -5), (0, 0, -3)], long).index == 1
    twins = [(0, 0, 0), (0.25, 0, -3), (-0.25, 0, -3), (0, 0, -7.9)]
    found = row.target_entity((0, 0, 0), 1.6, [0, 0, math.pi], 0, twins, BODY, own=[0, -1, 0])
    assert found.index.tolist() == [1, 0, -1] and found.distance[0] == pytest.approx(2.7)
    assert not row.target_entity((0, 0, 0), 1.6, 0, 0, twins[3:], BODY).hit  # 8.06 from the eye
    assert not row.target_entity((0, 0, 0), 1.6, 0, 0, np.zeros((0, 3)), BODY).hit


@pytest.mark.parametrize("occlusion", [False, True])
def test_a_crowd_matches_every_pair(occlusion):
    random, shift = np.random.default_rng(1), np.array([-30_000_020, -10, -20])
    blocks = ["air", Block("ramp", shape=Shape("wedge"))]
    world = World.from_array(random.random((40, 8, 40)) < 0.15, blocks, shift)
    feet = random.uniform(0, (40, 6, 40), (256, 3))
    feet[:80] = random.normal((20, 3, 20), 1.5, (80, 3))  # more than a pass of candidates takes
    yaw, pitch = random.uniform(-4, 4, 256), random.normal(0, 0.3, 256)
    boxes = Box(random.uniform(-1, 0, (256, 3)), random.uniform(0.1, 2, (256, 3)))
    radii, own = random.uniform(0, 9.5, 256), np.arange(256)
    clear = world.raycast(*jaxcore.look_ray(feet + shift, 1.6, yaw, pitch)).distance
    expected = [
        aiming.target_entity(feet[n], 1.6, yaw[n], pitch[n], feet, *boxes, radii[n], n, reach)
        for n, reach in enumerate(clear if occlusion else np.full(256, np.inf))
    ]
    found = world.target_entity(
        feet + shift, 1.6, yaw, pitch, feet + shift, boxes, radii, own=own, occlusion=occlusion
    )
    assert_array_equal(found.index, expected)
    assert 0.2 < found.hit.mean() < 0.8


def test_members_and_skipped_cells_may_be_any_collection(row):
    start = (4.5, 0.5, 0.5)
    assert row.target_in_set(start, EAST, 9, (name for name in ["stone"])).hit
    assert row.target_block(start, (-1, 0, 0), skip={(3, 0, 0)}).cell.tolist() == [2, 0, 0]
    with pytest.raises(ValueError, match="members must be names"):
        row.target_in_set(start, EAST, 9, {1})


def test_a_hitbox_that_is_inside_out_is_refused(row):
    with pytest.raises(ValueError, match=r"hitboxes' sizes\[0\] must be"):
        row.target_entity((0, 0, 0), 1, 0, 0, [(0, 0, -2)], Box(BODY.high, BODY.low))


def test_the_distance_to_an_entity_has_a_gradient():
    def distance(feet):
        return jaxcore.target_entity(feet, 1.6, 0.0, 0.0, [(0, 0, -3)], BODY).distance

    assert_allclose(jax.grad(distance)(np.float32([0.1, 0.1, 0.25])), (0, 0, 1))
