import gzip
import itertools
import json

import nbtlib
import numpy as np
import pytest
from nbtlib import ByteArray, Int

from pipelines import FormatError, Opacity, UnknownBlocksWarning, World
from pipelines.formats.minecraft import schematics as reader
from tests.builders import schematics
from tests.builders.schematics import litematic, region, sample_states, sponge
from tests.reference.builds import read_litematic, read_schem
from tests.reference.payloads import LATEST, read_build, upgrade_state

STATES = sample_states()
AIRS = ("air", "cave_air", "void_air")
RENAMED = {"grass": "short_grass", "grass_path": "dirt_path", "sign": "oak_sign"}
KINDS = {"schem": sponge, "litematic": lambda states: litematic(region(states))}


@pytest.fixture
def open_root(tmp_path):
    def open_file(root, **options):
        path = tmp_path / ("house.litematic" if "Regions" in root else "house.schem")
        path.write_bytes(schematics.file(root))
        return World.open(path, **options)

    return open_file


def assert_holds(world, cells, states):
    """The world may know more properties of a state than the file gives."""
    ids = world.block_ids(*world.bounds)[tuple(np.subtract(cells, world.bounds.low).T)]
    for block_id, state in set(zip(ids.tolist(), states, strict=True)):
        name, _, listed = state.removeprefix("minecraft:").rstrip("]").partition("[")
        block = world.blocks[block_id]
        if name in AIRS:
            assert block_id == 0
        else:
            assert block.name in (name, RENAMED.get(name))
            pairs = {tuple(pair.split("=")) for pair in listed.split(",") if pair}
            assert pairs <= block.properties.items()


def assert_is(world, states, low=(0, 0, 0)):
    assert world.bounds == (low, tuple(np.add(low, states.shape)))
    assert_holds(world, np.add(list(np.ndindex(states.shape)), low), states.ravel().tolist())


def many_states(count, shape=(7, 9, 5)):
    notes = itertools.product(range(25), "abcdefghijklmnop")
    names = np.array([f"note_block[instrument={i},note={n}]" for n, i in notes][:count])
    return names[np.random.default_rng(count).permutation(np.prod(shape)) % count].reshape(shape)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_sponge_versions(open_root, codecs, version):
    world = open_root(sponge(STATES, version))
    assert (world.format, world.rules.name) == ("schem", "minecraft")
    assert_is(world, STATES)
    assert {block.name: block.light for block in world.blocks}["glowstone"] == (15, 15, 15)


@pytest.mark.parametrize("stride", [1, 100, 7_000_000])
def test_varints_of_up_to_five_bytes_across_runs(open_root, monkeypatch, stride):
    monkeypatch.setattr(reader, "_AT_ONCE", 64)
    states = many_states(300)
    assert_is(open_root(sponge(states, stride=stride)), states)


def test_sponge_sizes_are_unsigned(open_root):
    world = open_root(sponge(np.full((33_000, 1, 1), "stone")), box=((32_990, 0, 0), (10**6, 9, 9)))
    assert_is(world, np.full((10, 1, 1), "stone"), (32_990, 0, 0))


@pytest.mark.parametrize("count", [1, 3, 4, 7, 8, 31, 100, 300])
def test_litematic_fields_run_across_words(open_root, monkeypatch, count):
    monkeypatch.setattr(reader, "_AT_ONCE", 64)
    states = many_states(count)
    assert_is(open_root(litematic(region(states))), states)


@pytest.mark.parametrize("backward", list(itertools.product((False, True), repeat=3)))
def test_a_negative_size_moves_the_corner_but_flips_nothing(open_root, backward):
    world = open_root(litematic(region(STATES, (-1, 31, 5), backward)))
    assert world.format == "litematic"
    assert_is(world, STATES, (-1, 31, 5))


def test_regions_have_their_own_palettes_and_air_between_them(open_root):
    other = np.array([[["dirt", "cave_air", "stone"]]])
    world = open_root(litematic(region(STATES), region(other, (-40, 1, 0), (True, True, True))))
    expected = np.full((42, 3, 4), "air", STATES.dtype)
    expected[40:], expected[:1, 1:2, :3] = STATES, other
    assert_is(world, expected, (-40, 0, 0))
    assert world.loaded(*world.bounds).all()
    assert [block.name for block in world.blocks].count("stone") == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_box(open_root, kind):
    world = open_root(KINDS[kind](STATES), box=((1, -5, 1), (9, 2, 3)))
    assert_is(world, STATES[1:, :2, 1:3], (1, 0, 1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_mods_block_is_reported_unless_a_table_has_it(open_root, tmp_path, kind):
    root = KINDS[kind](np.array([[["mod:lamp[on=true]", "mod:lamp[on=false]"]]]))
    with pytest.warns(UnknownBlocksWarning, match=r"mod:lamp \(2 cells\)"):
        open_root(root)
    rows = {"mod:lamp": {"opacity": "Cutout"}, "mod:lamp[on=true]": {"light": [9, 9, 9]}}
    (tmp_path / "table.json").write_text(json.dumps({"blocks": rows}))
    world = open_root(root, blocks=tmp_path / "table.json")
    on, off = (world.blocks[each] for each in world.block_ids(*world.bounds).ravel())
    assert (on.light, off.light, off.opacity) == ((9, 9, 9), (0, 0, 0), Opacity.CUTOUT)


def changed_region(**tags):
    changed = region(STATES)
    changed.update(tags)
    return litematic(changed)


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (sponge(STATES) | {"Version": Int(4)}, "version is 4"),
        ({"Version": Int(2)}, "neither a schematic nor a structure"),
        (sponge(STATES) | schematics.sponge_size((2, 0, 4)), "1 or more"),
        (sponge(STATES) | schematics.sponge_size((2, 3, 5)), "24 cells, not 2 x 3 x 5"),
        (sponge(STATES) | schematics.sponge_size((2, 3, 3)), "more cells than 2 x 3 x 3"),
        (sponge(STATES) | {"BlockData": schematics.varints([77] * 24)}, "index 77"),
        (sponge(STATES) | {"BlockData": ByteArray([0] * 23 + [-128])}, "does not end"),
        (sponge([[["oak_slab[type"]]]), "not a block state"),
        (litematic(), "no regions"),
        (changed_region(Size=schematics.vector((2, 3, 40))), "part 0: .* words"),
        (changed_region(Position=Int(0)), "part 0: Position"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(open_root, root, message):
    with pytest.raises(FormatError, match=rf"house\.\w+: .*{message}"):
        open_root(root)


@pytest.mark.parametrize(
    ("name", "size", "blocks"),
    [
        ("sponge-v1.schem", (1, 41, 9), None),
        ("interieur-exterieur-chunk-project.schem", (128, 18, 128), None),
        ("smallhouse1.schem", (21, 28, 20), None),
        ("sponge-v3.schem", (17, 12, 12), None),
        ("island.litematic", (91, 70, 76), 73_269),
        ("tower.litematic", (17, 58, 17), 2_433),
        ("demo.litematic", (4, 3, 4), 8),
    ],
)
def test_real_files_equal_the_reference(data, name, size, blocks):
    path = data / "minecraft" / "schematics" / name
    world, expected = World.open(path), (read_litematic if blocks else read_schem)(path)
    assert world.bounds.shape == size
    version = read_build(path).version
    today = {state: upgrade_state(state, version or LATEST) for state in set(expected.values())}
    assert_holds(world, list(expected), map(today.get, expected.values()))
    assert blocks in (None, world.block_counts()[1:].sum())
    assert blocks is None or blocks == nbtlib.load(path)["Metadata"]["TotalBlocks"]


def names_in(world):
    return np.array(list(map(str, world.blocks)))[world.block_ids(*world.bounds)]


@pytest.mark.parametrize("suffix", [".schem", ".schematic", ".litematic", ".nbt"])
@pytest.mark.parametrize("is_gzipped", [True, False])
def test_files_are_told_apart_by_their_tags(tmp_path, suffix, is_gzipped):
    roots = {
        "schem": sponge(STATES),
        "litematic": litematic(region(STATES)),
        "structure": schematics.structure(STATES),
    }
    for kind, root in roots.items():
        path = tmp_path / f"house{suffix}"
        path.write_bytes(schematics.file(root) if is_gzipped else schematics.nbt(root))
        world = World.open(path)
        assert (world.format, names_in(world).tolist()) == (kind, STATES.tolist())


def test_mcedit(open_root):
    numbers, data = np.array([[[0, 35, 89]], [[1, 4095, 5]], [[8, 1, 1]]]), np.zeros((3, 1, 3), int)
    data[0, 0, 1], data[1, 0, 2], data[2, 0, 2] = 14, 2, 15
    with pytest.warns(UnknownBlocksWarning, match="legacy:4095"):
        found = names_in(open_root(schematics.mcedit(numbers, data)))[:, 0]
    assert found.tolist() == [
        ["air", "red_wool", "glowstone"],
        ["stone", "legacy:4095[data=0]", "birch_planks"],
        ["water[level=0]", "stone", "stone"],
    ]


@pytest.mark.parametrize("variants", [1, 3])
def test_a_structures_void_leaves_the_world_as_it_is(open_root, variants):
    build = open_root(schematics.structure(np.array([[["air", "void", "glass"]]]), variants))
    world = World.from_array(np.ones((1, 1, 3), int), ["air", "stone"], rules="minecraft")
    world.paste(build)
    assert names_in(world).ravel().tolist() == ["air", "stone", "glass"]


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ("{DataVersion: 1343}", "before 1.13.*save it again"),
        ("{size: [1, 1]}", "three whole numbers"),
        ("{blocks: [{state: 0, pos: [9, 0, 0]}]}", r"block at \(9, 0, 0\), outside"),
        ("{blocks: [{state: 77, pos: [0, 0, 0]}]}", "index 77"),
        ("{blocks: [{state: 0, pos: [0b, 0b, 0b]}]}", "a state and a pos"),
        ("{blocks: [{pos: [0, 0, 0]}]}", "a state and a pos"),
    ],
)
def test_a_bad_structure_is_named(open_root, tags, message):
    with pytest.raises(FormatError, match=rf"house\.\w+: .*{message}"):
        open_root(schematics.structure(STATES) | nbtlib.parse_nbt(tags))


@pytest.mark.parametrize(
    "root", [sponge(STATES), litematic(region(STATES)), schematics.structure(STATES)]
)
def test_tags_that_are_not_read_count_towards_no_limit(tmp_path, root):
    count = 1_200_000
    entities = b"\x09\0\x0dBlockEntities\x0a" + count.to_bytes(4) + b"\x01\0\x01x\x07\0" * count
    path = tmp_path / "castle.schem"
    path.write_bytes(gzip.compress(schematics.nbt(root)[:-1] + entities + b"\0", compresslevel=1))
    assert names_in(World.open(path)).tolist() == STATES.tolist()


@pytest.mark.parametrize(
    ("name", "size", "blocks"),
    [
        ("viking-house1.schematic", (23, 35, 23), 2_492),
        ("mountain-long-back.nbt", (15, 18, 7), 250),
        ("plains-normal.nbt", (10, 8, 27), 522),
        ("swamp-large-2.nbt", (37, 44, 36), 10_750),
    ],
)
def test_real_structures_and_a_real_mcedit_file(data, name, size, blocks):
    path = data / "minecraft-more" / "builds" / name
    world, tags = World.open(path), nbtlib.load(path)
    assert (world.bounds.shape, world.block_counts()[1:].sum()) == (size, blocks)
    ids = world.block_ids(*world.bounds)
    for block in tags.get("blocks", []):
        entry, found = tags["palette"][block["state"]], world.blocks[ids[tuple(block["pos"])]]
        assert (f"minecraft:{found.name}", found.properties) == (
            entry["Name"],
            entry.get("Properties", {}),
        )
