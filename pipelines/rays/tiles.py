"""Casts a table of rays, such as poses by beams, a tile at a time on all threads."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits
from jaxcore.arrays import AnyArray
from jaxcore.rays.types import Rays
from pipelines.device.arrays import contiguous
from pipelines.rays.caster import Caster, empty_hits


class RayTile(NamedTuple):
    """Some rows and columns of a table of rays. It indexes an array of the table's shape."""

    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def rays_from(
        self, offsets: np.ndarray, cells: np.ndarray, *, directions: AnyArray, ranges: np.ndarray
    ) -> Rays:
        """Returns the tile's rays, given an origin for each row of the whole table."""
        return Rays(
            origins=self.by_row(offsets),
            origin_cells=self.by_row(cells),
            directions=directions,
            ranges=ranges,
        )

    def by_row(self, values: NDArray[np.generic]) -> NDArray[np.generic]:
        """Gives each ray its row's value. A single value serves all."""
        own = values if len(values) == 1 else values[self.rows]
        return own if len(own) == 1 else own.repeat(self.shape[1], axis=0)

    def by_column(self, values: NDArray[np.generic]) -> NDArray[np.generic]:
        """Gives each ray its column's value. A single value serves all."""
        return values if len(values) == 1 else np.tile(values[self.columns], (self.shape[0], 1))


def cast_table(
    caster: Caster,
    shape: tuple[int, int],
    rays_of: Callable[[RayTile], Rays],
    keep: Callable[[RayTile, Hits], None],
    upper_half: bool = False,
) -> None:
    """Casts each tile's rays and hands their hits to `keep`, on several threads.

    `upper_half` skips the tiles below the diagonal.
    """
    plan = caster.plan(shape[0] * shape[1])

    def cast_tile(tile: RayTile) -> None:
        hits = empty_hits(tile.shape[0] * tile.shape[1], caster.options.status_only)
        caster.cast(plan, rays_of(tile).map(contiguous, contiguous), hits)
        keep(tile, hits)

    plan.batcher.run(cast_tile, list(_tiles(*shape, plan.tile_size, upper_half)))


def _tiles(rows: int, columns: int, most: int, upper_half: bool) -> Iterator[RayTile]:
    top = 0
    while top < rows and columns:
        first = top if upper_half else 0
        width = columns - first
        own = slice(top, min(top + max(most // width, 1), rows))
        step = -(-width // -(-width // most))  # parts of one size, so that threads end together
        for left in range(first, columns, step):
            yield RayTile(own, slice(left, min(left + step, columns)))
        top = own.stop
