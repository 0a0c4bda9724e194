"""Every back end against plain relaxation, on worlds that straddle section borders."""

import dataclasses
import functools

import numpy as np
import pytest

from pipelines import HYTALE_RULES, MINECRAFT_RULES, Block, LightRules, Opacity, Sky, World
from pipelines.lighting import placement
from tests.builders.worlds import BLOCKS, LAMP, STONE, random_cells, world_with_holes
from tests.reference import light as reference

SHAPE = (50, 61, 45)
LOWS = [(0, 0, 0), (-37, -20, -13), (29_999_990, 7, -999_999_000), (5, 40, 20)]
STATES = [
    "air", "stone", "glass", "water", "oak_leaves", "torch", "magma_block", "glowstone",
    "oak_slab[type=top]", "oak_slab[type=bottom,waterlogged=true]", "oak_slab", "snow[layers=4]",
    "oak_stairs[facing=east]", "oak_stairs[facing=west,half=top,shape=outer_left]", "dirt_path",
    "oak_stairs[facing=north,shape=inner_right]", "enchanting_table",
]  # fmt: skip


def columns_of(blocks, cells):
    ids = np.maximum(cells, 0)
    opacity, emission = (
        np.array([getattr(b, name) for b in blocks]) for name in ("opacity", "light")
    )
    return opacity[ids], emission[ids], cells >= 0


def relit(world, calculation=None, backend=None):
    world.relight(calculation, backend=backend)
    return world.light(*world.bounds)


@functools.cache
def hytale_case(number, calculation):
    cells = random_cells(number, SHAPE, holes=number % 2)
    if calculation == "seamless":
        return cells, reference.seamless(*columns_of(BLOCKS, cells))
    return cells, reference.two_phase(*columns_of(BLOCKS, cells), cells == 0, LOWS[number])[1]


@pytest.mark.parametrize("calculation", ["seamless", "flood"])
@pytest.mark.parametrize("number", range(len(LOWS)))
def test_hytale_rules(backend, number, calculation):
    cells, expected = hytale_case(number, calculation)
    world = world_with_holes(cells, LOWS[number])
    np.testing.assert_array_equal(relit(world, calculation, backend), expected)


@pytest.mark.parametrize("number", range(len(LOWS)))
def test_minecraft_rules(backend, number):
    blocks = World.from_array([[[0]]], STATES, rules="minecraft").blocks
    cells = random_cells(number, SHAPE, range(len(STATES)), holes=number % 2)
    random = np.random.default_rng(number)
    cells[20:44, 25:45, 8:40] = random.choice([0] * 9 + list(range(len(STATES))), (24, 20, 32))
    rules = dataclasses.replace(MINECRAFT_RULES, sky=Sky.NONE) if number == 3 else MINECRAFT_RULES
    opacity, emission, loaded = columns_of(blocks, cells)
    boxes = [list(block.occlusion) for block in blocks]
    expected = reference.minecraft(
        np.array([15, 1, 1, 0])[opacity],
        emission[..., 0],
        loaded,
        boxes,
        np.maximum(cells, 0),
        number != 3,
    )
    world = world_with_holes(cells, LOWS[number], blocks, rules)
    np.testing.assert_array_equal(relit(world, backend=backend), expected)


def test_rules_of_ones_own(backend):
    costs = {"leave": (5, 1, 3, 2), "enter": (4, 2, 15, 1)}
    cells = random_cells(8, SHAPE)
    world = world_with_holes(cells, LOWS[1], rules=LightRules(**costs))
    expected = reference.seamless(*columns_of(BLOCKS, cells), **costs)
    np.testing.assert_array_equal(relit(world, backend=backend), expected)


def test_ids_beyond_a_byte(backend):
    cells, expected = hytale_case(0, "seamless")
    blocks = [BLOCKS[0], *(Block(f"unused{n}") for n in range(253)), *BLOCKS[1:]]
    world = World.from_array(np.where(cells, cells + 253, 0), blocks)
    np.testing.assert_array_equal(relit(world, backend=backend), expected)


def test_light_that_winds_across_one_border_again_and_again(backend):
    cells = np.full((4, 3, 12), STONE)
    for z in range(0, 12, 2):
        cells[1:3, 1, z] = cells[1 + z // 2 % 2, 1, z + 1] = 0
    cells[2, 1, 0] = LAMP
    light = relit(world_with_holes(cells, (30, 0, 0)), backend=backend)
    np.testing.assert_array_equal(light, reference.seamless(*columns_of(BLOCKS, cells)))
    assert light[1, 1, 8] & 15 == 2


@pytest.mark.parametrize("calculation", ["seamless", "flood"])
@pytest.mark.parametrize("seed", range(3))
def test_uniform_sections_and_small_tiles(calculation, seed, monkeypatch):
    """Whole sections of one block are settled without a kernel, and tiles cut through the rest."""
    monkeypatch.setattr(placement, "NATIVE_BATCH", 27)
    kinds = [0] * 24 + [STONE] * 3 + [-1, LAMP, 4]
    sections = np.random.default_rng(seed).choice(kinds, (4, 4, 3))
    sections[2:, 2:] = 0
    cells = np.kron(sections, np.ones((32, 32, 32), int))
    low = (-64, 0, 32)
    if calculation == "seamless":
        expected = reference.seamless(*columns_of(BLOCKS, cells))
    else:
        expected = reference.two_phase(*columns_of(BLOCKS, cells), cells == 0, low)[1]
    np.testing.assert_array_equal(relit(world_with_holes(cells, low), calculation), expected)


def test_no_sky(backend):
    cells = random_cells(9, (20, 20, 20))
    world = world_with_holes(cells, rules=dataclasses.replace(HYTALE_RULES, sky=Sky.NONE))
    expected = reference.seamless(*columns_of(BLOCKS, cells), sky=False)
    np.testing.assert_array_equal(relit(world, backend=backend), expected)


def test_fullbright_lights_what_is_loaded():
    cells = random_cells(1, SHAPE, holes=True)
    light = relit(world_with_holes(cells, LOWS[1]), "fullbright")
    np.testing.assert_array_equal(light, np.where(cells >= 0, 0xF000, 0))


def test_a_solid_lamp_lights_nothing_under_hytale_rules():
    blocks = ["air", Block("ember", Opacity.SOLID, (9, 0, 0))]
    assert (relit(World.from_array([[[1, 0]]], blocks)) & 15).ravel().tolist() == [9, 0]


def test_calculations_that_do_not_exist_are_refused():
    world = World.from_array([[[0]]], ["air"], rules="minecraft")
    with pytest.raises(ValueError, match="Minecraft's rules need seamless"):
        world.relight("flood")
    with pytest.raises(ValueError, match="unknown calculation"):
        world.relight("bright")
