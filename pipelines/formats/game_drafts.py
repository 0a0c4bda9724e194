"""Rewrites a region file of either game, chunk by chunk."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.formats.drafts import Draft, Selection, Tile
from pipelines.formats.regions import Slot
from pipelines.formats.report import RelightReport
from pipelines.support.errors import FormatError, NewerVersionError
from pipelines.voxels.boxes import CellBox, Column, column_box, tiles_of
from pipelines.voxels.pool import Pool

if TYPE_CHECKING:
    from pipelines.formats.games import GameLoader, GameSource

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

    def _box_around(self, chunks: list[Column]) -> CellBox:
        side = self.region.chunk_side
        return functools.reduce(CellBox.hull, (column_box(chunk, side) for chunk in chunks))


class GameTile(Tile):
    """What the tiles of both games share."""

    def __init__(self, draft: GameDraft, box: CellBox) -> None:
        super().__init__(box, draft.region.path, draft.report)
        self.draft = draft
        self._xs, _, self._zs = box.in_units_of(draft.region.chunk_side)

    def load(self, loader: GameLoader) -> Iterator[tuple[Slot, Any]]:
        """Reads the tile, and yields the chunks that come singly.

        Damage in the halo is left for its own tile to report.
        """
        self.contents = loader.contents
        self.contents.store.pool.rows = self.draft.spare.rows
        around = self.box.widened(self.draft.source.halo)
        for slot, chunk, damage, _ in loader.load_chunks(around, self.replaced):
            if slot and chunk:
                yield slot, chunk
            elif slot and self.selects(slot.place):
                self._note_unread(slot, damage)
        own_notes = (note for note in self.contents.warnings if note.startswith(str(self.path)))
        self.report.notes += [note for note in own_notes if note not in self.report.notes]

    def selects(self, chunk: Column) -> bool:
        return chunk[0] in self._xs and chunk[1] in self._zs and self.draft.selects(chunk)

    def are_selected(self, x: NDArray[np.int32], z: NDArray[np.int32]) -> NDArray[np.bool_]:
        if self.draft.selection is not None:
            return np.array(list(map(self.selects, zip(x.tolist(), z.tolist(), strict=True))), bool)
        return np.isin(x, self._xs) & np.isin(z, self._zs)

    def keep_if_changed(self, slot: Slot, data: bytes, former: bytes) -> None:
        if slot.place in self.replaced or data != former:
            self.draft.changed[slot.place] = self.draft.region.deflate(self.draft.file, slot, data)

    def _note_unread(self, slot: Slot, damage: FormatError | None) -> None:
        if damage and slot.place in self.replaced:
            raise FormatError(f"{damage}; so it cannot be edited")
        if damage:
            self.draft.damaged[slot.place] = str(damage)
        else:
            self.report.unfinished += 1
