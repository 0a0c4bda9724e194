"""Faults after edits that users of other engines reported, under Minecraft's rules."""

import itertools

import numpy as np
import pytest

from pipelines import LightingManager, World

NAMES = ["air", "stone", "torch", "glowstone", "water", "glass"]
AIR, STONE, TORCH, GLOWSTONE, WATER, GLASS = range(6)


@pytest.mark.parametrize("border", [0, 32, 512])
@pytest.mark.parametrize("seed", range(3))
def test_light_crosses_borders_whatever_the_order_of_loading(border, seed):
    cells, low = np.zeros((32, 32, 32), int), np.full(3, border - 16)
    cells[14, 16, 14] = TORCH
    world = World.from_array(cells, NAMES, low, "minecraft")
    world.unload(*world.bounds)
    with LightingManager(world) as manager:
        for corner in np.random.default_rng(seed).permutation(
            list(itertools.product((0, 16), repeat=3))
        ):
            world.load(cells[tuple(map(slice, corner, corner + 16))], low + corner)
            manager.wait()
    light = world.light(*world.bounds) & 15
    assert (light[16, 16, 16], light[27, 16, 14], np.count_nonzero(light)) == (10, 1, 3303)


def test_light_goes_with_its_source():
    world = World.from_array(np.zeros((33, 33, 33), int), NAMES, (7, -9, 20), "minecraft")
    with LightingManager(world) as manager:
        for block, expected in ((GLOWSTONE, (4089, 17025)), (AIR, (0, 0))):
            world.set_blocks((23, 7, 36), block)
            manager.wait()
            light = world.light(*world.bounds) & 15
            assert (np.count_nonzero(light), light.sum()) == expected


@pytest.mark.parametrize("top", [4, 32, 33, 34])
@pytest.mark.parametrize(
    ("shaft", "before"),
    [
        ([AIR, STONE, AIR, AIR], [15, 0, 0, 0]),
        ([AIR, WATER, GLASS, AIR, AIR], [15, 14, 13, 12, 11]),
    ],
)
def test_the_sky_comes_back_down_a_shaft(shaft, before, top):
    cells = np.reshape(shaft[::-1], (1, -1, 1))
    world = World.from_array(cells, NAMES, (0, top - len(shaft) + 1, 0), "minecraft")
    with LightingManager(world) as manager:
        manager.wait()
        assert (world.light(*world.bounds) >> 12).ravel().tolist()[::-1] == before
        world.set_blocks((0, top - 1, 0), AIR)
    assert (world.light(*world.bounds) >> 12 == 15).all()
