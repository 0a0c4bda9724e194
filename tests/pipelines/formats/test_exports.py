"""Exported builds, read back by us and by the plain readers of `tests.reference`."""

import json
import shutil

import nbtlib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pipelines import Block, LossWarning, Opacity, World
from pipelines.formats.minecraft.spelling import parse_state
from tests.builders import schematics
from tests.reference import builds
from tests.reference.payloads import upgrade_state

REAL = [
    *("1.14.4", "1.16.5-village", "1.17.1-starlight", "1.18-ocean", "1.19.4", "1.20.6", "1.21.1"),
    *("1.21.11-unlit", "../minecraft-more/26.1-paper", "schematics/sponge-v3.schem"),
    *("schematics/smallhouse1.schem", "schematics/tower.litematic"),
]


def blocks_of(world, box=None):
    return np.array(world.blocks, object)[world.block_ids(*(box or world.bounds))]


def assert_same_blocks(found, expected, box=None):
    """Compares by id, which is much faster than by block."""
    ids = np.array([expected.blocks.index(block) for block in found.blocks])
    assert_array_equal(
        ids[found.block_ids(*found.bounds)], expected.block_ids(*(box or expected.bounds))
    )


@pytest.mark.parametrize("name", REAL)
def test_a_schematic_of_each_version_reads_back_equal(data, tmp_path, name):
    world, path = World.open(data / "minecraft" / name), tmp_path / "cut.schem"
    middle = world.surface()[len(world.surface()) // 2]
    box = world.bounds.overlap(type(world.bounds)(tuple(middle - 20), tuple(middle + 12)))
    world.export(path, box)
    assert_same_blocks(World.open(path), world, box)
    expected = blocks_of(world, box)
    root = nbtlib.load(path)
    pairs = {(text, expected[cell]) for cell, text in builds.read_schem(path).items()}
    assert all(
        parse_state(upgrade_state(text, root["DataVersion"])) == parse_state(str(block))
        or (text, block.name) == ("minecraft:structure_void", "air")  # a chunk that is not there
        for text, block in pairs
    )
    offset = nbtlib.load(data / "minecraft" / name) if name.endswith(".schem") else {}
    offset = offset.get("Schematic", offset).get("Offset", 0)
    assert (root.root_name, root["Version"]) == ("Schematic", 2)
    assert list(root["Offset"]) == list(np.add(box.low, offset))
    assert sorted(root["Palette"].values()) == list(range(root["PaletteMax"]))


def test_a_schematic_with_a_large_palette(tmp_path):
    blocks = ["air", *(Block(f"mod:block_{n}") for n in range(17_000))]
    World.from_array(np.arange(17_001).reshape(-1, 1, 1), blocks).export(tmp_path / "a.schem")
    found = builds.read_schem(tmp_path / "a.schem")
    assert list(found.values()) == ["minecraft:air", *(block.name for block in blocks[1:])]


@pytest.mark.parametrize(
    ("states", "version", "spelled"),
    [
        (["grass", "cobblestone_wall[east=true]"], 1952, ["grass", "cobblestone_wall[east=true]"]),
        (
            ["grass_path", "deepslate", "cauldron[level=2]"],
            2724,
            ["dirt_path", "deepslate", "water_cauldron[level=2]"],
        ),
        (
            ["grass", "cobblestone_wall[east=true]", "vault"],
            3837,
            ["short_grass", "cobblestone_wall[east=low]", "vault"],
        ),
    ],
)
def test_a_schematic_is_spelled_as_the_oldest_game_that_has_it(tmp_path, states, version, spelled):
    world = World.from_array([[range(len(states) + 1)]], ["air", *states], rules="minecraft")
    world.export(tmp_path / "a.schem")
    root = nbtlib.load(tmp_path / "a.schem")
    assert root["DataVersion"] == version
    assert list(root["Palette"]) == [f"minecraft:{state}" for state in ("air", *spelled)]


@pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")
def test_real_prefabs_read_back_equal(data, tmp_path):
    paths = sorted((data / "hytale" / "prefabs").rglob("*.prefab.json*"))[::4]
    assert len(paths) > 10
    for path in paths:
        world, out = World.open(path), tmp_path / "a.prefab.json"
        world.export(out)
        assert World.open(out).bounds == world.bounds
        assert_same_blocks(World.open(out), world)
        read = builds.read_lpf if path.suffix == ".lpf" else builds.read_prefab_json
        found, expected = builds.read_prefab_json(out), read(path)
        assert {c: row[:4] for c, row in found.items()} == {
            c: row[:4] for c, row in expected.items()
        }


def test_a_prefab_lists_rotations_fillers_fluids_and_air(tmp_path):
    bed = Block('Bed "A"', rotation=3, filler=(-1, 0, 2), fluid="Water_Source")
    World.from_array([[[0, 1]]], ["air", bed], (500, 9, 9)).export(tmp_path / "a.prefab.json")
    tree = json.loads((tmp_path / "a.prefab.json").read_bytes())
    assert tree["blocks"] == [
        {"x": 0, "y": 0, "z": 0, "name": "Empty"},
        {"x": 0, "y": 0, "z": 1, "name": 'Bed "A"', "rotation": 3, "filler": 31 | 2 << 5},
    ]
    assert tree["fluids"] == [
        {"x": 0, "y": 0, "z": 0, "name": "Empty", "level": 0},
        {"x": 0, "y": 0, "z": 1, "name": "Water_Source", "level": 1},
    ]


def test_real_vox_files_read_back_equal(data, tmp_path):
    paths = sorted((data / "vox").rglob("*.vox"))
    assert paths
    for path in paths:
        world = World.open(path)
        world.export(tmp_path / "a.vox")
        assert_same_blocks(World.open(tmp_path / "a.vox"), world)


def test_a_long_build_becomes_several_models(tmp_path):
    ids = np.random.default_rng(0).integers(0, 4, (300, 3, 261)) * (np.arange(261) % 7 == 1)
    glass = Block("glass", Opacity.TRANSPARENT, colour=(1, 2, 3))
    lamp = Block("lamp", Opacity.TRANSPARENT, (9, 3, 0), colour=(255, 85, 0))
    World.from_array(ids, ["air", "stone", glass, lamp]).export(tmp_path / "a.vox")
    assert builds.read_vox(tmp_path / "a.vox") == {
        tuple(c): ids[tuple(c)] for c in np.argwhere(ids)
    }
    opened = World.open(tmp_path / "a.vox")
    assert opened.bounds == ((0, 0, 0), ids.shape)
    assert [(b.name, b.light) for b in opened.blocks[2:]] == [
        ("glass_2", (0, 0, 0)),
        ("lamp_3", (9, 3, 0)),
    ]


@pytest.mark.parametrize(
    ("name", "blocks", "words"),
    [
        (
            "a.schem",
            ["stone", "Rock_Stone", "lamp"],
            "has no Rock_Stone, lamp; use the game's",
        ),
        ("a.schem", [Block("oak_stairs", rotation=1)], "has no oak_stairs"),
        ("a.prefab.json", [Block("oak_log", properties={"axis": "x"})], r"hold oak_log\[axis=x]"),
        ("a.vox", [Block(f"c{n}", colour=(n, 0, 0)) for n in range(256)], "hold c255: its 255"),
        ("a.litematic", ["stone"], "must end in one of .schem, .prefab.json, .vox"),
    ],
)
def test_what_a_format_cannot_hold_is_named_and_nothing_is_lost(tmp_path, name, blocks, words):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=words):
        World.from_array([[range(len(blocks) + 1)]], ["air", *blocks]).export(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_convert_goes_by_the_name(voxjax, meadow, tmp_path):
    box = ("--box", 0, 0, 0, 16, 8, 16)
    assert voxjax("convert", meadow, "--out", "a.schem", *box, "--json").json["states"] == 4
    assert_same_blocks(
        World.open(tmp_path / "a.schem"), World.open(meadow), ((0, 0, 0), (16, 8, 16))
    )
    assert voxjax("convert", "a.schem", "--out", "A.VOX").status == 0
    for out, words in [
        ("a.prefab.json", "grass_block"),
        ("a.litematic", "must end"),
        ("a.schem", "own source"),
    ]:
        refused = voxjax("convert", "a.schem", "--out", out)
        assert refused.status == 2 and words in refused.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["A.VOX", "a.schem"]


def test_a_schematic_is_exported_onto_itself_with_all_that_it_had(data, tmp_path):
    original = data / "minecraft" / "schematics" / "smallhouse1.schem"
    path = shutil.copyfile(original, tmp_path / "house.schem")
    World.open(path).export(path)
    before, after = nbtlib.load(original), nbtlib.load(path)
    assert len(after["BlockEntities"]) == 72 and after["Metadata"] == before["Metadata"]
    assert (list(after["Offset"]), after["DataVersion"]) == (list(before["Offset"]), 2584)


def test_a_schematics_biomes_stay_unless_it_is_cut_and_are_a_loss_if_it_grows(tmp_path):
    biomes = nbtlib.parse_nbt('{BiomePalette: {"minecraft:desert": 0}, BiomeData: [B; 0b, 0b]}')
    root = schematics.sponge(np.full((2, 1, 1), "sand")) | biomes
    (tmp_path / "a.schem").write_bytes(schematics.file(root))
    world, out = World.open(tmp_path / "a.schem"), tmp_path / "b.schem"
    world.export(out)
    assert all(nbtlib.load(out)[key].snbt() == tag.snbt() for key, tag in biomes.items())
    world.export(out, box=((0, 0, 0), (1, 1, 1)))
    assert "BiomeData" not in nbtlib.load(out)
    world.fill((2, 0, 0), (3, 1, 1), "sand")
    with pytest.raises(ValueError, match="would lose the biomes"):
        world.export(out)


def test_a_frame_hangs_where_it_is(data, tmp_path):
    for name in ("minecraft/schematics/island", "minecraft-more/builds/brewer"):
        World.open(data / f"{name}.litematic").export(tmp_path / "a.schem")
        listed = nbtlib.load(tmp_path / "a.schem")["Entities"]
        frames = [each for each in listed if each["Id"].endswith("item_frame")]
        hooks = [[each[f"Tile{axis}"] for axis in "XYZ"] for each in frames]
        assert frames and hooks == np.floor([each["Pos"] for each in frames]).tolist()


@pytest.mark.parametrize(
    ("name", "shape", "words"),
    [
        ("a.schem", (4200, 1, 4200), "more than can be opened"),
        ("a.vox", (4200, 1, 4200), "more than can be opened"),
        ("a.prefab.json", (4200, 1, 4200), "more than can be opened"),
        ("a.vox", (410, 410, 410), "voxels are over its limit"),
    ],
)
def test_what_could_not_be_opened_again_is_not_written(tmp_path, name, shape, words):
    """It is exported from a box, since a world of such thin sections would take a GiB."""
    world = World.from_array([[[1]]], ["air", "stone"])
    world.fill((0, 0, 0), -(-np.array(shape) // 32) * 32, 1)
    with pytest.raises(ValueError, match=words):
        world.export(tmp_path / name, box=((0, 0, 0), shape))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("axis", [0, 2])
def test_a_wide_vox_is_centred_and_one_that_cannot_fit_says_so(tmp_path, axis):
    def export(length):
        shape = [length if each == axis else 1 for each in range(3)]
        World.from_array(np.ones(shape, int), ["air", "stone"]).export(tmp_path / "a.vox")
        cells = [cell[axis] for cell in builds.read_vox(tmp_path / "a.vox")]
        return min(cells), max(cells)

    assert (export(1000), export(1500)) == ((0, 999), (-750, 749))
    with pytest.warns(LossWarning, match="MagicaVoxel shows"):
        export(2002)


@pytest.mark.parametrize("name", ["a.schem", "A.VOX", "a.prefab.json", "a.litematic", "r.0.0.mca"])
def test_a_store_is_not_saved_under_a_builds_name(tmp_path, name):
    with pytest.raises(ValueError, match="`export` writes"):
        World.from_array([[[0]]], ["air"]).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("turns", [30, 45, 90, -90, 180, 360])
def test_degrees_are_not_taken_for_turns(turns):
    world = World.from_array([[[0]]], ["air"])
    with pytest.raises(ValueError, match="not degrees: 90 degrees is turns=1"):
        world.paste(world, turns=turns)
