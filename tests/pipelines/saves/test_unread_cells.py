"""No cell that nobody read reaches a file as air."""

import copy
import json
import pickle

import numpy as np
import pytest

from pipelines import UnknownBlocksWarning, World
from tests.builders import schematics
from tests.builders.contents import APPLES, entities_in, entity, flat_save, states_in
from tests.reference import builds

HOLE = (4, 4, 4), (12, 12, 12)


def brick_in_air(size=8):
    ids = np.zeros((size,) * 3, int)
    ids[1, 1, 1] = 1
    return World.from_array(ids, ["air", "bricks"], rules="minecraft")


def dirt(shape=(8, 8, 8)):
    return World.from_array(np.ones(shape, int), ["air", "dirt"], rules="minecraft")


def names_in(world):
    return np.array(world.block_names)[world.block_ids(*world.bounds)]


def paste_without_air(world):
    world.paste(brick_in_air(), HOLE[0], air=False)


def dense_round_trip(world):
    ids = world.block_ids(*HOLE)
    ids[1, 1, 1] = world.id_of("bricks")
    world.load(ids, HOLE[0])


def both_twice(world):
    for edit in (paste_without_air, dense_round_trip, dense_round_trip, paste_without_air):
        edit(world)


def paste_onto_itself(world):
    paste_without_air(world)
    world.paste(world)


@pytest.mark.parametrize(
    "edit", [paste_without_air, dense_round_trip, both_twice, paste_onto_itself]
)
@pytest.mark.parametrize("how", ["unloaded", "never opened"])
def test_an_edit_of_unread_terrain_digs_nothing(tmp_path, edit, how):
    save = flat_save(tmp_path / "save")
    world = World.open(save, box=None if how == "unloaded" else ((0, 0, 0), (2, 2, 2)))
    world.unload(*HOLE)
    edit(world)
    assert world.loaded(*HOLE).all()
    assert world.write_back(in_place=True).cells == 1
    states = states_in(save, 0)
    assert states[5, 5, 5] == "minecraft:bricks" and (states == "minecraft:stone").sum() == 4095


def test_a_dense_round_trip_below_the_box_keeps_the_bedrock(tmp_path):
    save = flat_save(tmp_path / "save")
    world = World.open(save, box=((0, 0, 0), (16, 320, 16)))
    ids = world.block_ids((-16, -64, 0), (16, 32, 16))
    ids[20, 64 + 3, 3], ids[20, 64 + 16, 3] = 0, world.id_of("bricks")
    world.load(ids, (-16, -64, 0))
    assert world.write_back(in_place=True).cells == 2
    assert all((states_in(save, y) == "minecraft:stone").all() for y in range(-4, 0))
    assert states_in(save, 0)[4, 3, 3] == "minecraft:air"


@pytest.mark.parametrize("how", ["fill", "set_blocks", "one cell", "paste"])
def test_air_that_is_set_on_purpose_is_written(tmp_path, how):
    save = flat_save(tmp_path / "save")
    world = World.open(save)
    world.unload(*HOLE)
    paste_without_air(world)
    {
        "fill": lambda: world.fill((8, 8, 8), (9, 9, 9), 0),
        "set_blocks": lambda: world.set_blocks([(8, 8, 8)], [0]),
        "one cell": lambda: world.set_blocks((8, 8, 8), 0),
        "paste": lambda: world.paste(World.from_array([[[0]]], ["air"]), (8, 8, 8)),
    }[how]()
    assert world.write_back(in_place=True).cells == 2
    assert np.argwhere(states_in(save, 0) == "minecraft:air").tolist() == [[8, 8, 8]]


def test_a_chest_that_is_unloaded_and_loaded_again_keeps_its_items(tmp_path):
    save = flat_save(tmp_path / "save", blocks={(1, 16, 1): ("chest", "minecraft:chest", APPLES)})
    world, box = World.open(save), ((0, 16, 0), (4, 20, 4))
    ids = world.block_ids(*box)
    world.unload(*box)
    world.load(ids, box[0])
    world.set_blocks((1, 16, 1), world.id_of("chest[facing=west]"))
    world.write_back(in_place=True)
    assert entities_in(save) == {(1, 16, 1): entity("chest", APPLES)}


def through_a_schematic(world, folder):
    world.export(folder / "cut.schem")
    return World.open(folder / "cut.schem")


def through_a_store(world, folder):
    world.save(folder / "store")
    return World.open(folder / "store")


ROUTES = {
    "directly": lambda world, _: world,
    "schematic": through_a_schematic,
    "store": through_a_store,
    "store and schematic": lambda world, at: through_a_schematic(through_a_store(world, at), at),
    "pickle": lambda world, _: pickle.loads(pickle.dumps(world)),
    "copy": lambda world, _: copy.deepcopy(world),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_hole_stays_a_hole(tmp_path, route, is_reloaded):
    cut = World.open(flat_save(tmp_path / "save"), box=((0, 12, 0), (8, 20, 8)))
    hole = (2, 13, 2), (5, 19, 5)
    cut.unload(*hole)
    if is_reloaded:
        cut.load(cut.block_ids(*hole), hole[0])
    ground = dirt()
    ground.paste(ROUTES[route](cut, tmp_path), (0, 0, 0), turns=2)
    expected = np.full((8, 8, 8), "", "U5")
    expected[:, :4], expected[3:6, 1:7, 3:6] = "stone", "dirt"
    np.testing.assert_array_equal(names_in(ground), expected)


def test_a_hole_is_exported_as_the_games_own_kind_of_gap(tmp_path):
    world = World.from_array(np.ones((3, 1, 1), int), ["air", "stone"], rules="minecraft")
    world.unload((1, 0, 0), (2, 1, 1))
    world.export(tmp_path / "a.schem")
    assert builds.read_schem(tmp_path / "a.schem")[1, 0, 0] == "minecraft:structure_void"
    world = World.from_array(np.ones((3, 1, 1), int), ["air", "Rock_Stone"])
    world.unload((1, 0, 0), (2, 1, 1))
    world.export(tmp_path / "a.prefab.json")
    tree = json.loads((tmp_path / "a.prefab.json").read_bytes())
    assert [[row["x"] for row in tree[key]] for key in ("blocks", "fluids")] == [[0, 2], [0, 2]]


GOLD = np.full((1, 1, 1), "gold_block")
GOLD_AND_VOID = np.array([[["gold_block", "structure_void"]]])
BUILDS_WITH_GAPS = {
    "litematic": (
        schematics.litematic(*(schematics.region(GOLD, at) for at in [(0, 0, 0), (4, 2, 2)])),
        2,
    ),
    "void over gold": (
        schematics.litematic(schematics.region(GOLD, (0, 0, 1)), schematics.region(GOLD_AND_VOID)),
        2,
    ),
    "sponge": (schematics.sponge(GOLD_AND_VOID), 1),
    "structure": (schematics.structure(np.array([[["gold_block", "void", "structure_void"]]])), 1),
    "mcedit": (schematics.mcedit(np.array([[[41, 217]]]), np.zeros((1, 1, 2), int)), 1),
}


@pytest.mark.parametrize("route", ["directly", "schematic", "store"])
@pytest.mark.parametrize("kind", BUILDS_WITH_GAPS)
def test_a_builds_gaps_change_nothing(tmp_path, kind, route):
    root, count = BUILDS_WITH_GAPS[kind]
    (tmp_path / "a.schem").write_bytes(schematics.file(root))
    ground = dirt()
    ground.paste(ROUTES[route](World.open(tmp_path / "a.schem"), tmp_path), (1, 1, 1))
    names, counts = np.unique(names_in(ground), return_counts=True)
    assert dict(zip(names, counts, strict=True)) == {"dirt": 512 - count, "gold_block": count}


def test_a_void_block_is_never_pasted():
    ground = dirt((2, 1, 1))
    names = ["air", "gold_block", "minecraft:structure_void"]
    ground.paste(World.from_array([[[1]], [[2]]], names, rules="minecraft"))
    assert names_in(ground).ravel().tolist() == ["gold_block", "dirt"]


def test_air_that_is_loaded_into_an_array_is_its_own():
    world, ground = World.from_array([[[1]]], ["air", "stone"]), dirt((2, 1, 1))
    world.load([[[0]]], (1, 0, 0))
    ground.paste(world)
    assert names_in(ground).ravel().tolist() == ["stone", ""]


def test_loading_the_first_read_again_digs_nothing(tmp_path):
    save = flat_save(tmp_path / "save")
    world = World.open(save)
    world.unload(*HOLE)
    zeros = world.block_ids(*HOLE)
    world.load(zeros + world.id_of("bricks"), HOLE[0])
    world.load(zeros, HOLE[0])
    assert world.write_back(in_place=True).cells == 0


def test_a_prefabs_fluid_alone_leaves_the_block_under_it(tmp_path):
    fluids = [{"x": x, "y": 0, "z": 0, "name": "Water_Source", "level": 1} for x in (0, 1)]
    path = tmp_path / "pond.prefab.json"
    path.write_text(json.dumps({"version": 8, "blocks": [], "fluids": fluids}))
    world = World.from_array([[[1]], [[0]]], ["air", "Rock_Stone"])
    with pytest.warns(UnknownBlocksWarning):
        world.paste(World.open(path), (0, 0, 0))
    assert names_in(world).ravel().tolist() == ["Rock_Stone", "Water_Source"]
    assert list(world.block_entities) == [(1, 0, 0)]
