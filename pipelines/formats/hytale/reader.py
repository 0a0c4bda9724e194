"""Reads Hytale regions into a world's contents."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxcore import Opacity
from jaxcore.sections import SIDE
from pipelines.errors import DefinitionError, FormatError, placed
from pipelines.formats.cells import combine_layers, look_up_cells
from pipelines.formats.games import GameLoader, GameSource
from pipelines.formats.hytale.chunk import EMPTY, Chunk, ChunkSection, Palette, decode_chunk
from pipelines.formats.hytale.definitions import Definitions
from pipelines.formats.hytale.light import HytaleLight
from pipelines.formats.hytale.region import HytaleRegion
from pipelines.formats.regions import Slot
from pipelines.lighting.rules import HYTALE_RULES
from pipelines.world.block import Block, Triple
from pipelines.world.boxes import Box, Section
from pipelines.world.contents import Contents, StateTable
from pipelines.world.store import BlockStore

_AIR = Block(EMPTY, Opacity.TRANSPARENT, empty=True)


class _State(NamedTuple):
    name: str
    fluid: str
    rotation: int
    filler: int


class HytaleSource(GameSource):
    region_type = HytaleRegion

    def decode(self, slot: Slot, data: bytes) -> Chunk:
        return decode_chunk(slot.x, slot.z, data)

    def loader(self, with_light: bool) -> GameLoader:
        return _HytaleLoader(self, with_light)

    @functools.cached_property
    def assets(self) -> Definitions:
        return Definitions(self.definitions)

    @functools.cached_property
    def define(self) -> Callable[[_State], tuple[Block, str | None]]:
        return functools.cache(functools.partial(_define, self.assets))


class _HytaleLoader(GameLoader):
    def __init__(self, source: HytaleSource, with_light: bool) -> None:
        super().__init__(source)
        self._assets = source.assets
        self._table = table = StateTable(_AIR, source.define)
        self._ids: dict[tuple[Any, ...], int] = {}  # by migration version and state as stored
        self._stored = HytaleLight(source.folder) if with_light else None
        self.contents = Contents(
            BlockStore(), table.blocks, HYTALE_RULES, "hytale", "flood", self._stored, table.unknown
        )

    def _add(self, chunk: Chunk, box: Box) -> None:
        bottom, top = (max(box.low[1] // SIDE, 0), max(-(-box.high[1] // SIDE), 0))
        sections = list(enumerate(chunk.sections))[bottom:top]
        ids = []
        for y, section in sections:
            try:
                ids.append(self._ids_of(section))
            except FormatError as error:
                raise placed(f"section {y}", error) from None
        if ids:
            self.contents.store.write_column((chunk.x, bottom, chunk.z), ids, box)
        if self._stored is not None:
            self._stored._add_heights(chunk.x, chunk.z, chunk.heightmap.heights)
            for y, (block, _) in sections:
                key = (chunk.x, y, chunk.z)
                self._stored._add_fields(key, block.local_light, block.global_light)

    def _ids_of(self, section: ChunkSection) -> Section:
        """Merges a section's four palettes into ids of whole states."""
        block = section.block
        palettes = (block.blocks, section.fluids, block.rotation, block.filler)
        layers = [palette.layer for palette in palettes]
        if not any(layer.bits for layer in layers):
            return 0
        combinations, places = combine_layers(layers)
        ids = {
            combination: self._id_of((block.migration_version, *map(_entry, palettes, combination)))
            for combination in sorted(combinations)
        }
        if len(ids) == 1:
            return ids[combinations[0]]
        return look_up_cells(places, [ids[combination] for combination in combinations], SIDE)

    def _id_of(self, stored: tuple[Any, ...]) -> int:
        if stored not in self._ids:
            version, name, fluid, rotation, filler = stored
            if name == EMPTY:
                rotation = filler = 0
            try:
                state = _State(self._assets.migrate(name, version), fluid, rotation, filler)
                self._ids[stored] = self._table.id_of(state)
            except FormatError as error:
                raise DefinitionError(str(error)) from error
        return self._ids[stored]


def _entry(palette: Palette, entry_id: int) -> Any:
    if entry_id not in palette.entries:
        raise FormatError(f"a cell holds id {entry_id}, which is not in its palette")
    return palette.entries[entry_id]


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
        rotation=state.rotation,
        filler=_unpack_filler(state.filler),
    )
    return merged, unknown


def _unpack_filler(filler: int) -> Triple:
    x, z, y = ((filler >> shift & 31 ^ 16) - 16 for shift in (0, 5, 10))  # five signed bits each
    return x, y, z
