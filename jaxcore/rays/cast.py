"""Rays, segments and lines of sight through a grid."""

import functools
import math
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int32

from jaxcore.rays.grid import Grid
from jaxcore.rays.march import flatten, march
from jaxcore.rays.types import Hits, MarchOptions, Rays, RayStatus

JUST_SHORT = float(np.nextafter(np.float32(1), np.float32(0)))
"""The fraction of a line of sight that must be clear: all of it but the end point."""


def cast_rays(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike = math.inf,
    *,
    stops: ArrayLike | None = None,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    seal_diagonals: bool = False,
    backend: str | None = None,
) -> Hits:
    """Finds the first block on each ray.

    `distance` and `point` are differentiable in `origins` and `directions`, with the face that was
    hit held fixed. A ray that is not valid is reported in `status`.

    Args:
        grid: The world, from `World.grid`.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
        stops: A flag per block id, as from `World.stop_mask`. By default blocks stop a ray, and
            fluids alone do not. Air never does.
        origin_cell: `[..., 3]` integers. Origins, and the points that come back, are relative to
            these cells. Use it where float32 is too coarse for world coordinates.
        through_unloaded: Treats unloaded space as air, where it would otherwise end the ray.
        seal_diagonals: Stops a ray that passes exactly between blocks that meet at an edge or
            a corner.
        backend: One of `available_backends()`. The default is the fastest on the device.
    """
    options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
    rays = as_rays(origins, origin_cell, directions, max_distance)
    return _cast(grid, _stops_or_default(grid, stops), rays, options)


def cast_segments(
    grid: Grid,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    stops: ArrayLike | None = None,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    seal_diagonals: bool = False,
    backend: str | None = None,
) -> Hits:
    """Finds the first block between each start and end, both included. See `cast_rays`."""
    options = MarchOptions(through_unloaded, seal_diagonals, True, backend=backend)
    return _cast(grid, _stops_or_default(grid, stops), _between(starts, ends, origin_cell), options)


def line_of_sight(
    grid: Grid,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    stops: ArrayLike | None = None,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    seal_diagonals: bool = False,
    backend: str | None = None,
) -> Bool[Array, "*batch"]:
    """Returns whether each end can be seen from its start. See `cast_rays` for the options.

    A point on a block's face can be seen, and a point sees itself unless it is inside a block.
    Unloaded space hides what lies behind it, and a line that is not valid sees nothing.
    """
    options = MarchOptions(through_unloaded, seal_diagonals, True, True, backend)
    rays = _between(starts, ends, origin_cell)
    at_start = jnp.all(rays.directions == 0, axis=-1)
    rays = rays._replace(
        directions=jnp.where(at_start[..., None], 1, rays.directions),
        ranges=jnp.where(at_start, 0, rays.ranges * JUST_SHORT),
    )
    return is_clear(_cast(grid, _stops_or_default(grid, stops), rays, options).status)


def is_clear(status: Array) -> Bool[Array, "*batch"]:
    """Returns whether a segment with this status met nothing."""
    return (status == RayStatus.OUT_OF_RANGE.value) | (status == RayStatus.LEFT_WORLD.value)


def as_rays(
    origins: ArrayLike, origin_cell: ArrayLike | None, directions: ArrayLike, ranges: ArrayLike
) -> Rays:
    """Gives each argument the kernels' number type. The leading axes stay as they are."""
    rays = Rays(
        jnp.asarray(origins, jnp.float32),
        _as_cells((0, 0, 0) if origin_cell is None else origin_cell),
        jnp.asarray(directions, jnp.float32),
        jnp.asarray(ranges, jnp.float32),
    )
    for name, vectors in zip(("origins", "origin_cell", "directions"), rays[:3], strict=True):
        if vectors.shape[-1:] != (3,):
            raise ValueError(f"{name} must have the shape [..., 3], not {vectors.shape}")
    return rays


def device_arrays_in(values: Any) -> list[jax.Array]:
    """Looks into tuples and lists too, since `(x, 5.0, z)` may hold traced values."""
    return [leaf for leaf in jax.tree.leaves(values) if isinstance(leaf, jax.Array)]


def as_array(values: Any) -> Any:
    """Keeps host values in NumPy, where 64-bit numbers are not narrowed."""
    return jnp.asarray(values) if device_arrays_in(values) else np.asarray(values)


def _as_cells(given: Any) -> Int32[Array, "*batch 3"]:
    """Narrows integers such that those beyond the limit stay beyond it, and do not wrap."""
    cells = as_array(given)
    if not jnp.issubdtype(cells.dtype, jnp.integer):
        raise TypeError(f"origin_cell must hold integers, not {cells.dtype}")
    kind = np.iinfo(cells.dtype)
    return jnp.asarray(cells.clip(max(kind.min, -(2**31)), min(kind.max, 2**31 - 1)), jnp.int32)


def batch_shape(rays: Rays) -> tuple[int, ...]:
    """Returns the shape that the leading axes of unflattened rays broadcast to."""
    return np.broadcast_shapes(*(vectors.shape[:-1] for vectors in rays[:3]), rays.ranges.shape)


def flatten_rays(rays: Rays) -> Rays:
    batch = batch_shape(rays)
    vectors = (jax.lax.broadcast_to_rank(field, len(batch) + 1) for field in rays[:3])
    ranges = jax.lax.broadcast_to_rank(rays.ranges, len(batch))
    return Rays(*(flatten(field, batch) for field in (*vectors, ranges)))


def _between(starts: ArrayLike, ends: ArrayLike, origin_cell: ArrayLike | None) -> Rays:
    rays = as_rays(starts, origin_cell, ends, 1)
    origins, targets = jnp.broadcast_arrays(rays.origins, rays.directions)
    return rays._replace(directions=targets - origins)


def _stops_or_default(grid: Grid, stops: ArrayLike | None) -> Bool[Array, " state"]:
    if stops is None:
        return grid.stops
    stops = jnp.asarray(stops)
    chex.assert_rank(stops, 1)
    chex.assert_type(stops, bool)
    chex.assert_axis_dimension_lteq(stops, 0, len(grid.stops))
    return stops


@functools.partial(jax.jit, static_argnames="options")
def _cast(grid: Grid, stops: Array, rays: Rays, options: MarchOptions) -> Hits:
    batch = batch_shape(rays)
    count = math.prod(batch)
    hits = march(grid, stops, flatten_rays(rays), options)
    if options.status_only:
        return hits._replace(status=hits.status[:count].reshape(batch))
    return Hits(*(field[:count].reshape(batch + field.shape[1:]) for field in hits))
