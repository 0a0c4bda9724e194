"""Writes a Sponge schematic of version 2, which WorldEdit 7 and FAWE read."""

import gzip
import struct
from typing import BinaryIO

import numpy as np

from pipelines.formats.build import Build, refuse_blocks
from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.outline import BYTE_ARRAY, COMPOUND, INT_ARRAY, SHORT
from pipelines.formats.minecraft.spelling import first_version_of, respelled
from pipelines.formats.minecraft.writable import ADVICE, AIR_STATE, state_of
from pipelines.voxels.format import Game

_LONGEST_SIDE = 0xFFFF


def write_schematic(file: BinaryIO, build: Build) -> None:
    if max(build.box.shape) > _LONGEST_SIDE:
        raise ValueError(f"it can be {_LONGEST_SIDE:,} cells long at most; give a smaller box")
    is_games = build.source.format.game is Game.MINECRAFT
    found = {n: state_of(block, is_games) for n, block in build.blocks.items()}
    refuse_blocks({str(build.blocks[n]) for n, state in found.items() if state is None}, ADVICE)
    states = {block_id: state for block_id, state in found.items() if state}

    # Newer games upgrade a schematic, so the oldest version that has its blocks serves the most.
    version = max(map(first_version_of, [AIR_STATE, *states.values()]))
    palette = {str(AIR_STATE): 0}
    indices = {
        block_id: palette.setdefault(str(respelled(state, version)), len(palette))
        for block_id, state in states.items()
    }
    layers = build.numbered(indices, np.uint16).transpose(1, 2, 0)
    cells = b"".join(_varints(layer.ravel()) for layer in layers)
    sizes = zip(("Width", "Height", "Length"), build.box.shape, strict=True)
    entries = [nbt.int_tag(text, index) for text, index in palette.items()]
    tags = [
        nbt.int_tag("Version", 2),
        nbt.int_tag("DataVersion", version),
        *(nbt.named(SHORT, name, struct.pack(">H", size)) for name, size in sizes),
        nbt.named(INT_ARRAY, "Offset", struct.pack(">4i", 3, *build.box.low)),
        nbt.int_tag("PaletteMax", len(palette)),
        nbt.named(COMPOUND, "Palette", nbt.compound(entries)),
        nbt.named(BYTE_ARRAY, "BlockData", struct.pack(">i", len(cells)) + cells),
    ]
    root = nbt.named(COMPOUND, "Schematic", nbt.compound(tags))
    file.write(gzip.compress(root, compresslevel=6, mtime=0))


def _varints(numbers: np.ndarray) -> bytes:
    """Spells numbers in 7 bits a byte, lowest first, with bit 7 set where more follow."""
    if numbers.max() < 128:
        return numbers.astype(np.uint8).tobytes()
    rests = numbers[:, None] >> np.array([0, 7, 14], np.uint16)
    digits = (rests & 127 | (rests > 127) << 7).astype(np.uint8)
    return digits[(rests > 0) | (True, False, False)].tobytes()
