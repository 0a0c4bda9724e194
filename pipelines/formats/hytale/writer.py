"""Puts new light and heights into a Hytale chunk. Everything else in it stays as it is."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.hytale.chunk import BLOCK_VERSION, BlockData, Chunk
from pipelines.formats.hytale.heights import encode_heights
from pipelines.formats.hytale.tree import encode_tree
from pipelines.world.boxes import Section

_NEWEST_MIGRATION = 11
_NO_BLOCKS = struct.pack(">i3B", _NEWEST_MIGRATION, 0, 0, 0)  # three palettes of type 0
_AFTER_NO_BLOCKS = slice(len(_NO_BLOCKS), len(_NO_BLOCKS))
_DARK = encode_tree(0)


def encode_with_light(
    chunk: Chunk, heights: NDArray[Any], fields: Sequence[tuple[Section, Section]], is_final: bool
) -> bytes | None:
    """Returns the chunk's BSON, or None if it holds all this already. Changes `chunk.document`.

    Args:
        chunk: The chunk as it was read.
        heights: `[x, z]`.
        fields: Each section's local and global light.
        is_final: If not, the global light is marked for the server to compute again.
    """
    import bson

    components = chunk.document["Components"]
    changed = not np.array_equal(heights, chunk.heightmap.heights)
    if changed:
        components["BlockChunk"]["Data"] = encode_heights(chunk.heightmap, heights)
    documents = components["ChunkColumn"]["Sections"]
    for document, section, light in zip(documents, chunk.sections, fields, strict=True):
        component = document["Components"].setdefault(
            "Block", {"Version": BLOCK_VERSION, "Data": _NO_BLOCKS}
        )
        former, where = component["Data"], section.block.light_bytes or _AFTER_NO_BLOCKS
        encoded = _encode_light(section.block, *light, is_final)
        if former[where] != encoded:
            component["Data"] = b"".join([former[: where.start], encoded, former[where.stop :]])
            changed = True
    return bson.encode(chunk.document) if changed else None


def _encode_light(former: BlockData, local: Section, whole: Section, is_final: bool) -> bytes:
    # A dark field with the id 0 reads as never lit, so no id or counter is left at 0.
    local_counter, counter = former.local_light.counter or 1, former.global_light.counter or 1
    change_id = counter if is_final else (counter - 1 + 2**15) % 2**16 - 2**15 or -1
    fields = _encode_field(local_counter, local) + _encode_field(change_id, whole)
    return fields + struct.pack(">hh", local_counter, counter)


def _encode_field(change_id: int, light: Section) -> bytes:
    tree = encode_tree(light)
    if tree == _DARK:
        return struct.pack(">hB", change_id, False)
    return struct.pack(">hBi", change_id, True, len(tree)) + tree
