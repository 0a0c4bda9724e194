"""The native codecs give what their Python twins give, on sound chunks and on damaged ones."""

import functools
import shutil
import warnings
import zlib

import numpy as np
import pytest

from pipelines import DamageWarning, FormatError, World, relight_world
from pipelines.formats.hytale import codec
from pipelines.formats.hytale.tree import decode_tree, encode_tree
from pipelines.formats.minecraft import reader
from pipelines.formats.minecraft.batch import Batch
from pipelines.formats.minecraft.outline import find_tags
from pipelines.formats.native import library
from tests.builders import hytale, minecraft
from tests.pipelines.formats.test_mutations import minecraft_chunk, mutated

pytestmark = pytest.mark.skipif(library.load() is None, reason="the native codecs were not built")


@pytest.fixture
def both(monkeypatch):
    """Returns what a function gives or raises, having checked that the twins agree on it."""

    def outcome(function):
        try:
            return function()
        except FormatError as error:
            return str(error)

    def run(function):
        native = outcome(function)
        with monkeypatch.context() as patch:
            patch.setattr(library, "load", lambda: None)
            np.testing.assert_equal(outcome(function), native)
        return native

    return run


def patchy(random, values, share=0.02):
    cells = np.full(hytale.SECTION, values[0], np.asarray(values).dtype)
    cells[random.integers(32) :, random.integers(32) :] = values[-1]
    spots = random.random(cells.shape) < share
    cells[spots] = random.choice(values, spots.sum())
    return cells


def varied_chunk(random, kinds):
    names = ["Empty", *(f"Rock_{n}" for n in range(kinds))]
    extras = [patchy(random, values) for values in (["Empty", "Lava"], [0, 7, 63], [0, 1, 32767])]
    sections = {y: hytale.section(change_id=1, counter=y - 1) for y in range(10)}
    sections[1] = hytale.section(patchy(random, names), *extras, light=patchy(random, [0, 9], 0))
    sections[4] = hytale.section("Rock_0", counter=-32768, migration=3)
    return hytale.chunk(sections, random.integers(0, 9, (32, 32)))


def read(data, heights=range(10)):
    states = {}
    reader = codec.ChunkReader(lambda *state: states.setdefault(state, len(states)))
    sections, light, _ = reader.read(data, heights)
    return [np.array(section) for section in sections], list(light), list(states)


def write(data):
    random = np.random.default_rng(0)
    fields = [0, 0xF000] * 9 + [patchy(random, np.uint16([0, 0xF123]), 0.001) for _ in range(2)]
    return codec.ChunkWriter().write(data, random.integers(0, 320, (32, 32)), fields, False)


@pytest.mark.parametrize("kinds", [1, 14, 200, 300])
def test_hytale_chunks(both, kinds):
    data = varied_chunk(np.random.default_rng(kinds), kinds)
    assert len(both(lambda: read(data))[2]) > kinds
    assert len(both(lambda: read(data, range(3, 5)))[2]) == 2
    assert both(lambda: write(data)) != data


def test_a_usual_hytale_chunk_needs_no_python(monkeypatch):
    monkeypatch.setattr(codec, "decode_chunk", None)
    assert len(read(write(varied_chunk(np.random.default_rng(0), 200)))[0]) == 10


def test_damaged_hytale_chunks(both):
    """The native reader looks at less, so it may take a chunk that the twin would refuse."""
    random, refused = np.random.default_rng(0), 0
    sound = hytale.chunk({y: hytale.section("Rock" if y == 1 else "Empty") for y in range(10)})
    for _ in range(300):
        data = mutated(sound, random)
        try:
            read(data)
        except FormatError:
            refused += isinstance(both(lambda data=data: read(data)), str)
        else:
            np.testing.assert_equal(read(write(data))[::2], read(data)[::2])
    assert 100 < refused < 300


@pytest.mark.parametrize("share", [0, 0.001, 1])
def test_light_trees(both, share):
    random = np.random.default_rng(0)
    light = patchy(random, np.uint16([0, 0x1234, 0xFFFF]), share)
    tree = hytale.light_tree(hytale.stored_order(light))
    assert encode_tree(light) == tree
    np.testing.assert_array_equal(both(lambda: decode_tree(tree)), light)
    for _ in range(20):
        both(functools.partial(decode_tree, mutated(tree, random)))


def test_nbt_outlines(both):
    random, sound, names = np.random.default_rng(0), minecraft_chunk(), ("sections", "Y", "xPos")
    assert len(list(find_tags(sound, names))) == 5
    for _ in range(1000):
        data = mutated(sound, random)[: random.integers(2 * len(sound))]
        both(lambda data=data: list(map(tuple, find_tags(data, names))))


def opened(path, box=None):
    """Returns all that a region gives: its table, cells, stored light, contents and warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        world = World.open(path, box=box)
    names = np.array([str(block) for block in world.blocks])
    used, cells = np.unique(world.block_ids(*world.bounds), return_inverse=True)
    _, ranks = np.unique(names[used], return_inverse=True)
    return {
        "bounds": world.bounds,
        "names": sorted(names[used]),
        "cells": ranks[cells].astype(np.uint16),
        "loaded": world.loaded(*world.bounds),
        "light": world.stored.light(*world.bounds),
        "validities": sorted((key, kind.name) for key, kind in world.stored._validities()),
        "contents": {cell: each.type for cell, each in world.block_entities.items()},
        "damage": [str(each.message) for each in caught if each.category is DamageWarning],
    }


def relit(path, out):
    """Returns the report of a relight, and the bytes of each chunk before compression."""
    shutil.rmtree(out, ignore_errors=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        report = relight_world(path, out, allow_unknown=True)
    stored = (out / path.name).read_bytes()
    starts = [entry >> 8 << 12 for entry in np.frombuffer(stored, ">u4", 1024).tolist() if entry]
    return vars(report), [zlib.decompressobj().decompress(stored[at + 5 :]) for at in starts]


@pytest.mark.parametrize("version", [2230, 2586, minecraft.MODERN])
@pytest.mark.parametrize("entries", [2, 17, 33, 100, 256, 300, 4096])
def test_minecraft_indices(both, tmp_path, version, entries):
    indices = np.random.default_rng(0).permutation(4096).reshape(16, 16, 16) % entries
    states = np.char.add("mod:block_", indices.astype(str))
    chunk = minecraft.chunk(0, 0, [minecraft.section(1, states, version=version)], version)
    path = minecraft.write_region(tmp_path, {(0, 0): chunk})
    found = both(lambda: opened(path, box=((0, 16, 0), (16, 32, 16))))
    np.testing.assert_array_equal(np.array(found["names"])[found["cells"]], states)


@pytest.mark.parametrize(
    "sample",
    ["minecraft/1.17.1-starlight", "minecraft/1.20.6", "minecraft-more/26.1-paper"],
)
def test_real_minecraft_regions(both, data, tmp_path, sample):
    path = min((data / sample).rglob("r.*.mca"), key=lambda each: "region" not in each.parts)
    low, high = both(lambda: opened(path))["bounds"]
    both(lambda: opened(path, box=(np.add(low, (5, 70, 9)), np.subtract(high, (21, 50, 3)))))
    assert both(lambda: relit(path, tmp_path / "out"))[0]["changed"]


def test_a_usual_minecraft_chunk_needs_no_python(monkeypatch, tmp_path):
    path = minecraft.write_region(tmp_path, {(0, 0): minecraft_chunk()})
    monkeypatch.setattr(reader, "decode_chunk", None)
    assert relit(path, tmp_path / "out")[0]["changed"] == 1


def test_damaged_minecraft_chunks(both, tmp_path):
    random, sound, taken = np.random.default_rng(0), minecraft_chunk(), 0
    for _ in range(200):
        path = minecraft.write_region(tmp_path, {(0, 0): mutated(sound, random)})
        taken += isinstance(both(lambda path=path: opened(path, ((0, 0, 0), (16, 48, 16)))), dict)
        both(functools.partial(relit, path, tmp_path / "out"))
    assert 20 < taken < 180


def test_no_native_codec_writes_without_room():
    native, data, small = (
        library.load(),
        varied_chunk(np.random.default_rng(0), 1),
        np.zeros(64, np.uint8),
    )
    room, heights, fields = (small.ctypes.data, 32), bytes(4096), b"\xff" * 160
    batch = Batch(b"", np.zeros(1, np.int64), id_of=None)
    calls = [
        lambda: native.voxjax_list_states(data, len(data), *room),
        lambda: native.voxjax_place_states(*room, *room),
        lambda: native.voxjax_write_light(data, len(data), heights, 4096, fields, 160, 1, *room),
        lambda: native.voxjax_decode_tree(bytes(17), 17, *room),
        lambda: native.voxjax_list_batch(batch._handle, *room, *room),
        lambda: native.voxjax_name_batch(batch._handle, *room, *room, *room),
        lambda: native.voxjax_place_batch(batch._handle, *room, *room, *room, *room),
        lambda: native.voxjax_write_batch(batch._handle, *room, None, None, 1, *room),
    ]
    for call in calls:
        with pytest.raises(BufferError, match="too small"):
            call()
    assert not small[32:].any()
