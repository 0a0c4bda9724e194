"""Updates an occupancy grid with a measured scan, by OctoMap's rule.

A *beam* goes from the sensor to one point. It *passes* the sensor's cell and all that it enters,
but for its last. Where it crosses several planes at once it steps through z, then y, then x.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_cells, as_vectors, check_size, narrowed
from jaxcore.kernel import Kernel
from jaxcore.rounding import multiply
from jaxcore.sections import split_point

_MOST_CELLS = 1 << 30
_LONGEST_BEAM = 1 << 24  # cells


class LogOddsRule(NamedTuple):
    """What a scan adds to a cell that it hits or only passes, and the limits of the sum."""

    hit: float
    miss: float
    least: float
    most: float


OCTOMAP_RULE = LogOddsRule(*(math.log(p / (1 - p)) for p in (0.7, 0.4, 0.1192, 0.971)))


class ScanBeams(NamedTuple):
    """Beams from one origin. Each point is a cell, and a place from 0 to 1 in that."""

    origin_cell: Int32[AnyArray, "3"]
    origin_offset: Float[AnyArray, "3"]
    cells: Int32[AnyArray, "beam 3"]
    offsets: Float[AnyArray, "beam 3"]


class BeamCounts(NamedTuple):
    passed: Int32[AnyArray, "x y z"]
    ends: Int32[AnyArray, " beam"]  # the place of each one's last cell in flat `passed`, or -1


def insert_scan(
    log_odds: Numbers,
    points: Numbers,
    origin: Numbers,
    max_range: Numbers = math.inf,
    *,
    origin_cell: Numbers | None = None,
    backend: str | None = None,
) -> Float[Array, "x y z"]:
    """Returns a dense occupancy grid after one more scan, as `OccupancyMap.insert` updates it.

    All lengths are in cells, and the grid begins at 0. What falls beyond it is left out.

    Args:
        log_odds: `[x, y, z]`, with NaN where a cell is unknown.
        points: `[..., 3]`, where the beams ended. Those that are not finite are skipped.
        origin: The sensor's position.
        max_range: A longer beam is cut there, and frees its way but occupies nothing.
        origin_cell: Three integers to which the points and the origin are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        The new log-odds.

    Examples:
        >>> unknown = np.full((4, 1, 1), np.nan)
        >>> after = vx.kernels.insert_scan(unknown, [(2.5, 0.5, 0.5)], (0.5, 0.5, 0.5))
        >>> [round(odds, 2) for odds in after.ravel().tolist()]
        [-0.41, -0.41, 0.85, nan]
    """
    grid, start, base = narrowed(log_odds), as_vectors(origin, "origin"), as_cells(origin_cell)
    if grid.ndim != 3 or grid.size == 0:
        raise ValueError(f"log_odds must be an [x, y, z] array with cells in it, not {grid.shape}")
    reach = narrowed(max_range)
    if start.ndim > 1 or base.ndim > 1 or reach.ndim:
        raise ValueError("a scan has one origin and one max_range; use scan or vmap for several")
    check_size(grid.size, "cells", _MOST_CELLS)
    ends = as_vectors(points, "points").reshape(-1, 3)
    return _insert_scan(grid, ends, start, reach, base, backend)


@functools.partial(jax.jit, static_argnames="backend")
def _insert_scan(
    log_odds: Array,
    points: Array,
    origin: Array,
    max_range: Array,
    base: Array,
    backend: str | None,
) -> Array:
    points, origin, max_range = jax.lax.stop_gradient((points, origin, max_range))
    ways = points - origin[None]
    lengths = jnp.linalg.norm(ways, axis=1)
    is_cut = lengths > max_range
    cut_points = origin[None] + ways * (max_range / lengths)[:, None]
    points = jnp.where(is_cut[:, None], cut_points, points)
    cells, offsets, is_valid = split_point(points, jnp.broadcast_to(base, points.shape))
    origin_cell, origin_offset, has_origin = split_point(origin, base)
    is_valid &= has_origin & (lengths > 0)
    # A beam that ends in the origin's cell passes none.
    cells = jnp.where(is_valid[:, None], cells, origin_cell[None])
    beams = ScanBeams(origin_cell, origin_offset, cells, offsets)
    passed, ends = TRACE_BEAMS(backend, beams=beams, shape=log_odds.shape)
    hit_places = jnp.where(is_valid & ~is_cut & (ends >= 0), ends, passed.size)
    seen = jnp.ravel(passed).at[hit_places].set(-1, mode="drop").reshape(log_odds.shape)
    hit, miss, least, most = np.array(OCTOMAP_RULE, np.float32)
    summed = jnp.nan_to_num(log_odds) + jnp.where(seen < 0, hit, miss)
    return jnp.where(seen == 0, log_odds, jnp.clip(summed, least, most))


def _trace_in_jax(beams: ScanBeams, shape: tuple[int, int, int]) -> BeamCounts:
    """Visits the planes of the grid in turn, with all beams at once, in float32."""
    first, start = jnp.asarray(beams.origin_cell)[None], jnp.asarray(beams.origin_offset)[None]
    last, nowhere = jnp.asarray(beams.cells), math.prod(shape)
    way = (last - first).astype(jnp.float32) + (beams.offsets - start)
    sign = jnp.where((way < 0) | (last < first), np.int32(-1), np.int32(1))
    start, length, steps = jnp.where(sign < 0, 1 - start, start), abs(way), abs(last - first)
    is_traced = jnp.all(steps <= _LONGEST_BEAM, axis=1)

    def place_of(cells: Array, counts: Array) -> Array:
        is_inside = jnp.all((cells >= 0) & (cells < np.array([shape], np.int32)), axis=1)
        x, y, z = cells.T
        return jnp.where(counts & is_inside, (x * shape[1] + y) * shape[2] + z, nowhere)

    def enter_layer(axis: int, layer: Array, passed: Array) -> Array:
        own = slice(axis, axis + 1)
        plane = sign[:, own] * (layer.astype(jnp.int32) - first[:, own])
        gone = plane.astype(jnp.float32) - start[:, own]
        # Both axes of a pair compare the same two products, so they agree on which came first.
        nearest = jnp.round(start + gone * length / jnp.maximum(length[:, own], 1e-30))
        theirs, ours = multiply(nearest - start, length[:, own]), multiply(gone, length)
        is_crossed = (theirs < ours) | ((theirs == ours) & (np.arange(3) > axis)[None])
        crossed = jnp.clip(nearest.astype(jnp.int32) - (~is_crossed).astype(jnp.int32), 0, steps)
        cells = first + sign * crossed.at[:, own].set(plane)
        is_entered = is_traced & (plane[:, 0] > 0) & (plane[:, 0] <= steps[:, axis])
        return passed.at[place_of(cells, is_entered)].add(1, mode="drop")

    starts = place_of(jnp.broadcast_to(first, last.shape), is_traced)
    ends = place_of(last, is_traced)
    passed = jnp.zeros(nowhere, jnp.int32).at[starts].add(1, mode="drop")
    passed = passed.at[ends].add(-1, mode="drop")
    for axis, layers in enumerate(shape):
        passed = jax.lax.fori_loop(0, layers, functools.partial(enter_layer, axis), passed)
    return BeamCounts(passed.reshape(shape), jnp.where(ends == nowhere, -1, ends))


TRACE_BEAMS = Kernel("trace_beams", _trace_in_jax, BeamCounts)
