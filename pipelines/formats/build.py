"""A box of cells on its way into a file."""

import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, UNLOADED
from pipelines.formats.losses import Losses
from pipelines.formats.whole import MOST_MIXED_SECTIONS, check_extent
from pipelines.support.errors import some_of
from pipelines.voxels.block import AIR, Block
from pipelines.voxels.boxes import Cell, CellBox, box_at, pieces
from pipelines.voxels.build_record import BuildRecord, FreeEntity
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Game
from pipelines.voxels.payloads import Payload

MOST_CELLS = 1 << 28  # as many as a schematic may have when it is read


class Build(NamedTuple):
    """A copy of some cells.

    Attributes:
        ids: `[x, y, z]`, with `UNLOADED` where nothing is known.
        blocks: Those in use, by id, without air.
        payloads: Those of its cells.
        is_whole: Whether it is all of its world, and not a cut.
        source: The world that they are from, for what it says of itself. Its cells may change.
    """

    box: CellBox
    ids: NDArray[np.uint16]
    blocks: dict[int, Block]
    payloads: dict[Cell, Payload]
    is_whole: bool
    source: Contents

    @classmethod
    def of(cls, contents: Contents, within: CellBox) -> "Build":
        bounds = contents.store.bounds
        if bounds is None or (box := bounds.overlap(within)).is_empty:
            raise ValueError("there is nothing to export: no loaded cell lies in the box")
        check_size(box, MOST_CELLS)
        ids, is_used = contents.store.read(box), np.zeros(UNLOADED + 1, bool)
        placed = contents.payloads.within(box).items()
        payloads = {cell: each for cell, each in placed if ids[_inner(cell, box)] != UNLOADED}
        if contents.unread:
            ids[contents.unread.read(box) & (ids == 0)] = UNLOADED
        for sheet in ids:
            is_used[sheet] = True
        used = np.flatnonzero(is_used[1:UNLOADED]) + 1
        blocks = {block_id: contents.blocks[block_id] for block_id in used.tolist()}
        return cls(box, ids, blocks, payloads, within.holds(bounds), contents)

    def block_at(self, cell: Cell) -> Block:
        return self.blocks.get(int(self.ids[_inner(cell, self.box)]), AIR)

    def cells_of(self, block_id: int) -> list[Cell]:
        return list(map(tuple, (np.argwhere(self.ids == block_id) + self.box.low).tolist()))

    def record_for(self, game: Game, losses: Losses) -> BuildRecord:
        """Returns what its file held beside the cells, if that was one game's. Else it is lost."""
        record = self.source.build or BuildRecord(game)
        if record.game is game:
            return record
        for entity in self.entities_of(record):
            losses.add("an entity", entity.cell, "it is another game's")
        return BuildRecord(game)

    def entities_of(self, record: BuildRecord) -> list[FreeEntity]:
        """Returns the free entities that go with it. A cut leaves those outside its box."""
        is_whole = self.is_whole and self.box.holds(record.box)
        return [each for each in record.entities() if is_whole or self.box.has_cell(each.cell)]

    def check_sections(self, low: Cell) -> None:
        """Refuses a build that could not be opened again, with its low corner at this cell."""
        box = box_at(low, self.box.shape)
        check_extent(box)
        if box.section_count > MOST_MIXED_SECTIONS:
            parts = (self.ids[in_box] for _, _, in_box in pieces(box))
            if (
                sum(p.shape != SECTION_SHAPE or p.min() != p.max() for p in parts)
                > MOST_MIXED_SECTIONS
            ):
                raise ValueError(
                    f"its blocks and its edges are spread over more than {MOST_MIXED_SECTIONS:,} "
                    "sections, which is more than can be opened; give a smaller box"
                )

    def numbered(self, numbers: dict[int, int], dtype: type) -> np.ndarray:
        """Returns the cells with a number for each id. Ids that have none get 0."""
        table: np.ndarray = np.zeros(UNLOADED + 1, dtype)
        table[list(numbers)] = list(numbers.values())
        return table[self.ids]


def _inner(cell: Cell, box: CellBox) -> Cell:
    return tuple(map(operator.sub, cell, box.low))


def check_size(box: CellBox, most_cells: int) -> None:
    if math.prod(box.shape) > most_cells:
        size = " x ".join(f"{cells:,}" for cells in box.shape)
        raise ValueError(f"{size} cells are over its limit of {most_cells:,}; give a smaller box")


def refuse_blocks(names: set[str], why: str) -> None:
    if names:
        raise ValueError(f"it cannot hold {some_of(names)}: {why}")
