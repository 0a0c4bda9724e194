"""The light that a Minecraft server stored, with the arrays that it left out filled in."""

import dataclasses
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.light.types import FULL_LEVEL, SKY_SHIFT
from pipelines.formats.binary import split_nibbles, to_xyz
from pipelines.formats.minecraft.batch import HEIGHTS
from pipelines.formats.minecraft.chunk import (
    BLOCK_LIGHT,
    CELLS,
    PAPER_BLOCK_STATE,
    PAPER_SKY_STATE,
    SIDE,
    SKY_LIGHT,
    Chunk,
    Engine,
    decode_chunk,
)
from pipelines.formats.minecraft.compression import decompress
from pipelines.formats.minecraft.dimensions import Dimension
from pipelines.support.errors import FormatError, placed
from pipelines.voxels.boxes import CellBox, Column, Key, Section, columns_around
from pipelines.voxels.stored_light import StoredLight, Validity

PAPER_NO_STATE, PAPER_ALL_ZERO, PAPER_HAS_ARRAY = range(3)

_GREY = 0x111  # block light fills red, green and blue alike
_DARK = np.zeros(CELLS // 2, np.uint8)

Arrays = dict[int, NDArray[np.uint8]]
"""One channel's nibbles, by the y of their section."""


def block_level(light: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Returns the game's one level of block light: the brightest of a coloured lamp's three."""
    red, green, blue = (light >> shift & FULL_LEVEL for shift in (0, 4, 8))
    return np.maximum(np.maximum(red, green), blue)


class ChunkLight(NamedTuple):
    """The arrays that a chunk stores."""

    sky: Arrays
    block: Arrays
    is_papers: bool


def light_in_chunk(chunk: Chunk, has_sky: bool) -> ChunkLight:
    sky = _arrays_of(chunk, SKY_LIGHT, PAPER_SKY_STATE) if has_sky else {}
    block = _arrays_of(chunk, BLOCK_LIGHT, PAPER_BLOCK_STATE)
    return ChunkLight(sky, block, is_papers=chunk.lit_by is Engine.PAPER)


def light_in_file(stored: bytes, dimension: Dimension, offset: int) -> ChunkLight:
    """Decodes a chunk that the native code has found to be sound, from a stretch of its file."""
    length, compression = struct.unpack_from(">iB", stored, offset)
    data = decompress(stored[offset + 5 : offset + 4 + length], compression)
    chunk = decode_chunk(data, dimension, with_blocks=False)
    assert chunk is not None
    return light_in_chunk(chunk, has_sky=True)


class _Group(NamedTuple):
    """Chunks that were read together. Each has its light, or the offset by which to `find` that."""

    rows: np.ndarray
    box: CellBox
    find: Callable[[int], ChunkLight] | None
    lights: Sequence[ChunkLight | int]


@dataclasses.dataclass
class _Column:
    span: range
    read: range  # the sections that are loaded
    filled: frozenset[int]
    validity: Validity
    has_sky: bool
    group: _Group
    number: int

    @functools.cached_property
    def light(self) -> ChunkLight:
        found = self.group.lights[self.number]
        if isinstance(found, ChunkLight):
            return found
        assert self.group.find is not None
        return self.group.find(found)


class MinecraftLight(StoredLight):
    """The sky light and block light in a world's chunks."""

    side = SIDE
    _channels = (("block", 0), ("sky", SKY_SHIFT))

    def __init__(self) -> None:
        self._groups: list[_Group] = []

    def _add(
        self,
        rows: np.ndarray,
        box: CellBox,
        find: Callable[[int], ChunkLight] | None,
        lights: Sequence[ChunkLight | int],
    ) -> None:
        self._groups.append(_Group(rows, box, find, lights))
        vars(self).pop("_columns", None)

    @functools.cached_property
    def _columns(self) -> dict[Column, _Column]:
        return {place: column for group in self._groups for place, column in _columns_of(group)}

    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        for (x, z), column in self._columns.items():
            yield from (((x, y, z), column.validity) for y in column.read)

    def _chunk_count(self) -> int:
        return sum(bool(column.read) for column in self._columns.values())

    def _span(self, x: int, z: int) -> range:
        return self._columns[x, z].span

    def _stores_any_light(self, x: int, z: int) -> bool:
        sky, block, _ = self._columns[x, z].light
        return any(map(np.any, (*sky.values(), *block.values())))

    def _has_sky(self, key: Key) -> bool | None:
        column = self._columns.get((key[0], key[2]))
        return None if column is None else column.has_sky

    def _as_kept(self, key: Key, light: NDArray[np.uint16]) -> NDArray[np.uint16]:
        return _packed(block_level(light), light >> SKY_SHIFT if self._has_sky(key) else 0)

    def _section(self, key: Key) -> Section:
        x, y, z = key
        column = self._columns.get((x, z))
        if column is None or column.validity is Validity.NEVER_LIT:
            return 0
        block = _levels(column.light.block[y]) if y in column.light.block else 0
        sky = self._sky_light(x, y, z) if column.has_sky else 0
        if isinstance(block, int) and isinstance(sky, int):
            return sky << SKY_SHIFT
        return _packed(block, sky)

    def _sky_light(self, x: int, y: int, z: int) -> Section:
        """Returns a section's sky light, stored or inferred.

        The game leaves out arrays that it can infer, and what they hold depends on the place.
        """
        column = self._columns[x, z]
        arrays, _, is_papers = column.light
        if y in arrays:
            return _levels(arrays[y])
        if y > max(column.filled if is_papers else arrays, default=y - 1):
            return FULL_LEVEL
        if not is_papers and self._is_near_a_block(x, y, z):
            return 0  # Paper marks such sections instead
        above = self._sky_light(x, y + 1, z)
        return above if isinstance(above, int) else np.repeat(above[:, :1], SIDE, axis=1)

    def _is_near_a_block(self, x: int, y: int, z: int) -> bool:
        around = filter(None, map(self._columns.get, columns_around((x, z))))
        return any(not column.filled.isdisjoint((y - 1, y, y + 1)) for column in around)


def _columns_of(group: _Group) -> Iterator[tuple[Column, _Column]]:
    rows, wanted = group.rows, group.box.in_units_of(SIDE)[1]
    # Light that is marked as provisional needs no array where it is all dark or all sky.
    needs_arrays = rows["has_sky"] & rows["is_filled"].any(axis=1)
    is_provisional = rows["has_arrays"] | (rows["has_flag"] & ~needs_arrays)
    fields = rows[["x", "z", "bottom", "top", "has_sky", "is_lit"]].tolist()
    for number, (x, z, bottom, top, has_sky, is_lit) in enumerate(fields):
        unlit = Validity.OUTDATED if is_provisional[number] else Validity.NEVER_LIT
        read = range(max(bottom, wanted.start), min(top, wanted.stop))
        filled = frozenset((np.flatnonzero(rows["is_filled"][number]) + HEIGHTS.start).tolist())
        validity = Validity.VALID if is_lit else unlit
        yield (x, z), _Column(range(bottom, top), read, filled, validity, has_sky, group, number)


def _arrays_of(chunk: Chunk, name: str, state_name: str) -> Arrays:
    arrays = {}
    for y, section in chunk.sections:
        try:
            state = section.field(state_name, int, PAPER_NO_STATE)
            if chunk.lit_by is Engine.PAPER and state == PAPER_NO_STATE:
                continue
            if len(section.field(name, np.ndarray, ())):
                arrays[y] = section.byte_array(name, CELLS // 2)
            elif state == PAPER_ALL_ZERO:
                arrays[y] = _DARK
        except FormatError as error:
            raise placed(f"section {y}", error) from None
    return arrays


def _levels(nibbles: NDArray[np.uint8]) -> NDArray[np.uint16]:
    return to_xyz(split_nibbles(nibbles, high_first=False).astype(np.uint16), SIDE)


def _packed(block: ArrayLike, sky: ArrayLike) -> NDArray[np.uint16]:
    light = np.multiply(block, _GREY) | np.left_shift(sky, SKY_SHIFT)
    return light.astype(np.uint16)
