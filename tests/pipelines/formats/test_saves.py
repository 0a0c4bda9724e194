"""Whole saves: which folders open, and what their dimensions' types say."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pipelines import DamageWarning, FormatError, Sky, World, relight_world
from tests.builders import hytale
from tests.builders.minecraft import chunk, section, write_dat, write_region

NEW_OVERWORLD = "dimensions/minecraft/overworld/region"


def write_flat(folder, name="stone", version=3955, lit=False, **light):
    sections = [section(0, name, version=version, **light)]
    return write_region(folder, {(0, 0): chunk(0, 0, sections, version, lit=lit, lowest=0)})


def write_level(save, version=3955, dimensions="", packs=""):
    settings = f"WorldGenSettings: {{dimensions: {{{dimensions}}}}}, DataPacks: {{{packs}}}"
    write_dat(save / "level.dat", f"{{Data: {{DataVersion: {version}, {settings}}}}}")


def write_pack(path, files):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        for name, tree in files.items():
            archive.writestr(f"data/{name}.json", json.dumps(tree))
    if path.suffix != ".zip":
        shutil.unpack_archive(path.with_suffix(".zip"), path)
        path.with_suffix(".zip").unlink()


def sky_and_height(path):
    world = World.open(path)
    return world.rules.sky != Sky.NONE, world.bounds.low[1], world.bounds.high[1]


@pytest.mark.parametrize(("version", "live"), [(4790, "glass"), (None, "glass"), (3955, "stone")])
def test_the_folder_that_the_game_reads_wins(tmp_path, version, live):
    save = tmp_path / "save"
    folders = {"stone": "region", "glass": NEW_OVERWORLD}
    for name, folder in folders.items():
        write_flat(save / folder, name)
    if version:
        write_level(save, version)
    assert World.open(save).blocks[1].name == live
    report = relight_world(save, tmp_path / "out")
    (stale,) = (folder for name, folder in folders.items() if name != live)
    assert report.lit == 1
    assert report.passed_over == [
        f"{save / stale}: it is stale, since the game reads {folders[live]}"
    ]
    old, new = (each / stale / "r.0.0.mca" for each in (save, tmp_path / "out"))
    assert old.read_bytes() == new.read_bytes()


def test_a_servers_three_saves(voxjax, tmp_path):
    for name, folder in (("", "region"), ("_nether", "DIM-1/region"), ("_the_end", "DIM1/region")):
        write_flat(tmp_path / f"world{name}" / folder, version=4554)
        write_level(tmp_path / f"world{name}", 4554)
    assert sky_and_height(tmp_path / "world_nether") == (False, 0, 256)
    assert sky_and_height(tmp_path / "world_the_end") == (True, 0, 256)
    outcome = voxjax("relight", "world", "--out", "out")
    assert outcome.status == 0
    assert "world_nether: the server keeps it" in outcome.out and "world_the_end:" in outcome.out
    assert len(relight_world("world_nether", "nether").passed_over) == 2


def test_a_save_without_an_overworld_names_its_dimensions(tmp_path):
    write_flat(tmp_path / "DIM-1" / "region")
    write_flat(tmp_path / "dimensions" / "pack" / "moon" / "region")
    with pytest.raises(FormatError, match="give one of its folders DIM-1, dimensions/pack/moon"):
        World.open(tmp_path)


@pytest.mark.parametrize(
    ("kind", "version", "expected"),
    [
        ('"minecraft:overworld"', 3955, (True, -64, 320)),
        ('"minecraft:overworld_caves"', 2730, (True, 0, 256)),
        ('"minecraft:the_nether"', 3955, (False, 0, 256)),
        ('"minecraft:the_end"', 4440, (False, 0, 256)),
        ('"minecraft:the_end"', 4554, (True, 0, 256)),
        ("{has_skylight: 0b, min_y: -32, height: 96}", 2730, (False, -32, 64)),
        ("{has_skylight: 1b, min_y: -32, height: 96}", 2586, (True, 0, 256)),
    ],
)
def test_the_type_in_level_dat_and_the_chunks_version(tmp_path, kind, version, expected):
    write_flat(tmp_path / "dimensions" / "pack" / "moon" / "region", version=version)
    write_level(tmp_path, version, f'"pack:moon": {{type: {kind}}}')
    assert sky_and_height(tmp_path) == expected


@pytest.mark.parametrize("holder", [".", "dimensions/pack/moon"], ids=["vanilla", "Paper"])
def test_the_type_in_the_settings_file_of_26_1(tmp_path, holder):
    write_flat(tmp_path / "dimensions" / "pack" / "moon" / "region", version=4790)
    settings = '{data: {dimensions: {"pack:moon": {type: "minecraft:the_nether"}}}}'
    write_dat(tmp_path / holder / "data" / "minecraft" / "world_gen_settings.dat", settings)
    assert sky_and_height(tmp_path) == (False, 0, 256)


@pytest.mark.parametrize("suffix", ["", ".zip"])
@pytest.mark.parametrize(
    ("packs", "top"),
    [
        ('Enabled: ["vanilla", "file/a@", "file/b@"]', 48),
        ('Enabled: ["file/b@", "file/a@"]', 32),
        ('Enabled: ["file/a@"], Disabled: ["file/b@"]', 32),
        ('Enabled: ["file/b@"]', 32),  # the other is new, and so comes on top
    ],
)
def test_data_packs_in_the_games_order(tmp_path, suffix, packs, top):
    write_flat(tmp_path / "dimensions" / "pack" / "far" / "moon" / "region")
    write_level(tmp_path, 3955, '"pack:far/moon": {type: "overworld"}', packs.replace("@", suffix))
    for name, height in (("a", 48), ("b", 64)):
        kind = {"has_skylight": False, "min_y": -16, "height": height}
        files = {"pack/dimension/far/moon": {"type": "pack:low"}, "pack/dimension_type/low": kind}
        write_pack(tmp_path / "datapacks" / f"{name}{suffix}", files)
    (tmp_path / "datapacks" / "readme.txt").touch()
    assert sky_and_height(tmp_path) == (False, -16, top)


def test_a_pack_may_replace_a_built_in_type_and_must_be_sound(tmp_path):
    write_flat(tmp_path / "region")
    write_level(tmp_path, dimensions='"minecraft:overworld": {type: "minecraft:overworld"}')
    pack, name = tmp_path / "datapacks" / "tall.zip", "minecraft/dimension_type/overworld"
    write_pack(pack, {name: {"min_y": -128, "height": 1024}})
    assert sky_and_height(tmp_path) == (True, -128, 896)
    write_pack(pack, {name: {"min_y": 5}})
    with pytest.raises(FormatError, match=r"type minecraft:overworld: min_y 5 .*multiples of 16"):
        World.open(tmp_path)


@pytest.mark.parametrize(
    ("tags", "has_sky"),
    [
        ({"lit": True}, False),
        ({"lit": True, "sky": 3}, True),
        ({"lit": False}, True),
        ({"lit": True, "name": "air"}, True),
    ],
    ids=str,
)
def test_without_a_type_lit_chunks_tell_the_sky(tmp_path, tags, has_sky):
    assert sky_and_height(write_flat(tmp_path, **tags))[0] == has_sky


def test_a_hytale_world_in_a_database_is_named(tmp_path):
    worlds = tmp_path / "universe" / "worlds"
    hytale.write_region(worlds / "default" / "chunks", {(0, 0): hytale.chunk()})
    (worlds / "arena" / "db").mkdir(parents=True)
    (note,) = relight_world(tmp_path / "universe", tmp_path / "out").passed_over
    assert note.startswith(f"{worlds / 'arena'}: ") and "RocksDB" in note
    with pytest.raises(FormatError, match=r"arena: .*RocksDB"):
        World.open(worlds / "arena")


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        (["World.ZIP"], "unpack it"),
        (["world.tar.gz"], "unpack it"),
        (["world.mcworld"], "Bedrock.*convert it"),
        (["house.mcstructure"], "Bedrock.*convert it"),
        (["world/level.dat", "world/db/CURRENT"], "Bedrock.*convert it"),
        (["world/region/r.0.0.mcr"], "open it in a newer game"),
        (["level.dat"], "give the folder"),
    ],
)
def test_other_files_are_refused_with_what_to_do(tmp_path, files, advice):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    path = tmp_path / Path(files[0]).parts[0]
    for use in (World.open, lambda world: relight_world(world, tmp_path / "out")):
        with pytest.raises(FormatError, match=advice):
            use(path)


@pytest.mark.parametrize(
    "command",
    [
        ["info"],
        ["convert", "--out", "store"],
        ["relight", "--check"],
        ["raycast", "rays.npy", "--out", "hits.csv"],
        ["lighting", "info"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_can_skip_damage(voxjax, tmp_path, command):
    path = hytale.write_region(tmp_path, {(0, 0): hytale.chunk(), (1, 0): b"not a chunk"})
    np.save("rays.npy", [(5.0, 5, 5, 1, 0, 0)])
    words = 2 if command[0] == "lighting" else 1
    arguments = [*command[:words], path, *command[words:]]
    refused, skipped = voxjax(*arguments), voxjax(*arguments, "--skip-damaged")
    assert (refused.status, skipped.status) == (2, 3 if command[0] == "convert" else 0)
    assert "--skip-damaged" in refused.err
    assert skipped.err.count("warning") == 1 and "chunk (1, 0)" in skipped.err


def test_a_stores_damaged_shard_can_be_skipped(tmp_path):
    World.from_array(np.ones((300, 1, 1), int), ["air", "stone"]).save(tmp_path / "store")
    (tmp_path / "store" / "blocks" / "c" / "1" / "0" / "0").unlink()
    with pytest.warns(DamageWarning, match="the shard is missing; it is left out"):
        assert World.open(tmp_path / "store", skip_damaged=True).bounds.high == (256, 1, 1)


@pytest.mark.parametrize("path", ["../x.zarr", "./a b/é.zarr", "link/../x.zarr"])
def test_a_store_opens_from_anywhere(tmp_path, monkeypatch, path):
    (tmp_path / "here" / "a b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    Path("link").symlink_to(tmp_path / "here")
    World.from_array([[[1]]], ["air", "stone"]).save(path)
    assert World.open(path).block_counts().tolist() == [0, 1]


@pytest.mark.parametrize("name", ["back\\slash", os.fsdecode(b"caf\xe9")])
def test_a_store_is_not_saved_where_it_could_not_be_read(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(ValueError, match="rename that folder"):
        World.from_array([[[1]]], ["air", "stone"]).save(tmp_path / name / "x.zarr")
    assert list((tmp_path / name).iterdir()) == []
