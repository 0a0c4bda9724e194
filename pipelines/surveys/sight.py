"""Lines of sight from each of some points to each of some others."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits
from jaxcore.rays.cast import JUST_SHORT, is_clear
from jaxcore.rays.types import Rays
from pipelines.rays.inputs import split_origins
from pipelines.rays.queries import Scene
from pipelines.surveys.tiles import Tile, cast_table


def sight_table(
    scene: Scene,
    eyes: NDArray[Any],
    targets: NDArray[Any] | None,
    max_distance: float,
    shift: tuple[float, float, float] = (0, 0, 0),
) -> NDArray[np.bool_]:
    """Takes `[point, 3]` arrays. Without targets, each pair of eyes is tested once.

    `shift` moves all the targets, with no copy of them.
    """
    ends = np.ascontiguousarray(eyes if targets is None else targets)
    offsets, cells = split_origins(eyes)
    # Measured from the rounded start, an end on a face is reached at exactly 1.
    starts = cells + offsets.astype(np.float64) - shift
    seen = np.ones((len(eyes), len(ends)), bool)
    squared_reach = max_distance * max_distance  # a power would raise where this gives inf

    def rays_of(tile: Tile) -> Rays:
        # The reach is exact only in float64, and the kernel is quickest to feed in float32.
        gaps = np.empty((*tile.shape, 3), float if squared_reach < math.inf else np.float32)
        for axis in range(3):  # NumPy is several times as fast on long rows as on rows of three
            np.subtract(ends[tile.columns, axis], starts[tile.rows, axis, None], gaps[..., axis])
        directions = gaps.astype(np.float32, copy=False).reshape(-1, 3)
        ranges = np.full(1, JUST_SHORT, np.float32)
        if squared_reach < math.inf:
            is_near = np.square(gaps).reshape(-1, 3) @ np.ones(3) <= squared_reach
            seen[tile], ranges = is_near.reshape(tile.shape), is_near * ranges
        return Rays._make([tile.by_row(offsets), tile.by_row(cells), directions, ranges])

    def keep(tile: Tile, hits: Hits) -> None:
        seen[tile] &= np.reshape(is_clear(hits.status), tile.shape)

    options = scene.options._replace(range_is_fraction=True, status_only=True)
    cast_table(scene._replace(options=options), seen.shape, rays_of, keep, targets is None)
    if targets is None:
        seen = np.triu(seen)
        seen |= seen.T
    return seen
