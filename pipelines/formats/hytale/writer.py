"""Puts new light and heights into a Hytale chunk. Everything else in it stays as it is."""

import struct
from collections.abc import Sequence

import numpy as np

from pipelines.formats.binary import Cursor
from pipelines.formats.hytale.chunk import BLOCK_VERSION, DecodedChunk, decode_fields
from pipelines.formats.hytale.heights import decode_heights, encode_heights
from pipelines.formats.hytale.tree import encode_tree
from pipelines.voxels.boxes import Section

_DARK = encode_tree(0)


def encode_with_light(
    chunk: DecodedChunk, heights: np.ndarray, fields: Sequence[Section], is_final: bool
) -> bytes:
    """Returns the chunk's BSON, and changes `chunk.document` on the way.

    Args:
        chunk: The chunk as it was read.
        heights: `[x, z]`.
        fields: Each section's local and then its global light, bottom first.
        is_final: If not, the global light is marked for the server to compute again.
    """
    import bson

    components = chunk.document["Components"]
    if not np.array_equal(heights, decode_heights(Cursor(chunk.heightmap))):
        former = components["BlockChunk"]["Data"]
        flag, tint = former[:1], former[1 + len(chunk.heightmap) :]
        components["BlockChunk"]["Data"] = flag + encode_heights(heights) + tint
    for y, (block, _) in enumerate(chunk.sections):
        light = _encode_light(block.light, fields[2 * y], fields[2 * y + 1], is_final)
        holder = components["ChunkColumn"]["Sections"][y]["Components"]
        component = holder.setdefault("Block", {"Version": BLOCK_VERSION})
        component["Data"] = block.before_light + light + block.after_light
    return bson.encode(chunk.document)


def _encode_light(former: bytes, local: Section, whole: Section, is_final: bool) -> bytes:
    # A dark field with the id 0 reads as never lit, so no id or counter is left at 0.
    local_counter, counter = (field.counter or 1 for field in decode_fields(Cursor(former)))
    change_id = counter if is_final else counter - 1 or 0xFFFF
    fields = _encode_field(local_counter, local) + _encode_field(change_id, whole)
    return fields + struct.pack(">HH", local_counter, counter)


def _encode_field(change_id: int, light: Section) -> bytes:
    tree = encode_tree(light)
    if tree == _DARK:
        return struct.pack(">HB", change_id, False)
    return struct.pack(">HBi", change_id, True, len(tree)) + tree
