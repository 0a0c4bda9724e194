"""The native codecs give what their Python twins give, on sound chunks and on damaged ones."""

import functools

import numpy as np
import pytest

from pipelines import FormatError
from pipelines.formats.hytale import codec
from pipelines.formats.hytale.tree import decode_tree, encode_tree
from pipelines.formats.minecraft.indices import unpack_ids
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


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("entries", [2, 17, 33, 100, 256, 300, 4096])
def test_minecraft_indices(both, padded, entries):
    indices = np.random.default_rng(0).integers(entries, size=4096)
    words = np.asarray(minecraft.pack_indices(indices, entries, padded)).view(">u8")

    def unpacked():
        out = np.zeros((16, 2, 16, 16), np.uint16)
        unpack_ids(words, padded, list(range(1, entries + 1)), out[:, 1])
        return out

    found = both(unpacked)
    np.testing.assert_array_equal(hytale.stored_order(found[:, 1]), indices + 1)
    assert not found[:, 0].any()


def test_no_native_codec_writes_without_room():
    native, data, small = (
        library.load(),
        varied_chunk(np.random.default_rng(0), 1),
        np.zeros(64, np.uint8),
    )
    room, heights, fields = (small.ctypes.data, 32), bytes(4096), b"\xff" * 160
    calls = [
        lambda: native.voxjax_list_states(data, len(data), *room),
        lambda: native.voxjax_place_states(*room, *room),
        lambda: native.voxjax_write_light(data, len(data), heights, 4096, fields, 160, 1, *room),
        lambda: native.voxjax_decode_tree(bytes(17), 17, *room),
        lambda: native.voxjax_unpack_indices(heights, 2048, 4, 1, fields, 2, *room, 256),
    ]
    for call in calls:
        with pytest.raises(BufferError, match="too small"):
            call()
    assert not small[32:].any()
