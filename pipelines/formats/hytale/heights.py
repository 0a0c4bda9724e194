"""The heightmap in a Hytale chunk's `BlockChunk` data, between a flag and the tint."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.errors import FormatError
from pipelines.formats.binary import Cursor

# Each column has a 10-bit place among the heights, lowest bit first, so five bytes hold four.
_SHIFTS = np.arange(0, 40, 10, dtype=np.uint64)
_GROUPS, _GROUP_SIZE = SIDE**2 // len(_SHIFTS), 5


class Heightmap(NamedTuple):
    heights: NDArray[np.int16]  # [x, z]
    before: bytes
    after: bytes


def decode_heights(data: Cursor) -> Heightmap:
    before = data.take(1)
    values = data.array("<i2", data.number("<H"))
    packed = data.array(np.uint8, data.number("<i"))
    if len(packed) != _GROUPS * _GROUP_SIZE:
        raise FormatError(f"its heightmap has {len(packed):,} bytes")
    words = np.zeros((_GROUPS, 8), np.uint8)
    words[:, :_GROUP_SIZE] = packed.reshape(_GROUPS, _GROUP_SIZE)
    places = (words.view("<u8") >> _SHIFTS).astype(np.intp) & 1023
    if places.max() >= len(values):
        raise FormatError(f"its heightmap refers to entry {places.max()} of {len(values)}")
    return Heightmap(values[places].reshape(SIDE, SIDE).T, before, data.rest())


def encode_heights(former: Heightmap, heights: NDArray[Any]) -> bytes:
    values, places = np.unique(heights.T.ravel(), return_inverse=True)
    words = (places.astype(np.uint64).reshape(_GROUPS, -1) << _SHIFTS).sum(axis=1).astype("<u8")
    packed = words.view(np.uint8).reshape(_GROUPS, 8)[:, :_GROUP_SIZE].tobytes()
    listed = struct.pack("<H", len(values)) + values.astype("<i2").tobytes()
    return former.before + listed + struct.pack("<i", len(packed)) + packed + former.after
