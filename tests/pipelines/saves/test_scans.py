"""The jobs that read a save tile by tile give what the whole world in memory gives."""

import csv
import os
import threading
import time

import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image

import voxjax as vx
from pipelines.saves.workers import run_on_workers
from tests.builders import minecraft, saves

BOX = ((-20, 5, -37), (21, 300, 9))


@pytest.fixture(scope="module", params=["minecraft", "hytale", "store", "build"])
def saved(request, minecraft_world, hytale_world, tmp_path_factory):
    """A world with some of its light right, its definitions, and a block that it has."""
    folder = tmp_path_factory.mktemp("saved")
    if request.param == "hytale":
        table = hytale_world / "table.json"
        vx.relight_world(hytale_world, folder / "lit", blocks=table, box=((-9, 0, -9), (9, 1, 9)))
        return folder / "lit", table, saves.HYTALE_NAMES[1]
    vx.relight_world(minecraft_world, folder / "lit", box=((-9, 0, -9), (9, 1, 9)))
    path = folder / {"minecraft": "lit", "store": "lit.zarr", "build": "lit.schem"}[request.param]
    world = vx.World.open(folder / "lit")
    if request.param == "store":
        world.relight()
        world.fill((-2, 9, -2), (2, 12, 2), "glowstone")
        world.save(path)
    elif request.param == "build":
        world.export(path, box=((-32, 0, -32), (32, 32, 32)))
    return path, None, "torch"


@pytest.mark.parametrize("box", [None, BOX])
def test_a_description(saved, box):
    path, blocks, name = saved
    world = vx.World.open(path, blocks, box=box)
    found = vx.describe_world(path, blocks=blocks, box=box)
    names = np.array([block.name for block in world.blocks])[world.block_ids(*world.bounds)]
    assert (found.format, found.bounds) == (world.format, world.bounds)
    assert found.states == len(world.blocks)
    assert found.loaded_cells == world.loaded(*world.bounds).sum()
    assert found.blocks[name] == np.sum(names == name) > 0


@pytest.mark.parametrize("box", [None, BOX])
def test_a_check(saved, box):
    path, blocks, _ = saved
    if path.suffix == ".schem":
        with pytest.raises(ValueError, match="no stored light"):
            vx.check_world(path)
        return
    whole = vx.World.open(path, blocks, box=box).check_light()
    found = vx.check_world(path, blocks=blocks, box=box)
    assert found.counts() == whole.counts() and whole.matching
    assert (found.differing, found.differences) == (whole.differing, whole.differences)
    assert sorted(found.outdated) == whole.outdated


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_found_cells(saved, tmp_path, suffix):
    path, blocks, name = saved
    world, out = vx.World.open(path, blocks, box=BOX), tmp_path / f"cells{suffix}"
    is_wanted = np.array([block.name == name for block in world.blocks])
    expected = np.argwhere(is_wanted[world.block_ids(*world.bounds)]) + world.bounds.low
    counts = vx.find_blocks(path, name, out, blocks=blocks, box=BOX[::-1])
    if suffix == ".csv":
        rows = list(csv.DictReader(out.read_text().splitlines()))
    else:
        rows = pyarrow.parquet.read_table(out).to_pylist()
    assert sorted([int(row[axis]) for axis in "xyz"] for row in rows) == expected.tolist()
    assert {row["block"] for row in rows} == {name} and counts == {name: len(expected)}


def test_a_found_name_stays_text(voxjax, tmp_path):
    chunk = minecraft.chunk(0, 0, [minecraft.section(0, "=mod:SUM(1,2)")])
    minecraft.write_region(tmp_path, {(0, 0): chunk})
    done = voxjax(
        "find", ".", "=mod:SUM(1,2)", "--out", "a.csv", "--box", 1, 1, 1, 0, 0, 0, "--json"
    )
    assert done.json["cells"] == 1
    assert (tmp_path / "a.csv").read_text() == 'x,y,z,block\n0,0,0,"\'=mod:SUM(1,2)"\n'


@pytest.mark.parametrize(
    ("wanted", "message"), [("torhc", "did you mean torch"), ("oak_slab[type=upper]", "upper")]
)
def test_a_misspelt_block_is_refused_and_the_file_stays(
    voxjax, minecraft_world, tmp_path, wanted, message
):
    (tmp_path / "a.csv").write_text("mine")
    done = voxjax("find", minecraft_world, wanted, "--out", "a.csv")
    assert done.status == 2 and message in done.err
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_workers_find_the_same_file(minecraft_world, tmp_path):
    for workers in (1, 2):
        vx.find_blocks(minecraft_world, "torch", tmp_path / f"{workers}.csv", workers=workers)
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "2.csv").read_bytes()


def test_damage_stops_a_scan_unless_it_is_skipped(own_world):
    (own_world / "region" / "r.0.0.mca").write_bytes(b"short")
    with pytest.raises(vx.FormatError, match=r"r\.0\.0\.mca.*skip_damaged"):
        vx.describe_world(own_world)
    with pytest.warns(vx.DamageWarning, match=r"r\.0\.0\.mca") as caught:
        vx.check_world(own_world, skip_damaged=True)
    assert len(caught) == 1


def test_a_box_with_nothing_in_it(minecraft_world):
    for job in (vx.describe_world, vx.check_world, vx.map_world):
        with pytest.raises(vx.FormatError, match="no finished chunks"):
            job(minecraft_world, box=((100, 0, 100), (120, 9, 120)))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_threads_keep_the_order_and_run_few_tasks_ahead(monkeypatch):
    monkeypatch.delenv("VOXJAX_THREADS", raising=False)
    started, meeting = [], threading.Barrier(2, timeout=30)

    def task(number):
        started.append(number)
        if number < 2:
            meeting.wait()
        time.sleep(0.02 * (number == 0))
        return number

    results = run_on_workers([lambda n=n: task(n) for n in range(100)], None, None)
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    results.close()
    assert len(started) <= 12


class TestMaps:
    def test_dark_chunks_and_lamps_show(self, voxjax, meadow, tmp_path):
        def drawn(world, *options):
            assert voxjax("map", world, "--out", "map.png", *options).status == 0
            return np.array(Image.open(tmp_path / "map.png")).astype(int)

        vx.relight_world(meadow, tmp_path / "lit")
        dark, day, night = drawn(meadow), drawn("lit"), drawn("lit", "--night")
        assert day.shape == (16, 16, 3) and np.all(3 * dark.sum(-1) < day.sum(-1))
        assert day[2, 2].argmax() == 2 and day[4, 12].argmax() == 1, "the pond and the grass"
        assert night[0, 0].sum() < night[8, 5].sum() < night[8, 7].sum() < day[8, 7].sum()
        assert day[9, 8].sum() < day[12, 12].sum(), "the lamp's south side is in shade"

    def test_regions_leave_no_seam(self, saved, tmp_path):
        """The same cells are drawn where four tiles meet, and in the middle of one."""
        path, blocks, _ = saved
        world = vx.World.open(path, blocks, box=((-32, 0, -32), (32, 32, 32)))
        pictures = []
        for corner in (-32, 64):
            moved = vx.World.from_array(
                world.block_ids(*world.bounds), world.blocks, (corner, 0, corner), world.rules
            )
            moved.relight("seamless")
            moved.save(tmp_path / "moved.zarr")
            pictures.append(vx.map_world(tmp_path / "moved.zarr", night=True)[0].pixels)
        np.testing.assert_array_equal(*pictures)

    @pytest.mark.parametrize("scale", [1, 2, 5, 48, 200])
    def test_a_scale_and_missing_chunks(self, minecraft_world, scale):
        picture, box = vx.map_world(minecraft_world, scale=scale)
        assert (box.low[::2], box.high[::2]) == ((-48, -48), (48, 48))
        side, is_white = -(-96 // scale), (picture.pixels == 255).all(axis=-1)
        expected = np.zeros((96, 96), bool)
        expected[80:, 80:] = expected[48:64, :16] = True  # rows are z
        assert is_white.shape == (side, side)
        if scale <= 2:
            np.testing.assert_array_equal(is_white, expected[::scale, ::scale])
        assert not is_white[~expected[::scale, ::scale]].any()

    def test_too_large_a_map_is_refused_with_the_scale_that_fits(self, voxjax, tmp_path):
        for at in (0, 2000):
            chunk = minecraft.chunk(at, at, [minecraft.section(0, "stone")])
            minecraft.write_region(tmp_path, {(at, at): chunk})
        refused = voxjax("map", ".", "--out", "map.png")
        assert refused.status == 2 and "--scale 3 " in refused.err
        done = voxjax("map", ".", "--out", "map.png", "--scale", 64, "--json").json
        assert (done["width"], done["height"], done["x"]) == (501, 501, 0)
