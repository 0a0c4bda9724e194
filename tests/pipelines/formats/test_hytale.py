import json
import struct

import numpy as np
import pytest

from pipelines import FormatError, Opacity, UnknownBlocksWarning, World
from tests.builders.hytale import SECTION, chunk, section, write_region

pytestmark = pytest.mark.usefixtures("codecs")

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")


def names_in(world, low, high):
    return np.array([block.name for block in world.blocks])[world.block_ids(low, high)]


@pytest.mark.parametrize("kinds", [3, 200, 700])
def test_each_palette_type_lands_in_the_right_cells(tmp_path, kinds):
    names = np.array([f"Rock_{n}" for n in range(kinds)])[
        np.random.default_rng(0).integers(kinds, size=SECTION)
    ]
    write_region(tmp_path / "chunks", {(31, 2): chunk({4: section(names)})}, region=(-1, 3))
    world = World.open(tmp_path)
    assert world.bounds == ((-32, 0, 3136), (0, 320, 3168))
    np.testing.assert_array_equal(names_in(world, (-32, 128, 3136), (0, 160, 3168)), names)
    assert world.block_counts()[0] == 9 * 32**3


@pytest.mark.parametrize("kinds", [1, 600])
def test_a_state_is_a_block_with_its_fluid_rotation_and_filler(tmp_path, kinds):
    names, fluids = np.full(SECTION, "Empty", "U20"), np.full(SECTION, "Empty", "U20")
    rotation, filler = np.zeros(SECTION, int), np.zeros(SECTION, int)
    names[0, 0, :2], rotation[0, 0, :2], filler[0, 0, 1] = "Lamp", 22, 2 << 10 | 1 << 5 | 31
    fluids[0, 0, 1:3] = "Lava"
    names[1].flat[:kinds], rotation[1].flat[:kinds] = (
        [f"Rock_{n}" for n in range(kinds)],
        np.arange(kinds) % 64,
    )
    region = write_region(tmp_path, {(0, 0): chunk({0: section(names, fluids, rotation, filler)})})
    table = {
        "blocks": {"lamp": {"opacity": "Cutout", "light": [3, 12, 1]}},
        "fluids": {"Lava": {"light": [14, 9, 0]}},
    }
    (tmp_path / "table.json").write_text(json.dumps(table), encoding="utf-8-sig")

    world = World.open(region, tmp_path / "table.json")
    base, wet, lava, air = (world.blocks[i] for i in world.block_ids((0, 0, 0), (1, 1, 4)).ravel())
    assert (base.opacity, base.light, base.rotation, base.fluid) == (
        Opacity.CUTOUT,
        (3, 12, 1),
        22,
        None,
    )
    assert (wet.light, wet.filler, wet.fluid, wet.empty) == ((14, 12, 1), (-1, 2, 1), "Lava", False)
    assert (lava.opacity, lava.light, lava.empty, air.is_air) == (
        Opacity.TRANSPARENT,
        (14, 9, 0),
        True,
        True,
    )
    assert len(world.blocks) == 4 + kinds


def test_stored_light_and_heights(tmp_path):
    random = np.random.default_rng(0)
    light = np.full(SECTION, 0xF000, np.uint16)
    light[3:20, 5:9, 7:] = random.integers(1 << 16, size=(17, 4, 25))
    heights = random.integers(-1, 320, (32, 32))
    stored = section(local=light // 2, light=light, change_id=3, counter=3)
    world = World.open(write_region(tmp_path, {(1, 0): chunk({2: stored}, heights)}))
    box = (32, 64, 0), (64, 96, 32)
    np.testing.assert_array_equal(world.light(*box), light)
    np.testing.assert_array_equal(world.stored.local_light(*box), light // 2)
    np.testing.assert_array_equal(
        world.stored.heights((30, 0, 0), (64, 0, 32)), np.pad(heights, [(2, 0), (0, 0)])
    )


def test_the_check_tells_the_kinds_of_section_apart(tmp_path):
    day = np.full(SECTION, 0xF000)
    wrong = day.copy()
    wrong[1, 2, :5] = 0
    lit = {y: section(light=day, change_id=1, counter=1) for y in range(1, 10)}
    chunks = {(x, z): chunk(lit, -1) for x in range(3) for z in range(3)}
    differing = section(light=wrong, change_id=1, counter=1)
    chunks[1, 1] = chunk(
        lit | {1: differing, 5: differing, 7: section(light=day, change_id=1, counter=2)}
    )
    report = World.open(write_region(tmp_path, chunks)).check_light()
    assert (report.differing, report.differing_on_rim) == ({(1, 5, 1): 5}, {(1, 1, 1): 5})
    assert report.outdated == [(1, 7, 1)]
    assert report.never_lit == [(x, 0, z) for x in range(3) for z in range(3)]
    assert len(report.matching) == 78


def test_a_box_loads_just_its_cells_and_reads_no_other_chunk(tmp_path):
    stone = chunk({0: section("Rock_Stone"), 1: section("Rock_Stone")})
    write_region(tmp_path, {(0, 0): stone, (1, 0): stone, (5, 5): b"not a chunk"})
    (tmp_path / "9.9.region.bin").write_bytes(b"not a region")
    with pytest.warns(UnknownBlocksWarning, match=r"Rock_Stone \(2,720 cells\)"):
        world = World.open(tmp_path, box=((30, 30, -5), (40, 70, 8)))
    assert world.bounds == ((30, 30, 0), (40, 70, 8))
    with pytest.raises(FormatError, match="no finished chunks or other cells between"):
        World.open(tmp_path, box=((-9, 0, 0), (-1, 9, 9)))


def stray_id():
    stone = section("Rock_Stone", kind=2)
    data = bytearray(stone["Components"]["Block"]["Data"])
    data[100] = 77
    stone["Components"]["Block"]["Data"] = bytes(data)
    return stone


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (chunk(), {"version": 0}, "region version 0 is not supported"),
        (
            chunk(),
            {"declared_size": 2**31 - 1},
            r"chunk \(3, 4\): it inflates past the limit of 32 MiB",
        ),
        (bytes(50 << 20), {"declared_size": 1000}, "does not inflate to the 1,000 bytes"),
        (b"\x09\0\0\0junk", {}, r"chunk \(3, 4\): its BSON is corrupt"),
        (chunk({2: section(version=5)}), {}, "section 2: Block version 5 is not supported"),
        (chunk({1: stray_id()}), {}, "section 1: a cell holds id 77, which is not in its palette"),
        (
            chunk({0: {"Components": {"Fluid": {"Data": b"\1\0"}}}}),
            {},
            "section 0: the data is cut short",
        ),
    ],
    ids=range(7),
)
def test_damage_is_named(tmp_path, data, options, message):
    write_region(tmp_path, {(3, 4): data}, **options)
    with pytest.raises(FormatError, match=rf"0\.0\.region\.bin: .*{message}"):
        World.open(tmp_path)


@pytest.mark.parametrize("length", [0, 30, 2000, 4130, 4150])
def test_a_truncated_region_is_named(tmp_path, length):
    path = write_region(tmp_path, {(0, 0): chunk()})
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(FormatError, match=r"region\.bin: .*the file is cut short"):
        World.open(path)


@pytest.mark.parametrize("tree", [b"", b"\xff" * 9, struct.pack(">B9H", 0, *range(9))])
def test_a_corrupt_light_tree_is_named_when_it_is_read(tmp_path, tree):
    world = World.open(write_region(tmp_path, {(0, 1): chunk({2: section(light=tree)})}))
    with pytest.raises(
        FormatError, match=r"0\.0\.region\.bin: chunk \(0, 1\): section 2: its light tree"
    ):
        world.light(*world.bounds)


def test_paths_that_are_no_world(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        World.open(tmp_path / "absent")
    with pytest.raises(FormatError, match="not a world"):
        World.open(tmp_path)
    with pytest.raises(FormatError, match="only its name places a region"):
        World.open(write_region(tmp_path, {}).rename(tmp_path / "copy.region.bin"))
