"""Turns a section's palette indices into block ids. `native/src/cells.cc` has the fast twins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.errors import FormatError
from pipelines.formats.binary import split_nibbles, to_xyz
from pipelines.formats.native import library

_CELLS = SIDE**3


class Layer(NamedTuple):
    """A Hytale section's palette ids as stored. With 0 bits to a cell they are all 0."""

    packed: bytes = b""
    bits: int = 0

    def unpacked(self) -> NDArray[Any]:
        if self.bits == 4:
            return split_nibbles(np.frombuffer(self.packed, np.uint8), high_first=True)
        return np.frombuffer(self.packed, f">u{self.bits // 8}") if self.bits else np.zeros(_CELLS)


def combine_layers(layers: Sequence[Layer]) -> tuple[list[tuple[int, ...]], NDArray[np.uint16]]:
    """Returns the combinations of four layers' ids that occur, and each cell's place among them."""
    native = library.load()
    if native is None:
        codes = np.zeros(_CELLS, np.uint64)
        for layer in layers:
            codes = codes << np.uint64(16) | layer.unpacked().astype(np.uint64)
        found, inverse = np.unique(codes, return_inverse=True)
        places = inverse.astype(np.uint16)
    else:
        found, places = np.empty(_CELLS, np.uint64), np.empty(_CELLS, np.uint16)
        arguments = [part for layer in layers for part in layer]
        count = native.voxjax_combine_layers(*arguments, found.ctypes.data, places.ctypes.data)
        found = found[:count]
    return list(map(tuple, found.astype(">u8").view(">u2").reshape(-1, 4).tolist())), places


def look_up_cells(places: NDArray[np.uint16], ids: Sequence[int], side: int) -> NDArray[np.uint16]:
    """Returns `ids[places]` as `[x, y, z]`, for `side**3` places in the games' order."""
    table, native = np.array(ids, np.uint16), library.load()
    if native is None:
        cells, highest = to_xyz(table.take(places, mode="clip"), side), places.max()
    else:
        cells = np.empty((side, side, side), np.uint16)
        highest = native.voxjax_look_up_cells(
            places.ctypes.data, side, table.ctypes.data, len(table), cells.ctypes.data
        )
    if highest >= len(ids):
        raise FormatError(f"a cell holds id {highest}, outside its palette of {len(ids)}")
    return cells
