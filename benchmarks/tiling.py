"""Makes large saved worlds by repeating the chunks of small ones."""

import collections
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zlib_ng import zlib_ng

from pipelines.formats.games import GameSource
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.chunk import Chunk, decode_chunk
from pipelines.formats.minecraft.dimensions import Dimension
from pipelines.formats.opening import open_source
from pipelines.formats.regions import CHUNKS_ACROSS
from pipelines.voxels.boxes import Column

_SECTOR = 4096
_SLOTS = [(x, z) for z in range(CHUNKS_ACROSS) for x in range(CHUNKS_ACROSS)]


def definitions_of(world: Path) -> Path | None:
    """A Hytale world has its block table in its folder."""
    table = world / "light-table.json"
    return table if table.exists() else None


def stored_chunks(world: Path) -> Iterator[tuple[Column, bytes]]:
    """Yields each chunk's zstd or zlib data."""
    source = open_source(world, None)
    assert isinstance(source, GameSource)
    for region in source.files:
        with region.path.open("rb") as file:
            for slot in region.slots(file):
                file.seek(slot.offset)
                if isinstance(source, HytaleSource):
                    yield slot.place, file.read(struct.unpack(">4xi", file.read(8))[0])
                else:
                    yield slot.place, file.read(struct.unpack(">ix", file.read(5))[0] - 1)


class Tiler:
    """Repeats the largest square of finished chunks that a world has.

    Attributes:
        region_cells: The number of cells in each region that it writes.
    """

    def __init__(self, world: Path) -> None:
        self._is_hytale = isinstance(open_source(world, None), HytaleSource)
        chunks: dict[Column, Any] = dict(stored_chunks(world))
        if not self._is_hytale:
            chunks = {
                at: decode_chunk(dimension=Dimension(), data=zlib_ng.decompress(blob))
                for at, blob in chunks.items()
            }
        self._square = _largest_square({at: chunk for at, chunk in chunks.items() if chunk})
        first = self._square[0][0]
        height, side = (320, 32) if self._is_hytale else (first.box.shape[1], 16)
        self.region_cells = len(_SLOTS) * side * side * height

    def write(self, folder: Path, regions: int) -> None:
        """Writes so many regions, in rows that make the world about square."""
        folder.mkdir()
        width = round(regions**0.5)
        for z, x in (divmod(number, width) for number in range(regions)):
            if self._is_hytale:
                (folder / f"{x}.{z}.region.bin").write_bytes(self._hytale_region(x, z))
            else:
                (folder / f"r.{x}.{z}.mca").write_bytes(self._minecraft_region(x, z))

    def _chunks(self, region_x: int, region_z: int) -> Iterator[tuple[int, int, Any]]:
        size = len(self._square)
        for along, across in _SLOTS:
            x, z = region_x * CHUNKS_ACROSS + along, region_z * CHUNKS_ACROSS + across
            yield x, z, self._square[x % size][z % size]

    def _hytale_region(self, x: int, z: int) -> bytes:
        import zstandard

        blobs = [
            _padded(struct.pack(">ii", zstandard.frame_content_size(frame), len(frame)) + frame)
            for *_, frame in self._chunks(x, z)
        ]
        starts = itertools.accumulate((len(blob) // _SECTOR for blob in blobs[:-1]), initial=1)
        header = struct.pack(">20s1027i", b"HytaleIndexedStorage", 1, len(_SLOTS), _SECTOR, *starts)
        return header + b"".join(blobs)

    def _minecraft_region(self, x: int, z: int) -> bytes:
        stored = (zlib_ng.compress(_moved(*chunk)) for chunk in self._chunks(x, z))
        blobs = [_padded(struct.pack(">iB", len(data) + 1, 2) + data) for data in stored]
        counts = [len(blob) // _SECTOR for blob in blobs]
        starts = itertools.accumulate(counts, initial=2)
        index = (start << 8 | count for start, count in zip(starts, counts, strict=False))
        return struct.pack(">1024I4096x", *index) + b"".join(blobs)


def _padded(blob: bytes) -> bytes:
    return blob + bytes(-len(blob) % _SECTOR)


def _moved(x: int, z: int, chunk: Chunk) -> bytes:
    tags = ((chunk.level.children[name], value) for name, value in (("xPos", x), ("zPos", z)))
    edits = (nbt.Splice(tag.start, tag.end, struct.pack(">i", value)) for tag, value in tags)
    return nbt.apply_edits(chunk.level.data, edits)


def _largest_square(chunks: dict[Column, Any]) -> list[list[Any]]:
    sizes = collections.Counter[Column]()  # of the largest square that starts at each chunk
    for x, z in sorted(chunks, reverse=True):
        sizes[x, z] = 1 + min(sizes[x + 1, z], sizes[x, z + 1], sizes[x + 1, z + 1])
    (((x, z), size),) = sizes.most_common(1)
    return [[chunks[x + along, z + across] for across in range(size)] for along in range(size)]
