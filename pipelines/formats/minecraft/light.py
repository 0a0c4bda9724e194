"""The light that a Minecraft server stored, with the arrays that it left out filled in."""

import functools
import operator
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.light.types import FULL_LEVEL, SKY_SHIFT
from pipelines.formats.binary import split_nibbles, to_xyz
from pipelines.formats.minecraft.chunk import (
    BLOCK_LIGHT,
    CELLS,
    LIGHT_FLAG,
    PAPER_BLOCK_STATE,
    PAPER_SKY_STATE,
    SIDE,
    SKY_LIGHT,
    Chunk,
    Engine,
)
from pipelines.support.errors import FormatError, placed
from pipelines.voxels.boxes import Column, Key, Section, columns_around
from pipelines.voxels.stored_light import StoredLight, Validity

PAPER_NO_STATE, PAPER_ALL_ZERO, PAPER_HAS_ARRAY = range(3)

_GREY = 0x111  # block light fills red, green and blue alike
_DARK = np.zeros(CELLS // 2, np.uint8)

Arrays = dict[int, NDArray[np.uint8]]
"""One channel's nibbles, by the y of their section."""


def near_sections(place: Column, filled: Mapping[Column, frozenset[int]]) -> frozenset[int]:
    """Returns the y of a chunk's sections that hold a block or touch a section that does.

    Servers keep light for these alone.

    Args:
        place: The chunk.
        filled: For it and its neighbours, the y of the sections that hold a block.
    """
    around = [filled[other] for other in columns_around(place) if other in filled]
    return _widened(functools.reduce(operator.or_, around))


@functools.lru_cache(maxsize=1024)
def _widened(heights: frozenset[int]) -> frozenset[int]:
    return frozenset(y + step for y in heights for step in (-1, 0, 1))


def block_level(light: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Returns the game's one level of block light: the brightest of a coloured lamp's three."""
    red, green, blue = (light >> shift & FULL_LEVEL for shift in (0, 4, 8))
    return np.maximum(np.maximum(red, green), blue)


class _Column(NamedTuple):
    span: range
    read: list[int]  # the sections that are loaded
    validity: Validity
    has_sky: bool
    is_papers: bool
    sky_light: Arrays
    block_light: Arrays


class MinecraftLight(StoredLight):
    """The sky light and block light in a world's chunks."""

    side = SIDE
    _channels = (("block", 0), ("sky", SKY_SHIFT))

    def __init__(self) -> None:
        self._columns: dict[Column, _Column] = {}
        self._filled: dict[Column, frozenset[int]] = {}

    def _add_chunk(
        self, chunk: Chunk, has_sky: bool, read: list[int], filled: frozenset[int]
    ) -> None:
        sky = _arrays_of(chunk, SKY_LIGHT, PAPER_SKY_STATE) if has_sky else {}
        block = _arrays_of(chunk, BLOCK_LIGHT, PAPER_BLOCK_STATE)
        if chunk.lit_by:
            validity = Validity.VALID
        elif sky or block or (LIGHT_FLAG in chunk.level.children and not (has_sky and filled)):
            # Light that is marked as provisional needs no array where it is all dark or all sky.
            validity = Validity.OUTDATED
        else:
            validity = Validity.NEVER_LIT
        is_papers = chunk.lit_by is Engine.PAPER
        column = _Column(chunk.span, read, validity, has_sky, is_papers, sky, block)
        self._columns[chunk.x, chunk.z], self._filled[chunk.x, chunk.z] = column, filled

    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        for (x, z), column in self._columns.items():
            yield from (((x, y, z), column.validity) for y in column.read)

    def _span(self, x: int, z: int) -> range:
        return self._columns[x, z].span

    def _has_sky(self, key: Key) -> bool | None:
        column = self._columns.get((key[0], key[2]))
        return column and column.has_sky

    def _as_kept(self, key: Key, light: NDArray[np.uint16]) -> NDArray[np.uint16]:
        return _packed(block_level(light), light >> SKY_SHIFT if self._has_sky(key) else 0)

    def _section(self, key: Key) -> Section:
        x, y, z = key
        column = self._columns.get((x, z))
        if column is None or column.validity is Validity.NEVER_LIT:
            return 0
        block = _levels(column.block_light[y]) if y in column.block_light else 0
        sky = self._sky_light(x, y, z) if column.has_sky else 0
        light = _packed(block, sky)
        return light if light.ndim else int(light)

    def _sky_light(self, x: int, y: int, z: int) -> Section:
        """The game leaves out arrays that it can infer, and what they hold depends on the place."""
        column = self._columns[x, z]
        arrays = column.sky_light
        if y in arrays:
            return _levels(arrays[y])
        if y > max(self._filled[x, z] if column.is_papers else arrays, default=y - 1):
            return FULL_LEVEL
        if not column.is_papers and y in near_sections((x, z), self._filled):
            return 0  # Paper marks such sections instead
        above = self._sky_light(x, y + 1, z)
        return above if isinstance(above, int) else np.repeat(above[:, :1], SIDE, axis=1)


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
