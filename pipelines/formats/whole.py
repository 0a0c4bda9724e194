"""A world that was read whole from one file, as a source."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.formats.source import Loader, Source
from pipelines.support.errors import FormatError, reading
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import EVERYWHERE, Box, Cell, Column, ScatteredCells, box_at
from pipelines.voxels.contents import Contents
from pipelines.voxels.store import MOST_SECTIONS_AT_ONCE, BlockStore, count_cut_sections

_MOST_MIXED_SECTIONS = 1 << 14  # a GiB, which a few scattered cells could otherwise claim


class Patch(Protocol):
    def write(self, store: BlockStore, within: Box) -> None:
        """Sets those of its cells that are within a loaded box."""


class CellList(NamedTuple):
    """Single cells. Of two in one place, the later holds."""

    cells: NDArray[np.int32]
    ids: NDArray[np.uint16]

    def write(self, store: BlockStore, within: Box) -> None:
        inside = np.all((self.cells >= within.low) & (self.cells < within.high), axis=1)
        if inside.any():
            cells = ScatteredCells(self.cells[inside])
            cells.keep(cells.last_mentions())
            _check_mixed(store, sum(store.slots[key] < 0 for key in cells.keys))
            store.write_cells(cells, self.ids[inside][cells.order])


class CellArray(NamedTuple):
    low: Cell
    ids: NDArray[np.uint16]

    @property
    def box(self) -> Box:
        return box_at(self.low, self.ids.shape)

    def write(self, store: BlockStore, within: Box) -> None:
        store.write(self.low, self.ids, within)
        _check_mixed(store, 0)


def check_extent(box: Box) -> None:
    """Refuses a box that a file declares, before anything is spent on it."""
    size = " x ".join(f"{cells:,}" for cells in box.shape)
    if box.is_empty:
        raise FormatError(f"its size must be 1 or more each way, not {size}")
    if not EVERYWHERE.holds(box):
        raise FormatError(f"it reaches more than {EVERYWHERE.high[0]:,} blocks from 0")
    if box.section_count > MOST_SECTIONS_AT_ONCE:
        raise FormatError(f"at {size} cells it has over {MOST_SECTIONS_AT_ONCE:,} sections")


def _check_mixed(store: BlockStore, more: int) -> None:
    if store.pool.used + more > _MOST_MIXED_SECTIONS:
        raise FormatError(
            f"its blocks and its edges are spread over more than {_MOST_MIXED_SECTIONS:,} "
            "sections; open a smaller box"
        )


class WholeSource(Source):
    """It carries its cells, where other sources have paths.

    Args:
        path: The file.
        described: All of the world but its cells.
        bounds: The box that is loaded. It is air but for the patches.
        patches: Later ones cover earlier ones.
    """

    region_side = 512
    halo = SIDE

    def __init__(
        self, path: Path, described: Contents, bounds: Box, patches: Sequence[Patch]
    ) -> None:
        with reading(path):
            check_extent(bounds)
        self.path, self.folder = path, path.parent
        self.described, self.bounds, self.patches = described, bounds, patches

    def regions(self) -> list[Column]:
        xs, _, zs = self.bounds.in_units_of(self.region_side)
        return list(itertools.product(xs, zs))

    def near(self, region: Column) -> Self:
        return self

    def loader(self, with_light: bool) -> Loader:
        return _WholeLoader(self)

    def find_bounds(self, within: Box) -> Box | None:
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
        )

    def load(self, box: Box, progress: Progress = silent) -> None:
        source, store = self._source, self.contents.store
        if within := source.find_bounds(box):
            with reading(source.path):
                _check_mixed(store, count_cut_sections(within))
                store.fill(within, 0)
                for patch in source.patches:
                    patch.write(store, within)
        progress(1, 1)
