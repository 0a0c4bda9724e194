"""Rays in bulk, made a tile at a time: visibility, sun and sky. See `World` for each."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Hits
from jaxcore.batching import as_count, check_size
from jaxcore.rays.cast import JUST_SHORT, LONGEST_SEGMENT, is_clear
from jaxcore.rays.types import Rays
from pipelines.device.inputs import (
    host_vectors,
    one_number,
    split_origins,
)
from pipelines.rays import sky
from pipelines.rays.caster import Caster
from pipelines.rays.surface import Survey
from pipelines.rays.tiles import RayTile, cast_table
from pipelines.voxels.boxes import EVERYWHERE

MOST_SAMPLES, _MOST_PAIRS = 1 << 20, 1 << 33


def visibility(
    caster: Caster,
    eyes: ArrayLike,
    targets: ArrayLike | None,
    max_distance: float,
    are_loaded: Callable[[np.ndarray], bool],
) -> NDArray[np.bool_]:
    starts = host_vectors(eyes, "eyes")
    ends = starts if targets is None else host_vectors(targets, "targets")
    reach = one_number(max_distance, "max_distance", 0, math.inf)
    # Unloaded space ends a ray that comes into it, but not one that starts in it.
    is_mutual = targets is None and (caster.options.through_unloaded or are_loaded(starts))
    others = None if is_mutual else ends.reshape(-1, 3)
    seen = _sight_table(caster, starts.reshape(-1, 3), others, reach)
    return seen.reshape(starts.shape[:-1] + ends.shape[:-1])


def viewshed(
    caster: Caster, eyes: ArrayLike, cells: NDArray[np.int32], max_distance: float, height: float
) -> Survey:
    starts = host_vectors(eyes, "eyes")
    reach = one_number(max_distance, "max_distance", 0, math.inf)
    lift = 0.5, 1 + one_number(height, "height", 0, EVERYWHERE.high[1]), 0.5
    seen = _sight_table(caster, starts.reshape(-1, 3), cells, reach, lift)
    return Survey(cells, seen.reshape(*starts.shape[:-1], len(cells)))


def sun_hours(
    caster: Caster, cells: NDArray[np.int32], latitude: float, day: float | None, samples: int
) -> Survey:
    north = math.radians(one_number(latitude, "latitude", -90, 90))
    date = None if day is None else one_number(day, "day", 1, 366)
    directions, hours = sky.sun_path(north, date, as_count(samples, "samples", most=MOST_SAMPLES))
    return Survey(cells, hours * sky.open_share(caster, cells, directions))


def open_sky(caster: Caster, cells: NDArray[np.int32], samples: int) -> Survey:
    directions = sky.sky_directions(as_count(samples, "samples", most=MOST_SAMPLES))
    return Survey(cells, sky.open_share(caster, cells, directions))


def as_surveyed_cells(given: ArrayLike) -> NDArray[np.int32]:
    cells = np.asarray(given)
    if cells.dtype.kind not in "iu" or cells.ndim > 2:
        raise ValueError(f"cells must be [cell, 3] integers, not {cells.dtype} {cells.shape}")
    return host_vectors(cells, "cells").reshape(-1, 3).astype(np.int32)


def _sight_table(
    caster: Caster,
    eyes: np.ndarray,
    targets: np.ndarray | None,
    max_distance: float,
    shift: tuple[float, float, float] = (0, 0, 0),
) -> NDArray[np.bool_]:
    """Returns which eyes see which targets. Without targets, each pair of eyes is tested once.

    `shift` moves all the targets, with no copy of them.
    """
    ends = np.ascontiguousarray(eyes if targets is None else targets)
    offsets, cells = split_origins(eyes)
    # Measured from the rounded start, an end on a face is reached at exactly 1.
    starts = cells + offsets.astype(np.float64) - shift
    _check_sight_table(eyes, ends, max_distance)
    seen = np.ones((len(eyes), len(ends)), bool)
    squared_reach = max_distance * max_distance  # a power would raise where this gives inf

    def rays_of(tile: RayTile) -> Rays:
        # The reach is exact only in float64, and the kernel is quickest to feed in float32.
        gaps = np.empty((*tile.shape, 3), float if squared_reach < math.inf else np.float32)
        for axis in range(3):  # NumPy is several times as fast on long rows as on rows of three
            np.subtract(ends[tile.columns, axis], starts[tile.rows, axis, None], gaps[..., axis])
        directions = gaps.astype(np.float32, copy=False).reshape(-1, 3)
        ranges = np.full(1, JUST_SHORT, np.float32)
        if squared_reach < math.inf:
            is_near = np.square(gaps).reshape(-1, 3) @ np.ones(3) <= squared_reach
            seen[tile], ranges = is_near.reshape(tile.shape), is_near * ranges
        return tile.rays_from(offsets, cells, directions=directions, ranges=ranges)

    def keep(tile: RayTile, hits: Hits) -> None:
        seen[tile] &= np.reshape(is_clear(hits.status), tile.shape)

    cast_table(caster.for_sight, seen.shape, rays_of, keep, targets is None)
    if targets is None:
        seen = np.triu(seen)
        seen |= seen.T
    return seen


def _check_sight_table(eyes: np.ndarray, ends: np.ndarray, max_distance: float) -> None:
    check_size(len(eyes) * len(ends), "pairs of an eye and a target", _MOST_PAIRS)
    if not (len(eyes) and len(ends)) or max_distance <= LONGEST_SEGMENT:
        return
    if max(map(_longest_span, eyes.T, ends.T)) > LONGEST_SEGMENT:
        raise ValueError(
            f"a line of sight is too long if it spans over {LONGEST_SEGMENT:,} blocks; "
            "give a max_distance"
        )


def _longest_span(starts: np.ndarray, ends: np.ndarray) -> float:
    """Returns the greatest distance from a start to an end, along one axis."""
    return max(float(starts.max()) - float(ends.min()), float(ends.max()) - float(starts.min()))
