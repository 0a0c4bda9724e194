import io
import json
import struct

import nbtlib
import numpy as np
import pytest

from pipelines import FormatError, Opacity, Sky, World
from pipelines.formats.minecraft.nbt import read_tags
from tests.builders.minecraft import chunk, section, write_region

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


@pytest.mark.parametrize(
    ("data", "compression", "message"),
    [
        (chunk(1, 2, version=1343), 2, "DataVersion 1343 is older than 1.13"),
        (chunk(1, 2), 127, "compression type 127 is not supported"),
        (bytes(33 << 20), 2, "it inflates past the limit of 32 MiB"),
        (bytes(33 << 20), 4, "it inflates past the limit of 32 MiB"),
        (chunk(1, 2)[:-9], 2, "its NBT is cut short"),
        (b"\x0a\0\0" * 100_000, 2, "its NBT is nested too deeply"),
        (b"\x0a\0\0\x09\0\0\x0a" + struct.pack(">I", 2**31), 2, "its NBT lists more than"),
        (with_words([7] * 256), 2, "section 2: a cell holds id 7, outside its palette of 2"),
        (with_words([0] * 100), 2, "section 2: it has 100 words of indices"),
        (chunk(2**30, 2), 2, "more than a billion blocks"),
        (chunk(0, 0), 2, r"its slot holds the chunk \(0, 0\) instead"),
    ],
    ids=range(11),
)
def test_damage_is_named(tmp_path, data, compression, message):
    with pytest.raises(FormatError, match=rf"r\.0\.0\.mca: chunk \(1, 2\): .*{message}"):
        World.open(write_region(tmp_path, {(1, 2): data}, compression))


@pytest.mark.parametrize("length", [100, 8192, 8230])
def test_a_truncated_region_is_named(tmp_path, length):
    path = write_region(tmp_path, {(0, 0): chunk(0, 0)})
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(FormatError, match=r"r\.0\.0\.mca: .*the file is cut short"):
        World.open(path)


def test_nbt_of_every_type_reads_as_nbtlib_wrote_it():
    tags = nbtlib.parse_nbt(
        '{a:-1b,b:2s,c:3,d:-4L,e:0.5f,f:0.25d,g:"é",h:[[1],[]],i:{j:[I;1,-2]},k:[B;1b],l:[L;5L]}'
    )
    buffer = io.BytesIO()
    nbtlib.File(tags).write(buffer)
    np.testing.assert_equal(read_tags(buffer.getvalue()).value(), tags.unpack())
