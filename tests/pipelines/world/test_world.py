import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines import Block, Opacity, UnknownBlocksWarning, World
from pipelines.voxels.index import SectionIndex
from tests.builders.worlds import BLOCKS, STONE, random_cells, world_with_holes

corners = st.tuples(*[st.integers(-70, 70)] * 3)


@given(
    st.tuples(*[st.integers(1, 70)] * 3), corners, st.sampled_from([np.uint8, np.int64, np.uint16])
)
def test_an_array_reads_back_with_unloaded_space_around_it(shape, origin, dtype):
    ids = random_cells(sum(shape), shape).astype(dtype)
    world = World.from_array(ids, BLOCKS, origin)
    assert world.bounds == (origin, tuple(np.add(origin, shape)))
    around = np.subtract(origin, 3), np.add(world.bounds.high, 3)
    np.testing.assert_array_equal(world.block_ids(*around), np.pad(ids, 3))
    np.testing.assert_array_equal(world.loaded(*around), np.pad(np.ones(shape, bool), 3))
    np.testing.assert_array_equal(
        world.block_counts(), np.bincount(ids.ravel(), minlength=len(BLOCKS))
    )


def test_the_array_is_copied():
    ids = np.ones((32, 32, 33), np.uint16)
    world = World.from_array(ids, BLOCKS)
    ids[:] = 0
    assert world.block_ids(*world.bounds).all()


def test_uniform_sections_take_no_slot():
    world = World.from_array(np.broadcast_to(np.uint8(STONE), (256, 256, 256)), BLOCKS)
    assert (world._state.store.index.slots == ~STONE).all()
    assert len(world._state.store.cells) == 8


def test_every_kind_of_air_is_id_0():
    world = World.from_array(
        [[[0, 1, 2]]], ["air", "minecraft:cave_air", "stone"], rules="minecraft"
    )
    assert world.block_ids(*world.bounds).ravel().tolist() == [0, 0, 2]


def test_empty_space_may_glow():
    glow = Block("glow", Opacity.TRANSPARENT, (15, 0, 0), empty=True)
    world = World.from_array([[[1, 0]]], ["minecraft:air", glow])
    world.relight()
    assert (world.light_at(np.uint64([[0, 0, 1]])) & 15).tolist() == [14]
    assert not world.raycast((0.5, 5, 0.5), (0, -1, 0)).hit


def test_a_mask_makes_a_world():
    world = World.from_array(np.eye(2, dtype=bool)[None], ["air", "stone"])
    assert world.block_ids(*world.bounds).tolist() == [[[1, 0], [0, 1]]]


def test_unknown_names_are_solid_and_reported_once():
    names = ["air", "mod:gem[cut=1]", "mod:gem[cut=2]", "mod:unused"]
    with pytest.warns(UnknownBlocksWarning, match=r"mod:gem \(3 cells\);") as caught:
        world = World.from_array([[[1, 2, 2]]], names, rules="minecraft")
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert world.unknown_blocks == {"mod:gem": 3}
    assert world.blocks[1].opacity == Opacity.SOLID


def test_light_at_scattered_cells_equals_the_dense_read():
    world = world_with_holes(random_cells(1, (50, 50, 50)), (-20, -20, -20))
    assert not world.light(*world.bounds).any()
    world.relight()
    cells = np.random.default_rng(0).integers(-25, 35, (4, 500, 3))
    dense = world.light((-25,) * 3, (35,) * 3)
    np.testing.assert_array_equal(world.light_at(cells), dense[*np.moveaxis(cells + 25, -1, 0)])
    assert world.light_at(np.empty((0, 3), int)).shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[[0, 9]]], BLOCKS), r"id 9 at \[0, 0, 1\] is outside the table of 9 blocks"),
        (([[[-1]]], BLOCKS), "id -1 at"),
        (([[[65537]]], BLOCKS), "id 65537 at"),
        (([[0]], BLOCKS), r"an \[x, y, z\] array"),
        (([[[0.5]]], BLOCKS), "must be integers"),
        (([[[0]]], ["stone"]), r"blocks\[0\] must be air"),
        (([[[0]]], []), "with air first"),
        (([[[0]]], BLOCKS, (0.5, 0, 0)), "three whole numbers"),
        (([[[0]]], BLOCKS, (2**31, 0, 0)), "more than 1,000,000,000 blocks"),
        (([[[0]]], BLOCKS, (0, 0, 0), "terraria"), "unknown rules"),
        (([[[0]]], ["air", "oak_slab[type"], (0, 0, 0), "minecraft"), "not a block state"),
        (([[[0]]], ["air", "oak_slab[type=up]"], (0, 0, 0), "minecraft"), "type is one of top"),
        (([[[0]]], ["air", "furnace[lit=True]"], (0, 0, 0), "minecraft"), r"furnace\[lit=true]"),
    ],
)
def test_bad_arrays_are_explained(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        World.from_array(*arguments)


@pytest.mark.parametrize(
    "fields", [{"light": (16, 0, 0)}, {"light": 7}, {"opacity": "Solid"}, {"colour": (1, 2)}]
)
def test_bad_blocks_are_explained(fields):
    with pytest.raises(ValueError, match=f"block lamp: {next(iter(fields))}"):
        Block("lamp", **fields)


def test_a_box_must_not_be_inside_out():
    with pytest.raises(ValueError, match="must not lie below"):
        world_with_holes([[[0]]]).light((1, 1, 1), (0, 2, 2))


@given(st.sets(st.tuples(*[st.sampled_from([-(10**7), -1, 0, 1, 2, 4, 10**7])] * 3), min_size=1))
def test_neighbours_are_found_however_far_apart_sections_lie(keys):
    index = SectionIndex(np.int32(list(keys)), np.zeros(len(keys), np.int32))
    places = {tuple(key): place for place, key in enumerate(index.keys.tolist())}
    offsets = np.array(list(np.ndindex(3, 3, 3))) - 1
    expected = [[places.get(tuple(key + offset), -1) for offset in offsets] for key in index.keys]
    assert index.neighbours.tolist() == expected


@pytest.mark.parametrize("origin", [(0, 0, 0), (-33, 5, 31), (999_999_000, -64, -1)])
def test_the_native_cut_of_an_array_is_numpys(origin):
    ids = np.pad(random_cells(5, (70, 33, 97)), [(0, 0), (0, 64), (0, 0)], constant_values=1)
    ours, plain = (World.from_array(ids.astype(kind), BLOCKS, origin) for kind in ("u2", "i4"))
    around = plain.bounds.grown(33)
    np.testing.assert_array_equal(ours.block_ids(*around), plain.block_ids(*around))
    np.testing.assert_array_equal(ours.loaded(*around), plain.loaded(*around))
    assert (ours.bounds, ours._state.store.pool.used) == (
        plain.bounds,
        sum(s >= 0 for s in plain._state.store.slots.values()),
    )
    ids[69, 1, 2] = 0xFFFF
    with pytest.raises(ValueError, match=r"id 65535 at \[69, 1, 2\] is outside"):
        World.from_array(ids.astype("u2"), BLOCKS, origin)
