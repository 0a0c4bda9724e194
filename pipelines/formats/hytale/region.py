"""Hytale's region container: an index of slots, and a zstd frame for each chunk."""

import functools
import re
import struct
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from pipelines.errors import FormatError
from pipelines.formats.binary import check_inflated_size
from pipelines.formats.regions import CHUNKS_ACROSS, Region, Slot, padded_to, read_exactly
from pipelines.world.boxes import Place

_MAGIC = b"HytaleIndexedStorage"
_HEADER = struct.Struct(">20siii")
_INDEX = struct.Struct(f">{CHUNKS_ACROSS**2}i")
_LENGTHS = struct.Struct(">ii")  # inflated and stored


class HytaleRegion(Region):
    suffix = ".region.bin"
    chunk_side = 32

    def __init__(self, path: Path) -> None:
        position = re.fullmatch(r"(-?\d+)\.(-?\d+)", path.name.removesuffix(self.suffix))
        if not position:
            raise FormatError(
                f"{path}: only its name places a region, so it must be X.Z{self.suffix}"
            )
        super().__init__(path, (int(position[1]), int(position[2])))

    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        magic, version, slots, segment_size = _HEADER.unpack(read_exactly(file, 0, _HEADER.size))
        if magic != _MAGIC:
            raise FormatError(f"not a Hytale region: it does not start with {_MAGIC.decode()}")
        if version != 1:
            raise FormatError(f"region version {version} is not supported, only version 1")
        if slots != CHUNKS_ACROSS**2 or segment_size <= 0:
            raise FormatError(f"the header is corrupt: {slots} slots in segments of {segment_size}")
        segments = _INDEX.unpack(read_exactly(file, _HEADER.size, _INDEX.size))
        start = _HEADER.size + _INDEX.size
        return {
            number: start + (segment - 1) * segment_size
            for number, segment in enumerate(segments)
            if segment
        }

    def inflate(self, file: BinaryIO, slot: Slot) -> bytes:
        import zstandard

        size, stored_size = _LENGTHS.unpack(read_exactly(file, slot.offset, _LENGTHS.size))
        check_inflated_size(size)
        frame = read_exactly(file, slot.offset + _LENGTHS.size, stored_size)
        try:
            # As a stream, because the size that the frame itself declares is not to be trusted.
            data = _zstd_of(threading.get_ident())[0].stream_reader(frame).read(max(size, 0) + 1)
        except zstandard.ZstdError as error:
            raise FormatError(f"its zstd data is corrupt: {error}") from error
        if len(data) != size:
            raise FormatError(f"it does not inflate to the {size:,} bytes that it declares")
        return data

    def deflate(self, file: BinaryIO, slot: Slot, data: bytes) -> bytes:
        frame = _zstd_of(threading.get_ident())[1].compress(data)
        return _LENGTHS.pack(len(data), len(frame)) + frame

    def rebuild(
        self, file: BinaryIO, changed: Mapping[Place, bytes], damaged: Collection[Place]
    ) -> dict[Path, bytes]:
        header = read_exactly(file, 0, _HEADER.size)
        *_, segment_size = _HEADER.unpack(header)
        index, blobs, segment = [0] * CHUNKS_ACROSS**2, [], 1
        for slot, extent in self._extents(file):
            if slot.place in changed:
                blob = changed[slot.place]
            elif slot.place in damaged:
                blob = read_exactly(file, slot.offset, extent) if extent else b""
            else:
                _, stored_size = _LENGTHS.unpack(read_exactly(file, slot.offset, _LENGTHS.size))
                blob = read_exactly(file, slot.offset, _LENGTHS.size + stored_size)
            index[slot.number] = segment
            blobs.append(padded_to(segment_size, blob))
            segment += len(blobs[-1]) // segment_size
        return {self.path: b"".join([header, _INDEX.pack(*index), *blobs])}


@functools.lru_cache(maxsize=16)
def _zstd_of(thread: int) -> tuple[Any, Any]:
    """Making these costs more than a small chunk does, but threads cannot share them."""
    import zstandard

    return zstandard.ZstdDecompressor(), zstandard.ZstdCompressor()
