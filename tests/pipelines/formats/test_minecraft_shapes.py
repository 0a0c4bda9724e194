"""Minecraft's outlines and colliders, held against the shapes extracted from the game."""

import functools
import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxcore
from pipelines import MINECRAFT_PHYSICS, MINECRAFT_PLAYER_SIZE, Box, Controls, Players, World
from pipelines.formats.minecraft.spelling import make_state
from pipelines.formats.minecraft.states import define
from pipelines.formats.minecraft.turning import turn_state
from pipelines.voxels.block import collider_of
from pipelines.voxels.shape import rotation_matrix
from pipelines.voxels.turning import Turn
from tests.reference.outlines import Oracle, fill_alike, first_hit

KINDS = {"outline": "blocks", "collision": "colliders"}


@pytest.fixture(scope="module")
def oracle(data):
    return Oracle(data)


@pytest.fixture(scope="module")
def every_block(oracle):
    states = (make_state(name, state) for name in oracle.blocks for state in oracle.states_of(name))
    return [define(state)[0] for state in states]


def moved(boxes, matrix):
    return np.sort((boxes - 0.5) @ matrix.T + 0.5, axis=1)


def boxes_of(shape, rotation):
    corners = [((0, 0, 0), (1, 1, 1))] * (shape.kind == "full")
    corners += [(part.low, part.high) for part in shape.parts]
    return moved(np.reshape(corners, (-1, 2, 3)), rotation_matrix(rotation))


def test_every_state_has_the_games_outline_and_collision_boxes(oracle, every_block):
    @functools.cache
    def agree(shape, rotation, number):
        own = np.zeros((0, 2, 3)) if shape is None else boxes_of(shape, rotation)
        return fill_alike(own, oracle.shapes[number])

    def is_right(block, kind):
        shape = block.shape if kind == "outline" else collider_of(block)
        is_there = not block.empty and (kind == "outline" or block.collides)
        number = oracle.number(block.name, block.properties, kind)
        return agree(shape if is_there else None, block.rotation, number)

    wrong = {(b.name, kind) for b in every_block for kind in KINDS if not is_right(b, kind)}
    assert (wrong, len(every_block)) == (set(), 29_873)


@pytest.mark.parametrize("turn", [Turn(1), Turn(0, is_mirrored=True)], ids=["turn", "mirror"])
def test_every_turned_state_has_the_turned_shape(oracle, every_block, turn):
    @functools.cache
    def agree(before, after):
        return fill_alike(moved(oracle.shapes[before], turn.matrix), oracle.shapes[after])

    states = {(block.name, tuple(block.properties.items())): block for block in every_block}
    following, inexact = {}, set()
    for key, block in states.items():
        turned, is_exact = turn_state(block, turn)
        following[key] = turned.name, tuple(turned.properties.items())
        assert turned == states[following[key]]
        numbers = ([oracle.number(b.name, b.properties, k) for b in (block, turned)] for k in KINDS)
        assert is_exact == all(agree(*pair) for pair in numbers), str(block)
        if not is_exact:
            inexact.add(block.name.rpartition("_")[2])
    lopsided = {"petals", "wildflowers", "litter"} if turn.is_mirrored else set()
    assert inexact == {"cake", "candle", "egg"} | lopsided
    for key in states:
        laps = range(2 if turn.is_mirrored else 4)
        assert functools.reduce(lambda state, _: following[state], laps, key) == key


@pytest.mark.parametrize(
    ("name", "box"),
    [
        ("1.16.5-village", ((64, 56, -192), (256, 96, 0))),
        ("schematics/smallhouse1.schem", None),
        ("schematics/interieur-exterieur-chunk-project.schem", None),
        ("schematics/island.litematic", None),
        ("schematics/sponge-v1.schem", None),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_rays_through_real_builds_meet_the_games_boxes(data, oracle, name, box, kind):
    world = World.open(data / "minecraft" / name, box=box)
    low, ids = np.array(world.bounds.low), world.block_ids(*world.bounds)
    boxes = [oracle.boxes(block.name, block.properties, kind) for block in world.blocks]
    random = np.random.default_rng(0)
    is_shaped = np.array(
        [
            len(each) > 0 and block.shape.kind != "full"
            for each, block in zip(boxes, world.blocks, strict=True)
        ]
    )
    # Each kind of shape is aimed at as often as any other.
    cells = np.argwhere(is_shaped[ids])
    weights = 1 / np.bincount(ids[tuple(cells.T)])[ids[tuple(cells.T)]]
    targets = random.choice(cells, 700, p=weights / weights.sum()) + random.random((700, 3))
    origins = (targets + random.normal(0, 1, targets.shape)).clip(
        0.01, np.subtract(ids.shape, 0.01)
    )
    directions = (targets - origins).astype(np.float32).astype(float)
    expected = [
        first_hit(ids, boxes, *ray, reach=12) for ray in zip(origins, directions, strict=True)
    ]
    for backend in jaxcore.available_backends():
        rays = origins + low, directions, 12
        hits = world.raycast(*rays, KINDS[kind], through_unloaded=True, backend=backend)
        assert hits.hit.tolist() == [each is not None for each in expected]
        assert_array_equal(hits.cell[hits.hit] - low, [each[0] for each in expected if each])
        assert hits.distance[hits.hit] == pytest.approx([e[1] for e in expected if e], abs=1e-3)


def test_bodies_meet_the_games_boxes_also_beyond_their_cells(oracle, backend):
    random = np.random.default_rng(0)
    names = ["oak_fence", "cobblestone_wall", "oak_fence_gate", "piston_head", "pitcher_crop"]
    names += ["soul_sand", "snow", "ladder", "lectern", "poppy", "hopper", "glass_pane"]
    states = [(name, each) for name in names for each in random.choice(oracle.states_of(name), 4)]
    ids = np.pad(
        random.integers(0, len(states) + 1, (8, 8, 8)) * (random.random((8, 8, 8)) < 0.4), 2
    )
    world = World.from_array(
        ids, ["air", *(str(make_state(*s)) for s in states)], rules="minecraft"
    )
    boxes = np.concatenate(
        [oracle.boxes(*states[ids[tuple(at)] - 1], "collision") + at for at in np.argwhere(ids)]
    )
    feet, size = random.uniform(1, 10.5, (4000, 1, 3)), np.array([0.3, 0.2, 0.3])
    low, high = feet - size * (0.5, 0, 0.5), feet + size * (0.5, 1, 0.5)
    expected = ((low < boxes[:, 1]) & (high > boxes[:, 0])).all(axis=2).any(axis=1)
    assert_array_equal(world.collide_players(feet[:, 0], size=size, backend=backend).hit, expected)


def lane(state):
    """Returns a floor whose top is at y = 1, with a strip of some block across it at z = 4."""
    ids = np.zeros((3, 6, 16), int)
    ids[:, 0], ids[:, 1, 4] = 1, 2
    return World.from_array(ids, ["air", "stone", state], rules="minecraft")


def test_an_open_gate_blocks_the_crosshair_but_not_sight():
    ends = (1.5, 1.5, 1), (1.5, 1.5, 9)
    gate = lane("oak_fence_gate[open=true]")
    assert gate.line_of_sight(*ends, stops="colliders") and not gate.line_of_sight(*ends)
    assert not lane("oak_fence_gate[open=false]").line_of_sight(*ends, stops="colliders")


def test_grass_hides_no_player():
    looking = (1.5, 1, 1.5), 0.5, math.pi, 0, [(1.5, 1, 7)], Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3))
    grass = lane("tall_grass")
    assert grass.target_entity(*looking, occlusion=True, stops="colliders").index == 0
    assert grass.target_entity(*looking, occlusion=True).index == -1
    assert lane("glass").target_entity(*looking, stops="colliders").index == -1
    assert jaxcore.target_entity(*looking, grid=grass.grid, stops="colliders").index == 0


def test_a_fence_is_a_post_that_stands_above_its_cell(backend):
    fence = World.from_array(np.pad([[[1]]], 2), ["air", "oak_fence"], (-2, -2, -2), "minecraft")
    feet = [(0.5, 1.2, 0.5), (0.5, 1.5, 0.5), (0.95, 0, 0.5)]
    found = fence.collide_players(feet, size=MINECRAFT_PLAYER_SIZE, backend=backend)
    assert found.hit.tolist() == [True, False, False]
    assert not fence.raycast((0.5, 1.25, -1), (0, 0, 1), stops="colliders", backend=backend).hit


@pytest.mark.parametrize(
    ("state", "by_walking", "by_jumping"),
    [
        ("white_carpet", True, True),
        ("oak_slab", True, True),
        ("oak_stairs[facing=south]", True, True),
        ("stone", False, True),
        ("oak_fence[east=true,west=true]", False, False),
        ("cobblestone_wall[east=low,west=low]", False, False),
    ],
)
def test_what_a_player_of_minecrafts_size_crosses(state, by_walking, by_jumping, backend):
    walk = lane(state).step_players(
        Players.at([(1.5, 1, 1.5)] * 2),
        Controls(yaw=math.pi, forward=1, jump=np.array([False, True])),
        size=MINECRAFT_PLAYER_SIZE,
        physics=MINECRAFT_PHYSICS,
        ticks=50,
        backend=backend,
    )
    assert (walk.position[-1, :, 2] > 5.5).tolist() == [by_walking, by_jumping]


def test_a_player_climbs_a_ladder_that_the_crosshair_meets():
    ids = np.zeros((3, 8, 8), int)
    ids[:, 0], ids[:, 1:4, 4], ids[:, 1:4, 5:] = 1, 2, 1
    world = World.from_array(ids, ["air", "stone", "ladder[facing=north]"], rules="minecraft")
    body = {"size": MINECRAFT_PLAYER_SIZE, "physics": MINECRAFT_PHYSICS}
    walk = world.step_players(Players.at((1.5, 1, 2)), Controls(math.pi, 1), ticks=70, **body)
    assert walk.position[-1, 1] == 4 and walk.position[-1, 2] > 5.5
    for stops in KINDS.values():
        assert world.raycast((1.5, 2, 0), (0, 0, 1), stops=stops).distance == 4 + 13 / 16


def test_every_call_that_casts_rays_can_meet_colliders():
    """Soul sand's outline is a cube and its collider lower. Grass has an outline alone."""
    world = World.from_array(
        [[[1], [2], [0]]], ["air", "soul_sand", "tall_grass"], rules="minecraft"
    )
    eye, down, meets = np.float32([0.5, 2.5, 0.5]), (0, -1, 0), {"stops": "colliders"}
    in_jit = jax.jit(lambda grid: jaxcore.cast_rays(grid, eye, down, **meets).distance)
    distances = [
        world.raycast(eye, down, **meets).distance,
        jax.jit(lambda eye: world.raycast(eye, down, **meets).distance)(eye),
        in_jit(world.grid),
        in_jit(jaxcore.make_grid([[[1], [2], [0]]], world.table)),
        world.cast_segments(eye, (0.5, 0, 0.5), **meets).distance,
        world.sense([down], eye, **meets).distance[0],
        jaxcore.sense(world.grid, [down], eye, **meets).distance[0],
        jaxcore.render(world.grid, jaxcore.DepthCamera(1, 1), eye, 0, -math.pi / 2, **meets).depth[
            0, 0
        ],
        2.5 - world.step_grenades(eye, (0, -3, 0)).point[1],
    ]
    assert distances == pytest.approx([2.5 - 14 / 16] * len(distances))
    assert world.raycast(eye, down).distance == 0.5
    assert world.target_block(eye, down, **meets).block == 1
    assert jaxcore.target_block(world.grid, eye, down, **meets).block == 1
    assert world.target_in_set(eye, down, 9, ["soul_sand"], **meets).hit
    assert world.count_cells(eye, down, **meets).ended.ravel().tolist() == [1, 0, 0]
    assert world.blast_players(eye, (0.5, 0.9, 0.5), **meets).damaged
    assert not world.blast_players(eye, (0.5, 0.9, 0.5)).damaged
    assert (world.surface().tolist(), world.surface(**meets).tolist()) == ([[0, 1, 0]], [[0, 0, 0]])
    assert world.open_sky(**meets).cell.tolist() == [[0, 0, 0]]
    with pytest.raises(ValueError, match="either outlines"):
        world.raycast(eye, down, stops=("blocks", "colliders"))


def test_an_eye_reaches_what_it_can_see_some_of(backend):
    ids = np.zeros((9, 4, 9), int)
    ids[:, 0], ids[4, 1, 3], ids[4, 1, 5], ids[4, 2, 5], ids[2, 1, 2] = 1, 1, 1, 1, 2
    ids[6:, 1:3, 1], ids[7, 1, 2] = 1, 1
    world = World.from_array(ids, ["air", "stone", "torch"], (10**7, 0, 0), "minecraft")
    eye = np.array([10**7 + 4.5, 2.62, 0.5])
    expected = {
        (2, 1, 2): True,  # a torch, which is thin
        (4, 2, 5): True,  # its near face is just 4.5 away
        (4, 1, 5): False,  # a little further
        (4, 0, 4): False,  # hidden by the block before it
        (4, 0, 3): False,  # covered
        (7, 1, 2): False,  # behind a wall
        (5, 0, 3): True,
        (1, 1, 1): False,  # air
    }
    cells = np.add(list(expected), (10**7, 0, 0))
    found = world.reach_blocks(eye, cells, backend=backend)
    assert found.hit.tolist() == list(expected.values())
    again = world.raycast(eye, found.point[found.hit] - eye)
    assert_array_equal(again.cell, cells[found.hit])
    assert again.distance == pytest.approx(found.distance[found.hit], abs=1e-5)
