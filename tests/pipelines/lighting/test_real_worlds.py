"""Our light against the light that the games themselves stored."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

import jaxcore
from jaxcore import Sections, Skyline
from jaxcore.sections import expand
from pipelines import World
from pipelines.device.arrays import padded
from pipelines.lighting import calculations
from pipelines.lighting.batches import make_batch, tiles
from pipelines.voxels.boxes import section_box

HYTALE_WORLDS = ["mannco", "forgotten-temple", "survival", "into-the-heart"]
MINECRAFT_WORLDS = [
    "1.14.4",
    "1.16.5-village",
    "1.17.1-starlight",
    "1.18-ocean",
    "1.19.4",
    "1.20.6",
    "1.21.1",
]


def open_hytale(data, name):
    folder = data / "hytale" / "regions" / name
    expected = json.loads((folder / "expected.json").read_bytes())
    return World.open(folder, blocks=folder / "light-table.json"), expected


def checked_sections(stored):
    chunks = {(x, z) for x, _, z in stored._local}

    def is_surrounded(x, _, z):
        return set(itertools.product((x - 1, x, x + 1), (z - 1, z, z + 1))) <= chunks

    return (
        {
            key
            for key, f in stored._local.items()
            if f.change_id == f.counter and (f.tree or f.counter)
        },
        {
            key
            for key, f in stored._global.items()
            if f.change_id == f.counter and f.tree and is_surrounded(*key)
        },
    )


def replay(world, backend):
    """Runs each phase on the server's own inputs, and returns the sections that then differ."""
    index, stored = world._state.store.index, world.stored
    checked = checked_sections(stored)
    keys = list(map(tuple, index.keys.tolist()))
    differing = ([], [])
    wanted = np.array([key in checked[0] or key in checked[1] for key in keys])
    for tile, _ in tiles(index, wanted, 256):
        members = np.r_[tile, np.setdiff1d(index.neighbours[tile], np.r_[tile, -1])]
        batch = make_batch(index, members, world._state.store.cells)
        size, boxes = len(batch.keys), [section_box(keys[member]) for member in members]
        places = np.arange(size, dtype=np.int32)
        skyline = Skyline(padded(np.int32([stored.heights(*box) for box in boxes]), size), places)
        local = Sections(
            places, padded(np.array([stored.local_light(*box) for box in boxes]), size)
        )
        phases = (
            (
                jaxcore.local_light(batch, world._state.palette.light_table, skyline, backend),
                stored.local_light,
            ),
            (
                jaxcore.global_light(batch, world._state.palette.light_table, local, backend),
                stored.light,
            ),
        )
        for (light, theirs), to_check, found in zip(phases, checked, differing, strict=True):
            for member, box, ours in zip(tile, boxes, np.asarray(expand(light)), strict=False):
                if keys[member] in to_check and not np.array_equal(ours, theirs(*box)):
                    found.append(list(keys[member]))
    return [len(sections) for sections in checked], *differing


def assert_replay_matches(world, expected, backend):
    assert replay(world, backend) == (
        [expected["local_sections_checked"], expected["global_sections_checked"]],
        expected["local_mismatch"],
        expected["global_mismatch"],
    )


@pytest.mark.parametrize("name", HYTALE_WORLDS)
def test_hytale_blocks_and_both_phases(data, name):
    world, expected = open_hytale(data, name)
    counts = dict.fromkeys((block.name for block in world.blocks), 0)
    for block, count in zip(world.blocks, world.block_counts().tolist(), strict=True):
        counts[block.name] += count
    assert world.stored._chunk_count() == expected["chunks"]
    assert sum(counts.values()) - counts["Empty"] == expected["non_empty_cells"]
    assert counts.items() >= expected["most_common"].items()
    assert_replay_matches(world, expected, None)


def test_hytale_phases_on_each_back_end(data, backend):
    assert_replay_matches(*open_hytale(data, "mannco"), backend)


def test_relight_runs_the_phase_kernels(data, monkeypatch):
    calls, run = [], calculations._run
    monkeypatch.setattr(
        calculations, "_run", lambda k, *a, **o: calls.append(k.name) or run(k, *a, **o)
    )
    world, _ = open_hytale(data, "forgotten-temple")
    report = world.check_light()
    assert set(calls) == {"local_light", "global_light"}
    assert len(report.matching) > 600  # the rest lie beside sections that the server never lit


def differing_chunks(data, name, backend):
    described = json.loads((data / "minecraft" / "expected.json").read_bytes())
    ((path, expected),) = [
        (path, row) for path, row in described.items() if path.startswith(name + "/")
    ]
    (first_x, last_x), (first_z, last_z), (bottom, top) = (
        expected[key] for key in ("chunks_x", "chunks_z", "y")
    )
    low, high = np.array(
        [(first_x * 16, bottom, first_z * 16), (last_x * 16 + 16, top + 1, last_z * 16 + 16)]
    )
    world = World.open(data / "minecraft" / path, box=(low, high))
    assert world.bounds == (tuple(low), tuple(high))
    assert world.block_counts()[1:].sum() == expected["non_air_cells"]

    inner = low + np.array([16, 0, 16]), high - (16, 0, 16)
    stored = world.light(*inner)
    world.relight(backend=backend)
    ours = world.light(*inner)
    for channel, shift in (("block", 0), ("sky", 12)):
        theirs, mine = stored >> shift & 15, ours >> shift & 15
        chunks = np.unique(np.argwhere(theirs != mine)[:, ::2] // 16, axis=0) + np.array(
            [first_x + 1, first_z + 1]
        )
        found = {
            "stored_sum": theirs.sum(),
            "computed_sum": mine.sum(),
            "differing_cells": np.count_nonzero(theirs != mine),
            "differing_chunks": chunks.tolist(),
        }
        yield found, expected[channel]


@pytest.mark.parametrize("name", MINECRAFT_WORLDS)
def test_minecraft_inner_chunks(data, name):
    for found, expected in differing_chunks(data, name, None):
        assert found == expected


def test_minecraft_sealed_faces_on_each_back_end(data, backend):
    for found, expected in differing_chunks(data, "1.16.5-village", backend):
        assert found == expected


@pytest.mark.parametrize(("name", "chunks"), [("1.13.2", 75), ("1.21.11-unlit", 35)])
def test_minecraft_worlds_without_usable_light(data, name, chunks):
    world = World.open(data / "minecraft" / name)
    report = world.check_light()
    assert world.stored._chunk_count() == chunks
    assert not (report.matching or report.differing or report.differing_on_rim)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.memory
def test_survival_opens_and_relights_in_under_a_gigabyte(data):
    program = """
import pathlib, sys
from pipelines import World
World.open(sys.argv[1], blocks=sys.argv[1] + "/light-table.json").relight()
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    command = [sys.executable, "-c", program, str(data / "hytale" / "regions" / "survival")]
    assert int(subprocess.check_output(command)) * 1024 < 10**9
