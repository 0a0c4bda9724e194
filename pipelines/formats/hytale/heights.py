"""A Hytale chunk's heightmap: the heights that occur, then each column's place among them."""

import struct

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.formats.binary import Cursor, unpack_bit_fields
from pipelines.support.errors import FormatError

_BITS = 10


def decode_heights(data: Cursor) -> NDArray[np.int16]:
    """Returns them indexed `[x, z]`."""
    values = data.array("<i2", data.number("<H"))
    packed = data.array(np.uint8, data.number("<i"))
    if len(packed) * 8 != SIDE**2 * _BITS:
        raise FormatError(f"its heightmap has {len(packed):,} bytes")
    places = unpack_bit_fields(packed, _BITS, SIDE**2)
    if places.max() >= len(values):
        raise FormatError(f"its heightmap refers to entry {places.max()} of {len(values)}")
    return values[places].reshape(SIDE, SIDE).T


def encode_heights(heights: np.ndarray) -> bytes:
    values, places = np.unique(heights.T.ravel(), return_inverse=True)
    bits = places[:, None] >> np.arange(_BITS) & 1
    packed = np.packbits(bits, bitorder="little").tobytes()
    listed = struct.pack("<H", len(values)) + values.astype("<i2").tobytes()
    return listed + struct.pack("<i", len(packed)) + packed
