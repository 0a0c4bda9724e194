"""The light that Minecraft stored."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.light.types import FULL_LEVEL, SKY_SHIFT
from pipelines.formats.binary import split_nibbles, to_xyz
from pipelines.formats.minecraft.chunk import SIDE, Chunk
from pipelines.lighting.stored import StoredLight, Validity
from pipelines.world.boxes import Key, Section

_GREY = 0x111  # block light fills red, green and blue alike


class _Column(NamedTuple):
    chunk: Chunk  # without its blocks
    read: list[int]  # the sections that are loaded
    filled: set[int]  # the sections that hold a block


class MinecraftLight(StoredLight):
    side = SIDE

    def __init__(self, has_sky: bool) -> None:
        self._has_sky = has_sky
        self._columns: dict[tuple[int, int], _Column] = {}

    def _add_chunk(self, chunk: Chunk, read: list[int], filled: set[int]) -> None:
        self._columns[chunk.x, chunk.z] = _Column(chunk._replace(blocks={}), read, filled)

    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        for (x, z), column in self._columns.items():
            yield from (((x, y, z), column.chunk.validity) for y in column.read)

    def _span(self, x: int, z: int) -> range:
        return self._columns[x, z].chunk.span

    def _section(self, key: Key) -> Section:
        x, y, z = key
        column = self._columns.get((x, z))
        if column is None or column.chunk.validity is Validity.NEVER_LIT:
            return 0
        block = _levels(column.chunk.block_light[y]) if y in column.chunk.block_light else 0
        sky = self._sky_light(column.chunk, y) if self._has_sky else 0
        light: Any = block * _GREY | sky << SKY_SHIFT
        return light

    def _sky_light(self, chunk: Chunk, y: int) -> Section:
        """The game leaves out arrays that it can infer, and what they hold depends on the place."""
        if y in chunk.sky_light:
            return _levels(chunk.sky_light[y])
        if y > max(chunk.sky_light, default=y - 1):
            return FULL_LEVEL
        if self._is_near_blocks(chunk.x, y, chunk.z):
            return 0
        above = self._sky_light(chunk, y + 1)
        return above if isinstance(above, int) else np.repeat(above[:, :1], SIDE, axis=1)

    def _is_near_blocks(self, x: int, y: int, z: int) -> bool:
        places = itertools.product((x - 1, x, x + 1), (z - 1, z, z + 1))
        around = (self._columns[place] for place in places if place in self._columns)
        return any(column.filled & {y - 1, y, y + 1} for column in around)


def _levels(nibbles: NDArray[np.uint8]) -> NDArray[np.uint16]:
    return to_xyz(split_nibbles(nibbles, high_first=False).astype(np.uint16), SIDE)
