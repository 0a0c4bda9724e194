"""Reads and writes many chunks of a region at once, in `native/src/minecraft/batch.cc`.

That code takes the chunks which zlib compressed in the game's usual form. It declines any other,
and damage, and `chunk.py` and `writer.py` then deal with the chunk or name its fault.
"""

import ctypes
import weakref
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE as OUR_SIDE
from pipelines.formats.minecraft.chunk import decode_state
from pipelines.formats.minecraft.compression import DEFLATE_LEVEL
from pipelines.formats.minecraft.dimensions import SIDE
from pipelines.formats.minecraft.spelling import State
from pipelines.formats.native import library
from pipelines.support.errors import DefinitionError, FormatError
from pipelines.voxels.boxes import CellBox, Key, Section
from pipelines.voxels.store import BlockStore

HEIGHTS = range(-128, 128)
"""The y that one of the game's sections can have."""

DECLINED, UNFINISHED, FINISHED, AWAITING_DEPTH = range(4)
ABSENT = -(1 << 31)

SUMMARY = np.dtype(
    [
        (name, np.int32)
        for name in (
            *("outcome", "version", "x", "z", "floor", "lowest", "highest", "listed"),
            *("light_flag", "paper_version", "stores_sky", "has_sky_arrays", "has_block_arrays"),
            *("entities_start", "entities_end"),
        )
    ]
)
STATE = np.dtype([(name, np.int32) for name in ("chunk", "version", "kind", "start", "end")])
PLACEMENT = np.dtype([("y", "i4"), ("chunks", "i4", (2, 2)), ("low", "i4", 3), ("high", "i4", 3)])
ORDER = np.dtype(
    [
        *((name, np.int32) for name in ("chunk", "x", "z", "bottom", "top")),
        *((name, np.int32) for name in ("has_sky", "is_final", "paper_version")),
        ("is_near", bool, len(HEIGHTS)),
    ]
)


class LightSlots(ctypes.Structure):
    """Tells the native code where the light of our sections lies. It must not outlive that."""

    _fields_ = (
        ("sections", ctypes.c_void_p),
        ("low", ctypes.c_int32 * 3),
        ("shape", ctypes.c_int32 * 3),
    )

    def __init__(self, light: Mapping[Key, Section] | None) -> None:
        super().__init__()
        if light:
            keys = np.array(list(light))
            low = keys.min(axis=0)
            self._table = np.full(keys.max(axis=0) - low + 1, ~0, np.int64)
            self._table[*(keys - low).T] = list(map(library.address_or_value, light.values()))
            self.sections = self._table.ctypes.data
            self.low[:], self.shape[:] = low.tolist(), self._table.shape


class Batch:
    """Some chunks of one region file, inflated and indexed in native memory.

    Args:
        stored: A stretch of the file.
        offsets: Where each chunk starts within it.
        id_of: Numbers a state from a chunk of some version.

    Attributes:
        summaries: A `SUMMARY` for each chunk.
        is_filled: `[chunk, height]`, whether each section holds a block.
    """

    def __init__(
        self, stored: bytes, offsets: NDArray[np.int64], id_of: Callable[[State, int], int]
    ) -> None:
        native = library.load()
        assert native is not None
        self._native = native
        self._handle = native.voxjax_new_batch(library.libdeflate())
        if not self._handle:
            raise MemoryError
        weakref.finalize(self, native.voxjax_free_batch, self._handle)
        offsets = np.ascontiguousarray(offsets, np.int64)
        count = native.voxjax_read_batch(self._handle, stored, len(stored), *_buffer(offsets))
        states, self._addresses = np.empty(count, STATE), np.empty(len(offsets), np.int64)
        native.voxjax_list_batch(self._handle, *_buffer(states), *_buffer(self._addresses))
        ids = np.array([self._id_of(id_of, *state) for state in states.tolist()], np.int32)
        self.summaries = np.empty(len(offsets), SUMMARY)
        self.is_filled = np.empty((len(offsets), len(HEIGHTS)), bool)
        results = *_buffer(self.summaries), *_buffer(self.is_filled)
        native.voxjax_name_batch(self._handle, *_buffer(ids), *results)

    def entities_of(self, chunk: int) -> bytes:
        """Returns a chunk's whole list of block entities, unparsed."""
        return self._bytes(chunk, *self.summaries[["entities_start", "entities_end"]][chunk].item())

    def place(self, store: BlockStore, chunks: np.ndarray, box: CellBox) -> None:
        """Loads what lies in a box of some of the chunks, which are given as rows of a table."""
        lows = np.maximum(np.c_[chunks["x"], chunks["bottom"], chunks["z"]] * SIDE, box.low)
        highs = np.minimum(np.c_[chunks["x"] + 1, chunks["top"], chunks["z"] + 1] * SIDE, box.high)
        if not (meets := (lows < highs).all(axis=1)).any():
            return
        loaded = CellBox(
            tuple(lows[meets].min(axis=0).tolist()), tuple(highs[meets].max(axis=0).tolist())
        )
        keys, placements = _placements(chunks[meets], loaded)
        spans = np.zeros((len(self.summaries), 2), np.int32)
        spans[chunks["number"]] = np.c_[chunks["bottom"], chunks["top"]]

        def fill(rows: NDArray[np.uint16]) -> NDArray[np.int32]:
            slots = np.empty(len(keys), np.int32)
            buffers = (
                each for array in (spans, placements, slots, rows) for each in _buffer(array)
            )
            self._native.voxjax_place_batch(self._handle, *buffers)
            return slots

        store.write_sections(list(map(tuple, keys.tolist())), fill, loaded)

    def write(self, orders: np.ndarray, within: LightSlots, beyond: LightSlots) -> list[bytes]:
        """Takes an `ORDER` for each chunk, and returns its new blob, which is empty if the same."""
        blobs, grids = np.empty((len(orders), 2), np.int64), map(ctypes.byref, (within, beyond))
        arguments = *_buffer(np.ascontiguousarray(orders, ORDER)), *grids, DEFLATE_LEVEL
        self._native.voxjax_write_batch(self._handle, *arguments, *_buffer(blobs))
        return list(map(ctypes.string_at, *blobs.T.tolist()))

    def _id_of(
        self,
        id_of: Callable[[State, int], int],
        chunk: int,
        version: int,
        kind: int,
        start: int,
        end: int,
    ) -> int:
        try:
            return id_of(decode_state(kind, self._bytes(chunk, start, end)), version)
        except DefinitionError:
            raise
        except FormatError:
            return -1  # which declines the chunks that have it

    def _bytes(self, chunk: int, start: int, end: int) -> bytes:
        return ctypes.string_at(self._addresses.item(chunk) + start, end - start)


def _placements(chunks: np.ndarray, loaded: CellBox) -> tuple[NDArray[np.int64], np.ndarray]:
    """Returns the keys of our sections that some chunks may fill, and a `PLACEMENT` for each."""
    x, z = chunks["x"], chunks["z"]
    columns, own = np.unique(np.c_[x >> 1, z >> 1], axis=0, return_inverse=True)
    numbers = np.full((len(columns), 2, 2), -1)
    numbers[own.ravel(), x & 1, z & 1] = chunks["number"]
    heights = np.array(loaded.in_units_of(OUR_SIDE)[1])
    keys = np.insert(np.repeat(columns, len(heights), axis=0), 1, np.tile(heights, len(columns)), 1)
    placements = np.empty(len(keys), PLACEMENT)
    placements["y"], placements["chunks"] = keys[:, 1], np.repeat(numbers, len(heights), axis=0)
    # Where the box ends with a chunk, that is all the cutting that is needed.
    for name, corner, outwards in (("low", loaded.low, -SIDE), ("high", loaded.high, SIDE)):
        widened = np.add(corner, np.where(np.mod(corner, SIDE) == 0, (outwards, 0, outwards), 0))
        placements[name] = np.clip(widened - keys.astype(np.int64) * OUR_SIDE, 0, OUR_SIDE)
    return keys, placements


def _buffer(array: np.ndarray) -> tuple[ctypes.c_void_p, int]:
    """Returns an array's address and size for the native code.

    The pointer keeps its array alive.
    """
    assert array.flags.c_contiguous
    return array.ctypes.data_as(ctypes.c_void_p), array.nbytes
