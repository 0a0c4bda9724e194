"""What the two games' region files have in common: 32 x 32 slots for chunks."""

import abc
import itertools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pipelines.errors import FormatError, reading
from pipelines.formats.binary import INFLATED_LIMIT
from pipelines.world.boxes import EVERYWHERE, Box, Place, column_box

CHUNKS_ACROSS = 32

_LONGEST_BLOB = 2 * INFLATED_LIMIT


class Slot(NamedTuple):
    """A stored chunk: its position in chunks, and where its bytes start."""

    x: int
    z: int
    offset: int

    @property
    def place(self) -> Place:
        return self.x, self.z

    @property
    def number(self) -> int:
        return self.z % CHUNKS_ACROSS * CHUNKS_ACROSS + self.x % CHUNKS_ACROSS


class Region(abc.ABC):
    """A region file. Its index and its chunks are read from one open file, as it may be replaced.

    Attributes:
        suffix: Of the file's name.
        chunk_side: The width of a chunk in cells.
        is_named: Whether the file has the name under which the game looks for it.
    """

    suffix: str
    chunk_side: int
    is_named = True

    def __init__(self, path: Path, place: Place) -> None:
        self.path, self.place = path, place
        self.box = column_box(place, CHUNKS_ACROSS * self.chunk_side)
        if not self.box.meets(EVERYWHERE):
            raise FormatError(f"{path}: it lies more than a billion blocks from 0")

    def slots(self, file: BinaryIO, box: Box = EVERYWHERE) -> list[Slot]:
        """Lists the stored chunks that meet the box."""
        with reading(self.path):
            offsets = self._read_offsets(file)
        xs, _, zs = box.overlap(self.box).in_units_of(self.chunk_side)
        return [
            Slot(x, z, offset)
            for z in zs
            for x in xs
            if (offset := offsets.get(z % CHUNKS_ACROSS * CHUNKS_ACROSS + x % CHUNKS_ACROSS))
            is not None
        ]

    @abc.abstractmethod
    def inflate(self, file: BinaryIO, slot: Slot) -> bytes:
        """Returns a chunk's bytes."""

    @abc.abstractmethod
    def deflate(self, file: BinaryIO, slot: Slot, data: bytes) -> bytes:
        """Compresses new bytes for a chunk, in the way that its old ones are."""

    @abc.abstractmethod
    def rebuild(
        self, file: BinaryIO, changed: Mapping[Place, bytes], damaged: Collection[Place]
    ) -> dict[Path, bytes]:
        """Returns the files that hold the region with some chunks changed, to be written in order.

        Args:
            file: The region as it is.
            changed: What `deflate` gave.
            damaged: Chunks whose stated length is not to be trusted.
        """

    @abc.abstractmethod
    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        """Returns where each stored chunk starts, by the number of its slot."""

    def _extents(self, file: BinaryIO) -> list[tuple[Slot, int]]:
        """Lists the chunks in the file's order, each with the number of bytes up to the next."""
        slots = sorted(self.slots(file), key=lambda slot: slot.offset)
        size = file.seek(0, 2)
        starts = sorted({slot.offset for slot in slots if 0 <= slot.offset < size})
        sizes = {
            start: min(end - start, _LONGEST_BLOB)
            for start, end in itertools.pairwise([*starts, size])
        }
        return [(slot, sizes.get(slot.offset, 0)) for slot in slots]


def read_exactly(file: BinaryIO, offset: int, count: int) -> bytes:
    if offset < 0 or count < 0:
        raise FormatError(f"the file is corrupt: it refers to {count:,} bytes at byte {offset:,}")
    file.seek(offset)
    data = file.read(min(count, _LONGEST_BLOB))
    if len(data) < count:
        size = file.seek(0, 2)
        raise FormatError(
            f"the file is cut short: it has {size:,} bytes of {offset + count:,} or more"
            if offset + count > size
            else f"the file is corrupt: it has a chunk of {count:,} bytes"
        )
    return data


def padded_to(size: int, blob: bytes) -> bytes:
    """Lengthens a blob to one or more whole units of this size."""
    return blob + bytes(-len(blob) % size if blob else size)
