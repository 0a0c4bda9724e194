"""A world that was read whole from one small file, as a source."""

import dataclasses
import itertools
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.formats.source import Loader, Source
from pipelines.progress import Progress, silent
from pipelines.world.boxes import Box, Place, ScatteredCells
from pipelines.world.contents import Contents
from pipelines.world.store import BlockStore


class CellList(NamedTuple):
    """A box of air, but for some cells, each named once."""

    bounds: Box
    cells: NDArray[np.int32]
    ids: NDArray[np.uint16]


class WholeSource(Source):
    """It carries its cells, where other sources have paths.

    Args:
        path: The file.
        described: All of the world but its cells.
        listed: Those.
    """

    region_side = 512
    halo = SIDE

    def __init__(self, path: Path, described: Contents, listed: CellList) -> None:
        self.folder = path.parent
        self._described, self._listed = described, listed

    def regions(self) -> list[Place]:
        xs, _, zs = self._listed.bounds.in_units_of(self.region_side)
        return list(itertools.product(xs, zs))

    def near(self, region: Place) -> Self:
        return self

    def loader(self, with_light: bool) -> Loader:
        return _ListLoader(self._described, self._listed)

    def find_bounds(self, within: Box) -> Box | None:
        bounds = self._listed.bounds.overlap(within)
        return None if bounds.is_empty else bounds


class _ListLoader(Loader):
    def __init__(self, described: Contents, listed: CellList) -> None:
        self._listed = listed
        self.contents = dataclasses.replace(
            described,
            store=BlockStore(),
            blocks=list(described.blocks),
            unknown=dict(described.unknown),
        )

    def load(self, box: Box, progress: Progress = silent) -> None:
        (bounds, cells, ids), store = self._listed, self.contents.store
        store.write(bounds.low, np.broadcast_to(np.uint16(0), bounds.shape), box)
        inside = np.all((cells >= box.low) & (cells < box.high), axis=1)
        if inside.any():
            scattered = ScatteredCells(cells[inside])
            store.write_cells(scattered, ids[inside][scattered.order])
        progress(1, 1)
