"""Only states that a game has are written, and in the spelling that it reads them by."""

import json

import nbtlib
import numpy as np
import pytest

from pipelines import Block, LossWarning, World
from tests.builders import schematics
from tests.builders.contents import flat_save, one_block, states_in
from tests.builders.minecraft import write_dat
from tests.reference import payloads, saves
from tests.reference.payloads import short, upgrade_state

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")

CELL = (1, 16, 1)
DOT = "redstone_wire[east=none,north=none,power=0,south=none,west=none]"
CROSS = DOT.replace("none", "side")
UNREAL = [
    ("oak_stairs[facng=east]", r"oak_stairs\[facing=east]"),
    ("oak_stairs[facing=esat]", r"oak_stairs\[facing=east]"),
    ("oak_log[axis=w]", r"oak_log\[axis=y]"),
    ("water[level=16]", r"water\[level=15]"),
    ("stone[waterlogged=true]", "stone"),
    (
        "poplar_leaves[distance=0]".replace("poplar", "red_poplar"),
        r"red_poplar_leaves\[distance=1]",
    ),
]


def single(state):
    return World.from_array([[[1]]], ["air", state], rules="minecraft")


def as_block(state):
    name, properties = payloads.split_state(state)
    return Block(name, properties=properties)


@pytest.mark.parametrize(("state", "nearest"), UNREAL)
def test_a_state_that_no_game_has_is_refused_wherever_it_is_named(tmp_path, state, nearest):
    world, words = World.open(flat_save(tmp_path / "save")), rf"did you mean {nearest}\?"
    (tmp_path / "table.json").write_text(json.dumps({"blocks": {state: {}}}))
    for naming in (
        lambda: single(state),
        lambda: world.id_of(state),
        lambda: world.fill(CELL, np.add(CELL, 1), state),
        lambda: World.open(tmp_path / "save", tmp_path / "table.json"),
    ):
        with pytest.raises(ValueError, match=words):
            naming()


@pytest.mark.parametrize(
    ("block", "words"),
    [
        *((as_block(state), nearest) for state, nearest in UNREAL),
        ("legacy:300", "legacy:300.*only a number"),
        ("oak_plank", "did you mean oak_planks"),
        ("stone[glowing=true]", "the glowing of stone"),
    ],
)
def test_and_at_the_latest_when_it_would_be_written(tmp_path, block, words):
    world = World.open(flat_save(tmp_path / "save"))
    world.set_blocks(CELL, world.id_of(block))
    before = saves.files_in(tmp_path)
    with pytest.raises(ValueError, match=words):
        world.write_back(in_place=True, allow_unknown=True)
    with pytest.raises(ValueError, match=words):
        world.export(tmp_path / "a.schem")
    assert saves.files_in(tmp_path) == before


def test_every_state_of_the_game_is_let_through_and_no_value_beside_them(data):
    blocks = json.loads((data / "minecraft" / "block-shapes-26.1.json").read_bytes())["blocks"]
    world = single("stone")
    for name, row in list(blocks.items())[::7]:
        for key, values in row.get("properties", {}).items():
            assert len({world.id_of(f"{name}[{key}={value}]") for value in values}) == len(values)
            with pytest.raises(ValueError, match="did you mean"):
                world.id_of(f"{name}[{key}=99]")


@pytest.mark.parametrize("game", [2586, None], ids=["level.dat", "by the chunk"])
@pytest.mark.parametrize(
    "state", ["rail[waterlogged=true]", "cherry_planks", "note_block[instrument=piglin]"]
)
def test_what_is_too_new_for_the_save_is_refused(tmp_path, state, game):
    save = flat_save(tmp_path / "save", 2586, game=game)
    world = World.open(save)
    world.set_blocks(CELL, world.id_of(state))
    with pytest.raises(ValueError, match=r"\(DataVersion 2586\) is older than"):
        world.write_back(in_place=True)
    write_dat(save / "level.dat", "{Data: {DataVersion: 3955}}")
    world.write_back(in_place=True)
    assert short(states_in(save)[1, 0, 1]) == state


@pytest.mark.parametrize(
    ("state", "version", "game", "spelled"),
    [
        ("weathered_cut_copper", 2586, 3955, "semi_weathered_cut_copper"),
        (
            "weathered_cut_copper_slab[type=top]",
            2586,
            3955,
            "semi_weathered_cut_copper_slab[type=top]",
        ),
        ("oxidized_cut_copper", 2586, 3955, "oxidized_cut_copper"),
        ("waxed_weathered_cut_copper", 2586, 3955, "waxed_weathered_cut_copper"),
        ("weathered_cut_copper", 2730, 3955, "weathered_cut_copper"),
        ("water_cauldron[level=2]", 2586, 2586, "cauldron[level=2]"),
        ("jigsaw[orientation=east_up]", 2230, 3955, "jigsaw[facing=east]"),
        ("iron_chain", 3955, 3955, "chain"),
        ("creaking_heart[creaking_heart_state=awake]", 4189, 4189, "creaking_heart[active=true]"),
    ],
)
def test_the_games_upgrade_gives_back_what_was_placed(tmp_path, state, version, game, spelled):
    save = flat_save(tmp_path / "save", version, game=game)
    world = World.open(save)
    world.set_blocks(CELL, world.id_of(state))
    world.write_back(in_place=True)
    found = short(states_in(save)[1, 0, 1])
    assert (found, upgrade_state(found, version)) == (spelled, state)
    again = World.open(save)
    assert again.block_names[again.block_ids(CELL, np.add(CELL, 1)).item()] == state


def test_a_default_that_the_game_lacks_is_left_out(tmp_path):
    world = World.open(save := flat_save(tmp_path / "save", 2586))
    world.set_blocks(CELL, world.id_of("rail[shape=east_west,waterlogged=false]"))
    world.write_back(in_place=True)
    assert states_in(save)[1, 0, 1] == "minecraft:rail[shape=east_west]"


def test_a_state_that_an_old_chunk_cannot_spell_is_named(tmp_path):
    world = World.open(flat_save(tmp_path / "save", 2230, game=3955))
    world.set_blocks(CELL, world.id_of(DOT))
    with pytest.warns(LossWarning, match="the game will change redstone_wire"):
        world.write_back(in_place=True)


@pytest.mark.parametrize(
    "state",
    [
        DOT,
        "redstone_wire",
        CROSS,
        "brick_wall[east=tall]",
        "jigsaw[orientation=down_east]",
        "weathered_cut_copper",
    ],
)
def test_an_exported_state_loads_as_itself(tmp_path, state):
    single(state).export(tmp_path / "a.schem")
    root = nbtlib.load(tmp_path / "a.schem")
    assert upgrade_state(list(root["Palette"])[1], root["DataVersion"]) == state


@pytest.mark.parametrize("kind", ["chunk", "schem", "litematic", "structure"])
@pytest.mark.parametrize(
    ("old", "version", "new"),
    [
        ("stone_slab[type=top]", 1631, "smooth_stone_slab[type=top]"),
        ("stone_slab[type=top]", 1976, "stone_slab[type=top]"),
        ("jigsaw[facing=east]", 2230, "jigsaw[orientation=east_up]"),
        (DOT, 2230, CROSS),
        (DOT, 2586, DOT),
        ("cauldron[level=3]", 2586, "water_cauldron[level=3]"),
        ("lightly_weathered_copper_block", 2685, "exposed_copper"),
        ("weathered_cut_copper", 2685, "oxidized_cut_copper"),
        ("grimstone_wall[east=low]", 2694, "cobbled_deepslate_wall[east=low]"),
        ("grass", 3465, "short_grass"),
        ("mod:old_wall[east=true]", 1976, "mod:old_wall[east=true]"),
    ],
)
def test_what_is_read_is_upgraded_by_its_stated_version(tmp_path, kind, old, version, new):
    states, stated = np.full((1, 1, 1), old), nbtlib.Int(version)
    if kind == "chunk":
        world = World.open(flat_save(tmp_path, version, {CELL: old}), box=(CELL, np.add(CELL, 1)))
    else:
        root = {
            "schem": schematics.sponge(states) | {"DataVersion": stated},
            "litematic": schematics.litematic(schematics.region(states))
            | {"MinecraftDataVersion": stated},
            "structure": schematics.structure(states) | {"DataVersion": stated},
        }[kind]
        (tmp_path / "a.nbt").write_bytes(schematics.file(root))
        world = World.open(tmp_path / "a.nbt")
    assert world.block_names[world.block_ids(*world.bounds).item()] == new


def test_an_old_name_still_finds_its_block_and_its_row(tmp_path):
    (tmp_path / "table.json").write_text('{"blocks": {"grass": {"light": [3, 3, 3]}}}')
    one_block(tmp_path / "a.schem", "grass", version=2586)
    world = World.open(tmp_path / "a.schem", tmp_path / "table.json")
    assert world.id_of("grass") == world.id_of("minecraft:short_grass") == 1
    assert world.blocks[1].light == (3, 3, 3)


@pytest.mark.parametrize("version", [2586, 3955])
def test_fences_and_their_like_neighbours_are_listed_for_the_game_to_connect(tmp_path, version):
    before = {(16, 16, 1): "oak_fence", (14, 16, 1): "torch", (9, 16, 9): "oak_fence"}
    before |= {(3, 16, 5): "glass_pane", (4, 16, 5): "glass_pane"}
    lowest = 0 if version < 2844 else -4
    listed = nbtlib.parse_nbt(f"[{'[], ' * -lowest}[7s]]")
    save = flat_save(tmp_path / "save", version, before, width=2, PostProcessing=listed)
    world = World.open(save)
    new = {
        (15, 16, 1): "oak_fence",
        (15, 17, 1): "torch",
        (3, 16, 5): "air",
        (0, 33, 2): "oak_stairs",
    }
    world.set_blocks(list(new), list(map(world.id_of, new.values())))
    assert world.write_back(in_place=True).edited == 1
    found = {
        (place[0], y, code & 15, code >> 4 & 15, code >> 8)
        for place, tags in saves.minecraft_chunks(save / "region").items()
        for y, codes in enumerate(saves.level_of(tags)["PostProcessing"].unpack(), lowest)
        for code in codes
    }
    former = {(0, 0, 7, 0, 0), (1, 0, 7, 0, 0)}
    assert found == former | {(0, 1, 15, 0, 1), (1, 1, 0, 0, 1), (0, 1, 4, 0, 5), (0, 2, 0, 1, 2)}
