"""Relights a region of either game."""

import abc
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from jaxcore.sections import SIDE
from pipelines.errors import FormatError
from pipelines.formats.games import GameSource
from pipelines.formats.regions import Slot
from pipelines.formats.source import places_around
from pipelines.jobs.relight.region import RegionTask, RelightReport
from pipelines.world.boxes import Box, Place
from pipelines.world.contents import Contents

_SECTIONS_IN_A_COLUMN = 12  # as a rule; room that stays unused takes no memory


class Tile(NamedTuple):
    """A tile and its halo, loaded."""

    contents: Contents
    known: dict[Place, Box]  # every chunk in it
    own: dict[Slot, Any]  # the chunks to write

    def is_final(self, chunk: Place) -> bool:
        return all(map(self.known.__contains__, places_around(chunk)))


class GameTask(RegionTask[GameSource], abc.ABC):
    @abc.abstractmethod
    def _encode(self, source: Any, tile: Tile) -> Iterator[tuple[Slot, bytes, bool]]:
        """Lights a tile, and yields each chunk's new bytes, and whether its light is final."""

    def _is_too_old(self, chunk: Any) -> bool:
        return False

    def _new_files(self, source: GameSource, report: RelightReport) -> Iterator[tuple[Path, bytes]]:
        region = source.file_at(self._region)
        changed: dict[Place, bytes] = {}
        damaged: dict[Place, str] = {}
        with region.path.open("rb") as file:
            try:
                region.slots(file)
            except FormatError as error:
                report.damaged.append(str(error))
                return
            for box in self._tiles():
                if region.slots(file, box):
                    changed |= self._relight_tile(source, file, box, report, damaged)
            report.changed = len(changed)
            report.damaged += [damaged[place] for place in sorted(damaged)]
            if changed:
                yield from region.rebuild(file, changed, damaged).items()

    def _relight_tile(
        self,
        source: GameSource,
        file: BinaryIO,
        box: Box,
        report: RelightReport,
        damaged: dict[Place, str],
    ) -> dict[Place, bytes]:
        region, changed = source.file_at(self._region), {}
        tile = self._load_tile(source, box, report, damaged)
        if not tile.own:
            return {}
        self._refuse_unknown(tile.contents, region.path)
        for slot, data, is_final in self._encode(source, tile):
            report.lit += 1
            report.rim += not is_final
            if data != tile.own[slot].data:
                changed[slot.place] = region.deflate(file, slot, data)
        return changed

    def _load_tile(
        self, source: GameSource, box: Box, report: RelightReport, damaged: dict[Place, str]
    ) -> Tile:
        """Damage in the halo is left for its own tile to report."""
        loader = source.loader(with_light=False)
        tile = Tile(loader.contents, {}, {})
        xs, _, zs = box.in_units_of(source.chunk_side)
        loader.contents.store.reserve(
            _SECTIONS_IN_A_COLUMN * math.prod(size // SIDE + 2 for size in box.shape[::2])
        )
        for _, slot, chunk, damage in loader.load_chunks(box.widened(source.halo)):
            if slot and chunk:
                tile.known[slot.place] = chunk.box
            if slot is None or slot.x not in xs or slot.z not in zs:
                continue
            if damage:
                damaged[slot.place] = str(damage)
            elif chunk is None:
                report.unfinished += 1
            elif self._is_too_old(chunk):
                report.too_old += 1
            else:
                tile.own[slot] = chunk
        if tile.known:
            report._add_unknown(tile.contents.count_unknown(box))
        return tile
