"""Relights a Minecraft region."""

import functools
from collections.abc import Iterator

import numpy as np

from jaxcore.light.types import FULL_SKY
from pipelines.formats.minecraft.chunk import SIDE, Chunk
from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.minecraft.writer import encode_with_light
from pipelines.formats.regions import Slot
from pipelines.jobs.relight.games import GameTask, Tile
from pipelines.lighting.field import LightField
from pipelines.lighting.relight import relight
from pipelines.lighting.stored import Validity
from pipelines.world.boxes import Section

_AIR = np.zeros((SIDE,) * 3, np.uint16)
_HALVES = (slice(SIDE), slice(SIDE, None))
_NUMBERS = range(-128, 128)  # that a section can have

# The bits of light that are set in a level of 2 or more, which reaches the next cell.
_SPREADING, _SPREADING_FROM_LAMPS = 0xEEEE, 0x0EEE


class MinecraftTask(GameTask[MinecraftSource]):
    def _is_too_old(self, chunk: Chunk) -> bool:
        return chunk.validity is Validity.OUTDATED

    def _encode(self, tile: Tile) -> Iterator[tuple[Slot, bytes, bool]]:
        within = self._relight(tile)
        light = _TileLight(within, self._light_beyond(tile, within), self._source.has_sky)
        for slot, chunk in tile.own.items():
            light_at = functools.partial(light.section, chunk)
            span, is_final = light.span_of(chunk), tile.is_final(slot.place)
            data = encode_with_light(chunk, light_at, span, self._source.has_sky, is_final)
            yield slot, data, is_final

    def _relight(self, tile: Tile) -> LightField:
        settings, table = self._settings, self._light_table(tile.contents)
        return relight(tile.contents.store, table, settings.calculation, settings.backend)

    def _light_beyond(self, tile: Tile, within: LightField) -> LightField | None:
        """The game also lights a section below the world and one above, for faces that look there.

        Returns None if no light gets out, as is usual over bedrock.
        """
        if not _lets_light_out(tile, within):
            return None
        for (x, bottom, z), (_, top, _) in tile.known.values():
            for y in (bottom - SIDE, top):
                tile.contents.store.write((x, y, z), _AIR)
        return self._relight(tile)


class _TileLight:
    def __init__(self, within: LightField, beyond: LightField | None, has_sky: bool) -> None:
        self._within, self._beyond = within, beyond
        self._sky = FULL_SKY * has_sky

    def section(self, chunk: Chunk, y: int) -> Section:
        if y in chunk.span:
            return _cube(self._within, chunk.x, y, chunk.z)
        if self._beyond and y in (chunk.span.start - 1, chunk.span.stop):
            return _cube(self._beyond, chunk.x, y, chunk.z)
        return self._usual_light(chunk, y)

    def span_of(self, chunk: Chunk) -> range:
        """Returns the chunk's sections, and those beyond its ends that light gets into."""
        below, above = (
            y in _NUMBERS and bool(np.any(self.section(chunk, y) != self._usual_light(chunk, y)))
            for y in (chunk.span.start - 1, chunk.span.stop)
        )
        return range(chunk.span.start - below, chunk.span.stop + above)

    def _usual_light(self, chunk: Chunk, y: int) -> int:
        return self._sky if y >= chunk.span.stop else 0


def _lets_light_out(tile: Tile, light: LightField) -> bool:
    if len({(box.low[1], box.high[1]) for box in tile.known.values()}) > 1:
        return True  # sideways, from the taller chunks
    for (x, z), box in tile.known.items():
        lowest = _cube(light, x, box.low[1] // SIDE, z)
        highest = _cube(light, x, box.high[1] // SIDE - 1, z)
        if _layer(lowest, 0) & _SPREADING or _layer(highest, -1) & _SPREADING_FROM_LAMPS:
            return True
    return False


def _layer(cube: Section, y: int) -> int:
    """Returns the bits that are set anywhere in a layer."""
    return cube if isinstance(cube, int) else int(np.bitwise_or.reduce(cube[:, y], axis=None))


def _cube(light: LightField, x: int, y: int, z: int) -> Section:
    """Returns one of the game's sections, which is an eighth of one of ours."""
    section = light.section((x >> 1, y >> 1, z >> 1))
    if isinstance(section, int):
        return section
    return section[_HALVES[x & 1], _HALVES[y & 1], _HALVES[z & 1]]
