"""Relights a region of either game."""

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.formats.games import GameLoader, GameSource
from pipelines.formats.regions import Slot
from pipelines.saves.tasks import RegionTask, RelightReport
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Box, Column, columns_around
from pipelines.voxels.contents import Contents
from pipelines.voxels.pool import Pool

Game = TypeVar("Game", bound=GameSource)
_SECTIONS_IN_A_COLUMN = 12  # as a rule; room that stays unused takes no memory


class Tile(NamedTuple):
    """A tile and its halo, loaded."""

    loader: GameLoader
    known: dict[Column, Box]  # every chunk in it
    finished: set[Column]  # of those, the ones whose blocks the game will not change
    own: dict[Slot, Any]  # the chunks to write

    @property
    def contents(self) -> Contents:
        return self.loader.contents

    def is_final(self, chunk: Column) -> bool:
        return self.finished.issuperset(columns_around(chunk))


class Work(NamedTuple):
    """What a region's tiles share."""

    file: BinaryIO
    report: RelightReport
    changed: dict[Column, bytes]
    damaged: dict[Column, str]
    spare: Pool  # whose memory each tile uses in turn, as fresh memory is slow to touch


class GameTask(RegionTask[Game]):
    @abc.abstractmethod
    def _encode(self, tile: Tile, report: RelightReport) -> Iterator[tuple[Slot, bytes, bool]]:
        """Lights a tile, and yields each chunk's new bytes, and whether its light is final."""

    def _is_finished(self, chunk: Any) -> bool:
        return True

    def _is_too_old(self, chunk: Any) -> bool:
        return False

    def _loader(self) -> GameLoader:
        return self._source.loader(with_light=False)

    def _is_changed(self, slot: Slot, data: bytes, tile: Tile) -> bool:
        return data != tile.own[slot].data

    def _damage_beyond_tiles(self, file: BinaryIO) -> dict[Column, str]:
        """Returns the chunks that cannot be read, among those that no tile will come to."""
        return {}

    def _new_files(self, report: RelightReport) -> Iterator[tuple[Path, bytes]]:
        region = self._source.file_at(self._region)
        with region.path.open("rb") as file:
            try:
                slots = region.slots(file)
            except FormatError as error:
                report.damaged.append(str(error))
                return
            work = Work(
                file, report, {}, self._damage_beyond_tiles(file), Pool(SECTION_SHAPE, np.uint16)
            )
            across = min(self._settings.tile_size, self._source.region_side) // SIDE + 2
            work.spare.reserve(_SECTIONS_IN_A_COLUMN * across**2)
            for box in self._tiles():
                xs, _, zs = box.in_units_of(region.chunk_side)
                if any(slot.x in xs and slot.z in zs for slot in slots):
                    self._relight_tile(box, work)
            report.changed = len(work.changed)
            report.damaged += work.damaged.values()
            if work.changed:
                yield from region.rebuild(file, work.changed, work.damaged).items()

    def _relight_tile(self, box: Box, work: Work) -> None:
        region, tile = self._source.file_at(self._region), self._load_tile(box, work)
        if not tile.own:
            return
        self._refuse_unknown(tile.contents, region.path)
        work.report._add_unknown(tile.contents.count_unknown(box))
        for slot, data, is_final in self._encode(tile, work.report):
            work.report.lit += 1
            work.report.rim += not is_final
            if self._is_changed(slot, data, tile):
                work.changed[slot.place] = region.deflate(work.file, slot, data)

    def _load_tile(self, box: Box, work: Work) -> Tile:
        """Damage in the halo is left for its own tile to report."""
        loader = self._loader()
        loader.contents.store.pool.rows = work.spare.rows
        tile = Tile(loader, {}, set(), {})
        xs, _, zs = box.in_units_of(self._source.chunk_side)
        own_file = str(self._source.file_at(self._region).path)
        for slot, chunk, damage in loader.load_chunks(box.widened(self._source.halo)):
            if slot is None:
                continue
            place, is_finished = slot.place, chunk is not None and self._is_finished(chunk)
            if chunk:
                tile.known[place] = chunk.box
            if is_finished:
                tile.finished.add(place)
            if slot.x not in xs or slot.z not in zs:
                continue
            if damage:
                work.damaged[place] = str(damage)
            elif not is_finished:
                work.report.unfinished += 1
            elif self._is_too_old(chunk):
                work.report.too_old += 1
            else:
                tile.own[slot] = chunk
        own_notes = (note for note in tile.contents.warnings if note.startswith(own_file))
        work.report.notes += [note for note in own_notes if note not in work.report.notes]
        return tile
