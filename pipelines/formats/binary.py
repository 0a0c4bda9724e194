"""Reads bytes that may be cut short or damaged."""

import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pipelines.support.errors import FormatError, UnsupportedError

INFLATED_LIMIT = 32 << 20
"""The most bytes that one chunk or one asset may inflate to. Real ones stay below 2 MB."""


def check_inflated_size(size: int, limit: int = INFLATED_LIMIT) -> None:
    if size > limit:
        raise UnsupportedError(f"it inflates past the limit of {limit >> 20} MiB")


class Cursor:
    """Takes values from the front of some bytes."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.place = 0

    @property
    def is_at_end(self) -> bool:
        return self.place == len(self._data)

    def take(self, count: int) -> bytes:
        start = self.place
        self.place += count
        if count < 0 or self.place > len(self._data):
            raise FormatError(f"the data is cut short: {count:,} bytes are due at byte {start:,}")
        return self._data[start : self.place]

    def number(self, layout: str) -> Any:
        """Takes one number of a `struct` layout."""
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def array(self, dtype: DTypeLike, count: int) -> np.ndarray:
        return np.frombuffer(self.take(count * np.dtype(dtype).itemsize), dtype)

    def text(self, length_layout: str = ">H") -> str:
        return self.take(self.number(length_layout)).decode(errors="replace")


def split_nibbles(packed: NDArray[np.uint8], high_first: bool) -> NDArray[np.uint8]:
    values = np.empty(2 * len(packed), np.uint8)
    values[int(high_first) :: 2] = packed & 15
    values[int(not high_first) :: 2] = packed >> 4
    return values


def unpack_bit_fields(packed: NDArray[np.uint8], bits: int, count: int) -> NDArray[np.uint16]:
    """Returns values of up to 16 bits that lie end to end, lowest bit first."""
    starts = np.arange(count) * bits
    padded = np.append(packed, [0, 0]).astype(np.uint32)
    windows = padded[:-2] | padded[1:-1] << 8 | padded[2:] << 16
    return (windows[starts >> 3] >> (starts & 7) & (1 << bits) - 1).astype(np.uint16)


def to_xyz(cells: np.ndarray, side: int) -> np.ndarray:
    """Views a section in the games' order, y then z then x, as `[x, y, z]`."""
    return cells.reshape(side, side, side).transpose(2, 0, 1)
