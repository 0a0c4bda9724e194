"""Relights a region of either game."""

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.errors import FormatError
from pipelines.formats.games import GameSource
from pipelines.formats.regions import Slot
from pipelines.jobs.relight.region import RegionTask, RelightReport
from pipelines.world.boxes import Box, Place, places_around
from pipelines.world.contents import Contents
from pipelines.world.pool import Pool

Game = TypeVar("Game", bound=GameSource)
_SECTIONS_IN_A_COLUMN = 12  # as a rule; room that stays unused takes no memory


class Tile(NamedTuple):
    """A tile and its halo, loaded."""

    contents: Contents
    known: dict[Place, Box]  # every chunk in it
    own: dict[Slot, Any]  # the chunks to write

    def is_final(self, chunk: Place) -> bool:
        return all(map(self.known.__contains__, places_around(chunk)))


class _Work(NamedTuple):
    """What a region's tiles share."""

    file: BinaryIO
    report: RelightReport
    changed: dict[Place, bytes]
    damaged: dict[Place, str]
    spare: Pool  # whose memory each tile uses in turn, as fresh memory is slow to touch


class GameTask(RegionTask[Game]):
    @abc.abstractmethod
    def _encode(self, tile: Tile) -> Iterator[tuple[Slot, bytes, bool]]:
        """Lights a tile, and yields each chunk's new bytes, and whether its light is final."""

    def _is_too_old(self, chunk: Any) -> bool:
        return False

    def _new_files(self, report: RelightReport) -> Iterator[tuple[Path, bytes]]:
        region = self._source.file_at(self._region)
        with region.path.open("rb") as file:
            try:
                region.slots(file)
            except FormatError as error:
                report.damaged.append(str(error))
                return
            work = _Work(file, report, {}, {}, Pool(SECTION_SHAPE, np.uint16))
            across = min(self._settings.tile_size, self._source.region_side) // SIDE + 2
            work.spare.reserve(_SECTIONS_IN_A_COLUMN * across**2)
            for box in self._tiles():
                if region.slots(file, box):
                    self._relight_tile(box, work)
            report.changed = len(work.changed)
            report.damaged += work.damaged.values()
            if work.changed:
                yield from region.rebuild(file, work.changed, work.damaged).items()

    def _relight_tile(self, box: Box, work: _Work) -> None:
        region, tile = self._source.file_at(self._region), self._load_tile(box, work)
        if not tile.own:
            return
        self._refuse_unknown(tile.contents, region.path)
        work.report._add_unknown(tile.contents.count_unknown(box))
        for slot, data, is_final in self._encode(tile):
            work.report.lit += 1
            work.report.rim += not is_final
            if data != tile.own[slot].data:
                work.changed[slot.place] = region.deflate(work.file, slot, data)

    def _load_tile(self, box: Box, work: _Work) -> Tile:
        """Damage in the halo is left for its own tile to report."""
        loader = self._source.loader(with_light=False)
        loader.contents.store.pool.rows = work.spare.rows
        tile = Tile(loader.contents, {}, {})
        xs, _, zs = box.in_units_of(self._source.chunk_side)
        for slot, chunk, damage in loader.load_chunks(box.widened(self._source.halo)):
            if slot and chunk:
                tile.known[slot.place] = chunk.box
            if slot is None or slot.x not in xs or slot.z not in zs:
                continue
            if damage:
                work.damaged[slot.place] = str(damage)
            elif chunk is None:
                work.report.unfinished += 1
            elif self._is_too_old(chunk):
                work.report.too_old += 1
            else:
                tile.own[slot] = chunk
        return tile
