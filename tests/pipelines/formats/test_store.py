"""Our own store, read back by us and by zarr-python."""

import json
import os
import shutil
from pathlib import Path

import nbtlib
import numpy as np
import pytest
import zarr

from pipelines import (
    Block,
    DamageWarning,
    FormatError,
    LightingManager,
    LightRules,
    Opacity,
    Part,
    Shape,
    Sky,
    UnknownBlocksWarning,
    World,
    relight_world,
)
from pipelines.formats.zarr import swap, writer
from tests.builders import minecraft
from tests.builders.saves import write_regions
from tests.builders.worlds import BLOCKS, random_cells, world_of_parts, world_with_holes
from tests.reference.saves import files_in

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="module")
def world():
    """It lies across the borders of shards and of regions."""
    lit = world_with_holes(random_cells(0, (90, 70, 60), holes=True), (-50, -21, 490))
    lit.relight()
    return lit


@pytest.fixture
def store(world, tmp_path):
    world.save(tmp_path / "store")
    return tmp_path / "store"


def assert_same(found, expected, box=None):
    assert (found.bounds, found.blocks, found.rules) == (
        expected.bounds,
        expected.blocks,
        expected.rules,
    )
    for read in (World.block_ids, World.loaded, World.light):
        np.testing.assert_array_equal(
            *(read(each, *(box or found.bounds)) for each in (found, expected))
        )


def test_a_world_comes_back_whole_or_in_part(world, store):
    opened = World.open(store)
    assert_same(opened, world)
    assert (opened.format, opened.check_light().counts()["matching"]) == (
        "voxjax",
        len(world._state.store.index.keys),
    )
    box = (-3, -9, 500), (20, 11, 530)
    part = World.open(store, box=box)
    assert part.bounds == box
    np.testing.assert_array_equal(
        part.light(*world.bounds), world.light(*world.bounds) * part.loaded(*world.bounds)
    )


def test_zarr_python_reads_it(world, store):
    group = zarr.open_group(store, mode="r")
    described = group.attrs["voxjax"]
    box = described["origin"], described["bounds"][1]
    assert (group.metadata.zarr_format, described["format_version"]) == (3, 4)
    assert [row["name"] for row in described["blocks"]] == [block.name for block in BLOCKS]
    ids = np.where(world.loaded(*box), world.block_ids(*box), 65535)
    np.testing.assert_array_equal(group["blocks"][...], ids)
    np.testing.assert_array_equal(group["light"][...], world.light(*box))


def test_the_store_of_version_1_still_opens():
    """The fixture must never be written again. It was lit by `flood`, and its far cell edited."""
    with pytest.warns(UnknownBlocksWarning, match=r"mod:ore \(1 cell\)"):
        opened = World.open(FIXTURES / "store-v1")
    lamp = Block(
        "lamp",
        Opacity.TRANSPARENT,
        (15, 9, 2),
        colour=(250, 200, 90),
        rotation=5,
        filler=(-1, 0, 2),
    )
    slab = Block(
        "slab", Opacity.CUTOUT, properties={"type": "top"}, occlusion=((0, 8, 0, 16, 16, 16),)
    )
    water = Block("water", Opacity.TRANSPARENT, fluid="water", empty=True)
    assert opened.blocks == (
        Block("air", Opacity.TRANSPARENT, empty=True),
        lamp,
        slab,
        water,
        Block("mod:ore"),
    )
    assert opened.rules == LightRules((15, 2, 2, 3), (0, 0, 1, 0), Sky.NONE, "murky")
    assert opened.bounds == ((-2, -1, 7), (1_000_001, 0, 8))
    cells = [(x, -1, 7) for x in (-2, -1, 0, 1, 2, 3, 1_000_000)]
    row = (-2, -1, 7), (4, 0, 8)
    assert opened.block_ids(*row).ravel().tolist() == [1, 0, 3, 2, 0, 0]
    assert opened.loaded(*row).ravel().tolist() == [True] * 5 + [False]
    manager = LightingManager(opened)  # while there is one, reading the light leaves it stale
    assert opened.light_at(cells).tolist() == [0x29F, 0x06C, 0x039, 0x005, 0x003, 0, 0]
    info = manager.info()
    assert (info.calculation, info.queue_size, info.with_global_light) == ("flood", 1, 2)


def test_minecrafts_blocks_in_a_store_of_version_1_gain_their_shapes():
    states = ["air", "oak_slab[type=top]", "short_grass", "ladder[facing=west]", "water"]
    own = Block("stone_slab", properties={"type": "sideways"}), Block("oak_stairs")
    expected = World.from_array([[range(7)]], [*states, *own], rules="minecraft")
    assert_same(World.open(FIXTURES / "store-v1-minecraft"), expected)
    assert expected.blocks[1].shape == Shape("aabb", [(0, 0.5, 0, 1, 1, 1)])


def test_the_store_of_version_2_still_opens():
    sail = Part.of_mesh([[(0, 0, 0), (1, 0, 0), (0, 1, 0)]], np.eye(4) + np.eye(4, k=3) / 4)
    mast = Shape("obb", [sail, (0.4, 0, 0.4, 0.6, 2, 0.6)], "soft")
    opened = World.open(FIXTURES / "store-v2")
    assert opened.blocks[1:] == (
        Block("mast", shape=mast, rotation=1),
        Block("mast", shape=mast, rotation=1, filler=(0, 1, 0)),
        Block("fern", shape=Shape("wedge"), collides=False),
    )
    assert opened.block_ids(*opened.bounds).ravel().tolist() == [1, 2, 3]


def test_minecrafts_blocks_in_a_store_of_version_2_gain_their_true_shapes():
    states = [
        *("air", "oak_slab[type=top]", "short_grass", "ladder[facing=west]", "water"),
        *("oak_fence[east=true]", "red_carpet", "oak_stairs[shape=inner_left]", "flower_pot"),
        "cobblestone_wall[north=true]",
    ]
    own = Block("oak_door"), Block("torch", Opacity.TRANSPARENT, (14,) * 3, shape=Shape("wedge"))
    expected = World.from_array([[range(12)]], [*states, *own], rules="minecraft")
    assert_same(World.open(FIXTURES / "store-v2-minecraft"), expected)


@pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")
@pytest.mark.parametrize("release", ["09594eb", "812d395"])
@pytest.mark.parametrize("name", ["generated", "house", "map", "temple", "village"])
def test_real_stores_of_versions_2_and_3_open_whole(data, tmp_path, name, release):
    shutil.unpack_archive(data / "stores" / f"{release}.tar.gz", tmp_path, filter="data")
    opened, group = (
        World.open(tmp_path / f"{name}.zarr"),
        zarr.open_group(tmp_path / f"{name}.zarr"),
    )
    start = np.subtract(opened.bounds.low, group.attrs["voxjax"]["origin"])
    ids = group["blocks"][tuple(slice(part, None) for part in start.tolist())]
    np.testing.assert_array_equal(opened.block_ids(*opened.bounds), np.where(ids == 65535, 0, ids))
    assert opened.check_light().counts()["differing"] == 0
    if opened.rules.reads_block_states:
        fresh = World.from_array([[[0]]], [*map(str, opened.blocks)], rules="minecraft")
        assert opened.blocks == fresh.blocks


def test_the_store_of_version_3_still_opens():
    post = Shape("aabb", [(0.25, 0, 0.25, 0.75, 1.5, 0.75)])
    opened = World.open(FIXTURES / "store-v3")
    assert opened.blocks[1:] == (Block("post", collider=post), Block("oak_fence"))
    assert opened.block_ids(*opened.bounds).ravel().tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")
def test_the_store_of_version_4_still_opens(tmp_path):
    opened = World.open(FIXTURES / "store-v4")
    assert opened.blocks[opened.block_ids(*opened.bounds)[0, 0, 3]] == Block("Rock", is_corner=True)
    assert dict(opened.block_entities) == {
        (0, 0, 0): ("chest", {"Items": [{"Slot": 0, "id": "minecraft:apple", "count": 5}]}, 3955),
        (0, 0, 3): ("hytale", {"support": 15, "chance": 0.25}, 10),
    }
    opened.export(tmp_path / "a.schem", box=((0, 0, 0), (1, 1, 3)))
    root = nbtlib.load(tmp_path / "a.schem")
    assert list(root["Palette"])[root["BlockData"][1]] == "minecraft:structure_void"
    assert root["Entities"].unpack() == [{"Id": "minecraft:pig", "Pos": [7.5, 8, 11.5]}]
    assert list(root["Offset"]) == [7, 8, 9]
    assert (root["Metadata"]["Name"], root["Metadata"]["WEOffsetX"]) == ("Kist", -1)


def test_zarr_python_reads_the_payloads():
    group = zarr.open_group(FIXTURES / "store-v4", mode="r")
    assert set(group) == {"blocks", "light", "payloads", "unread"}
    rows = json.loads(str(group["payloads"][0, 0, 0]))
    assert [(row["cell"], row["type"]) for row in rows] == [
        ([0, 0, 0], "chest"),
        ([0, 0, 3], "hytale"),
    ]


@pytest.mark.parametrize("array", ["payloads", "unread"])
@pytest.mark.parametrize("fault", ["missing", "corrupt"])
def test_lost_payloads_are_noticed_on_opening(tmp_path, array, fault):
    path = (
        shutil.copytree(FIXTURES / "store-v4", tmp_path / "store") / array / "c" / "0" / "0" / "0"
    )
    path.unlink() if fault == "missing" else path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(FormatError, match=f"{array}/c/0/0/0: the file is {fault}"):
        World.open(tmp_path / "store")


def test_a_users_folder_in_an_older_store_is_not_replaced_by_the_payloads(tmp_path):
    store = shutil.copytree(FIXTURES / "store-v3", tmp_path / "store")
    (store / "payloads").mkdir()
    with pytest.raises(FileExistsError, match="move it away"):
        World.open(store).save(store)


def test_its_size_follows_the_content(tmp_path):
    far = world_of_parts({(-(10**9), 0, 5): [[[1]]], (10**9 - 1, 4000, -(10**9)): [[[2]]]})
    far.save(tmp_path / "far")
    assert sum(map(len, files_in(tmp_path / "far").values())) < 20_000
    assert_same(
        World.open(tmp_path / "far"), far, ((10**9 - 9, 3990, -(10**9)), (10**9, 4009, 9 - 10**9))
    )


def test_saving_again_replaces_the_world_and_keeps_other_files(store):
    (store / "notes.txt").write_text("mine")
    smaller = World.open(store, box=((0, 0, 490), (9, 9, 499)))
    smaller.save(store)
    assert_same(World.open(store), smaller)
    assert len(files_in(store)) == 8
    assert list(store.parent.iterdir()) == [store]


def test_a_failed_save_leaves_the_old_store(world, store, monkeypatch):
    before = files_in(store)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    for path in (store, store.with_name("new")):
        with pytest.raises(OSError, match=path.name):
            World.from_array([[[1]]], BLOCKS).save(path)
    assert (files_in(store), list(store.parent.iterdir())) == (before, [store])


@pytest.mark.parametrize("name", ["blocks", "light", "zarr.json"])
def test_a_swap_that_failed_is_finished_by_the_next_writer(store, monkeypatch, name):
    def move_into_place(temporary, path):
        if path.name == name:
            raise OSError("the disk has gone")
        temporary.replace(path)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="has gone"):
        patch.setattr(swap, "move_into_place", move_into_place)
        World.from_array([[[1]]], BLOCKS).save(store)
    with pytest.raises(ValueError, match="at least one loaded cell"):
        writer.write_store(store, lambda _: None)
    assert World.open(store).bounds == ((0, 0, 0), (1, 1, 1))
    assert len(files_in(store)) == 7


def test_a_store_in_the_working_folder_with_regions_in_it(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.save(".")
    minecraft.write_region(tmp_path / "region", {(0, 0): minecraft.chunk(0, 0)})
    assert relight_world(".", in_place=True).changed == 0
    assert_same(World.open("."), world)


def test_nothing_but_a_store_is_replaced(world, own_world, tmp_path):
    zarr.create_group(tmp_path / "theirs")
    before = files_in(tmp_path)
    for path in (own_world, own_world / "level.dat", tmp_path / "theirs"):
        with pytest.raises(
            (FileExistsError, FormatError), match=r"neither a store|not a world that"
        ):
            world.save(path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 5}, "its format version is 5.*upgrade voxjax"),
        (
            {"blocks": [{"name": "air", "opacity": "transparent"}]},
            "is outside the table of 1 blocks",
        ),
        ({"blocks": [{"name": "air", "opacity": "clear"}]}, "the opacity 'clear'"),
        ({"rules": None}, "rules is missing"),
        ({"calculation": "magic"}, "unknown calculation"),
        ({"shards": [[9, 9, 9]]}, "a shard outside its bounds"),
        ({"origin": [0, 0, 0]}, "its origin must be"),
        ({"bounds": [[-50, -21, 490], [99, 99, 599]]}, "blocks: it must be uint16 of shape"),
    ],
)
def test_bad_metadata_is_named(store, change, message):
    group = json.loads((store / "zarr.json").read_bytes())
    group["attributes"]["voxjax"] |= change
    (store / "zarr.json").write_text(json.dumps(group))
    with pytest.raises(FormatError, match=f"store.*{message}"):
        World.open(store)


@pytest.mark.parametrize("array", ["blocks", "light"])
@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_lost_or_damaged_shard_is_named(store, array, damage):
    shard = store / array / "c" / "1" / "1" / "1"
    data = shard.read_bytes()
    shard.write_bytes(
        data[:-9] if damage == "cut" else data[:99] + bytes([data[99] ^ 1]) + data[100:]
    )
    if damage == "missing":
        shard.unlink()
    with pytest.raises(FormatError, match=f"{array}/c/1/1/1: the shard is (missing|corrupt)"):
        World.open(store)


@pytest.mark.parametrize("box", [None, ((-20, 3, -40), (9, 30, 25))])
@pytest.mark.parametrize("game", ["minecraft", "hytale"])
def test_convert_writes_what_opening_and_saving_does(voxjax, request, game, box):
    path = request.getfixturevalue(f"{game}_world")
    table = list(path.glob("table.json"))
    options = (["--blocks", *table] if table else []) + (["--box", *box[0], *box[1]] if box else [])
    assert voxjax("convert", path, "--out", "converted", *options).status == 0
    original = World.open(path, table, box=box)
    original.save("saved")
    assert_same(World.open("converted"), original)
    assert files_in(Path("converted")) == files_in(Path("saved"))


def test_convert_infers_sky_light_across_regions(voxjax, tmp_path):
    chunks = {
        (0, 0): minecraft.chunk(0, 0, [minecraft.section(5, sky=9)]),
        (-1, 0): minecraft.chunk(-1, 0, [minecraft.section(0, "stone")]),
    }
    write_regions(minecraft, tmp_path / "w", chunks)
    voxjax("convert", "w", "--out", "store")
    assert World.open("store").light_at([(3, 40, 3), (3, 20, 3)]).tolist() == [0x9000, 0]


def test_a_real_world_keeps_its_blocks_and_stored_light(voxjax, data):
    path = data / "hytale" / "regions" / "mannco"
    voxjax("convert", path, "--out", "store", "--blocks", path / "light-table.json")
    assert_same(
        World.open("store"),
        World.open(path, path / "light-table.json"),
        ((-99, 0, -99), (99, 320, 99)),
    )


@pytest.mark.parametrize("calculation", ["seamless", "flood"])
def test_a_store_is_relit_in_tiles_as_a_whole(tmp_path, calculation):
    parts = {
        (-50, 0, 490): random_cells(0, (90, 70, 60), holes=True),
        (64, 0, 512): np.zeros((32, 32, 32)),
    }
    whole = world_of_parts(parts | {(900, -40, 900): [[[1]]]})  # its floor counts for flood
    whole.save(tmp_path / "dark")
    shutil.copytree(tmp_path / "dark", tmp_path / "in place")
    relight_world(tmp_path / "dark", tmp_path / "lit", calculation=calculation, tile_size=32)
    relight_world(tmp_path / "in place", in_place=True, calculation=calculation)
    whole.relight(calculation)
    whole.save(tmp_path / "whole")
    assert (
        files_in(tmp_path / "lit")
        == files_in(tmp_path / "whole")
        == files_in(tmp_path / "in place")
    )
    assert relight_world(tmp_path / "lit", in_place=True, calculation=calculation).changed == 0


def test_a_damaged_shard_is_carried_over(store, tmp_path):
    (store / "blocks" / "c" / "1" / "1" / "1").write_bytes(b"damaged")
    with pytest.warns(DamageWarning, match="blocks/c/1/1/1: the shard is corrupt"):
        report = relight_world(store, tmp_path / "out")
    assert (report.lit, len(report.damaged)) == (7, 1)
    assert files_in(tmp_path / "out")["light/c/1/1/1"] == files_in(store)["light/c/1/1/1"]
