"""Reads Hytale regions into a world's contents."""

import functools
from collections.abc import Sequence
from pathlib import Path

from jaxcore.sections import SIDE
from pipelines.formats.game_drafts import GameDraft
from pipelines.formats.games import GameLoader, GameSource
from pipelines.formats.hytale.chunk import NEWEST_MIGRATION, SECTIONS, HytaleChunk, decode_chunk
from pipelines.formats.hytale.codec import ChunkReader
from pipelines.formats.hytale.light import HytaleLight
from pipelines.formats.hytale.payloads import any_block, components_in, parse_components
from pipelines.formats.hytale.region import HytaleRegion
from pipelines.formats.hytale.states import Assets, HytaleTable
from pipelines.formats.hytale.tile import HytaleTile
from pipelines.formats.regions import Slot
from pipelines.support.work import PerProcess
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Format, Game
from pipelines.voxels.payloads import Unparsed
from pipelines.voxels.rules import HYTALE_RULES
from pipelines.voxels.store import BlockStore

_FORMAT = Format("hytale", Game.HYTALE)


class HytaleSource(GameSource):
    region_type = HytaleRegion
    marks_of_a_world = ("config.json",)

    def __init__(self, paths: Sequence[Path], definitions: Sequence[Path]) -> None:
        super().__init__(paths)
        self._assets = PerProcess(Assets, tuple(definitions))

    def decode(self, slot: Slot, data: bytes) -> HytaleChunk:
        decode_chunk(data)
        return HytaleChunk(_box_of(slot), data)

    def loader(self, with_light: bool, with_payloads: bool = False) -> GameLoader:
        return _HytaleLoader(self, self._assets.value, with_light, with_payloads)

    def tile(self, draft: GameDraft, box: CellBox) -> HytaleTile:
        return HytaleTile(draft, box)


class _HytaleLoader(GameLoader):
    def __init__(
        self, source: HytaleSource, assets: Assets, with_light: bool, with_payloads: bool
    ) -> None:
        super().__init__(source)
        self._with_payloads = with_payloads
        table = HytaleTable(assets)
        self._reader = ChunkReader(table.id_of_stored)
        self._stored = HytaleLight(source.folder) if with_light else None
        self.contents = Contents(
            BlockStore(), table.blocks, HYTALE_RULES, _FORMAT, "flood", self._stored, table.unknown
        )

    def _load_chunk(self, slot: Slot, data: bytes, box: CellBox) -> HytaleChunk:
        heights = range(SECTIONS)[max(box.low[1] // SIDE, 0) : max(-(-box.high[1] // SIDE), 0)]
        sections, stored, is_update_7 = self._reader.read(data, heights)
        chunk = HytaleChunk(_box_of(slot), data, is_update_7)
        if self._with_payloads and (listed := components_in(data)):
            parse = functools.partial(parse_components, listed, slot.place, NEWEST_MIGRATION)
            self.contents.payloads.add(Unparsed(parse, any_block), chunk.box.overlap(box))
        self.contents.store.write_column(chunk.box, sections, box)
        if self._stored is not None:
            heightmap, *light = stored
            self._stored._add_heights(slot.x, slot.z, heightmap)
            for y in heights:
                self._stored._add_fields((slot.x, y, slot.z), light[y])
        return chunk


def _box_of(slot: Slot) -> CellBox:
    x, z = slot.x * SIDE, slot.z * SIDE
    return CellBox((x, 0, z), (x + SIDE, SECTIONS * SIDE, z + SIDE))
