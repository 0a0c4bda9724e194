"""Worlds as JAX values: after any edits they answer as a `World` does."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import Controls, DepthCamera, Players, Sections
from jaxcore.grid import pages
from pipelines import Block, Shape, UnknownBlocksWarning, World, block_table
from pipelines.pictures.camera import Camera
from pipelines.pictures.render import render as draw
from tests.builders.worlds import BLOCKS, LAMP, STONE, random_cells, world_with_holes

SHAPE, EDITS = (37, 35, 20), (3, 12)
TABLES = {
    "hytale": [*BLOCKS, Block("ramp", shape=Shape("wedge"), rotation=1), "cave_air"],
    "minecraft": [
        "air",
        "stone",
        "oak_slab[type=top]",
        "torch",
        "water",
        "oak_stairs",
        "glowstone",
        "cave_air",
    ],
}
TABLES["hytale"][-1] = Block("cave_air")
EVERY_CELL = np.moveaxis(np.indices(np.add(SHAPE, 2), np.int32), 0, -1) - 1


@functools.cache
def table(rules="hytale"):
    return block_table(TABLES[rules], rules)


@functools.partial(jax.jit, static_argnames="backend")
def play(table, ids, origin, edits, rays, backend):
    def edit(grid, action):
        return jaxcore.set_blocks(grid, *action, backend=backend), None

    grid, _ = jax.lax.scan(edit, jaxcore.make_grid(ids, table, origin, backend=backend), edits)
    cells, options = (
        EVERY_CELL + origin[None, None, None],
        {"origin_cell": origin, "backend": backend},
    )
    players = jaxcore.step_players(
        grid, Players.at(rays[0]), Controls(forward=1), ticks=3, **options
    )
    light = jaxcore.light_at(jaxcore.relight(grid, backend=backend), cells)
    return (
        grid,
        jaxcore.blocks_at(grid, cells),
        jaxcore.cast_rays(grid, *rays, **options),
        players,
        light,
    )


def episode(seed, rules):
    random, states = np.random.default_rng(seed), len(TABLES[rules])
    ids = random_cells(seed, SHAPE, range(states)).astype(np.int8)
    cells = random.integers(-2, np.add(SHAPE, 2), (*EDITS, 3), np.int32)
    cells[:, -3:] = cells[:, :3]  # named twice
    rays = np.float32([random.uniform(0, SHAPE, (400, 3)), random.normal(size=(400, 3))])
    return ids, cells, random.integers(0, states, EDITS, np.int32), rays


def assert_as_on_the_host(found, ids, origin, cells, blocks, rays, rules):
    grid, found_ids, hits, players, light = found
    world = World.from_array(ids, TABLES[rules], origin, rules)
    inside = np.all((cells >= 0) & (cells < SHAPE), axis=-1)
    world.set_blocks(cells[inside] + origin, blocks[inside])
    world.relight()
    around = world.bounds.grown(1)
    assert_array_equal(found_ids, world.block_ids(*around))
    assert_array_equal(light, world.light(*around))
    origins = rays[0].astype(float) + origin
    expected = world.raycast(origins, rays[1])
    for field in ("status", "cell", "block"):
        assert_array_equal(getattr(hits, field), getattr(expected, field))
    assert_allclose(hits.distance, expected.distance, atol=1e-4)
    walked = world.step_players(Players.at(origins), Controls(forward=1), ticks=3)
    assert_allclose(players.position, walked.position - origin, atol=1e-4)
    copy = World.from_grid(grid, TABLES[rules])
    assert (copy.bounds, copy.rules) == (world.bounds, world.rules)
    assert_array_equal(copy.block_ids(*around), found_ids)


@pytest.mark.parametrize("rules", TABLES)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), origin=st.tuples(*[st.integers(-(10**6), 10**6)] * 3))
def test_after_any_edits_rays_movers_and_light_are_a_worlds(backend, rules, seed, origin):
    (ids, cells, blocks, rays), origin = episode(seed, rules), np.int32(origin)
    found = play(table(rules), ids, origin, (cells + origin, blocks), rays, backend)
    assert_as_on_the_host(found, ids, origin, cells, blocks, rays, rules)


def test_each_of_many_worlds_is_as_it_is_alone(backend):
    episodes = [episode(seed, "minecraft") for seed in range(3)]
    ids, cells, blocks, rays = map(np.stack, zip(*episodes, strict=True))
    origins = np.int32([(0, 0, 0), (-50, 7, 33), (1000, -64, 5)])
    mapped = jax.vmap(functools.partial(play, table("minecraft"), backend=backend))
    found = mapped(ids, origins, (cells + origins[:, None, None], blocks), rays)
    for number, (origin, (ids, *rest)) in enumerate(zip(origins, episodes, strict=True)):
        own = jax.tree.map(lambda field, number=number: field[number], found)
        assert_as_on_the_host(own, ids, origin, *rest, "minecraft")


@pytest.mark.skipif("native" not in jaxcore.available_backends(), reason="it counts native calls")
def test_many_worlds_take_one_call_and_an_edit_in_a_scan_copies_nothing():
    grids = jax.vmap(jaxcore.make_grid, (0, None))(np.zeros((5, 64, 32, 32), np.uint8), table())

    def look_and_walk(grid, feet):
        return jaxcore.cast_rays(grid, feet, (0, -1, 0)), jaxcore.step_players(
            grid, Players.at(feet)
        )

    program = (
        jax.jit(jax.vmap(look_and_walk)).lower(grids, np.ones((5, 3), "f4")).compile().as_text()
    )
    assert program.count('custom_call_target="voxjax') == 2 and " while(" not in program

    def dig(grid, cells):
        def step(grid, cell):
            grid = jaxcore.set_blocks(grid, cell, STONE)
            return grid, jaxcore.cast_rays(grid, (0.5, 0.5, 0.5), (1, 0, 0)).distance

        return jax.lax.scan(step, grid, cells)[1]

    program = jax.jit(jax.vmap(dig)).lower(grids, np.ones((5, 9, 3), "i4")).compile().as_text()
    in_loop = program[: program.index("ENTRY")]
    assert not re.search(r"= (u16\[5,2,32,32,32\]|u8\[5,4,512,16\])\S* (copy|fusion)\(", in_loop)


def test_one_grid_takes_a_batch_of_edits(backend):
    grid = jaxcore.make_grid(np.zeros((4, 1, 1), int), table())
    edit = functools.partial(jaxcore.set_blocks, grid, ids=STONE, backend=backend)
    grids = jax.vmap(edit)(np.int32([(1, 0, 0), (3, 0, 0)]))
    hits = jax.vmap(lambda grid: jaxcore.cast_rays(grid, (0, 0.5, 0.5), (1, 0, 0)))(grids)
    assert hits.distance.tolist() == [1, 3]
    assert not jaxcore.blocks_at(grid, [(1, 0, 0), (3, 0, 0)]).any()


@pytest.mark.parametrize("far", [None, (5000, -3000, 70_000)])
def test_a_worlds_own_grid_can_be_lit_and_become_a_world(far):
    world = world_with_holes(random_cells(1, (50, 100, 40), holes=True), (-20, -33, 7))
    box = world.bounds.grown(1)
    world.unload((-99, 0, -99), (99, 32, 99))
    if far:
        world.load([[[LAMP, 0]]], far)
    world.relight()
    cells = np.moveaxis(np.indices(box.shape), 0, -1) + box.low
    for light in (jaxcore.relight(world.grid), world.light_grid):
        assert_array_equal(jaxcore.light_at(light, cells), world.light(*box))
    copy = World.from_grid(world.grid, world.blocks)
    assert copy.bounds == world.bounds
    assert_array_equal(copy.loaded(*box), world.loaded(*box))
    assert_array_equal(copy.block_ids(*box), jaxcore.blocks_at(world.grid, cells))


def test_both_builders_of_pages_give_the_same_bytes(backend):
    cells = np.uint16([random_cells(seed, (32, 32, 32), holes=True) for seed in range(3)])
    sections = Sections(
        np.int32([0, 1, 2, 3, 4]), np.concatenate([cells, cells[:1] * 0, cells[:1] * 0 + 1])
    )
    insides = np.int32([[(0, 0, 0), (32, 32, 32)]] * 5)
    insides[1] = (3, 0, 9), (30, 17, 32)
    given = {"sections": sections, "insides": insides, "candidates": np.asarray(table().candidates)}
    built, kinds = pages.BUILD_PAGES(backend, **given)
    assert kinds[3:].tolist() == [[0, 3], [1, 3]]
    for ours, theirs in zip((built, kinds), pages.BUILD_PAGES("portable", **given), strict=True):
        assert_array_equal(ours, theirs)


def test_traced_ids_outside_the_table_are_unloaded_or_skipped():
    grid = jax.jit(jaxcore.make_grid)(np.int32([[[0, 0, -1, 70_000, 0, STONE]]]), table())
    grid = jax.jit(jaxcore.set_blocks)(grid, np.int32([(0, 0, 1), (0, 0, 5)]), np.int32([99, -1]))
    assert jaxcore.cast_rays(grid, (0.5, 0.5, 0.5), (0, 0, 1)).status == jaxcore.RayStatus.UNLOADED
    assert jaxcore.blocks_at(grid, [(0, 0, z) for z in range(6)]).tolist() == [0] * 5 + [STONE]
    assert jaxcore.blocks_at(grid, np.int64([2**32, 0, 5])) == 0  # it does not wrap


def test_wrong_arguments_are_named():
    world, ids = World.from_array([[[0, 1]]], ["air", "stone"]), np.zeros((2, 2, 2), int)
    grid, cell = jaxcore.make_grid(ids, table()), (0, 0, 0)
    batch = jax.vmap(jaxcore.make_grid, (0, None))(ids[None], table())
    for error, words, call in [
        (ValueError, "no room for edits", lambda: jaxcore.set_blocks(world.grid, cell, 1)),
        (TypeError, "must be a BlockTable, not list", lambda: jaxcore.make_grid(ids, ["air"])),
        (TypeError, "must be integers", lambda: jaxcore.make_grid(ids * 1.0, table())),
        (ValueError, "use vmap", lambda: jaxcore.make_grid(ids[None], table())),
        (ValueError, "id 11 is outside", lambda: jaxcore.make_grid(ids + 11, table())),
        (
            ValueError,
            "id 2 is outside the table of 2",
            lambda: jaxcore.make_grid(ids + 2, world.table),
        ),
        (ValueError, "blocks from 0", lambda: jaxcore.make_grid(ids, table(), (10**9, 0, 0))),
        (ValueError, "do not fit", lambda: jaxcore.set_blocks(grid, [cell] * 3, [1, 1])),
        (TypeError, "must hold integers", lambda: jaxcore.set_blocks(grid, (0.5, 0, 0), 1)),
        (TypeError, "takes a LightGrid, not Grid", lambda: jaxcore.light_at(grid, cell)),
        (ValueError, "has 11 blocks, and only 1", lambda: World.from_grid(grid, ["air"])),
        (ValueError, "a batch of grids", lambda: World.from_grid(batch, TABLES["hytale"])),
        (ValueError, "a batch of grids.*vmap", lambda: jaxcore.cast_rays(batch, cell, (1, 0, 0))),
    ]:
        with pytest.raises(error, match=words):
            call()
    with pytest.warns(UnknownBlocksWarning, match="mod:thing"):
        block_table(["air", "mod:thing"], "minecraft")


POINT = np.ones(3, np.int32)
CALLS = {
    **dict.fromkeys(["relight", "solid_sight"], ()),
    **dict.fromkeys(["blocks_at", "collide_players", "collide_points"], (POINT,)),
    **dict.fromkeys(
        ["cast_rays", "cast_segments", "line_of_sight", "count_cells", "sense"], (POINT, POINT)
    ),
    **dict.fromkeys(
        ["step_grenades", "blast_players", "target_block", "set_blocks"], (POINT, POINT)
    ),
    "sum_along_rays": (POINT, POINT, POINT),
    "target_in_set": (POINT, POINT, 1, POINT > 0),
    "step_players": (Players.at(POINT),),
    "render": (DepthCamera(), POINT),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_world_or_an_array_in_place_of_a_grid_is_refused(name):
    with pytest.raises(TypeError, match=r"takes a Grid, not World; give world.grid"):
        getattr(jaxcore, name)(World.from_array([[[0]]], ["air"]), *CALLS[name])
    with pytest.raises(TypeError, match="takes a Grid, not ndarray; see make_grid"):
        getattr(jaxcore, name)(np.zeros((2, 2, 2), int), *CALLS[name])


def test_a_camera_sees_what_the_rays_hit_in_the_pictures_colours(backend):
    ids = np.zeros((40, 12, 40), int)
    ids[:, 0], ids[18:22, 1:5, 8] = 1, 2
    world = World.from_array(ids, ["air", "grass", Block("brick", colour=(200, 30, 30))])
    world.relight()
    camera, eye = DepthCamera(32, 24), np.array([20.2, 4.1, 20.3])
    frame = jaxcore.render(
        world.grid, camera, eye, pitch=-0.3, light=world.light_grid, shadows=True, backend=backend
    )
    hits = world.raycast(eye, camera.directions(0, -0.3))
    for field in ("cell", "block", "normal"):
        assert_array_equal(getattr(frame, field), getattr(hits, field))
    assert_allclose(frame.depth, camera.depth(hits.distance), rtol=1e-5)
    assert set(np.unique(frame.block)) == {0, 1, 2}
    picture = draw(world, Camera(eye, eye + jaxcore.look_direction(0, -0.3), camera)).pixels
    assert np.mean(np.abs(frame.colour * 255 - picture.astype("f4")) <= 1) > 0.9  # it darkens nooks


def test_a_camera_in_a_cave_sees_by_its_lamp_alone():
    def brightness(block):
        grid = jaxcore.make_grid(
            np.pad(np.zeros((6, 6, 6), int), 2, constant_values=STONE), table()
        )
        grid = jaxcore.set_blocks(grid, (5, 5, 6), block)
        frame = jaxcore.render(grid, DepthCamera(4, 4), (5, 5, 4), light=jaxcore.relight(grid))
        return frame.colour.mean(axis=(0, 1))

    dark, (red, green, blue) = jax.vmap(brightness)(jnp.array([0, LAMP]))
    assert dark.max() < 0.1 and red > 0.4 and red > green > blue


def test_a_sensor_may_be_any_array_of_beams():
    world, lidar = world_with_holes(random_cells(0, (40, 40, 40))), jaxcore.Lidar(12, 3, 20)
    beams, eyes = (
        lidar.directions() * 2,
        np.random.default_rng(0).uniform(0, 40, (5, 3)).astype("f4"),
    )
    expected = world.sense(lidar, eyes, yaw=0.5)
    traced = jax.jit(functools.partial(jaxcore.sense, yaw=0.5, max_distance=20))(
        world.grid, beams, eyes
    )
    flat = world.sense(beams.reshape(-1, 3).tolist(), eyes, yaw=0.5, max_distance=20)
    assert_allclose(traced.distance, expected.distance, rtol=1e-4)
    assert_array_equal(flat.block, expected.block.reshape(5, -1))
    with pytest.raises(ValueError, match="beam 1 has a zero direction"):
        world.sense([(1, 0, 0), (0, 0, 0)], eyes)


def test_small_worlds_pay_for_their_own_cells_and_share_the_table(backend):
    random, shape = np.random.default_rng(0), (7, 40, 18)
    ids = random.integers(1, 7, (3, *shape)) * (random.random((3, *shape)) < 0.1)
    make = functools.partial(jaxcore.make_grid, backend=backend)
    grids = jax.jit(jax.vmap(make, (0, None)))(ids, table("minecraft"))
    lights = jax.vmap(functools.partial(jaxcore.relight, backend=backend))(grids)
    cells = 8 * 64 * 20
    assert sum(leaf.nbytes for leaf in jax.tree.leaves((grids, lights))) < 3 * (4.5 * cells + 400)

    grid, light = jax.tree.map(lambda field: field[2], (grids, lights))
    world = World.from_array(ids[2], TABLES["minecraft"], rules="minecraft")
    world.relight()
    everywhere = np.moveaxis(np.indices(shape), 0, -1)
    assert_array_equal(jaxcore.light_at(light, everywhere), world.light(*world.bounds))
    rays = np.float32([random.uniform(0, shape, (300, 3)), random.normal(size=(300, 3))])
    hits = jaxcore.cast_rays(grid, *rays, backend=backend)
    assert_array_equal(hits.cell, world.raycast(*rays).cell)
    bodies = jaxcore.collide_players(grid, rays[0], backend=backend)
    assert_array_equal(bodies.block, world.collide_players(rays[0]).block)


def test_equal_tables_share_a_compiled_function_and_others_do_not():
    traces = []

    @jax.jit
    def is_stopped(table):
        traces.append(table)
        return jaxcore.cast_rays(jaxcore.make_grid([[[1]]], table), (0.5, 2, 0.5), (0, -1, 0)).hit

    tables = [block_table(["air", name], "minecraft") for name in ("stone", "stone", "water")]
    assert [bool(is_stopped(each)) for each in tables] == [True, True, False] and len(traces) == 2
