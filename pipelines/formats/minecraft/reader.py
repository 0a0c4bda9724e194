"""Reads Minecraft regions into a world's contents."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import Sky
from pipelines.errors import FormatError, placed
from pipelines.formats.games import GameLoader, GameSource
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.chunk import SIDE, Chunk, decode_chunk
from pipelines.formats.minecraft.definitions import definer
from pipelines.formats.minecraft.indices import unpack_ids
from pipelines.formats.minecraft.light import MinecraftLight
from pipelines.formats.minecraft.region import MinecraftRegion
from pipelines.formats.minecraft.states import State
from pipelines.formats.per_process import PerProcess
from pipelines.formats.regions import Slot
from pipelines.lighting.rules import MINECRAFT_RULES
from pipelines.world.boxes import Box, Place, section_box
from pipelines.world.contents import Contents, StateTable
from pipelines.world.store import BlockStore

_DIMENSIONS_WITHOUT_SKY = {"DIM-1", "DIM1", "the_nether", "the_end"}
_TALLEST_USUAL_HEIGHT = (-64, 320)


class MinecraftSource(GameSource):
    region_type = MinecraftRegion

    def __init__(self, paths: Sequence[Path], definitions: Sequence[Path]) -> None:
        super().__init__(paths)
        self.define = PerProcess(definer, tuple(definitions))
        # A dimension may be a link to a folder of another name, or be reached by a link.
        dimensions = (
            Path(os.path.normpath(self.folder.absolute())).parent,
            paths[0].resolve().parent.parent,
        )
        self.has_sky = all(map(_has_sky, dimensions))

    def decode(self, slot: Slot, data: bytes) -> Chunk | None:
        return _decode(slot, data)

    def loader(self, with_light: bool) -> GameLoader:
        return _MinecraftLoader(self, MinecraftLight(self.has_sky) if with_light else None)

    def read_region(self, region: Place, within: Box) -> Contents:
        """The light that the game left out depends on the chunks around, so they are read too."""
        contents, box = super().read_region(region, within), self.region_box(region)
        around = _MinecraftLoader(self, contents.stored)
        around.load_around(box, box.widened(SIDE).overlap(within))
        return contents

    def possible_heights(self, bounds: Box) -> tuple[int, int]:
        """The game makes a chunk from before 1.18 taller only when a player comes near it."""
        bottom, top = _TALLEST_USUAL_HEIGHT
        return min(bottom, bounds.low[1]), max(top, bounds.high[1])


class _MinecraftLoader(GameLoader):
    def __init__(self, source: MinecraftSource, stored: Any) -> None:
        super().__init__(source)
        air, _ = states.define(states.parse_state("air"))
        self._table = table = StateTable(air, source.define.value)
        self._stored = stored
        rules = dataclasses.replace(
            MINECRAFT_RULES, sky=MINECRAFT_RULES.sky if source.has_sky else Sky.NONE
        )
        self.contents = Contents(
            BlockStore(), table.blocks, rules, "minecraft", "seamless", self._stored, table.unknown
        )

    def _load_chunk(self, slot: Slot, data: bytes, box: Box) -> Chunk | None:
        chunk = _decode(slot, data)
        if chunk is None:
            return None
        ids = _ids_of(chunk, self._table)
        if self._stored is not None:
            filled = np.flatnonzero(ids.reshape(SIDE, len(chunk.span), -1).any(axis=(0, 2)))
            self._stored._add_chunk(
                chunk,
                read=[y for y in chunk.span if section_box((chunk.x, y, chunk.z), SIDE).meets(box)],
                filled={chunk.span[place] for place in filled.tolist()},
            )
        self.contents.store.write(chunk.box.low, ids, box)
        return chunk._replace(blocks={})


def _has_sky(dimension: Path) -> bool:
    """Only its folder's name tells. A save or a data pack's dimension may be called the same."""
    in_data_pack = (
        dimension.parent.parent.name == "dimensions" and dimension.parent.name != "minecraft"
    )
    is_save = (dimension / "level.dat").exists()
    return dimension.name not in _DIMENSIONS_WITHOUT_SKY or is_save or in_data_pack


def _decode(slot: Slot, data: bytes) -> Chunk | None:
    chunk = decode_chunk(data)
    if chunk and (chunk.x, chunk.z) != slot.place:
        raise FormatError(f"its slot holds the chunk ({chunk.x}, {chunk.z}) instead")
    return chunk


def _ids_of(chunk: Chunk, table: StateTable[State]) -> NDArray[np.uint16]:
    ids = np.zeros((SIDE, len(chunk.span), SIDE, SIDE), np.uint16)
    for y, (palette, words) in chunk.blocks.items():
        palette_ids = list(map(table.id_of, palette))
        if words is not None:
            try:
                unpack_ids(words, chunk.pads_words, palette_ids, ids[:, y - chunk.span.start])
            except FormatError as error:
                raise placed(f"section {y}", error) from None
        elif palette_ids[0]:
            ids[:, y - chunk.span.start] = palette_ids[0]
    return ids.reshape(SIDE, -1, SIDE)
