import io
import json
import struct

import nbtlib
import numpy as np
import pytest

from pipelines import DamageWarning, FormatError, Opacity, Sky, UnknownBlocksWarning, World
from pipelines.formats.minecraft.nbt import read_tree
from tests.builders.minecraft import chunk, numbered_chunk, retrogen, section, write_region

pytestmark = pytest.mark.usefixtures("codecs")

CUBE = (16, 16, 16)
STATES = np.array(
    ["air", "stone", *(f"{name}[level={n}]" for name in ("water", "light") for n in range(16))]
)


def states_in(world, low, high):
    return np.array(list(map(str, world.blocks)))[world.block_ids(low, high)]


@pytest.mark.parametrize(
    ("version", "span"), [(1631, (0, 256)), (2586, (0, 256)), (3955, (-64, 320))]
)
@pytest.mark.parametrize("kinds", [2, 17, 34])
def test_each_layout_lands_in_the_right_cells(tmp_path, version, span, kinds):
    states = np.random.default_rng(0).choice(STATES[:kinds], CUBE)
    sections = [
        section(-5, sky=0),
        section(3, states, version=version),
        section(4, "stone", version=version),
    ]
    write_region(tmp_path / "region", {(-1, 34): chunk(-1, 34, sections, version)})
    (tmp_path / "region" / "r.5.5.mca").touch()
    world = World.open(tmp_path)
    assert world.bounds == ((-16, span[0], 544), (0, span[1], 560))
    np.testing.assert_array_equal(states_in(world, (-16, 48, 544), (0, 64, 560)), states)
    assert (states_in(world, (-16, 64, 544), (0, 80, 560)) == "stone").all()


@pytest.mark.parametrize("compression", [1, 2, 3, 4])
@pytest.mark.parametrize("external", [False, True])
def test_each_compression(tmp_path, compression, external):
    region = write_region(
        tmp_path, {(2, 3): chunk(2, 3, [section(0, "stone")])}, compression, external
    )
    assert World.open(region).block_counts()[1] == 16**3


def test_bare_names_and_the_newest_palette_keys(tmp_path):
    tags = section(0, np.resize(["air", "stone"], CUBE))
    slab = {
        "id": nbtlib.String("minecraft:oak_slab"),
        "properties": nbtlib.Compound(type=nbtlib.String("top")),
    }
    tags["block_states"]["palette"] = nbtlib.List[nbtlib.Compound](
        [{"": nbtlib.String("torch")}, slab]
    )
    world = World.open(write_region(tmp_path, {(0, 0): chunk(0, 0, [tags], version=5023)}))
    assert states_in(world, (0, 0, 0), (1, 1, 2)).ravel().tolist() == [
        "torch",
        "oak_slab[type=top]",
    ]


def test_unfinished_chunks_are_not_loaded(tmp_path):
    statuses = ["minecraft:full", "minecraft:features", "full"]
    chunks = {
        (x, 0): chunk(x, 0, [section(0, "cave_air")], status=status)
        for x, status in enumerate(statuses)
    }
    world = World.open(write_region(tmp_path, chunks))
    assert world.loaded((0, 0, 0), (48, 1, 1)).ravel()[::16].tolist() == [True, False, True]
    assert len(world.blocks) == 1


def test_a_renamed_region_opens_where_its_chunks_say(tmp_path):
    path = write_region(tmp_path, {(70, 0): chunk(70, 0)}).rename(tmp_path / "backup.mca")
    assert World.open(path, box=((1125, 0, 0), (2000, 9, 9))).bounds == ((1125, 0, 0), (1136, 9, 9))


def test_sky_light_that_the_game_left_out(tmp_path):
    levels = np.random.default_rng(0).integers(16, size=CUBE)
    sections = [section(-4, "stone"), section(2, sky=levels, block=levels.T)]
    world = World.open(write_region(tmp_path, {(0, 0): chunk(0, 0, sections)}))
    light = world.light((0, -64, 0), (16, 64, 16))
    sky = light >> 12
    assert not sky[:, :32].any()  # in or beside blocks
    np.testing.assert_array_equal(sky[:, 32:96], np.repeat(levels[:, :1], 64, axis=1))
    np.testing.assert_array_equal(light[:, 96:112], levels << 12 | levels.T * 0x111)
    assert (sky[:, 112:] == 15).all()


def test_stored_light_is_never_an_input(tmp_path):
    stale = {(x, z): chunk(x, z, [section(1, "air", block=9)]) for x in (0, 1) for z in (0, 1)}
    world = World.open(write_region(tmp_path, stale))
    report = world.check_light()
    assert not (world.light(*world.bounds) & 0xFFF).any()
    assert report.differing_on_rim == {(x, 1, z): 4096 for x in (0, 1) for z in (0, 1)}


@pytest.mark.parametrize("dimension", ["DIM-1", "DIM1", "dimensions/minecraft/the_nether"])
def test_other_dimensions_have_no_sky(tmp_path, dimension):
    write_region(tmp_path / dimension / "region", {(0, 0): chunk(0, 0, lowest=0)})
    world = World.open(tmp_path / dimension)
    assert (world.rules.sky, world.bounds.high[1]) == (Sky.NONE, 256)
    assert len(world.check_light().matching) == 16


def test_a_cut_floor_or_top_is_rim(tmp_path):
    chunks = {(x, z): chunk(x, z, [section(2, block=1)]) for x in range(3) for z in range(3)}
    region = write_region(tmp_path, chunks)
    assert list(World.open(region).check_light().differing) == [(1, 2, 1)]
    for bottom, top in ((32, 320), (-64, 200)):
        report = World.open(region, box=((0, bottom, 0), (48, top, 48))).check_light()
        assert (report.differing, len(report.differing_on_rim)) == ({}, 9)


def test_a_table_defines_and_overrides_blocks(tmp_path):
    states = np.resize(["mod:lamp[on=true]", "mod:lamp[on=false]", "glass", "air"], CUBE)
    region = write_region(tmp_path, {(0, 0): chunk(0, 0, [section(0, states)])})
    rows = {
        "mod:lamp": {},
        "mod:lamp[on=true]": {"light": [15, 3, 0]},
        "minecraft:glass": {"opacity": "Solid"},
    }
    (tmp_path / "table.json").write_text(json.dumps({"blocks": rows}))
    world = World.open(region, tmp_path / "table.json")
    on, off, glass = (world.blocks[i] for i in world.block_ids((0, 0, 0), (1, 1, 3)).ravel())
    assert (on.light, off.light, glass.opacity) == ((15, 3, 0), (0, 0, 0), Opacity.SOLID)


def with_words(words):
    tags = section(2, np.resize(["air", "stone"], CUBE))
    tags["block_states"]["data"] = nbtlib.LongArray(words)
    return chunk(1, 2, [tags])


def beside_a_sound_chunk(folder, data, compression=2):
    path = write_region(folder, {(0, 0): chunk(0, 0), (1, 2): data}, min(compression, 4))
    if compression > 4:
        stored = bytearray(path.read_bytes())
        stored[3 * 4096 + 4] = compression
        path.write_bytes(stored)
    return path


def opens_without_it(path, message, **options):
    with pytest.warns(DamageWarning, match=rf"r\.0\.0\.mca: chunk \(1, 2\): .*{message}.*left out"):
        return World.open(path, **options).bounds == ((0, -64, 0), (16, 320, 16))


@pytest.mark.parametrize(
    ("data", "compression", "message"),
    [
        (chunk(1, 2)[:-9], 2, "its NBT is cut short"),
        (chunk(1, 2), 9, "compression type 9 does not exist"),
        (chunk(1, 2).replace(b"Status", b"Statue"), 2, "Status is missing"),
        (b"\x0a\0\0" * 100_000, 2, "its NBT is nested too deeply"),
        (with_words([7] * 256), 2, "section 2: a cell holds id 7, outside its palette of 2"),
        (with_words([0] * 100), 2, "section 2: it has 100 words of indices"),
    ],
    ids=range(6),
)
def test_a_chunk_that_the_game_would_discard_is_absent(tmp_path, data, compression, message):
    assert opens_without_it(beside_a_sound_chunk(tmp_path, data, compression), message)


@pytest.mark.parametrize(
    ("entry", "message"), [(0x401, "points at zeros"), (0x101, "header"), (0x9901, "cut short")]
)
def test_a_bad_slot_costs_only_its_chunk(tmp_path, entry, message):
    path = beside_a_sound_chunk(tmp_path, chunk(1, 2))
    stored = bytearray(path.read_bytes() + bytes(4096))
    struct.pack_into(">I", stored, 4 * 65, entry)
    path.write_bytes(stored)
    assert opens_without_it(path, message)


@pytest.mark.parametrize(
    ("data", "compression", "message"),
    [
        (chunk(1, 2), 127, "compression type 127 is not supported"),
        (bytes(33 << 20), 2, "it inflates past the limit of 32 MiB"),
        (bytes(33 << 20), 4, "it inflates past the limit of 32 MiB"),
        (b"\x0a\0\0\x09\0\x08sections\x0a\x7f\0\0\0", 2, "its NBT lists more than"),
    ],
    ids=range(4),
)
def test_a_chunk_that_the_game_may_read_is_skipped_only_if_asked(
    tmp_path, data, compression, message
):
    path = beside_a_sound_chunk(tmp_path, data, compression)
    with pytest.raises(FormatError, match=rf"chunk \(1, 2\): .*{message}.*--skip-damaged"):
        World.open(path)
    assert opens_without_it(path, message, skip_damaged=True)


@pytest.mark.parametrize("length", [100, 8192, 8230])
def test_a_truncated_region_with_nothing_left_is_named(tmp_path, length):
    path = write_region(tmp_path, {(0, 0): chunk(0, 0)})
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(FormatError, match=r"r\.0\.0\.mca: .*the file is cut short"):
        World.open(path)


@pytest.mark.parametrize("claimed", [(0, 0), (2**30, 5)])
def test_a_renamed_region_lies_where_its_name_says(tmp_path, claimed):
    path = write_region(tmp_path, {(0, 0): chunk(*claimed, [section(0, "stone")])})
    with pytest.warns(DamageWarning, match=r"r\.2\.0\.mca: .*placed by their slots"):
        world = World.open(path.rename(tmp_path / "r.2.0.mca"))
    assert world.raycast((1024.5, 99, 0.5), (0, -1, 0)).cell.tolist() == [1024, 15, 0]


def test_a_value_that_the_game_does_not_know_gets_the_default(tmp_path):
    states = [section(0, "oak_slab[type=sideways,waterlogged=true]")]
    with pytest.warns(DamageWarning, match="sideways.*gets the default"):
        world = World.open(write_region(tmp_path, {(0, 0): chunk(0, 0, states)}))
    assert (str(world.blocks[1]), world.blocks[1].fluid) == ("oak_slab[waterlogged=true]", "water")


@pytest.mark.parametrize(
    ("target", "is_read"),
    [("minecraft:spawn", True), ("heightmaps", True), ("minecraft:features", False)],
)
def test_a_chunk_that_awaits_its_upgrade_is_read_from_zero_up(tmp_path, target, is_read):
    upgraded = chunk(1, 0, [section(0, "stone")], status="empty", **retrogen(target))
    world = World.open(write_region(tmp_path, {(0, 0): chunk(0, 0), (1, 0): upgraded}))
    assert world.loaded((16, -1, 0), (17, 1, 1)).ravel().tolist() == [False, is_read]
    assert (world.raycast((20, 99, 5), (0, -1, 0)).point[1] == 16) == is_read
    assert not any(x == 1 for x, _, _ in world.check_light().matching)


@pytest.mark.parametrize(("lowest", "count"), [(0, 8), (-2, 3), (-8, 40)])
def test_the_sections_that_a_chunk_lists_give_its_height(tmp_path, lowest, count):
    sections = [section(y, "air" if y else "stone") for y in range(lowest, lowest + count)]
    world = World.open(write_region(tmp_path, {(0, 0): chunk(0, 0, sections, 3463, lowest=lowest)}))
    assert (world.bounds.low[1], world.bounds.high[1]) == (16 * lowest, 16 * (lowest + count))


def test_chunks_from_before_1_13_mix_with_new_ones(tmp_path):
    codes = np.zeros((16, 32, 16, 2), int)  # a number and data for each cell
    codes[:, 0] = 1, 1
    codes[1, 15:17, 0] = (64, 1 + 4), (64, 8)  # a door, across two sections
    codes[2, 1:3, 0] = (175, 0), (175, 10)
    codes[3:7, 1, 0] = (53, 2), (44, 8), (132, 2), (300, 5)
    chunks = {(0, 0): numbered_chunk(0, 0, codes), (1, 0): chunk(1, 0, [section(0, "stone")])}
    with pytest.warns(UnknownBlocksWarning, match=r"legacy:300 \(1 cell\)"):
        world = World.open(write_region(tmp_path, chunks))
    found = states_in(world, (0, 0, 0), (17, 32, 1))[..., 0]
    assert (found[0, 0], found[16, 0]) == ("granite", "stone")
    door = "oak_door[facing=south,half={},hinge=left,open=true,powered=false]"
    assert found[1, 15:17].tolist() == [door.format("lower"), door.format("upper")]
    assert found[2, 1:3].tolist() == ["sunflower[half=lower]", "sunflower[half=upper]"]
    assert found[3, 1] == "oak_stairs[facing=south,half=bottom,shape=straight]"
    assert found[4, 1] == "smooth_stone_slab[type=top]"
    assert found[5, 1].startswith("tripwire[") and found[6, 1] == "legacy:300[data=5]"


def test_a_real_world_of_1_12(data):
    world = World.open(data / "minecraft-more" / "1.12.2")
    assert (world.block_counts()[1:].sum(), world.unknown_blocks) == (48_628, {})


def test_a_row_can_make_a_block_like_one_of_the_games(tmp_path):
    names = ["mod:step[half=top,facing=east]", "mod:candle[lit=true]", "mod:moon_slab[type=top]"]
    states = np.resize([*names, "oak_stairs[half=top,facing=east]"], CUBE)
    region = write_region(tmp_path, {(0, 0): chunk(0, 0, [section(0, states)])})
    rows = {
        "mod:step": {"like": "minecraft:oak_stairs", "light": [1, 2, 3]},
        "mod:candle": {"like": "candle[candles=2]"},
    }
    (tmp_path / "table.json").write_text(json.dumps({"blocks": rows}))
    with pytest.warns(
        UnknownBlocksWarning, match="no definition for mod:moon_slab [^,]*,024 cells.;"
    ):
        world = World.open(region, tmp_path / "table.json")
    step, candle, slab, stairs = (
        world.blocks[i] for i in world.block_ids((0, 0, 0), (1, 1, 4)).flat
    )
    assert (step.name, step.light, candle.light) == ("mod:step", (1, 2, 3), (6, 6, 6))
    assert (step.shape, step.occlusion, step.opacity) == (
        stairs.shape,
        stairs.occlusion,
        stairs.opacity,
    )
    assert (slab.occlusion, slab.opacity) == (((0, 8, 0, 16, 16, 16),), Opacity.TRANSPARENT)

    (tmp_path / "table.json").write_text(json.dumps({"blocks": {"mod:step": {"like": "oak_step"}}}))
    with pytest.raises(FormatError, match="mod:step: it is like oak_step, which is not one of"):
        World.open(region, tmp_path / "table.json")


def test_nbt_of_every_type_reads_as_nbtlib_wrote_it():
    tags = nbtlib.parse_nbt(
        '{a:-1b,b:2s,c:3,d:-4L,e:0.5f,f:0.25d,g:"é",h:[[1],[]],i:{j:[I;1,-2]},k:[B;1b],l:[L;5L]}'
    )
    buffer = io.BytesIO()
    nbtlib.File(tags).write(buffer)
    np.testing.assert_equal(read_tree(buffer.getvalue()), tags.unpack())
