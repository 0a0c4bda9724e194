"""`World.find` and `World.replace`."""

import numpy as np
import pytest

import voxjax as vx

NAMES = [
    "air",
    "oak_stairs[facing=east,half=top]",
    "oak_stairs",
    "oak_log[axis=x]",
    "spruce_log[axis=z]",
    "oak_slab[type=top,waterlogged=true]",
]


@pytest.fixture
def row():
    """Each of `NAMES` in turn, from x = 30 on and so across two sections."""
    ids = np.arange(len(NAMES)).reshape(-1, 1, 1)
    return vx.World.from_array(ids, NAMES, origin=(30, 0, 0), rules="minecraft")


def blocks_in(world):
    return [world.blocks[number] for number in world.block_ids(*world.bounds).ravel()]


@pytest.mark.parametrize(
    ("wanted", "xs"),
    [
        ("minecraft:oak_stairs", [31, 32]),
        ("oak_stairs[half=top]", [31]),
        ("oak_stairs[half=bottom]", [32]),  # the default
        (["air", "spruce_log"], [30, 34]),
        (lambda block: block.fluid == "water", [35]),
        ("diamond_ore", []),
    ],
)
def test_what_a_pattern_finds(row, wanted, xs):
    found = row.find(wanted)
    assert found.shape == (len(xs), 3) and found[:, 0].tolist() == xs


def test_corners_come_in_any_order(row):
    assert row.find("oak_stairs", box=((32, 0, 1), (0, 1, 0))).tolist() == [[31, 0, 0]]


def test_a_swap_keeps_the_shared_properties(row):
    swaps = {"oak_log": "spruce_log", "spruce_log": "oak_log[axis=y]", "oak_slab": "stone_stairs"}
    assert row.replace(swaps | {"oak_stairs": "cherry_stairs"}, box=((32, 0, 0), (99, 1, 1))) == 4
    _, outside, stairs, first, second, former_slab = blocks_in(row)
    assert (outside.name, stairs.name) == ("oak_stairs", "cherry_stairs")
    assert (str(first), str(second)) == ("spruce_log[axis=x]", "oak_log[axis=y]")
    assert former_slab.fluid == "water" and "type" not in former_slab.properties


def test_rays_and_light_follow_a_swap(row):
    manager = vx.LightingManager(row)
    assert row.replace({"oak_stairs": "air", "air": "glowstone"}) == 3
    while manager.step():
        pass
    assert (row.light((30, 0, 0), (33, 1, 1)).ravel() & 15).tolist() == [15, 14, 13]
    assert float(row.raycast((31, 0.9, 0.5), (1, 0, 0)).distance) == 2


@pytest.mark.parametrize("swaps", [{"oak_lgo": "stone"}, {"air": "stone", "oak_log": "brich_log"}])
def test_a_misspelt_name_changes_nothing(row, swaps):
    before = blocks_in(row)
    with pytest.raises(ValueError, match=r"did you mean (oak|birch)_log"):
        row.replace(swaps)
    assert blocks_in(row) == before


def test_a_hytale_block_keeps_its_turn_and_its_water():
    oak = vx.Block("Wood_Oak", rotation=5, fluid="Water")
    birch = vx.Block("Wood_Birch", vx.Opacity.CUTOUT)
    world = vx.World.from_array([[[1]]], ["air", oak, birch])
    assert world.replace({"Wood_Oak": "Wood_Birch"}) == 1
    assert blocks_in(world) == [vx.Block("Wood_Birch", birch.opacity, rotation=5, fluid="Water")]


def test_a_villages_chests_keep_their_loot(data):
    world = vx.World.open(data / "minecraft" / "1.16.5-village")
    chests = [tuple(cell) for cell in world.find("chest").tolist()]
    before = {cell: each for cell, each in world.block_entities.items() if "chest" in each.type}
    assert sorted(chests) == sorted(before) != []
    assert world.replace({"chest": "chest[waterlogged=true]"}) == len(chests)
    assert all(world.block_entities[cell] == before[cell] for cell in chests)
