"""What the two games' region files have in common: 32 x 32 slots for chunks."""

import abc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pipelines.errors import FormatError, reading
from pipelines.progress import Progress
from pipelines.world.boxes import EVERYWHERE, Box

CHUNKS_ACROSS = 32


class Slot(NamedTuple):
    """A stored chunk: its position in chunks, and where its bytes start."""

    x: int
    z: int
    offset: int
    is_placed: bool = True  # if not, the position is only that within the region

    def holds(self, x: int, z: int) -> bool:
        if not self.is_placed:
            x, z = x % CHUNKS_ACROSS, z % CHUNKS_ACROSS
        return (x, z) == (self.x, self.z)


class Region(abc.ABC):
    """A region file.

    Attributes:
        chunk_side: The width of a chunk in cells.
    """

    chunk_side: int

    def __init__(self, path: Path, x: int, z: int) -> None:
        self.path = path
        self._first_chunk = (x * CHUNKS_ACROSS, z * CHUNKS_ACROSS)

    def slots(self, box: Box) -> list[Slot]:
        """Lists the stored chunks that meet the box. The file is not opened if none can."""
        if not self._meets(box, *self._first_chunk, CHUNKS_ACROSS):
            return []
        with self.path.open("rb") as file, reading(self.path):
            offsets = self._read_offsets(file)
        first_x, first_z = self._first_chunk
        slots = [
            Slot(first_x + number % CHUNKS_ACROSS, first_z + number // CHUNKS_ACROSS, offset)
            for number, offset in offsets.items()
        ]
        return [slot for slot in slots if self._meets(box, slot.x, slot.z, 1)]

    @abc.abstractmethod
    def inflate(self, file: BinaryIO, slot: Slot) -> bytes:
        """Returns a chunk's bytes."""

    @abc.abstractmethod
    def _read_offsets(self, file: BinaryIO) -> dict[int, int]:
        """Returns where each stored chunk starts, by the number of its slot."""

    def _meets(self, box: Box, x: int, z: int, chunks: int) -> bool:
        side = self.chunk_side
        low, high = (
            (x * side, box.low[1], z * side),
            ((x + chunks) * side, box.high[1], (z + chunks) * side),
        )
        area = Box(low, high)
        if area.overlap(EVERYWHERE).is_empty and not box.is_empty:
            raise FormatError(f"{self.path}: it lies more than a billion blocks from 0")
        return not area.overlap(box).is_empty


def read_chunks(
    regions: Sequence[Region], box: Box, add: Callable[[Slot, bytes], None], progress: Progress
) -> None:
    """Hands every chunk that meets the box to `add`. Errors are given their file and chunk."""
    slots = [region.slots(box) for region in regions]
    done, total = 0, sum(map(len, slots))
    for region, own_slots in zip(regions, slots, strict=True):
        with region.path.open("rb") as file:
            # Chunks that share our sections come together, so few sections are half filled at once.
            for slot in sorted(own_slots, key=lambda slot: (slot.x >> 1, slot.z >> 1)):
                with reading(f"{region.path}: chunk ({slot.x}, {slot.z})"):
                    add(slot, region.inflate(file, slot))
                done += 1
                progress(done, total)


def read_exactly(file: BinaryIO, offset: int, count: int) -> bytes:
    size = file.seek(0, 2)
    if offset < 0 or count < 0:
        raise FormatError(f"the file is corrupt: it refers to {count:,} bytes at byte {offset:,}")
    if offset + count > size:
        raise FormatError(
            f"the file is cut short: it has {size:,} bytes of {offset + count:,} or more"
        )
    file.seek(offset)
    return file.read(count)
