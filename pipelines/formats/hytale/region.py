"""Hytale's region container: an index of slots, and a zstd frame for each chunk."""

import functools
import re
import struct
import threading
from pathlib import Path
from typing import Any, BinaryIO

from pipelines.formats.binary import check_inflated_size
from pipelines.formats.regions import CHUNKS_ACROSS, Region, Slot, read_exactly
from pipelines.support.errors import FormatError, NewerVersionError

_MAGIC = b"HytaleIndexedStorage"
_HEADER = struct.Struct(">20siii")
_INDEX = struct.Struct(f">{CHUNKS_ACROSS**2}i")
_LARGEST_SEGMENT = 1 << 20  # the server's have 4,096 bytes
_LENGTHS = struct.Struct(">ii")  # inflated and stored


class HytaleRegion(Region):
    suffix = ".region.bin"
    chunk_side = 32
    name_pattern = r"(-?\d+)\.(-?\d+)\.region\.bin"
    name_format = "{}.{}.region.bin"
    header_size = _HEADER.size + _INDEX.size

    def __init__(self, path: Path) -> None:
        position = re.fullmatch(self.name_pattern, path.name)
        if not position:
            raise FormatError(
                f"{path}: only its name places a region, so it must be X.Z{self.suffix}"
            )
        super().__init__(path, (int(position[1]), int(position[2])))

    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        magic, version, slots, segment_size = _HEADER.unpack(read_exactly(file, 0, _HEADER.size))
        if magic != _MAGIC:
            raise FormatError(f"not a Hytale region: it does not start with {_MAGIC.decode()}")
        if version > 1:
            raise NewerVersionError(
                f"region version {version} is newer than this voxjax, which reads 1; upgrade voxjax"
            )
        if version != 1:
            raise FormatError(f"region version {version} is not supported, only version 1")
        if slots != CHUNKS_ACROSS**2 or not 0 < segment_size <= _LARGEST_SEGMENT:
            raise FormatError(f"the header is corrupt: {slots} slots in segments of {segment_size}")
        segments = _INDEX.unpack(read_exactly(file, _HEADER.size, _INDEX.size))
        return {
            number: self.header_size + (segment - 1) * segment_size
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

    def _unit(self, file: BinaryIO) -> int:
        return _HEADER.unpack(read_exactly(file, 0, _HEADER.size))[-1]

    def _enter(self, data: bytearray, slot: Slot, first_unit: int, units: int) -> None:
        struct.pack_into(">i", data, _HEADER.size + 4 * slot.number, first_unit + 1)

    def _stored_blob(self, file: BinaryIO, slot: Slot) -> bytes:
        _, stored_size = _LENGTHS.unpack(read_exactly(file, slot.offset, _LENGTHS.size))
        return read_exactly(file, slot.offset, _LENGTHS.size + stored_size)


@functools.lru_cache(maxsize=16)
def _zstd_of(thread: int) -> tuple[Any, Any]:
    """Returns one thread's zstd decompressor and compressor.

    Making these costs more than a small chunk does, but threads cannot share them.
    """
    import zstandard

    return zstandard.ZstdDecompressor(), zstandard.ZstdCompressor()
