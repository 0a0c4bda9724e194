"""Finds the cells on a mesh's surface.

Triangles are `[triangle, corner, axis]`, in cells. The search goes from triangles to *rows* of
cells, from rows to *columns*, and from columns to cells. Each step finds a whole range at once, so
the work follows the cells that are found.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pipelines.scenes.frame import Floats
from pipelines.scenes.ranges import expand

Integers = NDArray[np.integer]

_TRIANGLES_AT_ONCE = 1 << 13  # so that their arrays stay in the cache
_TOUCH = 1e-9  # cells; a face on a boundary marks both sides, however it was rounded


def surface_cells(triangles: Floats) -> Iterator[Integers]:
    """Yields `[cell, 3]` batches of the cells whose closed box meets a triangle, some twice."""
    for start in range(0, len(triangles), _TRIANGLES_AT_ONCE):
        corners = triangles[start : start + _TRIANGLES_AT_ONCE].T.copy()
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], axis=0)
        steepest = abs(normals).argmax(axis=0)
        for axis in np.unique(steepest):
            chosen, order = np.flatnonzero(steepest == axis), np.roll(range(3), 2 - axis)
            turned = _pick(corners, chosen)[order], _pick(normals, chosen)[order]
            for cells in _cells_along_z(*turned):
                yield cells[np.argsort(order)].T


def _pick(values: Floats, indices: Integers) -> Floats:
    """Indexes the last axis. Brackets would lay the result out so that sums over it are slow."""
    return values.take(indices, axis=-1)


def _cells_along_z(corners: Floats, normals: Floats) -> Iterator[Integers]:
    """Yields `[axis, cell]` cells of `[axis, corner, triangle]` triangles that face along z.

    A box meets a triangle unless one of 13 axes parts them. Each of those confines a cell to a
    slab. Given the cell's x, the slabs along z give its range in y. Given both, the rest give z.
    """
    base = np.floor(corners.min(axis=1))
    x, y, z = local = corners - base[:, None]
    first, last = np.ceil(local.min(axis=1) - 1 - _TOUCH), np.floor(local.max(axis=1) + _TOUCH)
    y_by_x, z_by_x, z_by_y = _edge_slabs(x, y), _edge_slabs(x, z), _edge_slabs(y, z)
    plane = _plane_slab(local, normals)
    for owner, xs in expand(first[0], last[0]):
        y_range = _narrowed(first[1][owner], last[1][owner], _pick(y_by_x, owner), xs)
        z_low, z_high = _narrowed(first[2][owner], last[2][owner], _pick(z_by_x, owner), xs)
        for row, ys in expand(*y_range):
            triangle = owner[row]
            per_x, per_y, below, above = _pick(plane, triangle)
            height = per_x * xs[row] + per_y * ys
            low = np.maximum(z_low[row], height + below)
            high = np.minimum(z_high[row], height + above)
            for column, zs in expand(*_narrowed(low, high, _pick(z_by_y, triangle), ys)):
                found = np.stack([xs[row[column]], ys[column], zs])
                yield (found + _pick(base, triangle[column])).astype(np.int32)


def _edge_slabs(given: Floats, wanted: Floats) -> Floats:
    """Returns for each edge a slope, and the range of a cell's `wanted - slope * given`."""
    run, rise = np.roll(given, 1, axis=0) - given, np.roll(wanted, 1, axis=0) - wanted
    has_slope = abs(run) > 1e-9 * abs(rise)  # any other edge tells no more than the bounds do
    slopes = rise / np.where(has_slope, run, np.inf)
    heights = wanted[None] - slopes[:, None] * given[None]
    margin = _TOUCH * (1 + abs(slopes))
    least = heights.min(axis=1) - 1 + np.minimum(slopes, 0) - margin
    return np.stack([slopes, least, heights.max(axis=1) + np.maximum(slopes, 0) + margin])


def _plane_slab(corners: Floats, normals: Floats) -> Floats:
    """Returns the slopes in x and y of a triangle's plane, and the range of a cell's z above it."""
    slopes = -normals[:2] / np.where(normals[2] == 0, np.inf, normals[2])
    heights = corners[2] - slopes[0] * corners[0] - slopes[1] * corners[1]
    least = heights.min(axis=0) - 1 + np.minimum(slopes, 0).sum(axis=0) - _TOUCH
    greatest = heights.max(axis=0) + np.maximum(slopes, 0).sum(axis=0) + _TOUCH
    return np.stack([*slopes, least, greatest])


def _narrowed(low: Floats, high: Floats, slabs: Floats, given: Floats) -> tuple[Floats, Floats]:
    slopes, least, greatest = slabs
    along = slopes * given
    first = np.ceil(np.maximum(low, (along + least).max(axis=0)))
    return first, np.floor(np.minimum(high, (along + greatest).min(axis=0)))
