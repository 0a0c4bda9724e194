"""Rays cast region by region end as they do in the whole world, to the bit."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxcore import Hits
from pipelines import World
from pipelines.formats.rays import arrays
from pipelines.saves.raycast import job, numbering
from tests.builders import minecraft
from tests.builders.saves import write_regions
from tests.builders.worlds import random_cells, world_of_parts

MODES = [(), ("--through-unloaded",), ("--seal-diagonals", "--through-unloaded", "--stops", "both")]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(arrays, "_BATCH", 7000)
    monkeypatch.setattr(job, "_SMALL_WORLD", 0)


def rays_between(centres, count=20_000, seed=0):
    """Half are on the lattice, and so run along borders and through the corners of regions."""
    random = np.random.default_rng(seed)
    starts, ends = random.choice(centres, (2, count)) + random.normal(0, 30, (2, count, 3))
    rays = np.c_[starts, ends - starts, random.choice([np.inf, 40, 3000], count)]
    lattice = rays[::2]
    lattice[:, :3] = random.choice(centres, len(lattice)) + random.integers(
        -6, 7, (len(lattice), 3)
    )
    lattice[:, 3:6] = random.integers(-1, 2, (len(lattice), 3))
    lattice[~lattice[:, 3:6].any(axis=1), 3] = 1
    lattice[::3, 6] = random.integers(0, 6, len(lattice[::3]))
    return rays


def assert_same_hits(voxjax, path, world, rays, *options):
    np.save("rays.npy", rays)
    result = voxjax("raycast", path, "rays.npy", "--out", "hits.npz", "--json", *options).json
    whole = world.raycast(
        *(rays[:, :3], rays[:, 3:6], rays[:, 6]),
        stops=("blocks", "fluids") if "both" in options else None,
        through_unloaded="--through-unloaded" in options,
        seal_diagonals="--seal-diagonals" in options,
    )
    with np.load("hits.npz") as hits:
        for name in Hits._fields:
            np.testing.assert_array_equal(hits[name], getattr(whole, name), name)
        assert hits["names"].tolist() == result["names"]
    assert whole.hit.sum() > len(rays) // 20
    return result


@pytest.mark.parametrize("options", [*MODES, ("--box", -20, 3, -40, 9, 30, 25)])
def test_minecraft(voxjax, minecraft_world, options):
    box = (options[1:4], options[4:]) if "--box" in options else None
    world, rays = World.open(minecraft_world, box=box), rays_between([(0, 16, 0)])
    assert_same_hits(voxjax, minecraft_world, world, rays, *options)


def test_a_small_world_is_loaded_whole_only_if_rays_start_all_over_it(
    voxjax, own_world, monkeypatch
):
    monkeypatch.undo()
    monkeypatch.chdir(own_world)
    (own_world / "region" / "r.7.7.mca").unlink()
    rays = rays_between([(0, 16, 0)], 2000)
    assert assert_same_hits(voxjax, ".", World.open("."), rays)["regions_loaded"] == 4
    np.save("rays.npy", [[5, 99, 5, 0, -1, 0]])
    assert (
        voxjax("raycast", ".", "rays.npy", "--out", "hits.csv", "--json").json["regions_loaded"]
        == 1
    )


def test_ids_are_the_whole_worlds_though_rays_come_to_one_region(voxjax, tmp_path, monkeypatch):
    names = ["dirt", "stone", "sand", "clay"]
    chunks = {
        (32 * n, 0): minecraft.chunk(32 * n, 0, [minecraft.section(0, name)])
        for n, name in enumerate(names)
    }
    write_regions(minecraft, tmp_path / "w", chunks)
    rays = np.array([[1030, 99, 5, 0, -1, 0, np.inf]])
    result = assert_same_hits(voxjax, "w", World.open("w"), rays)
    assert (result["regions_loaded"], result["regions_read_for_ids"]) == (1, 2)
    monkeypatch.setattr(numbering, "_MOST_READ_FOR_IDS", 1)
    with warnings.catch_warnings(action="default"):
        outcome = voxjax("raycast", "w", "rays.npy", "--out", "hits.npy", "--json")
    assert "too large to number its blocks" in outcome.err
    assert outcome.json["names"][np.load("hits.npy")["block"][0]] == "sand"


def test_hytale_with_float32_rays(voxjax, hytale_world):
    table, rays = hytale_world / "table.json", rays_between([(0, 30, 0)]).astype(np.float32)
    assert_same_hits(voxjax, hytale_world, World.open(hytale_world, table), rays, "--blocks", table)


@pytest.mark.parametrize("options", MODES)
def test_a_far_flung_store_over_many_rounds(voxjax, tmp_path, monkeypatch, options):
    monkeypatch.setattr(job, "_WORTH_A_LOAD", 1)
    centres = [(0, 0, 0), (512, 0, 512), (1024, 0, 0), (-100_000, 0, 512)]
    parts = {
        tuple(np.subtract(centre, 20)): random_cells(seed, (40, 40, 40), holes=True)
        for seed, centre in enumerate(centres)
    }
    parts[0, 21, -3] = np.eye(6000, 6, -5990, int)[:, None]  # a corridor through a dozen regions
    parts[480, -8, 2048] = np.ones((32, 16, 32))  # with nothing beside its region's corner
    world = world_of_parts(parts)
    world.save(tmp_path / "store")
    rays = rays_between([*centres, (512, 0, 2048)])
    rays[:50] = [(x, 21.5, -2.5, 1, 0, 0, np.inf) for x in np.linspace(-9, 6100, 50)]
    assert_same_hits(voxjax, "store", World.open("store"), rays, *options)


def test_a_chunk_that_is_taller_than_the_outermost_ones(voxjax, tmp_path):
    def chunk(x, z):
        version = minecraft.MODERN if (x, z) == (0, 0) else 2586
        floor = minecraft.section(-1 if (x, z) == (0, 0) else 0, "stone", version=version)
        return minecraft.chunk(x, z, [floor], version)

    places = [(x, z) for x in range(-2, 3) for z in range(-2, 3)]
    write_regions(minecraft, tmp_path / "w", {place: chunk(*place) for place in places})
    assert_same_hits(voxjax, "w", World.open("w"), rays_between([(0, 0, 0)], 2000))


def test_regions_that_no_ray_comes_to_are_not_loaded(voxjax, tmp_path):
    wall = minecraft.chunk(1, 0, [minecraft.section(0, "stone")])
    minecraft.write_region(tmp_path / "w", {(0, 0): minecraft.chunk(0, 0), (1, 0): wall})
    (tmp_path / "w" / "r.3.0.mca").write_bytes(b"damaged")
    minecraft.write_region(tmp_path / "w", {(200, 0): minecraft.chunk(200, 0)})
    command = ("raycast", "w", "rays.csv", "--out", "hits.csv", "--through-unloaded", "--json")
    Path("rays.csv").write_text("ox,oy,oz,dx,dy,dz\n1,1,1,1,0,0\n")
    result = voxjax(*command).json
    assert (result["hit"], result["regions_loaded"]) == (1, 1)
    Path("rays.csv").write_text("ox,oy,oz,dx,dy,dz\n1,20,1,1,0,0\n")
    assert "r.3.0.mca: the file is cut short" in voxjax(*command).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hits.csv", "rays.csv", "w"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.memory
def test_memory_does_not_follow_the_number_of_rays(meadow, tmp_path):
    program = """
import contextlib, pathlib, sys
from pipelines.cli.app import main
from pipelines.saves.raycast import job
job._SMALL_WORLD = 0
for rays in sys.argv[2:]:
    with contextlib.suppress(SystemExit):
        main(["raycast", sys.argv[1], rays, "--out", "hits.npz"])
    status = pathlib.Path("/proc/self/status").read_text()
    print(status.split("VmHWM:")[1].split()[0], file=sys.stderr)
"""
    for name, count in (("few.npz", 1 << 19), ("many.npz", 1 << 21)):
        np.savez(tmp_path / name, origins=np.full((count, 3), 8.0), directions=(0, -1, 0))
    command = [sys.executable, "-c", program, meadow, "few.npz", "many.npz"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    few, many = map(int, done.stderr.split())
    assert "2,097,152" in done.stdout
    assert many - few < 50_000  # kB; the further rays and their hits take 120 MB


@pytest.mark.parametrize("small_world", [0, 1 << 30])
def test_segments_and_lines_of_sight_are_the_whole_worlds(
    voxjax, minecraft_world, monkeypatch, small_world
):
    monkeypatch.setattr(job, "_SMALL_WORLD", small_world)
    world, random = World.open(minecraft_world), np.random.default_rng(0)
    starts, ends = random.uniform(*world.bounds, (2, 9000, 3)) * (1, 0.1, 1)
    ends[::3], ends[1::9] = world.raycast(starts[::3], ends[::3] - starts[::3]).point, starts[1::9]
    np.savez("lines.npz", starts=starts, ends=ends)
    np.savetxt("lines.csv", np.c_[starts, ends], "%.17g", ",", header="ox,oy,oz,ex,ey,ez")

    assert (
        voxjax("raycast", minecraft_world, "lines.npz", "--segments", "--out", "h.npy").status == 0
    )
    whole, written = world.cast_segments(starts, ends), np.load("h.npy")
    for name in Hits._fields:
        np.testing.assert_array_equal(written[name], getattr(whole, name), name)

    seen = world.line_of_sight(starts, ends)
    assert 0.05 < seen.mean() < 0.95
    readers = {"npy": np.load, "npz": lambda path: dict(np.load(path))["visible"]}
    readers |= {
        "csv": lambda p: pd.read_csv(p).visible,
        "parquet": lambda p: pd.read_parquet(p).visible,
    }
    for suffix, read in readers.items():
        result = voxjax(
            "raycast", minecraft_world, "lines.csv", "--sight", "--out", f"s.{suffix}", "--json"
        )
        np.testing.assert_array_equal(read(f"s.{suffix}"), seen)
        assert result.json["visible"] == seen.sum()
    assert (
        "pass --segments" in voxjax("raycast", minecraft_world, "lines.csv", "--out", "h.npy").err
    )
