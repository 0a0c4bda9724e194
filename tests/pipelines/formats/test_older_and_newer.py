"""Files of mods, of old games, and of games that are newer than voxjax."""

import io
import json
import shutil
import struct

import bson
import nbtlib
import numpy as np
import pytest
from nbtlib import ByteArray, Compound, Int, IntArray, Short

from pipelines import FormatError, LossWarning, World, relight_world
from tests.builders import hytale, minecraft, schematics
from tests.reference.saves import files_in

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")


def names_in(world):
    return [world.block_names[n] for n in world.block_ids(*world.bounds).ravel().tolist()]


def open_root(tmp_path, root):
    (tmp_path / "a.schematic").write_bytes(schematics.file(root))
    return World.open(tmp_path / "a.schematic")


def row_of(*codes):
    numbers, data = np.array(codes).T
    return schematics.mcedit(numbers.reshape(1, 1, -1), data.reshape(1, 1, -1))


@pytest.mark.parametrize("high_bits", [{"AddBlocks": [0x10]}, {"Add": [1, 0]}], ids=str)
def test_schematicas_numbers_go_by_its_own_nibbles_and_mapping(tmp_path, high_bits):
    root = row_of((11, 2), (1, 0))
    del root["AddBlocks"]
    root |= {key: ByteArray(value) for key, value in high_bits.items()}
    root["SchematicaMapping"] = Compound({"mymod:marble": Short(267), "minecraft:stone": Short(1)})
    assert names_in(open_root(tmp_path, root)) == ["mymod:marble[data=2]", "stone"]


def test_a_mapping_can_renumber_the_games_own_blocks(tmp_path):
    root = row_of((7, 14), (64, 0))
    root["SchematicaMapping"] = Compound({"minecraft:wool": Short(7), "mymod:gate": Short(64)})
    assert names_in(open_root(tmp_path, root)) == ["red_wool", "mymod:gate[data=0]"]


@pytest.mark.parametrize(
    ("name", "count", "unmapped"),
    [
        ("starlight-infuser", 93, set()),
        ("empowerer", 5, set()),
        ("catalyzation-chamber", 26, {"legacy:305", "legacy:1013"}),
    ],
)
def test_real_files_of_schematica(data, name, count, unmapped):
    path = data / "minecraft-more" / "schematica" / f"{name}.schematic"
    world = World.open(path)
    mapped = {name for name in nbtlib.load(path)["SchematicaMapping"] if "minecraft:" not in name}
    assert world.block_counts()[1:].sum() == count
    assert set(world.unknown_blocks) - mapped == unmapped and mapped & set(world.unknown_blocks)


def test_a_section_of_just_enough_ids(tmp_path):
    codes = np.zeros((16, 16, 16, 2), int)
    codes[0, 0, :3] = (0, 1), (0, 2), (1, 0)  # places in the palette, of 16 to a number
    tags = nbtlib.File.parse(io.BytesIO(minecraft.numbered_chunk(0, 0, codes)))
    palette = [0, 35 << 4 | 14, 70_000 << 4 | 3, *[0] * 13, 1 << 4]
    tags["Level"]["Sections"][0]["Palette"] = IntArray(palette)
    path = minecraft.write_region(tmp_path, {(0, 0): schematics.nbt(tags)})
    world = World.open(path, box=((0, 0, 0), (1, 1, 4)))
    assert names_in(world) == ["red_wool", "legacy:70000[data=3]", "stone", ""]


@pytest.mark.parametrize(
    "stated",
    [{"Version": 4}, {"Version": 4, "MinecraftDataVersion": 0}, {"MinecraftDataVersion": 1343}],
    ids=str,
)
def test_a_litematic_of_1_12_is_refused(tmp_path, stated):
    root = schematics.litematic(schematics.region(np.array([[["grass", "snow"]]])))
    with pytest.raises(FormatError, match=r"a litematic from before 1\.13"):
        open_root(tmp_path, root | {key: Int(value) for key, value in stated.items()})


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ((69, 5), "face=floor,facing=north,powered=false"),
        ((69, 6), "face=floor,facing=west,powered=false"),
        ((69, 8), "face=ceiling,facing=west,powered=true"),
        ((69, 15), "face=ceiling,facing=north,powered=true"),
        ((69, 1), "face=wall,facing=east,powered=false"),
        ((77, 0), "face=ceiling,facing=north,powered=false"),
        ((143, 13), "face=floor,facing=north,powered=true"),
        ((149, 8), "facing=south,mode=compare,powered=true"),
        ((150, 0), "facing=south,mode=compare,powered=false"),
        ((96, 4), "facing=north,half=bottom,open=true,powered=false"),
    ],
)
def test_numbered_switches_stand_as_in_the_game(tmp_path, code, expected):
    assert names_in(open_root(tmp_path, row_of(code)))[0].endswith(f"[{expected}]")


def update_7(heightmap="Legacy", block=7, chunk=4):
    """A chunk with rock in its lowest section, lit, and no other section."""
    section = hytale.section(
        "Rock_Stone", light=np.full((32,) * 3, 0x1234), change_id=3, counter=3, version=block
    )
    section["Components"]["Block"]["Data"] += struct.pack(">q", 99)
    section["Components"]["Environment"] = {"Data": b"?"}
    heights = bson.decode(hytale.chunk(heights=31))["Components"]["BlockChunk"]["Data"][1:]
    components = {
        "BlockChunk": {"Version": chunk, "Data": b"\0tint"},
        "HeightmapColumn": {"Heightmap": {"Id": heightmap, "Height": heights}},
        "ChunkColumn": {"Sections": [section, *[None] * 9]},
    }
    return bson.encode({"Components": components})


@pytest.mark.parametrize(("heightmap", "height"), [("Legacy", 31), ("Tree", 0)])
def test_a_chunk_of_update_7_opens(tmp_path, codecs, heightmap, height):
    world = World.open(hytale.write_region(tmp_path, {(0, 0): update_7(heightmap)}))
    assert (world.bounds.high, world.block_counts()[1]) == ((32, 320, 32), 32**3)
    assert world.stored.light((0, 0, 0), (1, 1, 1)).item() == 0x1234
    assert world.stored.heights((0, 0, 0), (1, 1, 1)).item() == height


@pytest.mark.parametrize(
    "chunk",
    [update_7(), hytale.chunk({0: hytale.section(version=7)})],
    ids=["whole", "one section"],
)
def test_but_it_is_not_relit(tmp_path, codecs, chunk):
    hytale.write_region(tmp_path / "w", {(0, 0): hytale.chunk(), (1, 0): chunk})
    before = files_in(tmp_path)
    for destination in ({"out": tmp_path / "out"}, {"in_place": True}):
        with pytest.raises(FormatError, match="Update 7, which is newer than this voxjax"):
            relight_world(tmp_path / "w", **destination, allow_unknown=True)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    "newer", [{"block": 8}, {"chunk": 5}, {}], ids=["Block", "BlockChunk", "region"]
)
def test_a_newer_version_is_no_damage_to_skip(tmp_path, codecs, newer):
    chunks = {(0, 0): hytale.chunk(), (1, 0): update_7(**newer)}
    path = hytale.write_region(tmp_path / "w", chunks, version=1 if newer else 2)
    with pytest.raises(FormatError, match="is newer than this voxjax"):
        World.open(path, skip_damaged=True)
    with pytest.raises(FormatError, match="is newer than this voxjax"):
        relight_world(path, tmp_path / "out", allow_unknown=True)


def test_a_hytale_chunks_components_reach_a_prefab(tmp_path, codecs):
    document = bson.decode(hytale.chunk({1: hytale.section("Chest")}))
    holder = {"Components": {"container": {"Items": [{"Id": "Gem", "Data": b"\1"}]}}}
    index = 33 << 10 | 2 << 5 | 1
    document["Components"]["BlockComponentChunk"] = {"BlockComponents": {str(index): holder}}
    world = World.open(hytale.write_region(tmp_path, {(1, 0): bson.encode(document)}))
    world.export(tmp_path / "a.prefab.json", box=((33, 33, 2), (34, 34, 3)))
    (row,) = json.loads((tmp_path / "a.prefab.json").read_bytes())["blocks"]
    item = {"Id": "Gem", "Data": {"$binary": "AQ==", "$type": "00"}}
    assert row["components"] == {"Components": {"container": {"Items": [item]}}}


@pytest.mark.parametrize("out", ["store", "cut.vox"])
def test_half_a_region_does_not_convert_in_silence(voxjax, minecraft_world, tmp_path, out):
    path = shutil.copytree(minecraft_world, tmp_path / "w") / "region" / "r.-1.-1.mca"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(FormatError, match=r"the file is cut short.*more chunks; --skip-damaged"):
        World.open(tmp_path / "w")
    assert voxjax("convert", "w", "--out", out).status == 2 and not (tmp_path / out).exists()
    skipped = voxjax("convert", "w", "--out", out, "--skip-damaged")
    assert (skipped.status, skipped.err.count("warning")) == (3, 1)


def test_a_single_bad_slot_converts_as_in_the_game_but_not_with_status_0(voxjax, own_world):
    path = own_world / "region" / "r.0.0.mca"
    path.write_bytes(b"\0\xff\0\1" + path.read_bytes()[4:])
    converted = voxjax("convert", own_world, "--out", "store")
    assert (converted.status, converted.err.count("warning")) == (3, 1)


def corner_prefab(tmp_path):
    rows = [{"x": 0, "y": y, "z": 0, "name": "Roof_Corner", "rotation": y} for y in range(4)]
    (tmp_path / "a.prefab.json").write_text(json.dumps({"blocks": rows}))
    return tmp_path / "a.prefab.json"


@pytest.mark.parametrize(
    ("flip_type", "mirror", "yaws"),
    [
        ("Orthogonal", "x", [1, 0, 3, 2]),
        ("Orthogonal", "z", [3, 2, 1, 0]),
        ("Symmetric", "x", [0, 3, 2, 1]),
        ("Symmetric", "z", [2, 1, 0, 3]),
    ],
)
def test_a_hytale_block_mirrors_by_its_flip_type(tmp_path, flip_type, mirror, yaws):
    items = tmp_path / "pack" / "Server" / "Item" / "Items"
    items.mkdir(parents=True)
    (items / "Corner.json").write_text(json.dumps({"BlockType": {"FlipType": flip_type}}))
    (items / "Roof_Corner.json").write_text('{"Parent": "Corner", "BlockType": {}}')
    World.open(corner_prefab(tmp_path), tmp_path / "pack").save(tmp_path / "store")
    world = World.open(tmp_path / "store")
    world.paste(world, mirror=mirror)
    assert [world.blocks[n].rotation for n in world.block_ids(*world.bounds).ravel()] == yaws


def test_without_assets_a_mirror_is_a_guess_and_says_so(tmp_path):
    world = World.open(corner_prefab(tmp_path))
    world.paste(world, turns=1)
    with pytest.warns(LossWarning, match="without assets, Roof_Corner are mirrored"):
        world.paste(world, mirror="x")


@pytest.mark.parametrize(
    ("state", "turned"),
    [
        ("quark:oak_vertical_slab[type=north]", "quark:oak_vertical_slab[type=west]"),
        ("birch_fence[north_east=true]", "birch_fence[north_west=true]"),
        ("mod:pipe[flow=north_to_south]", None),
        ("mod:shaft[along=x]", None),
        ("mod:stairs[data=2]", None),
    ],
)
def test_a_mods_block_is_turned_or_named(state, turned):
    world = World.from_array([[[1]]], ["air", state], rules="minecraft")
    if turned:
        world.paste(world, turns=1)
    else:
        with pytest.warns(LossWarning, match=f"no state of {state.partition('[')[0]}"):
            world.paste(world, turns=1)
    assert names_in(world) == [turned or state]
