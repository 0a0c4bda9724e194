"""Writes the first inputs for `codecs.cc` into a folder: `python -m tests.fuzz.seeds FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from pipelines.formats.hytale.tree import encode_tree
from tests.builders import hytale, minecraft
from tests.pipelines.formats.test_codec_twins import patchy, varied_chunk
from tests.pipelines.formats.test_mutations import minecraft_chunk


def seeds():
    random = np.random.default_rng(0)
    plain = {y: hytale.section("Empty") for y in range(10)}
    yield b"\0\xc8" + varied_chunk(random, kinds=14)
    yield b"\0\xc9" + hytale.chunk(plain)
    yield b"\0\x10" + hytale.chunk(plain | {3: hytale.section("Rock", change_id=1)})
    yield b"\1\0" + encode_tree(patchy(random, [0, 9], 0.001).astype(np.uint16))
    yield b"\2\x20" + minecraft_chunk()
    yield b"\3\x0f" + minecraft_chunk()
    states = np.char.add("block_", random.integers(20, size=(16, 16, 16)).astype(str))
    for version in (2230, 2586):
        section = minecraft.section(1, states, sky=3, version=version)
        yield b"\3\x16" + minecraft.chunk(0, 0, [section], version)


if __name__ == "__main__":
    for number, seed in enumerate(seeds()):
        Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
