"""A world that was read whole from one file, as a source."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE, UNLOADED
from pipelines.formats.source import Loader, Source
from pipelines.support.errors import FormatError, reading
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import EVERYWHERE, Cell, CellBox, Column, ScatteredCells, box_at
from pipelines.voxels.contents import Contents
from pipelines.voxels.payloads import Payloads, Unparsed
from pipelines.voxels.store import MOST_SECTIONS_AT_ONCE, BlockStore, count_cut_sections
from pipelines.voxels.unread import UnreadCells

MOST_MIXED_SECTIONS = 1 << 14  # a GiB, which a few scattered cells could otherwise claim


class Patch(Protocol):
    def write(self, store: BlockStore, within: CellBox) -> None:
        """Sets those of its cells that are within a box."""


class CellList(NamedTuple):
    """Single cells. Of two in one place, the later holds."""

    cells: NDArray[np.int32]
    ids: NDArray[np.uint16]

    def write(self, store: BlockStore, within: CellBox) -> None:
        inside = np.all((self.cells >= within.low) & (self.cells < within.high), axis=1)
        if inside.any():
            cells = ScatteredCells(self.cells[inside])
            cells.keep(cells.last_mentions())
            _check_mixed(store, sum(store.slots.get(key, -1) < 0 for key in cells.keys))
            store.write_cells(cells, self.ids[inside][cells.order])


class CellArray(NamedTuple):
    """A dense part. Where it holds `UNLOADED` it has a gap, and covers nothing."""

    low: Cell
    ids: NDArray[np.uint16]

    @property
    def box(self) -> CellBox:
        return box_at(self.low, self.ids.shape)

    def write(self, store: BlockStore, within: CellBox) -> None:
        ids, box = self.ids, self.box.overlap(within)
        if not box.is_empty and store.slots and ids.max() == UNLOADED:
            own = ids[box.index_in(self.box)]
            store.write(box.low, np.where(own == UNLOADED, store.read(box), own))
        else:
            store.write(self.low, ids, within)
        _check_mixed(store, 0)


def check_extent(box: CellBox) -> None:
    """Refuses a box that a file declares, before anything is spent on it."""
    size = " x ".join(f"{cells:,}" for cells in box.shape)
    if box.is_empty:
        raise FormatError(f"its size must be 1 or more each way, not {size}")
    if not EVERYWHERE.holds(box):
        raise FormatError(f"it reaches more than {EVERYWHERE.high[0]:,} blocks from 0")
    if box.section_count > MOST_SECTIONS_AT_ONCE:
        raise FormatError(f"at {size} cells it has over {MOST_SECTIONS_AT_ONCE:,} sections")


def _check_mixed(store: BlockStore, more: int) -> None:
    if store.pool.used + more > MOST_MIXED_SECTIONS:
        raise FormatError(
            f"its blocks and its edges are spread over more than {MOST_MIXED_SECTIONS:,} "
            "sections; open a smaller box"
        )


class WholeSource(Source):
    """It carries its cells, where other sources have paths.

    Args:
        path: The file.
        described: All of the world but its cells.
        bounds: The box that is loaded. It is air but for the patches.
        patches: Later ones cover earlier ones.
        has_gaps: Whether the cells that no patch covers are no part of it, and so count as unread.
        payloads: Those of all its cells.
    """

    region_side = chunk_side = 512
    halo = SIDE

    def __init__(
        self,
        path: Path,
        described: Contents,
        bounds: CellBox,
        patches: Sequence[Patch],
        *,
        has_gaps: bool = False,
        payloads: Unparsed | None = None,
    ) -> None:
        with reading(path):
            check_extent(bounds)
        self.path, self.folder = path, path.parent
        self.described, self.bounds, self.patches = described, bounds, patches
        self.has_gaps, self.payloads = has_gaps, payloads

    def regions(self) -> list[Column]:
        xs, _, zs = self.bounds.in_units_of(self.region_side)
        return list(itertools.product(xs, zs))

    def near(self, region: Column) -> Self:
        return self

    def loader(self, with_light: bool, with_payloads: bool = False) -> Loader:
        return _WholeLoader(self)

    def find_bounds(self, within: CellBox) -> CellBox | None:
        bounds = self.bounds.overlap(within)
        return None if bounds.is_empty else bounds


class _WholeLoader(Loader):
    def __init__(self, source: WholeSource) -> None:
        self._source, described = source, source.described
        self.contents = dataclasses.replace(
            described,
            store=BlockStore(),
            blocks=list(described.blocks),
            unknown=dict(described.unknown),
            warnings={},
            payloads=Payloads(),
            unread=UnreadCells(),
        )

    def load(self, box: CellBox, progress: Progress = silent) -> None:
        source, store = self._source, self.contents.store
        if within := source.find_bounds(box):
            with reading(source.path):
                _check_mixed(store, count_cut_sections(within))
                for patch in source.patches:
                    patch.write(store, within)
                gaps, unread = store.fill_gaps(within), self.contents.unread
                _check_mixed(store, 0)
            for key, flags in gaps.items() if source.has_gaps else ():
                unread.set(key, unread.of(key) | flags)
            if source.payloads:
                self.contents.payloads.add(source.payloads, within)
        progress(1, 1)
