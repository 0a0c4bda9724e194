"""What rays gather on their way: sums over the blocks that they cross, and counts of cells."""

from __future__ import annotations

import functools
import math

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_cells, as_count, merging_batches, narrowed
from jaxcore.grid.types import Grid, check_grid
from jaxcore.kernel import Kernel
from jaxcore.rays import tallies
from jaxcore.rays.cast import Stops, as_rays, as_stops, batch_shape, flatten_rays
from jaxcore.rays.march import search_for
from jaxcore.rays.slopes import ray_gradients
from jaxcore.rays.types import CellCounts, MarchOptions, Rays
from jaxcore.sections import UNLOADED

_MOST_COUNTED = 2**30 - 1  # cells

SUM_ALONG_RAYS = Kernel("sum_along_rays", tallies.sum_weights)
_LENGTHS_BY_BLOCK = Kernel("lengths_by_block", tallies.sum_lengths)
COUNT_CELLS = Kernel("count_cells", tallies.count_cells, CellCounts)


def sum_along_rays(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    weights: ArrayLike,
    max_distance: ArrayLike = math.inf,
    *,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Float[Array, "*batch"]:
    """Sums, along each ray, each cell's weight times the length that the ray goes in that cell.

    No block stops a ray, and each counts as its whole cell. For the sum up to the first hit, give
    that hit's `distance` as `max_distance`. Unloaded space and all beyond the bounds weigh nothing.

    `grad` reaches the weights, the origins, the directions and the ranges.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        weights: A number per block id, air's included. Ids beyond them weigh nothing.
        max_distance: `[...]`, in blocks.
        origin_cell: `[..., 3]` integers to which the origins are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        `[...]` sums; 0 for a ray that is not valid.

    Examples:
        >>> grid = vx.kernels.make_grid([[[0, 1, 1, 0]]], floor.table)
        >>> total = vx.kernels.sum_along_rays(grid, (0.5, 0.5, 0), (0, 0, 1), weights=[0.25, 3])
        >>> round(float(total), 4)
        6.5
    """
    check_grid(grid)
    rays = as_rays(origins, origin_cell, directions, max_distance)
    return _sum_along_rays(grid, rays, as_weights(grid, weights), backend)


def count_cells(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike = math.inf,
    *,
    low: Numbers | None = None,
    shape: tuple[int, int, int] | None = None,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    backend: str | None = None,
) -> CellCounts:
    """Casts rays, and counts for each cell of a box those that pass it and those that end in it.

    A ray passes the cells that `walk_cells` lists before its hit, within the world's bounds.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks.
        low: The box's lowest cell, which may be traced. The default is the world's.
        shape: The box's size, which is static. The default is that of a grid from `make_grid`.
        stops: What stops a ray, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the origins are relative.
        through_unloaded: Treats unloaded space as air, where it would otherwise end a ray.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Both counts, over all the rays.

    Examples:
        >>> grid = vx.kernels.make_grid([[[0, 0, 1, 0]]], floor.table)
        >>> counts = vx.kernels.count_cells(grid, (0.5, 0.5, 0.5), (0, 0, 1))
        >>> counts.passed.ravel().tolist(), counts.ended.ravel().tolist()
        ([1, 1, 0, 0], [0, 0, 1, 0])
    """
    grid, codes = as_stops(grid, stops, shapes)
    size = grid.map.form.shape if shape is None else shape
    if size is None:
        raise ValueError("a World's grid needs the box to count in: give low= and shape=")
    corner = grid.bounds[0] if low is None else as_cells(low, "low")
    if corner.shape != (3,):
        raise ValueError(f"low must be one cell, not shape {corner.shape}")
    rays = as_rays(origins, origin_cell, directions, max_distance)
    options = MarchOptions(through_unloaded, backend=backend)
    return _count_cells(grid, codes, rays, corner, as_box_shape(size), options)


def as_weights(grid: Grid, given: ArrayLike) -> Float[AnyArray, " state"]:
    weights, most = narrowed(given), min(len(grid.table.stops), UNLOADED)
    if weights.ndim != 1 or not 0 < len(weights) <= most:
        raise ValueError(f"weights must be a number for each block id, not shape {weights.shape}")
    return weights


def as_box_shape(given: tuple[int, ...]) -> tuple[int, int, int]:
    shape = tuple(as_count(size, "each side of the box", most=_MOST_COUNTED) for size in given)
    if len(shape) != 3 or math.prod(shape) > _MOST_COUNTED:
        raise ValueError(f"the box needs three sides and under 2^30 cells, not the shape {shape}")
    width, height, length = shape
    return width, height, length


@functools.partial(jax.jit, static_argnames="backend")
def _sum_along_rays(grid: Grid, rays: Rays, weights: Array, backend: str | None) -> Array:
    batch = batch_shape(rays)
    sums = _sum(backend, jax.lax.stop_gradient(grid), flatten_rays(rays), weights)
    return sums[: math.prod(batch)].reshape(batch)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _sum(backend: str | None, grid: Grid, rays: Rays, weights: Array) -> Array:
    def kernel(world: tuple[Grid, Array], rays: Rays) -> Array:
        grid, weights = world
        return SUM_ALONG_RAYS(backend, search=tallies.through_all(grid), rays=rays, weights=weights)

    return merging_batches(kernel)((grid, weights), rays)


_Given = tuple[Grid, Rays, Array]


def _sum_forward(backend: str | None, *given: *_Given) -> tuple[Array, _Given]:
    return _sum(backend, *given), given


def _sum_backward(backend: str | None, given: _Given, factors: Array) -> tuple[None, Rays, Array]:
    """Returns the gradients. That of the weights is the lengths that went into the sum."""
    grid, rays, weights = given
    search = tallies.through_all(grid)
    lengths = _LENGTHS_BY_BLOCK(
        backend, search=search, rays=rays, factors=factors, states=len(weights)
    )
    return None, ray_gradients(grid, rays, weights, factors), lengths


_sum.defvjp(_sum_forward, _sum_backward)


@functools.partial(jax.jit, static_argnames=("shape", "options"))
def _count_cells(
    grid: Grid, stops: Array, rays: Rays, low: Array, shape: tuple[int, ...], options: MarchOptions
) -> CellCounts:
    stops = stops.at[0].set(np.uint8(0))  # the march leaps over air without asking
    grid, rays = jax.lax.stop_gradient((grid, flatten_rays(rays)))
    search = search_for(grid, stops, options)
    return COUNT_CELLS(options.backend, search=search, rays=rays, low=low, shape=shape)
