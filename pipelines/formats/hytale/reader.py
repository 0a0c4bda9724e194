"""Reads Hytale regions into a world's contents."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcore import Opacity
from jaxcore.sections import SIDE
from pipelines.errors import DefinitionError, FormatError
from pipelines.formats.games import GameLoader, GameSource
from pipelines.formats.hytale.chunk import EMPTY, SECTIONS, decode_chunk
from pipelines.formats.hytale.codec import ChunkReader
from pipelines.formats.hytale.definitions import Definitions
from pipelines.formats.hytale.light import HytaleLight
from pipelines.formats.hytale.region import HytaleRegion
from pipelines.formats.per_process import PerProcess
from pipelines.formats.regions import Slot
from pipelines.lighting.rules import HYTALE_RULES
from pipelines.world.block import Block, Triple
from pipelines.world.boxes import Box
from pipelines.world.contents import Contents, StateTable
from pipelines.world.shape import ROTATIONS
from pipelines.world.store import BlockStore

_AIR = Block(EMPTY, Opacity.TRANSPARENT, empty=True)


class _State(NamedTuple):
    name: str
    fluid: str
    rotation: int
    filler: int


class HytaleChunk(NamedTuple):
    box: Box
    data: bytes


class _Assets:
    def __init__(self, sources: Sequence[Path]) -> None:
        definitions = Definitions(sources)
        self.migrate = definitions.migrate
        self.define = functools.cache(functools.partial(_define, definitions))


class HytaleSource(GameSource):
    region_type = HytaleRegion

    def __init__(self, paths: Sequence[Path], definitions: Sequence[Path]) -> None:
        super().__init__(paths)
        self._assets = PerProcess(_Assets, tuple(definitions))

    def decode(self, slot: Slot, data: bytes) -> HytaleChunk:
        decode_chunk(data)
        return HytaleChunk(_box_of(slot), data)

    def loader(self, with_light: bool) -> GameLoader:
        return _HytaleLoader(self, self._assets.value, with_light)


class _HytaleLoader(GameLoader):
    def __init__(self, source: HytaleSource, assets: _Assets, with_light: bool) -> None:
        super().__init__(source)
        table = StateTable[_State](_AIR, assets.define)
        self._reader = ChunkReader(functools.partial(_id_of, assets, table))
        self._stored = HytaleLight(source.folder) if with_light else None
        self.contents = Contents(
            BlockStore(), table.blocks, HYTALE_RULES, "hytale", "flood", self._stored, table.unknown
        )

    def _load_chunk(self, slot: Slot, data: bytes, box: Box) -> HytaleChunk:
        heights = range(SECTIONS)[max(box.low[1] // SIDE, 0) : max(-(-box.high[1] // SIDE), 0)]
        sections, stored = self._reader.read(data, heights)
        chunk = HytaleChunk(_box_of(slot), data)
        self.contents.store.write_column(chunk.box, sections, box)
        if self._stored is not None:
            heightmap, *light = stored
            self._stored._add_heights(slot.x, slot.z, heightmap)
            for y in heights:
                self._stored._add_fields((slot.x, y, slot.z), light[y])
        return chunk


def _box_of(slot: Slot) -> Box:
    x, z = slot.x * SIDE, slot.z * SIDE
    return Box((x, 0, z), (x + SIDE, SECTIONS * SIDE, z + SIDE))


def _id_of(
    assets: _Assets,
    table: StateTable[_State],
    version: int,
    name: str,
    fluid: str,
    rotation: int,
    filler: int,
) -> int:
    if name == EMPTY:
        rotation = filler = 0
    try:
        return table.id_of(_State(assets.migrate(name, version), fluid, rotation, filler))
    except FormatError as error:
        raise DefinitionError(str(error)) from error


def _define(definitions: Definitions, state: _State) -> tuple[Block, str | None]:
    block = _AIR if state.name == EMPTY else definitions.block(state.name)
    fluid = _AIR if state.fluid == EMPTY else definitions.fluid(state.fluid)
    unknown = state.name if block is None else state.fluid if fluid is None else None
    block, fluid = block or Block(state.name), fluid or _AIR
    red, green, blue = map(max, block.light, fluid.light)
    merged = dataclasses.replace(
        block,
        name=state.name,
        light=(red, green, blue),
        colour=fluid.colour if block.empty else block.colour,
        fluid=None if state.fluid == EMPTY else state.fluid,
        rotation=state.rotation % ROTATIONS,
        filler=_unpack_filler(state.filler),
    )
    return merged, unknown


def _unpack_filler(filler: int) -> Triple:
    x, z, y = ((filler >> shift & 31 ^ 16) - 16 for shift in (0, 5, 10))  # five signed bits each
    return x, y, z
