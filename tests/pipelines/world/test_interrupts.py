"""Ctrl-C at any function entry leaves a world that is as it was, or as the call would leave it."""

import contextlib
import itertools
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxcore
import pipelines
from pipelines import Block, LightingManager, Opacity, World

pytestmark = [
    pytest.mark.skipif("native" not in jaxcore.available_backends(), reason="too slow without"),
    # Python swallows an interrupt that comes while it closes a generator.
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]

OURS = tuple(str(Path(module.__file__).parent) for module in (pipelines, jaxcore))
STONE, LAMP = 1, 2
BLOCKS = ["air", "stone", Block("lamp", Opacity.TRANSPARENT, (15, 9, 2))]
LOW, HIGH = (24, -8, 0), (72, 8, 6)
COLUMNS = np.argwhere(np.ones((48, 1, 6))) + np.array([24.5, 20, 0.5])


def interrupt_at(entry, call):
    """Returns whether the call came to that many of our functions."""
    entries = itertools.count()

    def trace(frame, *_):
        # JAX's own uses of contextlib are left alone.
        is_ours = frame.f_code.co_filename.startswith(OURS) or (
            frame.f_code.co_filename == contextlib.__file__
            and frame.f_back.f_code.co_filename.startswith(OURS)
        )
        if is_ours and next(entries) == entry:
            raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt as interrupt:
        sys.last_value = interrupt  # as in a notebook, its frames stay alive
    finally:
        sys.settrace(None)
    return next(entries) > entry


def make_world():
    """Two sections of floor with a lamp, and a roof over a part of that."""
    ids = np.zeros((16, 6, 6), np.uint8)
    ids[:, 0], ids[2:12, 4], ids[7, 1, 3] = STONE, STONE, LAMP
    return World.from_array(ids, BLOCKS, origin=(24, 0, 0))


def blocks_of(world):
    return np.where(world.loaded(LOW, HIGH), world.block_ids(LOW, HIGH), np.int32(-1))


def outcome(world):
    hits = world.raycast(COLUMNS, (0.1, -1, 0))
    return hits.status, hits.cell, hits.block, world.light(LOW, HIGH), np.array(world.bounds)


class Checker:
    """Compares worlds with fresh ones of the same blocks."""

    def __init__(self):
        self.seen = {}

    def check(self, world, manager):
        for _ in ("as it was left", "after one more edit"):
            assert manager.wait(timeout=20)
            for found, expected in zip(outcome(world), self.fresh(world), strict=True):
                assert_array_equal(found, expected)
            world.set_blocks((27, 4, 2), LAMP)

    def fresh(self, world):
        ids = blocks_of(world)
        if ids.tobytes() not in self.seen:
            twin = World.from_array(ids.clip(0), world.blocks, origin=LOW)
            for cell in np.argwhere(ids[:, :, 0] < 0) + LOW[:2]:
                twin.unload((*cell, LOW[2]), (*cell + 1, HIGH[2]))
            twin.relight()
            self.seen[ids.tobytes()] = outcome(twin)
        return self.seen[ids.tobytes()]


def lit_world():
    world = make_world()
    world.relight()
    world.raycast((30, 9, 3), (0, -1, 0))
    return world


def edited_world():
    world = lit_world()
    world.set_blocks([(31, 4, 3), (33, 1, 1)], [0, LAMP])
    return world


GLOW = World.from_array(np.ones((3, 1, 6), int), ["air", Block("glow", Opacity.CUTOUT, (3, 4, 12))])
CALLS = {
    "set_blocks": (lit_world, lambda w, _: w.set_blocks([(31, 4, 3), (33, 1, 1)], [0, LAMP])),
    "load": (lit_world, lambda w, _: w.load(np.full((3, 2, 6), LAMP), (62, 2, 0))),
    "fill": (lit_world, lambda w, _: w.fill((30, -1, 0), (34, 5, 6), "brick")),
    "paste": (lit_world, lambda w, _: w.paste(GLOW, (30, 4, 0))),
    "unload": (lit_world, lambda w, _: w.unload((31, -32, 0), (64, 32, 32))),
    "a first ray": (make_world, lambda w, _: w.raycast(COLUMNS, (0, -1, 0))),
    "a ray after an edit": (edited_world, lambda w, _: w.raycast(COLUMNS, (0, -1, 0))),
    "relight": (edited_world, lambda w, _: w.relight()),
    "step": (edited_world, lambda _, manager: manager.step()),
}


@pytest.fixture(autouse=True)
def no_warming_up(monkeypatch):
    """A manager runs a batch of each size as it is made, which is most of the time here."""
    monkeypatch.setattr("pipelines.lighting.steps.Stepper.compile", lambda *_: None)


@pytest.mark.parametrize("name", CALLS)
def test_an_interrupted_call_leaves_a_sound_world(name):
    (prepare, call), checker, ends = CALLS[name], Checker(), set()
    template = prepare()
    before = blocks_of(template).tobytes()
    for entry in itertools.count():
        world = prepare()
        manager = LightingManager(world)
        was_interrupted = interrupt_at(entry, lambda: call(world, manager))  # noqa: B023
        ends.add(after := blocks_of(world).tobytes())
        checker.check(world, manager)
        if not was_interrupted:
            break
    assert entry > 20 and ends == {before, after}


def test_an_interrupted_save_leaves_the_old_store_or_the_new_and_no_lock(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    for module in ("layout", "writer"):  # a shard of full size has hundreds of empty sections
        monkeypatch.setattr(f"pipelines.formats.zarr.{module}.SHARD_SHAPE", (64, 32, 32))
    old, new, path, found = lit_world(), edited_world(), tmp_path / "store", set()
    manager, checker = LightingManager(new), Checker()
    checker.check(new, manager)
    old.save(path)
    for entry in itertools.count():
        was_interrupted = interrupt_at(entry, lambda: new.save(path))
        reopened = World.open(path)
        source = new if np.array_equal(blocks_of(reopened), blocks_of(new)) else old
        assert_array_equal(blocks_of(reopened), blocks_of(source))
        assert_array_equal(reopened.light(LOW, HIGH), source.light(LOW, HIGH))
        checker.check(new, manager)
        found.add(source)
        if not was_interrupted:
            break
        if source is new:
            old.save(path)
    assert found == {old, new}
    parts = {"blocks", "light", "payloads", "unread", "zarr.json"}
    assert {entry.name for entry in path.iterdir()} == parts
