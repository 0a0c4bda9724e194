"""What the two games' region files have in common: 32 x 32 slots for chunks."""

import abc
import io
import itertools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pipelines.formats.binary import INFLATED_LIMIT
from pipelines.support.errors import CutShortError, FormatError, reading
from pipelines.voxels.boxes import EVERYWHERE, CellBox, Column, column_box

CHUNKS_ACROSS = 32

_LONGEST_BLOB, _USUAL_BLOB_LIMIT = 2 * INFLATED_LIMIT, 1 << 20
_FURTHEST_SEEK = 1 << 32  # that every file system allows


def region_of(chunk: Column) -> Column:
    return chunk[0] // CHUNKS_ACROSS, chunk[1] // CHUNKS_ACROSS


class Slot(NamedTuple):
    """A stored chunk: its position in chunks, and where its bytes start."""

    x: int
    z: int
    offset: int

    @property
    def place(self) -> Column:
        return self.x, self.z

    @property
    def region(self) -> Column:
        return region_of(self.place)

    @property
    def number(self) -> int:
        return self.z % CHUNKS_ACROSS * CHUNKS_ACROSS + self.x % CHUNKS_ACROSS


class Region(abc.ABC):
    """A region file. Its index and its chunks are read from one open file, as it may be replaced.

    Attributes:
        suffix: Of the file's name.
        chunk_side: The width of a chunk in cells.
        name_pattern: Of the name under which the game looks for the file, with its x and z.
        name_format: The same, for `str.format`.
        header_size: In bytes.
    """

    suffix: str
    chunk_side: int
    name_pattern: str
    name_format: str
    header_size: int

    def __init__(self, path: Path, place: Column) -> None:
        self.path, self.place = path, place
        self.box = column_box(place, CHUNKS_ACROSS * self.chunk_side)
        if not self.box.meets(EVERYWHERE):
            raise FormatError(f"{path}: it lies more than a billion blocks from 0")

    @classmethod
    def name_at(cls, place: Column) -> str:
        return cls.name_format.format(*place)

    def slots(self, file: BinaryIO, box: CellBox = EVERYWHERE) -> list[Slot]:
        """Lists the stored chunks that meet the box."""
        with reading(self.path):
            offsets = self._read_offsets(file)
        xs, _, zs = box.overlap(self.box).in_units_of(self.chunk_side)
        first_x, first_z = (CHUNKS_ACROSS * part for part in self.place)
        stored = (
            (first_x + number % CHUNKS_ACROSS, first_z + number // CHUNKS_ACROSS, offset)
            for number, offset in offsets.items()
        )
        return [Slot(x, z, offset) for x, z, offset in stored if x in xs and z in zs]

    @abc.abstractmethod
    def inflate(self, file: BinaryIO, slot: Slot) -> bytes:
        """Returns a chunk's bytes."""

    @abc.abstractmethod
    def deflate(self, file: BinaryIO, slot: Slot, data: bytes) -> bytes:
        """Compresses new bytes for a chunk, in the way that its old ones are."""

    def changed_since(self, time: float) -> list[Column]:
        """Lists the chunks that may have changed from a time on. Here only the file has a time."""
        xs, _, zs = self.box.in_units_of(self.chunk_side)
        return list(itertools.product(xs, zs)) if self.path.stat().st_mtime >= time else []

    def find_damage(self, file: BinaryIO) -> dict[Column, str]:
        """Returns the chunks that cannot be inflated, with the causes."""
        damaged = {}
        for slot in self.slots(file):
            try:
                self.inflate(file, slot)
            except FormatError as error:
                damaged[slot.place] = f"{self.path}: chunk {slot.place}: {error}"
        return damaged

    def rebuild(
        self, file: BinaryIO, changed: Mapping[Column, bytes], damaged: Collection[Column]
    ) -> dict[Path, bytes]:
        """Returns the files that hold the region with some chunks changed, to be written in order.

        A sound region is packed anew. One with damage keeps every byte where it is, since its index
        may be what is wrong, and gets the changed chunks at its end.

        Args:
            file: The region as it is.
            changed: What `deflate` gave.
            damaged: Chunks that could not be read.
        """
        files: dict[Path, bytes] = {}
        if file.seek(0, 2) <= _LONGEST_BLOB:  # a seek for each chunk costs more than one read
            file.seek(0)
            file = io.BytesIO(file.read())
        slots = sorted(self.slots(file), key=lambda slot: slot.offset)
        unit = self._unit(file)
        file.seek(0)
        data = bytearray(file.read(-1 if damaged else self.header_size))
        last_start = max(slot.offset for slot in slots if slot.offset < len(data)) if damaged else 0
        cut_off = [s.offset for s in slots if s.place in damaged and s.offset >= last_start]
        for slot in slots:
            if slot.place in changed:
                blob = self._new_blob(slot, changed[slot.place], files)
                self._stamp(data, slot)
            elif damaged:
                continue
            else:
                blob = self._stored_blob(file, slot)
            start = self._room_for(len(blob), len(data), unit, cut_off)
            data += bytes(start - len(data))
            data += blob
            data += bytes(-len(blob) % unit)
            self._enter(data, slot, (start - self.header_size) // unit, (len(data) - start) // unit)
        return files | {self.path: bytes(data)}

    @abc.abstractmethod
    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        """Returns where each stored chunk starts, by the number of its slot."""

    @abc.abstractmethod
    def _unit(self, file: BinaryIO) -> int:
        """Returns the size of the sectors or segments that follow the header."""

    @abc.abstractmethod
    def _enter(self, data: bytearray, slot: Slot, first_unit: int, units: int) -> None:
        """Writes a chunk's entry in the index."""

    @abc.abstractmethod
    def _stored_blob(self, file: BinaryIO, slot: Slot) -> bytes:
        """Returns an undamaged chunk's compressed bytes."""

    def _new_blob(self, slot: Slot, blob: bytes, files: dict[Path, bytes]) -> bytes:
        """Returns what goes into the region for a changed chunk. Other files go to `files`."""
        return blob

    def _stamp(self, data: bytearray, slot: Slot) -> None:  # noqa: B027
        """Notes in the header that a chunk has changed, if the header has a place for that."""

    def _room_for(self, size: int, start: int, unit: int, cut_off: list[int]) -> int:
        """Keeps clear of where the index still places the chunks that a truncated file has lost."""
        start += (self.header_size - start) % unit
        for offset in cut_off:
            if offset < start + size and start < offset + _USUAL_BLOB_LIMIT:
                start = offset + _USUAL_BLOB_LIMIT
                start += (self.header_size - start) % unit
        return start


def read_exactly(file: BinaryIO, offset: int, count: int) -> bytes:
    if offset < 0 or count < 0:
        raise FormatError(f"the file is corrupt: it refers to {count:,} bytes at byte {offset:,}")
    # A read claims all the memory that it asks for, and a far seek fails.
    if count <= _USUAL_BLOB_LIMIT and offset < _FURTHEST_SEEK:
        file.seek(offset)
        if len(data := file.read(count)) == count:
            return data
    if offset + count > (size := file.seek(0, 2)):
        raise CutShortError(
            f"the file is cut short: it has {size:,} bytes of {offset + count:,} or more"
        )
    if count > _LONGEST_BLOB:
        raise FormatError(f"the file is corrupt: it has a chunk of {count:,} bytes")
    file.seek(offset)
    if len(data := file.read(count)) < count:
        raise FormatError("the file was cut short while it was being read")
    return data
