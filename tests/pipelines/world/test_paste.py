"""`paste` and `fill` against a dense array of names."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pipelines import Block, LightingManager, Opacity, UnknownBlocksWarning, World
from pipelines.voxels import contents
from tests.builders import prefabs
from tests.builders.prefabs import entry
from tests.builders.worlds import (
    AIR,
    BLOCKS,
    LAMP,
    STONE,
    UNLOADED,
    random_cells,
    world_of_parts,
    world_with_holes,
)

LOW, HIGH = np.full(3, -50), np.full(3, 80)
NUMBERS = {block: number for number, block in enumerate(BLOCKS)}
SHUFFLED = [BLOCKS[0], *BLOCKS[:0:-1]]


def dense(world, low=LOW, high=HIGH):
    """Returns each cell's place in `BLOCKS`, whatever the world's own table, or -1."""
    numbers = np.array([NUMBERS[block] for block in world.blocks], np.int8)
    return np.where(world.loaded(low, high), numbers[world.block_ids(low, high)], UNLOADED)


def part_of(model, low, shape):
    return model[tuple(map(slice, low - LOW, low - LOW + shape))]


def paste_in_model(model, cells, origin, air=True):
    part = part_of(model, origin, cells.shape)
    is_written = (cells != UNLOADED) & (air | (cells != AIR) | (part == UNLOADED))
    part[is_written] = cells[is_written]


def assert_matches(world, model):
    assert_array_equal(dense(world), model)
    loaded = [np.flatnonzero((model != UNLOADED).any(axis=a)) for a in ((1, 2), (0, 2), (0, 1))]
    low, high = (tuple(LOW + [along[end] - end for along in loaded]) for end in (0, -1))
    assert world.bounds == (low, high)


def snapshot(world):
    return world.blocks, world.bounds, world.block_ids(*world.bounds).tobytes()


@pytest.fixture
def target():
    return world_with_holes(random_cells(1, (50, 40, 45), holes=True), (-10, -3, 2))


@pytest.fixture
def room():
    return World.from_array(np.zeros((40, 8, 8), int), BLOCKS[:2])


@pytest.mark.parametrize("air", [True, False])
@pytest.mark.parametrize("origin", [None, (0, 0, 0), (-45, -33, -1), (37, 5, 31)])
def test_paste(target, origin, air):
    cells = random_cells(2, (37, 34, 40))
    cells[5:20, 3:30, 20:] = UNLOADED
    own_ids = np.where(cells > 0, len(BLOCKS) - cells, cells)
    source, model = world_with_holes(own_ids, (3, -20, 7), SHUFFLED), dense(target)
    before = snapshot(source)
    target.paste(source, origin, air=air)
    paste_in_model(model, cells, origin or (3, -20, 7), air)
    assert_matches(target, model)
    assert (target.blocks, snapshot(source)) == (tuple(BLOCKS), before)


@pytest.mark.parametrize("origin", [(-32, 0, 0), (-31, 1, -2)])
@pytest.mark.parametrize("air", [True, False])
def test_uniform_sections(target, origin, air):
    cells = np.repeat([STONE, UNLOADED, AIR], 32**3).reshape(96, 32, 32)
    model = dense(target)
    target.paste(world_with_holes(cells), origin, air=air)
    paste_in_model(model, cells, origin, air)
    assert_matches(target, model)


@pytest.mark.parametrize("shift", [(0, 0, 0), (1, -2, 3)])
def test_a_world_into_itself(target, shift):
    model, cells = dense(target), dense(target, *target.bounds)
    origin = np.add(target.bounds.low, shift)
    target.paste(target, origin)
    paste_in_model(model, cells, origin)
    assert_matches(target, model)


def test_the_space_between_far_parts_stays_unloaded(room):
    room.paste(world_of_parts({(0, 0, 0): [[[STONE]]], (10**8, 0, 0): [[[LAMP]]]}), (1, 1, 1))
    assert room.block_counts().tolist() == [40 * 64 - 1, 1, 1]
    assert room.bounds.high == (10**8 + 2, 8, 8)


def test_a_paste_is_a_copy(room):
    source = World.from_array(np.ones((32, 32, 32), int), BLOCKS)
    source.set_blocks((1, 1, 1), LAMP)
    room.paste(source)
    source.fill(*source.bounds, AIR)
    assert room.block_counts()[1:].tolist() == [32**3 - 1, 1]


def test_a_world_with_nothing_loaded_pastes_nothing(target, room):
    before = snapshot(room)
    target.unload(*target.bounds)
    room.paste(target, (1, 2, 3))
    assert snapshot(room) == before


@pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")
@pytest.mark.parametrize("name", ["hut.prefab.json", "hut.lpf"])
@pytest.mark.parametrize(
    ("last", "air", "expected"),
    [
        ("Empty", True, ["Rock", "stone", "stone", "air"]),
        ("Empty", False, ["Rock", "stone", "stone", "stone"]),
        ("Rock", True, ["Rock", "stone", "stone", "Rock"]),
    ],
)
def test_a_prefab_clears_only_the_cells_that_it_lists(room, tmp_path, name, last, air, expected):
    make = prefabs.lpf if name.endswith(".lpf") else prefabs.json_file
    (tmp_path / name).write_bytes(make([entry((-2, 5, 1), "Rock"), entry((1, 5, 1), last)]))
    room.fill(*room.bounds, STONE)
    room.paste(World.open(tmp_path / name), (30, 2, 3), air=air)
    row = room.block_ids((30, 2, 3), (34, 3, 4)).ravel()
    assert [room.blocks[each].name for each in row] == expected
    assert room.block_counts()[STONE] == 40 * 64 - 4 + expected.count("stone")


def test_the_table_gains_only_the_blocks_that_are_used_and_new(room):
    before, namesake = room.blocks, Block("stone", Opacity.CUTOUT)
    source = World.from_array([[[0, 2, 3, 4]]], ["Empty", "unused", namesake, "stone", "brick"])
    for _ in range(2):
        room.paste(source)
        assert room.blocks == (*before, namesake, Block("brick"))
        assert room.block_ids(*source.bounds).ravel().tolist() == [0, 2, 1, 3]


def test_unknown_names_stay_unknown():
    world = World.from_array(np.zeros((4, 4, 4), int), ["air"], rules="minecraft")
    with pytest.warns(UnknownBlocksWarning):
        source = World.from_array([[[1, 1, 2]]], ["air", "mod:a", "stone"], rules="minecraft")
    world.paste(source)
    with pytest.warns(UnknownBlocksWarning, match="mod:b"):
        world.fill((1, 0, 0), (2, 2, 2), "mod:b")
    assert world.unknown_blocks == {"mod:b": 4, "mod:a": 2}


def test_a_refused_paste_changes_nothing(room, target, monkeypatch):
    monkeypatch.setattr(contents, "MOST_STATES", 4)
    before = snapshot(room)
    with pytest.raises(ValueError, match="block states"):
        room.paste(target)
    assert snapshot(room) == before


def test_fill(target):
    model = dense(target)
    for low, shape, block, number in [
        ((-45, -33, -1), (80, 70, 34), "stone", STONE),
        ((0, 0, 0), (32, 32, 64), BLOCKS[LAMP], LAMP),
        ((-1, 31, 5), (2, 2, 70), np.uint16(3), 3),
        ((-20, -20, 10), (90, 25, 3), "air", AIR),
        ((79, 79, 79), (1, 0, 1), STONE, STONE),
    ]:
        target.fill(low, np.add(low, shape), block)
        part_of(model, low, shape)[...] = number
        assert_matches(target, model)


@pytest.mark.parametrize("edit", ["paste", "fill"])
def test_rays_and_a_manager_see_the_change(room, edit):
    manager, ray = LightingManager(room), ((0.5, 4.5, 4.5), (1, 0, 0))
    manager.wait()
    assert not room.raycast(*ray).hit
    for low, shape, block in ((31, 4, 4), (1, 1, 1), LAMP), ((20, 8, 0), (30, 1, 8), STONE):
        if edit == "paste":
            room.paste(World.from_array(np.full(shape, block), BLOCKS), low)
        else:
            room.fill(low, np.add(low, shape), BLOCKS[block])
    assert room.raycast(*ray).distance == 30.5
    manager.wait()
    assert room.light_at((33, 4, 4)) & 15 == 13
    assert (room.light_at([(19, 7, 0), (22, 7, 0)]) >> 12).tolist() == [15, 12]
    followed = room.light(*room.bounds)
    room.relight()
    assert_array_equal(followed, room.light(*room.bounds))


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda w: w.paste(np.ones((1, 1, 1), int)), TypeError, "takes a World"),
        (lambda w: w.paste(w, (1, 2)), ValueError, "origin must be three"),
        (lambda w: w.paste(w, (0.5, 0, 0)), ValueError, "whole numbers"),
        (lambda w: w.paste(w, (10**9 - 1, 0, 0)), ValueError, "far corner"),
        (lambda w: w.fill((0, 0, 0), (1, 1, 1), 2), ValueError, "2"),
        (lambda w: w.fill((0, 0, 0), (1, 1, 1), -1), ValueError, "-1"),
        (lambda w: w.fill((0, 0, 0), (1, 1, 1), [1]), TypeError, "one id"),
        (lambda w: w.fill((2, 0, 0), (1, 1, 1), "new"), ValueError, "below low"),
        (lambda w: w.fill((0, 0, 0), (10**6,) * 3, "new"), ValueError, "sections"),
        (lambda w: w.fill((0, 0, 0), (16000, 1, 16000), "new"), ValueError, "cuts over"),
    ],
)
def test_bad_input_changes_nothing(room, edit, error, message):
    before = snapshot(room)
    with pytest.raises(error, match=message):
        edit(room)
    assert snapshot(room) == before
