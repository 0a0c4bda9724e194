"""Costs follow the content. They are counted in bytes and in calls, never by the clock."""

import sys
import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxcore
from pipelines import Block, LightingManager, World
from pipelines.lighting import repairs
from pipelines.voxels import section_map
from tests.builders.worlds import BLOCKS, LAMP, STONE, random_cells

DOWN, FLOOR = (0, -1, 0), np.pad(np.ones((32, 3, 32), np.uint8), [(0, 0), (0, 29), (0, 0)])


def keys_of(layout, count):
    steps = np.arange(count)
    if layout == "slab":
        return np.stack([steps // int(count**0.5), 0 * steps, steps % int(count**0.5)], axis=1)
    if layout == "trail":
        return np.stack([steps] * 3, axis=1)
    return np.random.default_rng(0).integers(-3000, 3000, (count, 3))


def world_of(layout, count, blocks=("air", "stone")):
    first, *others = keys_of(layout, count) * 32
    world = World.from_array(FLOOR, blocks, first)
    for origin in others:
        world.load(FLOOR, origin)
    return world


def cost_of(work):
    """Returns the calls that some work makes, and the most bytes that it holds."""
    calls = []
    tracemalloc.start()
    sys.setprofile(lambda *_: calls.append(None))
    try:
        work()
        return np.array([len(calls), tracemalloc.get_traced_memory()[1]])
    finally:
        sys.setprofile(None)
        tracemalloc.stop()


@pytest.mark.parametrize("layout", ["trail", "scattered"])
def test_far_flung_sections_cost_no_more_than_a_slab(layout):
    def first_ray(layout):
        world, eyes = world_of(layout, 400), keys_of(layout, 400) * 32 + 16.5
        cost = cost_of(lambda: world.raycast(eyes[0], DOWN))
        assert (world.raycast(eyes, DOWN).distance == 13.5).all()
        return cost

    assert (first_ray(layout) < 3 * first_ray("slab")).all()


def test_a_trail_100_000_blocks_long_takes_little_beside_its_blocks():
    grid = world_of("trail", 3125).grid
    assert grid.bounds[1].tolist() == [100_000] * 3
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(grid._replace(blocks=None))) < 100e6


@pytest.mark.parametrize("layout", ["slab", "trail"])
def test_a_load_an_unload_or_an_edit_costs_the_same_in_a_large_world(layout):
    def costs(count):
        world, (*_, last) = world_of(layout, count), keys_of(layout, count) * 32
        middle = keys_of(layout, count)[count // 2 + 3] * 32

        def then_a_ray(change, *arguments):
            return cost_of(lambda: (change(*arguments), world.raycast(last + 16.5, DOWN)))

        for _ in range(3):  # the first rounds make room
            found = [
                then_a_ray(world.unload, middle, middle + 32),
                then_a_ray(world.load, FLOOR, middle),
                then_a_ray(world.set_blocks, middle + 9, 1),
            ]
        return np.array(found)

    assert (costs(2500) < 3 * costs(100)).all()


def test_a_new_block_costs_the_same_in_a_large_table():
    def cost(states):
        world = world_of("slab", 1, ["air", *map(str, range(states))])

        def add(name):
            world.set_blocks((1, 9, 1), world.id_of(Block(name)))
            assert world.raycast((1.5, 20, 1.5), DOWN).block == len(world._state.palette) - 1

        add("first")
        return cost_of(lambda: add("second"))

    assert (cost(20_000) < (1.2, 3) * cost(10)).all()


def test_a_world_that_keeps_growing_is_laid_out_ever_more_seldom():
    world = world_of("slab", 1)
    for x in range(1, 300):
        world.load(FLOOR, (32 * x, 0, 0))
        assert world.raycast((32 * x + 0.5, 9, 0.5), DOWN).distance == 6
    assert world._state._grid._builder._map.layouts < 16


@pytest.mark.parametrize("small_box", [0, 200, 1 << 15])
def test_any_history_of_loads_and_unloads_gives_a_fresh_worlds_answers(small_box, monkeypatch):
    monkeypatch.setattr(section_map, "_SMALL_BOX", small_box)
    random, piece = np.random.default_rng(small_box), random_cells(0, (50, 70, 40))
    world, held = World.from_array(piece, BLOCKS), []
    for turn in range(30):
        low = random.integers(-12 * turn - 1, 12 * turn + 1, 3)
        if turn % 3 == 2:
            world.unload(low - 150, low + 120)
        world.load(piece * (turn % 4 > 0), low)
        world.set_blocks(low + random.integers(0, 40, (5, 3)), STONE)
        rays = random.uniform(*world.bounds, (2, 3000, 3))
        rays[1] = low + random.uniform(0, 50, (3000, 3)) - rays[0]
        options = {"through_unloaded": bool(turn % 2), "stops": [None, "fluids"][turn % 5 == 0]}
        fresh = World.from_grid(world.grid, BLOCKS)
        assert fresh.bounds == world.bounds
        for ours, theirs in zip(
            world.raycast(*rays, **options), fresh.raycast(*rays, **options), strict=True
        ):
            assert_array_equal(ours, theirs)
        if turn % 10 == 3:
            cells = random.integers(*world.bounds, (5000, 3))
            held.append((world.grid, cells, np.asarray(jaxcore.blocks_at(world.grid, cells))))
    for grid, cells, ids in held:
        assert_array_equal(jaxcore.blocks_at(grid, cells), ids)


@pytest.mark.skipif("native" not in jaxcore.available_backends(), reason="windows are native")
@pytest.mark.parametrize("rules", ["hytale", "minecraft"])
def test_a_few_edits_are_lit_in_windows_as_a_relight_would(rules, monkeypatch):
    windows, map_of, random = [], repairs._map_of, np.random.default_rng(0)
    monkeypatch.setattr(repairs, "_map_of", lambda window: windows.append(window) or map_of(window))
    world = World.from_array(random_cells(3, (110, 70, 90)), BLOCKS, (-40, -9, 5), rules)
    slab = world.id_of(
        Block("slab", jaxcore.Opacity.TRANSPARENT, occlusion=((0, 0, 0, 16, 8, 16),))
    )
    world.unload((0, 0, 30), (9, 20, 50))
    world.relight()
    manager = LightingManager(world)
    for turn in range(60):
        for _ in range(1 + turn % 4):
            cells = random.integers(*world.bounds) + random.integers(-2, 3, (1 + turn % 3, 3))
            cells = cells[[world.loaded(cell, cell + 1).item() for cell in cells]]
            world.set_blocks(cells, random.choice([0, 0, STONE, LAMP, slab, 4, 8], len(cells)))
        manager.wait()
        expected = jaxcore.light_at(
            jaxcore.relight(world.grid),
            np.moveaxis(np.mgrid[-40:70, -9:61, 5:95], 0, -1),
        )
        assert_array_equal(world.light(*world.bounds), expected)
    assert len(windows) > 50 and [2, 2, 2] in [list(map(len, window)) for window in windows]
