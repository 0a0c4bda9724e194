"""Rewrites a region file of either game, chunk by chunk."""

from __future__ import annotations

import abc
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Generic, TypeVar

import numpy as np

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.formats.drafts import Draft, Selection, Tile
from pipelines.formats.regions import Slot
from pipelines.formats.report import RelightReport
from pipelines.support.errors import FormatError, NewerVersionError
from pipelines.voxels.boxes import Box, Column, column_box, columns_around, tiles_of
from pipelines.voxels.pool import Pool

if TYPE_CHECKING:
    from pipelines.formats.games import Chunk, GameLoader, GameSource

SomeChunk = TypeVar("SomeChunk", bound="Chunk")

_SECTIONS_IN_A_COLUMN = 12  # as a rule; room that stays unused takes no memory


class GameDraft(Draft):
    """Gathers a region's changed chunks.

    Attributes:
        changed: The new compressed bytes of each.
        damaged: The chunks that cannot be read, with the causes.
        spare: Memory that each tile uses in turn, as fresh memory is slow to touch.
    """

    def __init__(
        self,
        source: GameSource,
        region: Column,
        file: BinaryIO,
        selection: Selection,
        report: RelightReport,
    ) -> None:
        self.source, self.region, self.file = source, source.file_at(region), file
        self.selection, self.report = selection, report
        self.changed: dict[Column, bytes] = {}
        self.damaged: dict[Column, str] = {}
        self.spare = Pool(SECTION_SHAPE, np.uint16)

    def tiles(self, size: int) -> Iterator[Tile]:
        try:
            stored = [slot.place for slot in self.region.slots(self.file)]
        except NewerVersionError:
            raise
        except FormatError as error:
            self.report.damaged.append(str(error))
            return
        across = min(size, self.source.region_side) // SIDE + 2
        self.spare.reserve(_SECTIONS_IN_A_COLUMN * across**2)
        for tile in tiles_of(self.region.box, size):
            xs, _, zs = tile.in_units_of(self.region.chunk_side)
            within = [(x, z) for x, z in stored if x in xs and z in zs and self.selects((x, z))]
            if within:
                box = tile if self.selection is None else self._box_around(within)
                yield self.source.tile(self, box)

    def selects(self, chunk: Column) -> bool:
        return self.selection is None or chunk in self.selection

    def changed_files(self) -> Iterator[tuple[Path, bytes]]:
        if self.changed and self.selection is not None:  # the tiles have not seen every chunk
            self.damaged = self.region.find_damage(self.file) | self.damaged
        self.report.changed = len(self.changed)
        self.report.damaged += self.damaged.values()
        if self.changed:
            yield from self.region.rebuild(self.file, self.changed, self.damaged).items()

    def _box_around(self, chunks: list[Column]) -> Box:
        side = self.region.chunk_side
        return functools.reduce(Box.hull, (column_box(chunk, side) for chunk in chunks))


class GameTile(Tile, Generic[SomeChunk]):
    """Sorts a tile's chunks into those that get light and those that stay as they are.

    Attributes:
        known: The box of every chunk that was read, in the halo too.
        finished: Of those, the chunks whose blocks the game will not change.
        own: The chunks to write.
    """

    def __init__(self, draft: GameDraft, box: Box) -> None:
        super().__init__(box, draft.region.path, draft.report)
        self._draft = draft
        self.known: dict[Column, Box] = {}
        self.finished: set[Column] = set()
        self.own: dict[Slot, SomeChunk] = {}

    @abc.abstractmethod
    def loader(self) -> GameLoader:
        """Returns the loader that reads this tile."""

    @abc.abstractmethod
    def accepts_light(self, chunk: SomeChunk) -> bool:
        """Returns whether a finished chunk can hold our light."""

    @abc.abstractmethod
    def encode(self, slot: Slot, chunk: SomeChunk, is_final: bool) -> bytes:
        """Returns a chunk's bytes with its new light."""

    def read(self) -> bool:
        """Reads the tile. Damage in the halo is left for its own tile to report."""
        draft, loader = self._draft, self.loader()
        self.contents = loader.contents
        self.contents.store.pool.rows = draft.spare.rows
        xs, _, zs = self.box.in_units_of(draft.region.chunk_side)
        around = self.box.widened(draft.source.halo)
        for slot, chunk, damage in loader.load_chunks(around, self.replaced):
            if slot is None:
                continue
            if chunk:
                self.known[slot.place] = chunk.box
                self.finished.update([slot.place] if chunk.is_finished else [])
            if slot.x in xs and slot.z in zs and draft.selects(slot.place):
                self._sort(slot, chunk, damage)
        own_notes = (note for note in self.contents.warnings if note.startswith(str(self.path)))
        self.report.notes += [note for note in own_notes if note not in self.report.notes]
        return bool(self.own)

    def write(self) -> None:
        draft = self._draft
        for slot, chunk in self.own.items():
            is_final = self.finished.issuperset(columns_around(slot.place))
            data = self.encode(slot, chunk, is_final)
            self.report.lit += 1
            self.report.rim += not is_final
            if slot.place in self.replaced or data != chunk.data:
                draft.changed[slot.place] = draft.region.deflate(draft.file, slot, data)

    def _sort(self, slot: Slot, chunk: SomeChunk | None, damage: FormatError | None) -> None:
        if damage and slot.place in self.replaced:
            raise FormatError(f"{damage}; so it cannot be edited")
        if damage:
            self._draft.damaged[slot.place] = str(damage)
        elif chunk is None or not chunk.is_finished:
            self.report.unfinished += 1
        elif self.accepts_light(chunk):
            self.own[slot] = chunk
        else:
            self.report.too_old += 1
