"""The light that Minecraft stored."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.light.types import FULL_LEVEL, SKY_SHIFT
from pipelines.errors import FormatError
from pipelines.formats.binary import split_nibbles, to_xyz
from pipelines.formats.minecraft.chunk import BLOCK_LIGHT, CELLS, SIDE, SKY_LIGHT, Chunk
from pipelines.lighting.stored import StoredLight, Validity
from pipelines.world.boxes import Key, Section

_GREY = 0x111  # block light fills red, green and blue alike


class _Column(NamedTuple):
    span: range
    validity: Validity
    sky_light: dict[int, NDArray[np.uint8]]
    block_light: dict[int, NDArray[np.uint8]]
    read: list[int]  # the sections that are loaded
    filled: set[int]  # the sections that hold a block


class MinecraftLight(StoredLight):
    side = SIDE

    def __init__(self, has_sky: bool) -> None:
        self._has_sky = has_sky
        self._columns: dict[tuple[int, int], _Column] = {}

    def _add_chunk(self, chunk: Chunk, read: list[int], filled: set[int]) -> None:
        sky, block = _arrays_of(chunk, SKY_LIGHT), _arrays_of(chunk, BLOCK_LIGHT)
        column = _Column(chunk.span, chunk.validity, sky, block, read, filled)
        self._columns[chunk.x, chunk.z] = column

    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        for (x, z), column in self._columns.items():
            yield from (((x, y, z), column.validity) for y in column.read)

    def _span(self, x: int, z: int) -> range:
        return self._columns[x, z].span

    def _section(self, key: Key) -> Section:
        x, y, z = key
        column = self._columns.get((x, z))
        if column is None or column.validity is Validity.NEVER_LIT:
            return 0
        block = _levels(column.block_light[y]) if y in column.block_light else 0
        sky = self._sky_light(x, y, z) if self._has_sky else 0
        light: Any = block * _GREY | sky << SKY_SHIFT
        return light

    def _sky_light(self, x: int, y: int, z: int) -> Section:
        """The game leaves out arrays that it can infer, and what they hold depends on the place."""
        arrays = self._columns[x, z].sky_light
        if y in arrays:
            return _levels(arrays[y])
        if y > max(arrays, default=y - 1):
            return FULL_LEVEL
        if self._is_near_blocks(x, y, z):
            return 0
        above = self._sky_light(x, y + 1, z)
        return above if isinstance(above, int) else np.repeat(above[:, :1], SIDE, axis=1)

    def _is_near_blocks(self, x: int, y: int, z: int) -> bool:
        places = itertools.product((x - 1, x, x + 1), (z - 1, z, z + 1))
        around = (self._columns[place] for place in places if place in self._columns)
        return any(column.filled & {y - 1, y, y + 1} for column in around)


def _arrays_of(chunk: Chunk, name: str) -> dict[int, NDArray[np.uint8]]:
    arrays = {}
    for y, section in chunk.sections if chunk.validity is not Validity.NEVER_LIT else ():
        nibbles = section.field(name, np.ndarray, ())
        if len(nibbles) == 0:
            continue
        if len(nibbles) != CELLS // 2 or nibbles.dtype != np.uint8:
            size = f"{nibbles.nbytes:,} bytes instead of {CELLS // 2:,}"
            raise FormatError(f"section {y}: {name} has {size}")
        arrays[y] = nibbles
    return arrays


def _levels(nibbles: NDArray[np.uint8]) -> NDArray[np.uint16]:
    return to_xyz(split_nibbles(nibbles, high_first=False).astype(np.uint16), SIDE)
