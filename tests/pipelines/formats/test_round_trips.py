"""Every sample build comes back from an export whole, by readers that are not ours."""

import json

import litemapy
import mcschematic
import nbtlib
import numpy as np
import pytest

from pipelines import FormatError, LossWarning, World
from tests.builders import prefabs
from tests.reference import builds, payloads
from tests.reference.payloads import AIR, read_build, split_state, typed, upgraded_states

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")

FOLDERS = ("minecraft/schematics", "minecraft-more/builds", "minecraft-more/schematica")
VERSIONED = [
    *("demo.litematic", "island.litematic", "tower.litematic", "multi-region01.litematic"),
    *("brewer.litematic", "spinny.litematic", "divider.schem", "smallhouse1.schem"),
    "interieur-exterieur-chunk-project.schem",
    *("mountain-long-back.nbt", "plains-normal.nbt", "swamp-large-2.nbt"),
]
NUMBERED = ["viking-house1.schematic", "starlight-infuser.schematic", "empowerer.schematic"]
UNVERSIONED, DIAGONAL_FENCES = "sponge-v1.schem", "sponge-v3.schem"
UNMAPPED, TOO_OLD = "catalyzation-chamber.schematic", "full-blocks-1.12.2.litematic"

# Today's names for the numbers of the MCEdit sample, from minecraft-data's `legacy.json`.
NAMES = {
    **{"2": "grass_block", "3": "dirt", "5:0": "oak_planks", "5:1": "spruce_planks"},
    **{"17": "spruce_log", "50:5": "torch", "53": "oak_stairs", "64": "oak_door"},
    **{"85": "oak_fence", "89": "glowstone", "96": "oak_trapdoor", "98": "stone_bricks"},
    **{"125": "oak_slab", "126": "oak_slab", "188": "spruce_fence", AIR: AIR},
}
HANGING_PLACE = ("TileX", "TileY", "TileZ")  # an export may move these with the entity


@pytest.fixture(scope="module")
def samples(data):
    return {path.name: path for folder in FOLDERS for path in (data / folder).iterdir()}


def export(path, folder, **options):
    World.open(path).export(folder / "out.schem", **options)
    return folder / "out.schem"


def typed_payloads(build):
    return {cell: (kind, typed(tags)) for cell, (kind, tags) in build.payloads.items()}


def sorted_entities(build):
    """Positions are rounded, as adding an offset and taking it away changes their last bits."""
    rows = []
    for kind, position, tags in build.entities:
        own = {key: tag for key, tag in typed(tags).items() if key not in HANGING_PLACE}
        rows.append((kind, [round(at, 6) for at in position], json.dumps(own, sort_keys=True)))
    return sorted(rows)


def assert_same_cells(found, expected):
    """Names a few cells. Pytest's own comparison of large dictionaries takes minutes."""
    cells = found.keys() | expected.keys()
    wrong = [cell for cell in cells if found.get(cell) != expected.get(cell)]
    assert not len(wrong), [(cell, found.get(cell), expected.get(cell)) for cell in wrong[:5]]


def test_every_sample_is_tried(samples):
    others = {UNVERSIONED, DIAGONAL_FENCES, UNMAPPED, TOO_OLD}
    assert samples.keys() == {*VERSIONED, *NUMBERED, *others}


@pytest.mark.parametrize("name", VERSIONED)
def test_a_build_keeps_its_blocks_payloads_and_entities(samples, tmp_path, name):
    source, found = read_build(samples[name]), read_build(export(samples[name], tmp_path))
    assert found.size == source.size and found.version >= source.version
    assert_same_cells(upgraded_states(found), upgraded_states(source))
    assert_same_cells(typed_payloads(found), typed_payloads(source))
    assert sorted_entities(found) == sorted_entities(source)


@pytest.mark.parametrize("name", ["smallhouse1.schem", "spinny.litematic", "plains-normal.nbt"])
def test_a_world_lists_the_block_entities_of_its_build(samples, name):
    source, world = read_build(samples[name]), World.open(samples[name])
    listed = {
        cell: (each.type, each.version, set(each.data))
        for cell, each in world.block_entities.items()
    }
    assert listed == {
        cell: (kind, source.version, set(tags)) for cell, (kind, tags) in source.payloads.items()
    }


@pytest.mark.parametrize("name", ["smallhouse1.schem", "divider.schem"])
def test_a_schematic_keeps_its_offsets(samples, tmp_path, name):
    source, found = nbtlib.load(samples[name]), nbtlib.load(export(samples[name], tmp_path))
    assert typed(found["Offset"]) == typed(source["Offset"])
    for key in ("WEOffsetX", "WEOffsetY", "WEOffsetZ"):
        assert typed(found["Metadata"][key]) == typed(source["Metadata"][key])


def test_a_build_without_a_version_is_not_upgraded(samples, tmp_path):
    """Its one block entity is empty and lies outside its box, so it is left out."""
    path = samples[UNVERSIONED]
    source, found = read_build(path), read_build(export(path, tmp_path))
    assert_same_cells(upgraded_states(found), upgraded_states(source))
    assert found.payloads == {}


def test_properties_that_a_mod_adds_to_the_games_fences_stay_in_their_own_build(samples, tmp_path):
    """Without the mod, WorldEdit would make air of those fences."""
    source, diagonals = read_build(samples[DIAGONAL_FENCES]), ("north_", "south_")
    found = read_build(export(samples[DIAGONAL_FENCES], tmp_path))
    assert_same_cells(upgraded_states(found), upgraded_states(source))
    assert typed_payloads(found) == typed_payloads(source)
    assert sorted_entities(found) == sorted_entities(source)

    other = World.from_array([[[0]]], ["air"], rules="minecraft")
    other.paste(World.open(samples[DIAGONAL_FENCES]))
    with pytest.raises(ValueError, match=r"the north_east of birch_fence at \(1, .*allow_loss"):
        other.export(tmp_path / "other.schem")
    with pytest.warns(LossWarning, match="the north_east of birch_fence"):
        other.export(tmp_path / "other.schem", allow_loss=True)
    found = read_build(tmp_path / "other.schem")
    expected = {}
    for cell, state in upgraded_states(source).items():
        name, properties = split_state(state)
        own = {key: value for key, value in properties.items() if not key.startswith(diagonals)}
        expected[cell] = payloads.join_state(name, own)
    assert expected != upgraded_states(source)
    assert_same_cells(upgraded_states(found), expected)


@pytest.mark.parametrize("name", NUMBERED)
def test_numbered_blocks_get_their_names_and_mods_keep_their_payloads(samples, tmp_path, name):
    source, found = read_build(samples[name]), read_build(export(samples[name], tmp_path))
    states = upgraded_states(found)
    pairs = {(old, states[cell]) for cell, old in source.states.items()}
    for old, new in pairs:
        block = old.rpartition(":")[0]
        assert split_state(new)[0] == NAMES.get(old, NAMES.get(block, block))
    modded = [new for _, new in pairs if ":" in new]
    assert len(modded) == len(set(modded)), "a mod's blocks have lost their data values"
    assert (found.size, typed_payloads(found)) == (source.size, typed_payloads(source))


def test_blocks_that_have_only_a_number_are_refused(samples, tmp_path):
    world = World.open(samples[UNMAPPED])
    with pytest.raises(ValueError, match=r"legacy:(305|1013)"):
        world.export(tmp_path / "out.schem")
    assert list(tmp_path.iterdir()) == []


def test_a_litematic_with_the_names_of_1_12_is_refused(samples):
    with pytest.raises(FormatError):
        World.open(samples[TOO_OLD])


@pytest.mark.parametrize("name", ["smallhouse1.schem", "brewer.litematic", NUMBERED[0]])
def test_mcschematic_loads_an_export(samples, tmp_path, name):
    path = export(samples[name], tmp_path)
    ours, theirs = read_build(path), mcschematic.MCSchematic(str(path))
    shift = [int(nbtlib.load(path)["Metadata"][f"WEOffset{axis}"]) for axis in "XYZ"]
    places = {cell: tuple(np.add(cell, shift).tolist()) for cell in ours.states}
    assert_same_cells({c: theirs.getBlockStateAt(at) for c, at in places.items()}, ours.states)
    assert set(theirs.getStructure().getBlockEntities()) == {places[c] for c in ours.payloads}


@pytest.mark.parametrize("name", ["demo.litematic", "tower.litematic", NUMBERED[0]])
def test_litemapy_loads_an_export(samples, tmp_path, name):
    """It takes each varint for one byte, and so reads no palette of over 128 states."""
    path = export(samples[name], tmp_path)
    ours, (region, version) = read_build(path), litemapy.Region.from_sponge_nbt(nbtlib.load(path))
    assert version == ours.version
    assert_same_cells(
        {cell: split_state(region[cell].to_block_state_identifier()) for cell in ours.states},
        {cell: split_state(state) for cell, state in ours.states.items()},
    )
    assert {tuple(map(int, each.position)) for each in region.tile_entities} == set(ours.payloads)
    positions = [each.position for each in read_build(samples[name]).entities]
    np.testing.assert_allclose([each.position for each in region.entities], positions)


def assert_prefab_comes_back(path, out):
    World.open(path).export(out)
    read_blocks = builds.read_lpf if path.suffix == ".lpf" else builds.read_prefab_json
    blocks = {cell: row[:4] for cell, row in read_blocks(path).items()}
    assert_same_cells({c: row[:4] for c, row in builds.read_prefab_json(out).items()}, blocks)
    source, found = payloads.read_prefab(path), payloads.read_prefab(out)
    assert_same_cells(found.components, source.components)
    assert_same_cells(found.support, source.support)
    assert_same_cells(found.fluids, dict.fromkeys(blocks, ("Empty", 0)) | source.fluids)
    assert found.chances == pytest.approx(source.chances)  # a .lpf holds them as float32
    assert found.entities == source.entities


@pytest.mark.parametrize(
    ("folder", "count"), [("into-the-heart", 9), ("orbis-galactic", 23), ("vanilla", 92)]
)
def test_a_prefab_keeps_its_blocks_and_payloads(data, tmp_path, folder, count):
    paths = sorted((data / "hytale" / "prefabs" / folder).rglob("*.prefab.json*"))
    assert len(paths) == count
    for path in paths:
        assert_prefab_comes_back(path, tmp_path / f"{path.stem}.prefab.json")


def test_a_prefab_keeps_what_no_sample_has(tmp_path):
    """That is a chance, a flowing fluid, an entity, and components in JSON."""
    chest = {"Components": {"Box": {"Id": {"$binary": "AAECAw==", "$type": "00"}, "Slots": 18}}}
    blocks = [
        prefabs.entry((-1, 0, 2), "Chest", components=chest),
        prefabs.entry((0, 0, 0), "25%Rock", support=15),
        prefabs.entry((1, 0, 0), "Empty"),
    ]
    place = {"Position": {"X": 0.5, "Y": 1.0, "Z": -0.25}, "Rotation": {"Yaw": 1.5}}
    tree = prefabs.tree(blocks, [prefabs.entry((1, 0, 0), "Lava", level=5)])
    tree["entities"] = [{"Components": {"Transform": place}}]
    (tmp_path / "a.prefab.json").write_text(json.dumps(tree))
    assert_prefab_comes_back(tmp_path / "a.prefab.json", tmp_path / "out.prefab.json")
