"""Faults that users of other engines reported, under Minecraft's rules."""

import numpy as np
import pytest

from pipelines import World


def lit(names, backend, origin=(0, 0, 0)):
    """Returns the block light and the sky light of an array of state names."""
    table, ids = np.unique(np.append("air", names), return_inverse=True)
    order = np.argsort(table != "air", kind="stable")
    cells = np.argsort(order)[ids[1:]].reshape(np.shape(names))
    world = World.from_array(cells, table[order].tolist(), origin, rules="minecraft")
    world.relight(backend=backend)
    light = world.light(*world.bounds).astype(int)
    return light & 15, light >> 12


def air(*shape):
    return np.full(shape, "air", "U40")


@pytest.mark.parametrize("start", [0, -16, 16, 496])
def test_light_crosses_borders(backend, start):
    cells = air(32, 32, 32)
    cells[14, 16, 14] = "torch"
    block, _ = lit(cells, backend, (start,) * 3)
    assert (block[16, 16, 16], block[27, 16, 14], np.count_nonzero(block)) == (10, 1, 3303)


def test_a_whole_ball_of_light(backend):
    cells = air(33, 33, 33)
    cells[16, 16, 16] = "glowstone"
    block, _ = lit(cells, backend)
    assert (np.count_nonzero(block), block.sum()) == (4089, 17025)


def test_sky_reaches_under_an_overhang(backend):
    cells = air(20, 4, 1)
    cells[1:, 3] = "stone"
    assert lit(cells, backend)[1][:, 0, 0].tolist() == [*range(15, 0, -1), 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("shaft", "sky"),
    [
        (["air", "stone", "air", "air"], [15, 0, 0, 0]),
        (["air", "air", "air", "air"], [15, 15, 15, 15]),
        (["air", "water", "glass", "air", "air"], [15, 14, 13, 12, 11]),
        (["air", "oak_leaves", "air", "air"], [15, 14, 13, 12]),
        (["air", "oak_slab[type=bottom]", "air"], [15, 15, 0]),
        (["air", "oak_slab[type=top]", "air"], [15, 0, 0]),
    ],
)
@pytest.mark.parametrize("bottom", [0, 31])
def test_shafts(backend, shaft, sky, bottom):
    _, found = lit(np.reshape(shaft[::-1], (1, -1, 1)), backend, (0, bottom, 0))
    assert found.ravel().tolist()[::-1] == sky


@pytest.mark.parametrize(
    ("row", "levels"),
    [
        (["glowstone", "magma_block", "air", "air"], [15, 3, 2, 1]),
        (["torch", "oak_slab[type=bottom]", "oak_slab[type=top]", "air"], [14, 13, 0, 0]),
        (["torch", "oak_slab[type=bottom]", "oak_slab[type=bottom]", "air"], [14, 13, 12, 11]),
        (["light[level=7]"], [7]),
        (["redstone_torch[lit=false]"], [0]),
        (["cave_vines[berries=true]"], [14]),
    ],
)
@pytest.mark.parametrize("shape", [(-1, 1, 1), (1, 1, -1)])
@pytest.mark.parametrize("start", [0, 30])
def test_rows(backend, row, levels, shape, start):
    block, _ = lit(np.reshape(row, shape), backend, (start, 0, start))
    assert block.ravel().tolist() == levels
