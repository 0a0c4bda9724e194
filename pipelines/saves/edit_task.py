"""Writes the edits of one region, and lights the chunks around them."""

import functools
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import BinaryIO

from pipelines.formats.minecraft.chunk import SIDE, Chunk
from pipelines.formats.minecraft.editing import ChunkEdits, edit_chunk, outdate_points_of_interest
from pipelines.formats.minecraft.reader import MinecraftLoader, MinecraftSource
from pipelines.formats.minecraft.region import MinecraftRegion
from pipelines.formats.regions import Region, Slot
from pipelines.saves.games_task import Tile, Work
from pipelines.saves.minecraft_task import MinecraftTask
from pipelines.saves.tasks import RelightReport, Settings
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Box, Column, column_box

Edits = Mapping[Column, ChunkEdits]


def poi_folder(source: MinecraftSource) -> Path:
    """Returns where the game keeps a dimension's points of interest, such as beds."""
    return source.folder.with_name("poi")


class _EditingLoader(MinecraftLoader):
    """Loads chunks as they will be. An edit that is in the file already changes nothing."""

    def __init__(self, source: MinecraftSource, edits: Edits) -> None:
        super().__init__(source, stored=None)
        self._edits = edits

    def _load_chunk(self, slot: Slot, data: bytes, box: Box) -> Chunk | None:
        if slot.place in self._edits and (chunk := self._minecraft.decode(slot, data)):
            data = edit_chunk(chunk, self._edits[slot.place])
        return super()._load_chunk(slot, data, box)


class EditTask(MinecraftTask):
    """Does a relight's task for just some chunks of a region.

    Args:
        edits: Those of all regions, since a neighbour's blocks decide this one's light too.
        to_light: This region's chunks that get fresh light. The edited ones are among them.
    """

    def __init__(
        self,
        source: MinecraftSource,
        region: Column,
        settings: Settings,
        edits: Edits,
        to_light: Set[Column],
    ) -> None:
        super().__init__(source, region, settings)
        self._edits, self._to_light = edits, to_light

    def _loader(self) -> MinecraftLoader:
        return _EditingLoader(self._source, self._edits)

    def _tiles(self) -> Iterator[Box]:
        chunks = [column_box(place, SIDE) for place in self._to_light]
        for tile in super()._tiles():
            if within := [box for box in chunks if box.meets(tile)]:
                yield functools.reduce(Box.hull, within)

    def _load_tile(self, box: Box, work: Work) -> Tile:
        tile = super()._load_tile(box, work)
        own = {slot: chunk for slot, chunk in tile.own.items() if slot.place in self._to_light}
        for place in self._to_light & self._edits.keys() & work.damaged.keys():
            raise FormatError(f"{work.damaged[place]}; so it cannot be edited")
        return tile._replace(own=own)

    def _is_changed(self, slot: Slot, data: bytes, tile: Tile) -> bool:
        return slot.place in self._edits or super()._is_changed(slot, data, tile)

    def _damage_beyond_tiles(self, file: BinaryIO) -> dict[Column, str]:
        return _damage_in(self._source.file_at(self._region), file)

    def _new_files(self, report: RelightReport) -> Iterator[tuple[Path, bytes]]:
        """Points of interest come first, as outdating them is harmless if nothing follows."""
        path = poi_folder(self._source) / self._source.file_at(self._region).path.name
        if path.is_file() and path.is_relative_to(self._settings.world):
            try:
                yield from self._outdated_points(MinecraftRegion(path)).items()
            except FormatError as error:
                report.notes.append(f"{path}: it is left as it was, since {error}")
        yield from super()._new_files(report)

    def _outdated_points(self, region: Region) -> dict[Path, bytes]:
        with region.path.open("rb") as file:
            damaged, changed = _damage_in(region, file), {}
            for slot in region.slots(file):
                if slot.place in self._edits and slot.place not in damaged:
                    data, heights = region.inflate(file, slot), [*self._edits[slot.place].sections]
                    if (outdated := outdate_points_of_interest(data, heights)) != data:
                        changed[slot.place] = region.deflate(file, slot, outdated)
            return region.rebuild(file, changed, damaged) if changed else {}


def _damage_in(region: Region, file: BinaryIO) -> dict[Column, str]:
    damaged = {}
    for slot in region.slots(file):
        try:
            region.inflate(file, slot)
        except FormatError as error:
            damaged[slot.place] = f"{region.path}: chunk {slot.place}: {error}"
    return damaged
