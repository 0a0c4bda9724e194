"""Reads and writes whole chunks: natively where they have the usual form, and else in Python."""

import array
import ctypes
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.formats.hytale.cells import IdOf, ids_of
from pipelines.formats.hytale.chunk import SECTIONS, decode_chunk
from pipelines.formats.hytale.writer import encode_with_light
from pipelines.formats.native import library
from pipelines.support.errors import reading
from pipelines.voxels.boxes import Section

_FIELD_END, _STATE_END = b"\xfe", b"\xff"
_MOST_LIGHT = 2 << 20  # bytes; twenty of the longest trees take 1.4 MB


class _Scratch(ctypes.Structure):
    """Mirrors `Scratch` in `native/src/hytale/read.cc`."""

    _fields_ = (
        ("cells", ctypes.c_uint16 * (SECTIONS * SIDE**3)),
        ("codes", ctypes.c_uint16 * (1 << 15)),
        ("state_counts", ctypes.c_int32 * SECTIONS),
        ("uniform_ids", ctypes.c_int32 * SECTIONS),
        ("spans", ctypes.c_int32 * (2 + 2 * SECTIONS)),
        ("text", ctypes.c_uint8 * (1 << 20)),
    )


class ChunkParts(NamedTuple):
    sections: list[Section]  # bottom first; good only until the next chunk is read
    light: Iterator[bytes]  # the heightmap, then each section's two fields and their counters
    is_update_7: bool = False


class _IdsByText(dict[bytes, int]):
    def __init__(self, id_of: IdOf) -> None:
        self._id_of = id_of

    def __missing__(self, text: bytes) -> int:
        version, name, fluid, rotation, filler = text.split(_FIELD_END)
        names = name.decode(errors="replace"), fluid.decode(errors="replace")
        self[text] = self._id_of(int(version), *names, int(rotation), int(filler))
        return self[text]


class ChunkReader:
    def __init__(self, id_of: IdOf) -> None:
        self._id_of, self._ids = id_of, _IdsByText(id_of)
        self._scratch = _Scratch.from_buffer(np.empty(ctypes.sizeof(_Scratch), np.uint8).data)
        self._cells = list(
            np.frombuffer(self._scratch.cells, np.uint16).reshape(-1, *SECTION_SHAPE)
        )

    def read(self, data: bytes, heights: range) -> ChunkParts:
        """Decodes a chunk's sections and light.

        Sections that are not in `heights` come as air, and their states get no ids.
        """
        native, scratch = library.load(), self._scratch
        memory = ctypes.addressof(scratch), ctypes.sizeof(scratch)
        size = native.voxjax_list_states(data, len(data), *memory) if native else -1
        if native is None or size < 0:
            return self._read_in_python(data, heights)
        states = ctypes.string_at(scratch.text, size - 1).split(_STATE_END)
        counts = scratch.state_counts
        before, wanted = sum(counts[: heights.start]), sum(counts[: heights.stop])
        ids = array.array("H", bytes(2 * len(states)))
        ids[before:wanted] = array.array("H", map(self._ids.__getitem__, states[before:wanted]))
        native.voxjax_place_states(*_buffer(ids), *memory)
        uniform = zip(scratch.uniform_ids[:], self._cells, strict=True)
        spans = map(slice, scratch.spans[0::2], scratch.spans[1::2])
        return ChunkParts(
            [cells if one < 0 else one for one, cells in uniform], map(data.__getitem__, spans)
        )

    def _read_in_python(self, data: bytes, heights: range) -> ChunkParts:
        chunk = decode_chunk(data)
        sections: list[Section] = [0] * SECTIONS
        for y in heights:
            with reading(f"section {y}"):
                sections[y] = ids_of(chunk.sections[y], self._id_of)
        light = [section.block.light for section in chunk.sections]
        return ChunkParts(sections, iter([chunk.heightmap, *light]), chunk.is_update_7)


class ChunkWriter:
    def __init__(self) -> None:
        self._out = np.empty(0, np.uint8)

    def write(
        self, data: bytes, heights: NDArray[np.int32], fields: Sequence[Section], is_final: bool
    ) -> bytes:
        """Returns a chunk that was read without fault, with new light. See `encode_with_light`."""
        if native := library.load():
            if len(self._out) < len(data) + _MOST_LIGHT:
                self._out = np.empty(2 * len(data) + _MOST_LIGHT, np.uint8)
            light = array.array("q", map(library.address_or_value, fields))
            tops, out = heights.astype(np.int32).tobytes(), (self._out.ctypes.data, len(self._out))
            arguments = tops, len(tops), *_buffer(light), is_final, *out
            size = native.voxjax_write_light(data, len(data), *arguments)
            if size >= 0:
                return self._out[:size].tobytes()
        return encode_with_light(decode_chunk(data), heights, fields, is_final)


def _buffer(numbers: "array.array[int]") -> tuple[int, int]:
    address, count = numbers.buffer_info()
    return address, count * numbers.itemsize
