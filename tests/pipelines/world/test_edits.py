"""Edits, loads and unloads, and the snapshots that outlive them."""

import copy
import gc
import pickle

import jax
import numpy as np
import pytest

import jaxcore
from pipelines import Block, LightingManager, RayStatus, UnknownBlocksWarning, World
from tests.builders.worlds import BLOCKS, GLASS, LAMP, STONE, WATER

DOWN = (0, -1, 0)


@pytest.fixture
def world():
    cells = np.zeros((40, 40, 40), int)
    cells[:, :4] = STONE
    return World.from_array(cells, [*BLOCKS, "cave_air"])


def test_cells_have_any_leading_axes_and_the_later_id_holds(world):
    world.set_blocks(
        [[(1, 9, 1), (2, 9, 1)], [(1, 9, 1), (3, 3, 1)]], [[GLASS, WATER], [LAMP, len(BLOCKS)]]
    )
    assert world.block_ids((1, 9, 1), (3, 10, 2)).ravel().tolist() == [LAMP, WATER]
    assert world.block_ids((3, 3, 1), (4, 4, 2)) == 0
    assert world.heights((2, 0, 1), (42, 0, 2))[[0, 1, 39], 0].tolist() == [3, 2, -(2**30)]
    world.set_blocks(np.zeros((0, 3), int), STONE)


@pytest.mark.parametrize(
    ("cells", "ids", "message"),
    [
        ([(1, 9, 1), (45, 0, 0), (-1, 0, 0)], STONE, r"the cell \(45, 0, 0\) is not loaded"),
        ([(1, 9, 1), (2, 9, 1)], [STONE, 99], r"id 99 at \[1\] is outside the table"),
        ((1, 9, 1), -1, "id -1 is outside the table"),
        ([(1, 9, 1), (2, 9, 1)], [1, 1, 1], "do not fit cells"),
        ((1.5, 9, 1), STONE, r"cells must be \[..., 3\] integers"),
        ((1, 9, 1), 1.0, "ids must be integers"),
    ],
)
def test_a_bad_edit_changes_nothing(world, cells, ids, message):
    before = world.block_counts()
    with pytest.raises((ValueError, TypeError), match=message):
        world.set_blocks(cells, ids)
    np.testing.assert_array_equal(world.block_counts(), before)


def test_a_new_block_joins_the_table_once(world, backend):
    assert [world.id_of(each) for each in ("lamp", BLOCKS[STONE], "void_air")] == [LAMP, STONE, 0]
    world.raycast((1.5, 20, 1.5), DOWN)
    ids = [world.id_of(Block(f"new {number % 300}")) for number in range(301)]
    world.set_blocks((1, 9, 1), ids[-2])
    hits = world.raycast((1.5, 20, 1.5), DOWN, backend=backend)
    assert (ids[-1], hits.distance, world.blocks[hits.block].name) == (ids[0], 10, "new 299")


def test_unknown_blocks_follow_the_edits():
    world = World.from_array([[[0, 0]]], ["air"], rules="minecraft")
    with pytest.warns(UnknownBlocksWarning, match="mod:ore"):
        world.set_blocks((0, 0, 1), world.id_of("mod:ore"))
    assert world.unknown_blocks == {"mod:ore": 1}


def test_bounds_follow_loads_and_unloads_down_to_nothing(world, backend, tmp_path):
    world.relight()
    world.load([[[LAMP]]], (-70, 5, 5))
    world.unload((0, 0, 0), (99, 1, 99))
    world.unload((0, 35, 0), (99, 99, 99))
    assert world.bounds == ((-70, 1, 0), (40, 35, 40))
    assert world.light_at([(5, 34, 5), (5, 35, 5)]).tolist() == [0xF000, 0]
    world.unload((-(10**9),) * 3, (10**9,) * 3)
    world.relight()
    assert (world.bounds.is_empty, world.block_counts().sum()) == (True, 0)
    assert world.raycast((1, 20, 1), DOWN, backend=backend).status == RayStatus.LEFT_WORLD
    assert jaxcore.light_at(world.light_grid, (5, 34, 5)) == 0
    with pytest.raises(ValueError, match="at least one loaded cell"):
        world.save(tmp_path / "store")
    world.load([[[STONE]]], (1, 2, 1))
    assert world.raycast((1, 20, 1), DOWN, backend=backend).distance == 17


def test_a_grid_that_is_held_outlasts_edits_and_one_that_is_not_frees_its_rows(world):
    origin, held = np.float32([1.5, 30, 1.5]), {}
    for y in range(4, 24):
        held[y] = jax.tree.map(lambda field: field, world.grid)  # its arrays, without its tuple
        world.set_blocks((1, y, 1), STONE)
    gc.collect()
    assert [jaxcore.cast_rays(grid, origin, DOWN).distance for grid in held.values()] == [
        30 - y for y in held
    ]

    held.clear()
    gc.collect()  # JAX lets go of the host's arrays only then, or at its next call
    used = world._state.store.pool.used
    for turn in range(200):
        world.set_blocks((5, 9, 5), turn % 2)
        assert world.raycast((5.5, 20, 5.5), DOWN).distance == (16, 10)[turn % 2]
    assert world._state.store.pool.used == used


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda world: pickle.loads(pickle.dumps(world))]
)
def test_a_copy_is_a_world_of_its_own(world, duplicate):
    with LightingManager(world):
        world.raycast((1, 20, 1), DOWN)
        twin = duplicate(world)
    with LightingManager(twin):
        twin.set_blocks((1, 9, 1), LAMP)
    assert [each.raycast((1.5, 20, 1.5), DOWN).distance for each in (world, twin)] == [16, 10]
    assert [each.light_at((2, 9, 1)) for each in (world, twin)] == [0xF000, 0xF18E]


@pytest.mark.parametrize("far", [(-100, 5, 5), (100, 5, 5), (5, 100, 5), (5, 5, -100)])
def test_the_space_beyond_the_bounds_ends_rays_once_they_grow_over_it(far):
    world = World.from_array(np.zeros((5, 5, 5), int), ["air"], origin=(3, 3, 3))
    direction = np.subtract(far, 5)
    assert world.raycast((5.5, 5.5, 5.5), direction).status == RayStatus.LEFT_WORLD
    world.load([[[0]]], far)
    hits = world.raycast((5.5, 5.5, 5.5), direction, max_distance=4)
    assert hits.status == RayStatus.UNLOADED
