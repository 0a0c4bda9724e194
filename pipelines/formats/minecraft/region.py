"""Minecraft's region container: an index of sectors, and a compressed blob for each chunk."""

import re
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from pipelines.errors import FormatError
from pipelines.formats.binary import INFLATED_LIMIT, Cursor, check_inflated_size
from pipelines.formats.regions import CHUNKS_ACROSS, Region, Slot, read_exactly
from pipelines.world.boxes import EVERYWHERE, Box

SUFFIX = ".mca"

_SECTOR = 4096
_INDEX = struct.Struct(f">{CHUNKS_ACROSS**2}I")
_PREFIX = struct.Struct(">iB")
_GZIP, _ZLIB, _NONE, _LZ4 = 1, 2, 3, 4
_EXTERNAL = 128


class MinecraftRegion(Region):
    chunk_side = 16

    def __init__(self, path: Path) -> None:
        position = re.fullmatch(r"r\.(-?\d+)\.(-?\d+)", path.stem)
        self._is_placed = position is not None
        super().__init__(path, *(map(int, position.groups()) if position else (0, 0)))

    def slots(self, box: Box) -> list[Slot]:
        if self._is_placed:
            return super().slots(box)
        # A renamed file still opens, since each chunk tells its own position.
        return [slot._replace(is_placed=False) for slot in super().slots(EVERYWHERE)]

    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        if not file.read(1):  # the game leaves such files about
            return {}
        entries = _INDEX.unpack(read_exactly(file, 0, 2 * _SECTOR)[: _INDEX.size])
        return {number: (entry >> 8) * _SECTOR for number, entry in enumerate(entries) if entry}

    def inflate(self, file: BinaryIO, slot: Slot) -> bytes:
        if slot.offset < 2 * _SECTOR:
            raise FormatError("the index is corrupt: it places the chunk inside the header")
        length, compression = _PREFIX.unpack(read_exactly(file, slot.offset, _PREFIX.size))
        if compression & _EXTERNAL:
            stored = self._read_external(slot)
        else:
            stored = read_exactly(file, slot.offset + _PREFIX.size, length - 1)
        data = _decompress(stored, compression & ~_EXTERNAL)
        check_inflated_size(len(data))
        return data

    def _read_external(self, slot: Slot) -> bytes:
        path = self.path.with_name(f"c.{slot.x}.{slot.z}.mcc")
        if not path.is_file():
            raise FormatError(f"it is kept in {path.name}, which is missing")
        check_inflated_size(path.stat().st_size)
        return path.read_bytes()


def _decompress(stored: bytes, compression: int) -> bytes:
    if compression == _NONE:
        return stored
    if compression == _LZ4:
        return _decompress_lz4(Cursor(stored))
    if compression not in (_GZIP, _ZLIB):
        raise FormatError(f"compression type {compression} is not supported")
    inflater = zlib.decompressobj(zlib.MAX_WBITS + 16 * (compression == _GZIP))
    try:
        data = inflater.decompress(stored, INFLATED_LIMIT + 1)
    except zlib.error as error:
        raise FormatError(f"its compressed data is corrupt: {error}") from error
    if not inflater.eof and len(data) <= INFLATED_LIMIT:
        raise FormatError("its compressed data is cut short")
    return data


def _decompress_lz4(stored: Cursor) -> bytes:
    """Reads the Java library's run of blocks, which is not the LZ4 frame format."""
    import lz4.block

    data = bytearray()
    while True:
        magic, method, stored_size, size = struct.unpack("<8sBiI4x", stored.take(21))
        if magic != b"LZ4Block" or method >> 4 not in (1, 2):
            raise FormatError("its LZ4 data is corrupt")
        if size == 0:
            return bytes(data)
        check_inflated_size(len(data) + size)
        block = stored.take(stored_size)
        try:
            data += block if method >> 4 == 1 else lz4.block.decompress(block, size)
        except lz4.block.LZ4BlockError as error:
            raise FormatError(f"its LZ4 data is corrupt: {error}") from error
