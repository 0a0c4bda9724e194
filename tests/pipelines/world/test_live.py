"""A world and its store among callbacks, threads, forks and other writers."""

import copy
import csv
import dataclasses
import os
import pickle
import shutil
import stat
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jaxcore
from pipelines import (
    MINECRAFT_RULES,
    Block,
    DarkLampWarning,
    LightingManager,
    LightRules,
    Opacity,
    Seamless,
    Sky,
    World,
    relight_world,
)
from pipelines.lighting import placement
from tests.builders.worlds import BLOCKS, LAMP, STONE, random_cells

DOWN = (0, -1, 0)


def room(fill=0):
    return World.from_array(np.full((40, 8, 8), fill), BLOCKS)


@pytest.mark.parametrize("call", ["relight", "save"])
@pytest.mark.parametrize(
    "edit", [lambda w: w.set_blocks((1, 1, 1), LAMP), lambda w: w.fill(*w.bounds, "new")]
)
def test_an_edit_from_a_progress_function_is_refused(call, edit, tmp_path):
    world = room()
    with pytest.raises(RuntimeError, match="cannot edit it"):
        getattr(world, call)(*[tmp_path / "s"] * (call == "save"), progress=lambda *_: edit(world))
    assert world.block_counts().tolist() == [40 * 64] + [0] * (len(BLOCKS) - 1)
    edit(world)


def test_a_store_has_one_writer_at_a_time(tmp_path, voxjax):
    store, refused = tmp_path / "store", []
    room().save(store)

    def write_too(*_):
        for write in (lambda: room(STONE).save(store), lambda: relight_world(store, in_place=True)):
            with pytest.raises(BlockingIOError, match="another run of voxjax"):
                write()
        refused.append(voxjax("lighting", "invalidate", store).status)

    relight_world(store, in_place=True, progress=write_too)
    room().save(store, progress=write_too)
    assert set(refused) == {2} and World.open(store).block_counts()[STONE] == 0


@pytest.mark.parametrize("moved", range(6))
def test_a_store_whose_writer_was_killed_in_the_swap_opens_as_the_new_one(tmp_path, moved):
    store = tmp_path / "store"
    room().save(store)
    room(STONE).save(store / ".voxjax-ready")
    ready = store / ".voxjax-ready"
    steps = [(store / "zarr.json").unlink]
    for name in ("blocks", "light"):
        steps += [
            lambda n=name: shutil.rmtree(store / n),
            lambda n=name: (ready / n).rename(store / n),
        ]
    for step in steps[:moved]:
        step()
    assert World.open(store).block_counts()[STONE] == 40 * 64
    assert sorted(path.name for path in store.iterdir()) == [
        "blocks",
        "light",
        "payloads",
        "unread",
        "zarr.json",
    ]


@pytest.mark.parametrize("out", ["S", "./S/", "link", "S/blocks/inner"])
def test_convert_does_not_eat_its_input(voxjax, tmp_path, out):
    room(STONE).save("S")
    (tmp_path / "link").symlink_to("S")
    outcome = voxjax("convert", "S", "--out", out, "--box", 0, 0, 0, 2, 2, 2)
    assert outcome.status == 2 and "its own source" in outcome.err
    assert World.open("S").bounds.high == (40, 8, 8)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
def test_a_copy_during_edits_is_sound(duplicate):
    world, done = room(), threading.Event()

    def edit():
        while not done.is_set():
            for block in (LAMP, STONE):
                world.fill((0, 0, 0), (70, 8, 8), block)
            world.unload((40, 0, 0), (70, 8, 8))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with LightingManager(world):
        editor = threading.Thread(target=edit)
        editor.start()
        try:
            copies = [duplicate(world) for _ in range(12)]
        finally:
            done.set()
            editor.join()
            sys.setswitchinterval(interval)
    for twin in copies:
        fresh = World.from_array(twin.block_ids(*twin.bounds), BLOCKS)
        fresh.relight()
        LightingManager(twin).wait()
        assert np.count_nonzero(twin.block_counts()) == 1
        assert_array_equal(twin.light(*twin.bounds), fresh.light(*twin.bounds))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_does_not_hang():
    program = """
import os, threading, numpy, voxjax as vx
started, released = threading.Event(), threading.Event()
class Slow(vx.Seamless):
    def global_light(self, batch, local):
        started.set(), released.wait()
        return super().global_light(batch, local)
world = vx.World.from_array(numpy.zeros((4, 4, 4), int), ["air", "stone"])
with vx.LightingManager(world, Slow()) as manager:
    started.wait()
    if os.fork() == 0:
        world.set_blocks((1, 1, 1), 1)
        try:
            manager.wait()
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait(), released.set()
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert b"cannot work in a forked process" in run.stdout


def test_the_hits_file_keeps_its_rights_its_link_and_one_row_for_each_ray(voxjax, tmp_path):
    World.from_array([[[1]]], ["air", "a\r=1+1"]).save("world")
    (tmp_path / "rays.csv").write_text("ox,oy,oz,dx,dy,dz\n0.5,3,0.5,0,-1,0\n")
    target, link = tmp_path / "private.csv", tmp_path / "hits.csv"
    target.touch(0o600)
    link.symlink_to(target)
    assert voxjax("raycast", "world", "rays.csv", "--out", link).status == 0
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600
    _, row = csv.reader(target.read_text().splitlines())
    assert row[-1] == r"a\r=1+1"


@pytest.mark.parametrize("height", [20_000, 9_000_000])
@pytest.mark.parametrize(("state", "top"), [("oak_slab[type=bottom]", 0.5), ("stone", 1)])
def test_a_far_hit_lies_on_the_shape(backend, state, top, height):
    world = World.from_array([[[1]]], ["air", state], rules="minecraft")
    hits = world.raycast((0.25, height, 0.75), DOWN, backend=backend)
    assert hits.point.tolist() == [0.25, top, 0.75]


def test_back_ends_agree_as_far_out_as_the_docs_say():
    world, random = (
        World.from_array(random_cells(1, (40, 40, 40)), BLOCKS),
        np.random.default_rng(0),
    )
    aims = random.normal(size=(4000, 3))
    origins = random.uniform(0, 40, (4000, 3)) - aims / abs(aims).max(1, keepdims=True) * 10**6
    first, *others = (world.raycast(origins, aims, backend=b) for b in jaxcore.available_backends())
    assert first.hit.mean() > 0.5
    for other in others:
        assert_array_equal(other.cell, first.cell)


def test_relight_takes_a_calculation_of_ones_own(monkeypatch):
    class Dimmed:
        name = "dimmed"

        def local_light(self, batch):
            return None

        def global_light(self, batch, local):
            slots, cells = map(np.asarray, Seamless().global_light(batch, local))
            return jaxcore.Sections(np.where(slots < 0, ~(~slots & 0x7777), slots), cells & 0x7777)

    monkeypatch.setattr(placement, "NATIVE_BATCH", 31)
    world = World.from_array(
        np.pad(random_cells(2, (130, 40, 70)), [(0, 0), (0, 90), (0, 0)]), BLOCKS
    )
    world.relight()
    expected, calculation = world.light(*world.bounds) & 0x7777, Dimmed()
    world.relight(calculation)
    assert_array_equal(world.light(*world.bounds), expected)
    manager = LightingManager(world)
    assert (manager.calculation, manager.queue_size) == (calculation, 0)


def test_rules_are_data_and_a_store_keeps_them(tmp_path):
    costs = (1, 1, 1, 1), (15, 0, 0, 0), Sky.NONE
    rules = LightRules(*costs, "nether", reads_block_states=True, allows_flood=False)
    World.from_array([[[1]]], ["air", "torch"], rules=rules).save(tmp_path / "store")
    world = World.open(tmp_path / "store")
    assert (
        world.rules == rules
        and world.id_of("lantern") == 2
        and world.blocks[2].light == (15, 15, 15)
    )
    with pytest.raises(ValueError, match="need seamless"):
        world.relight("flood")
    assert not LightRules(*costs, "minecraft").reads_block_states
    assert dataclasses.replace(MINECRAFT_RULES, allows_flood=True).allows_flood


def test_a_lamp_that_its_own_opacity_keeps_dark_draws_a_warning():
    with pytest.warns(DarkLampWarning, match=r"bulb will light nothing.*TRANSPARENT"):
        world = World.from_array([[[1]]], ["air", Block("bulb", Opacity.SOLID, (9, 9, 9))])
    with pytest.warns(DarkLampWarning, match="bead"):
        world.id_of(Block("bead", Opacity.SOLID, (1, 2, 3)))
    world.id_of(Block("candle", Opacity.CUTOUT, (9, 9, 9)))
    World.from_array([[[1]]], ["air", Block("bulb", Opacity.SOLID, (9, 9, 9))], rules="minecraft")


@pytest.mark.parametrize("dtype", ["Float64", "Int32", "float32[pyarrow]", "int64[pyarrow]"])
def test_frames_go_in_as_rays_and_hits_come_out_as_frames(dtype):
    world = World.from_array([[[1, 0]]], ["air", "oak_slab[type=top]"], rules="minecraft")
    origins = pd.DataFrame([(0, 3, 0), (0, 3, 1)], dtype=dtype)
    frame = pd.DataFrame(world.raycast(origins, DOWN, origins[1]).columns())
    assert frame[["hit", "status", "distance", "ny", "name"]].values.tolist() == [
        [True, "hit", 2, 1, "oak_slab[type=top]"],
        [False, "left_world", np.inf, 0, ""],
    ]
    assert world.visibility(origins).all()
    origins.iloc[1, 2] = None
    with pytest.raises(ValueError, match="ray 1 has an origin that is not finite"):
        world.raycast(origins, DOWN)


def test_a_kernels_hits_get_their_names_from_the_world():
    world = room(STONE)
    hits = jaxcore.cast_rays(world.grid, np.full((2, 3, 3), 4), DOWN)
    assert "name" not in hits.columns()
    assert hits.columns(world.block_names)["name"].tolist() == ["stone"] * 6
