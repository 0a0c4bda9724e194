"""Minecraft's region container: an index of sectors, and a compressed blob for each chunk."""

import contextlib
import re
import struct
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.binary import check_inflated_size
from pipelines.formats.minecraft.chunk import SIDE, decode_chunk
from pipelines.formats.minecraft.compression import compress, decompress
from pipelines.formats.minecraft.dimensions import Dimension
from pipelines.formats.regions import CHUNKS_ACROSS, Region, Slot, read_exactly
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import CellBox, Column

_SECTOR = 4096
_HEADER_SIZE = 2 * _SECTOR  # the index, then the timestamps
_MOST_SECTORS = 255
_LONGEST_STRETCH = 1 << 28  # bytes; real regions have a twentieth of that
_PREFIX = struct.Struct(">iB")  # the length from the next byte on, and the compression
_EXTERNAL = 128


class RegionIndex(NamedTuple):
    """Some chunks of a region, with the stretch of its file that holds them.

    Attributes:
        places: `[chunk, 2]`, with those that share our sections together.
        offsets: Where each starts in `stored`, or -1 if its slot points into the header.
    """

    places: NDArray[np.int32]
    offsets: NDArray[np.int64]
    stored: bytes


class MinecraftRegion(Region):
    suffix = ".mca"
    chunk_side = SIDE
    name_pattern = r"r\.(-?\d+)\.(-?\d+)\.mca"
    name_format = "r.{}.{}.mca"
    header_size = _HEADER_SIZE

    def __init__(self, path: Path) -> None:
        position = re.fullmatch(self.name_pattern, path.name)
        super().__init__(path, (int(position[1]), int(position[2])) if position else (0, 0))
        if not position:
            super().__init__(path, self._place_by_chunks())

    def read_stretch(self, box: CellBox) -> RegionIndex | None:
        """Reads the chunks that meet a box at once, or returns None if the file is too odd."""
        with self.path.open("rb") as file:
            if len(header := file.read(_HEADER_SIZE)) < _HEADER_SIZE:
                return None
            entries = np.frombuffer(header, ">u4", CHUNKS_ACROSS**2).astype(np.int64)
            places, (xs, _, zs) = self._places(), box.in_units_of(SIDE)
            is_inside = (places >= (xs.start, zs.start)) & (places < (xs.stop, zs.stop))
            wanted = np.flatnonzero(is_inside.all(axis=1) & (entries > 0))
            wanted = wanted[np.lexsort((places[wanted] >> 1).T[::-1])]
            starts, sizes = (entries[wanted] >> 8) * _SECTOR, (entries[wanted] & 255) * _SECTOR
            end = min(int((starts + sizes).max(initial=0)), file.seek(0, 2))
            first = int(starts.min(initial=end))
            if end - first > _LONGEST_STRETCH:
                return None
            file.seek(first)
            offsets = np.where(starts < _HEADER_SIZE, -1, starts - first)
            return RegionIndex(places[wanted], offsets, file.read(end - first))

    def changed_since(self, time: float) -> list[Column]:
        with self.path.open("rb") as file:
            header = file.read(_HEADER_SIZE).ljust(_HEADER_SIZE, b"\0")
        entries, stamps = np.frombuffer(header, ">u4").reshape(2, -1)
        return list(map(tuple, self._places()[(entries > 0) & (stamps >= int(time))].tolist()))

    def _places(self) -> NDArray[np.int32]:
        """Returns the place of each slot."""
        z, x = np.divmod(np.arange(CHUNKS_ACROSS**2), CHUNKS_ACROSS)
        return (np.c_[x, z] + np.multiply(self.place, CHUNKS_ACROSS)).astype(np.int32)

    def inflate(self, file: BinaryIO, slot: Slot) -> bytes:
        length, compression = _read_prefix(file, slot)
        if compression & _EXTERNAL:
            stored = self._read_external(slot)
        else:
            stored = read_exactly(file, slot.offset + _PREFIX.size, length - 1)
        return decompress(stored, compression & ~_EXTERNAL)

    def deflate(self, file: BinaryIO, slot: Slot, data: bytes) -> bytes:
        _, compression = _read_prefix(file, slot)
        stored = compress(data, compression & ~_EXTERNAL)
        return _PREFIX.pack(1 + len(stored), compression) + stored

    def _unit(self, file: BinaryIO) -> int:
        return _SECTOR

    def _enter(self, data: bytearray, slot: Slot, first_unit: int, units: int) -> None:
        sector = first_unit + _HEADER_SIZE // _SECTOR
        struct.pack_into(">I", data, 4 * slot.number, sector << 8 | min(units, _MOST_SECTORS))

    def _stamp(self, data: bytearray, slot: Slot) -> None:
        """Writes a new timestamp for a chunk.

        Map viewers redraw a chunk only if its time differs, even within one second.
        """
        place, now = _SECTOR + 4 * slot.number, int(time.time())
        (former,) = struct.unpack_from(">I", data, place)
        struct.pack_into(">I", data, place, former + 1 if former in (now, now + 1) else now)

    def _stored_blob(self, file: BinaryIO, slot: Slot) -> bytes:
        length, compression = _read_prefix(file, slot)
        return read_exactly(
            file, slot.offset, _PREFIX.size + (0 if compression & _EXTERNAL else length - 1)
        )

    def _new_blob(self, slot: Slot, blob: bytes, files: dict[Path, bytes]) -> bytes:
        """Returns what a region's file holds for a new version of a chunk.

        A chunk that has a file of its own keeps it, so the old region fits the new file too.
        """
        _, compression = _PREFIX.unpack_from(blob)
        if compression & _EXTERNAL or len(blob) > _MOST_SECTORS * _SECTOR:
            files[self._external_path(slot)] = blob[_PREFIX.size :]
            return _PREFIX.pack(1, compression | _EXTERNAL)
        return blob

    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        if not file.seek(0, 2):  # the game leaves such files about
            return {}
        entries = np.frombuffer(read_exactly(file, 0, _HEADER_SIZE), ">u4", CHUNKS_ACROSS**2)
        used = np.flatnonzero(entries)
        offsets = (entries[used] >> 8).astype(np.int64) * _SECTOR
        return dict(zip(used.tolist(), offsets.tolist(), strict=True))

    def _place_by_chunks(self) -> Column:
        """Finds a region's position from its chunks.

        A renamed file still opens, since each chunk tells its own position.
        """
        with self.path.open("rb") as file, contextlib.suppress(FormatError):
            for slot in self.slots(file):
                with contextlib.suppress(FormatError):
                    if chunk := decode_chunk(self.inflate(file, slot), Dimension()):
                        return chunk.x // CHUNKS_ACROSS, chunk.z // CHUNKS_ACROSS
        return self.place

    def _external_path(self, slot: Slot) -> Path:
        return self.path.with_name(f"c.{slot.x}.{slot.z}.mcc")

    def _read_external(self, slot: Slot) -> bytes:
        path = self._external_path(slot)
        if not path.is_file():
            raise FormatError(f"it is kept in {path.name}, which is missing")
        check_inflated_size(path.stat().st_size)
        return path.read_bytes()


def _read_prefix(file: BinaryIO, slot: Slot) -> tuple[int, int]:
    if slot.offset < _HEADER_SIZE:
        raise FormatError("the index is corrupt: it places the chunk inside the header")
    length, compression = _PREFIX.unpack(read_exactly(file, slot.offset, _PREFIX.size))
    if length == 0:
        raise FormatError("its slot points at zeros")
    return length, compression
