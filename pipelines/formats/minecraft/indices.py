"""A section's packed palette indices. `native/src/minecraft/indices.h` unpacks them too."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.binary import to_xyz, unpack_bit_fields
from pipelines.formats.minecraft.chunk import CELLS, SIDE
from pipelines.support.errors import FormatError


def unpack_ids(words: np.ndarray, padded: bool, ids: Sequence[int]) -> NDArray[np.uint16]:
    """Returns a section's cells, indexed `[x, y, z]`.

    Args:
        words: The indices, lowest bits first.
        padded: Whether no index runs across two words.
        ids: The id of each entry of the palette.
    """
    bits = _bits_for(len(ids))
    expected = -(-CELLS // (64 // bits)) if padded else CELLS * bits // 64
    if bits > 16 or words.itemsize != 8 or len(words) != expected:
        raise FormatError(f"it has {len(words)} words of indices, not {expected} of {bits} bits")
    indices = _unpack(words, bits, padded)
    if (highest := indices.max()) >= len(ids):
        raise FormatError(f"a cell holds id {highest}, outside its palette of {len(ids)}")
    return to_xyz(np.array(ids, np.uint16).take(indices), SIDE)


def pack_indices(indices: np.ndarray, entries: int, padded: bool) -> NDArray[np.uint64]:
    """Packs `[x, y, z]` indices into a palette of so many entries, as big-endian words."""
    bits, in_order = _bits_for(entries), indices.transpose(1, 2, 0).astype("<u2").reshape(-1, 1)
    digits = np.unpackbits(in_order.view(np.uint8), axis=1, count=bits, bitorder="little").ravel()
    used = 64 // bits * bits if padded else 64
    words = np.pad(digits, (0, -len(digits) % used)).reshape(-1, used)
    words = np.packbits(np.pad(words, [(0, 0), (0, 64 - used)]), axis=1, bitorder="little")
    return words.view("<u8").ravel().astype(">u8")


def _bits_for(entries: int) -> int:
    return max(4, (entries - 1).bit_length())


def _unpack(words: np.ndarray, bits: int, padded: bool) -> np.ndarray:
    if not padded:
        return unpack_bit_fields(words.astype("<u8").view(np.uint8), bits, CELLS)
    shifts = np.arange(64 // bits, dtype=np.uint64) * np.uint64(bits)
    shifted = (words.astype(np.uint64)[:, None] >> shifts).astype(np.uint16)
    return shifted.ravel()[:CELLS] & (1 << bits) - 1
