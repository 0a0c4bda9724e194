"""Puts fresh light into a tile of a Minecraft region."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jaxcore.light.types import FULL_SKY
from pipelines.formats.drafts import Lighter
from pipelines.formats.game_drafts import GameDraft, GameTile
from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.chunk import SIDE, Chunk
from pipelines.formats.minecraft.light import near_sections
from pipelines.formats.minecraft.reader import MinecraftLoader
from pipelines.formats.minecraft.writer import PackedLight, encode_with_light, pack_light
from pipelines.formats.regions import Slot
from pipelines.voxels.boxes import Box, Key, Section
from pipelines.voxels.world_light import WorldLight

if TYPE_CHECKING:
    from pipelines.formats.minecraft.source import MinecraftSource

_HALVES = (slice(SIDE), slice(SIDE, None))
_NUMBERS = range(-128, 128)  # that a section can have

# The bits of light that are set in a level of 2 or more, which reaches the next cell.
_SPREADING, _SPREADING_FROM_LAMPS = 0xEEEE, 0x0EEE


class MinecraftTile(GameTile[Chunk]):
    def __init__(self, source: MinecraftSource, draft: GameDraft, box: Box) -> None:
        super().__init__(draft, box)
        self._source, self._loader = source, source.loader(with_light=False)

    def loader(self) -> MinecraftLoader:
        return self._loader

    def accepts_light(self, chunk: Chunk) -> bool:
        return chunk.version >= versions.MODERN_LIGHT

    def light(self, lighter: Lighter) -> None:
        within = lighter.light(self.contents)
        self._light = _TileLight(within, self._light_beyond(lighter, within))

    def encode(self, slot: Slot, chunk: Chunk, is_final: bool) -> bytes:
        source = self._source
        self.report.lost_on_upgrade += source.dimension.discards_light(chunk.version, is_final)
        near = self._light.of_sections(chunk, near_sections(slot.place, self._loader.filled))
        return encode_with_light(chunk, near, has_sky=source.has_sky(chunk), is_final=is_final)

    def _light_beyond(self, lighter: Lighter, within: WorldLight) -> WorldLight | None:
        """Lights a section below the world and one above, as the game does.

        Returns None if no light gets out, as is usual over bedrock.
        """
        if not _lets_light_out(self, within):
            return None
        for (x0, bottom, z0), (x1, top, z1) in self.known.values():
            for y in (bottom - SIDE, top):
                self.contents.store.fill(Box((x0, y, z0), (x1, y + SIDE, z1)), 0)
        return lighter.light(self.contents)


class _TileLight:
    """A tile's light, in the game's sections. Four chunks share each of ours, packed once."""

    def __init__(self, within: WorldLight, beyond: WorldLight | None) -> None:
        self._within, self._beyond = within, beyond
        self._packed: dict[Key, list[PackedLight]] = {}

    def of_sections(self, chunk: Chunk, heights: frozenset[int]) -> dict[int, PackedLight]:
        """Returns the light at these heights, as far as one section beyond each end."""
        lit = range(chunk.span.start - 1, chunk.span.stop + 1)
        return {y: self._section(chunk, y) for y in heights if y in lit and y in _NUMBERS}

    def _section(self, chunk: Chunk, y: int) -> PackedLight:
        key, eighth = (chunk.x >> 1, y >> 1, chunk.z >> 1), (chunk.x & 1) * 4 + (y & 1) * 2
        eighth += chunk.z & 1
        if y in chunk.span:
            if key not in self._packed:
                self._packed[key] = pack_light(self._within.section(key))
            return self._packed[key][eighth]
        if self._beyond:
            return pack_light(self._beyond.section(key))[eighth]
        return pack_light(FULL_SKY if y >= chunk.span.stop else 0)[eighth]


def _lets_light_out(tile: MinecraftTile, light: WorldLight) -> bool:
    """Returns whether light leaves the world's height where the game would keep it."""
    if len({(box.low[1], box.high[1]) for box in tile.known.values()}) > 1:
        return True  # sideways, from the taller chunks
    bottom, top = (corner[1] // SIDE for corner in next(iter(tile.known.values())))
    filled = frozenset().union(*tile.loader().filled.values())
    ends = ((bottom, 0, _SPREADING), (top - 1, -1, _SPREADING_FROM_LAMPS))
    return any(
        _layer(_cube(light, x, y, z), layer) & spreading
        for y, layer, spreading in ends
        if y in filled
        for x, z in tile.known
    )


def _layer(cube: Section, y: int) -> int:
    """Returns the bits that are set anywhere in a layer."""
    return cube if isinstance(cube, int) else int(np.bitwise_or.reduce(cube[:, y], axis=None))


def _cube(light: WorldLight, x: int, y: int, z: int) -> Section:
    """Returns one of the game's sections, which is an eighth of one of ours."""
    section = light.section((x >> 1, y >> 1, z >> 1))
    if isinstance(section, int):
        return section
    return section[_HALVES[x & 1], _HALVES[y & 1], _HALVES[z & 1]]
