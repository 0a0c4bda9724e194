"""A relight of a box, or of what was saved since a date."""

import datetime
import os
import struct

import numpy as np
import pytest

import voxjax as vx
from tests.builders import saves
from tests.reference.saves import files_in, hytale_blobs, minecraft_blobs


def rewritten(before, after):
    assert before.keys() == after.keys()
    return {place for place in before if before[place] != after[place]}


def test_a_minecraft_box(minecraft_world, tmp_path):
    vx.relight_world(minecraft_world, tmp_path / "whole")
    report = vx.relight_world(minecraft_world, tmp_path / "part", box=((3, 9, -3), (-2, 0, -18)))
    folders = minecraft_world, tmp_path / "whole", tmp_path / "part"
    before, whole, part = (minecraft_blobs(folder / "region") for folder in folders)
    reached = {(x, z) for x in (-1, 0, 1) for z in (-2, -1, 0)}  # 14 cells around the box
    assert rewritten(before, part) == reached and report.lit == len(reached)
    assert all(part[place] == whole[place] for place in reached)


def test_a_hytale_box(hytale_world, tmp_path):
    table = hytale_world / "table.json"
    vx.relight_world(hytale_world, tmp_path / "whole", blocks=table)
    vx.relight_world(hytale_world, tmp_path / "part", blocks=table, box=((0, 0, -18), (9, 9, -14)))
    folders = hytale_world, tmp_path / "whole", tmp_path / "part"
    before, whole, part = (hytale_blobs(folder / "chunks") for folder in folders)
    assert rewritten(before, part) == {(-1, -1), (0, -1)}
    assert all(part[place] == whole[place] for place in rewritten(before, part))


def test_a_box_lies_in_the_main_dimension(voxjax, tmp_path):
    world = saves.write_two_dimensions(tmp_path / "world")
    before = files_in(world)
    done = voxjax("relight", world, "--in-place", "--box", 0, 0, 0, 1, 1, 1, "--json")
    assert done.json["lit"] == 1
    assert rewritten(before, files_in(world)) == {"region/r.0.0.mca"}


@pytest.mark.parametrize("since", ["2026-03-31", datetime.date(2026, 3, 31), "2026-03-31T11:59"])
def test_since_a_date(own_world, since):
    with (own_world / "region" / "r.0.0.mca").open("r+b") as file:
        for slot, day in ((0, 31), (2, 30)):
            file.seek(4096 + 4 * slot)
            file.write(struct.pack(">I", int(datetime.datetime(2026, 3, day, 12).timestamp())))
    before = minecraft_blobs(own_world / "region")
    vx.relight_world(own_world, in_place=True, since=since)
    around = {(x, z) for x in (-1, 0, 1) for z in (-1, 0, 1)}
    assert rewritten(before, minecraft_blobs(own_world / "region")) == around


def test_a_date_that_is_none(voxjax, minecraft_world):
    done = voxjax("relight", minecraft_world, "--out", "out", "--since", "31/03/2026")
    assert done.status == 2 and "such as 2026-03-31" in done.err


@pytest.mark.parametrize("by_date", [False, True])
def test_a_part_of_a_store(tmp_path, by_date):
    world, store = vx.World.from_array(np.zeros((2048, 4, 4), int), ["air"]), tmp_path / "w.zarr"
    world.save(store)
    for shard in (store / "blocks").rglob("*"):
        if shard.is_file() and not shard.as_posix().endswith("/0/0/0"):
            os.utime(shard, (0, 0))
    part = {"since": "2000-01-01"} if by_date else {"box": ((0, 0, 0), (4, 4, 4))}
    vx.relight_world(store, in_place=True, **part)
    sky = vx.World.open(store).stored.light(*world.bounds) >> 12
    assert (sky[:18] == 15).all() and not sky[1024:].any()
