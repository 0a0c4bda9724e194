"""Whether an eye can put its crosshair on a given block."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import (
    as_cells,
    as_count,
    as_vectors,
    leading_axes,
    narrowed,
    repeat_while,
    select,
    spread,
)
from jaxcore.grid.types import Grid, id_at
from jaxcore.rays.cast import Stops, as_stops
from jaxcore.rays.march import march
from jaxcore.rays.types import MarchOptions, Rays, Stop
from jaxcore.reprs import readable
from jaxcore.results import by_rows

MINECRAFT_REACH = 4.5

_INSET = 2.0**-10  # blocks; a ray at the very edge of a shape could pass it
_MOST_SAMPLES = 256  # each way


@readable()
@by_rows
class Reaches(NamedTuple):
    """Whether each block can be aimed at, and where.

    Attributes:
        hit: `[...]`, whether some ray from the eye ends on the block within reach.
        point: `[..., 3]`, where that ray meets it. Without one, the eye.
        normal: `[..., 3]`, of the face there. Zero without a ray, and for an eye inside the block.
        distance: `[...]`, from the eye to the point. `inf` without a ray.
    """

    hit: Bool[AnyArray, "*batch"]
    point: Float[AnyArray, "*batch 3"]
    normal: Float[AnyArray, "*batch 3"]
    distance: Float[AnyArray, "*batch"]


def reach_blocks(
    grid: Grid,
    eyes: ArrayLike,
    cells: ArrayLike,
    reach: ArrayLike = MINECRAFT_REACH,
    *,
    samples: int = 5,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Reaches:
    """Finds whether each eye can see and reach the block in a given cell, and where to aim.

    Rays try the middle of the box around the block's outline, then its nearest point, then a
    lattice on each side that faces the eye. So a yes is certain, while a gap that is finer than the
    lattice can be missed.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        eyes: `[..., 3]`. The leading axes of all per-eye arguments broadcast.
        cells: `[..., 3]` integers. A cell whose block stops no ray is never reached.
        reach: `[...]`, the greatest distance to the point that is aimed at.
        samples: The lattice's number of points each way, with the first and last at the edges.
        stops: What stops a ray, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the eyes and points are relative. Cells are not.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        For each pair, whether it can, and the point to look at.

    Examples:
        >>> cells = [(2, 0, 2), (7, 0, 7)]
        >>> vx.kernels.reach_blocks(floor.grid, (0.5, 2.6, 0.5), cells).hit.tolist()
        [True, False]
    """
    vectors = as_vectors(eyes, "eyes"), as_cells(origin_cell), as_cells(cells, "cells")
    count, options = (
        as_count(samples, "samples", least=2, most=_MOST_SAMPLES),
        MarchOptions(backend=backend),
    )
    return _reach_blocks(*as_stops(grid, stops, shapes), vectors, narrowed(reach), count, options)


@functools.partial(jax.jit, static_argnames=("samples", "options"))
def _reach_blocks(
    grid: Grid,
    stops: Array,
    vectors: tuple[Array, ...],
    reach: Array,
    samples: int,
    options: MarchOptions,
) -> Reaches:
    batch = leading_axes(vectors, reach)
    eyes, origin_cells, cells = (part.reshape(-1, 3) for part in spread(vectors, (*batch, 3)))
    ranges = spread(reach, batch).ravel()
    found = Reaches(ranges < -jnp.inf, eyes, jnp.zeros_like(eyes), jnp.full_like(ranges, jnp.inf))
    if len(eyes):
        rays = jax.lax.stop_gradient(Rays(eyes, origin_cells, jnp.ones_like(eyes), ranges))
        found = _try_aims(grid, stops, rays, cells, jax.lax.stop_gradient(found), samples, options)
    return Reaches(*(field.reshape(batch + field.shape[1:]) for field in found))


def _try_aims(
    grid: Grid,
    stops: Array,
    rays: Rays,
    cells: Int32[Array, "eye 3"],
    nothing: Reaches,
    samples: int,
    options: MarchOptions,
) -> Reaches:
    """Casts one aim of every eye at a time, until each has its answer."""
    corner = (cells - rays.origin_cells).astype(jnp.float32) - rays.origins
    blocks = id_at(grid, cells)
    stop = stops.at[blocks].get(mode="fill", fill_value=0)
    extents = jnp.asarray(grid.shapes.extents).at[blocks].get(mode="clip")
    is_cube = (stop == Stop.CUBE.value)[:, None]
    low = corner + jnp.where(is_cube, 0, extents[:, 0]) + _INSET  # all are measured from the eye
    high = corner + jnp.where(is_cube, 1, extents[:, 1]) - _INSET
    nearest, facing = jnp.clip(0, low, high), jnp.where(low > 0, low, high)
    is_possible = (stop != 0) & (jnp.linalg.norm(nearest, axis=1) <= rays.ranges + 2 * _INSET)
    shares, on_sides = map(jnp.asarray, _aims(samples))

    def is_open(found: Reaches) -> Array:
        return is_possible & ~found.hit

    def aim(state: tuple[Array, Reaches]) -> tuple[Array, Reaches]:
        number, found = state
        targets = jnp.where(
            on_sides[number][None], facing, low + shares[number][None] * (high - low)
        )
        targets = jnp.where(number == 1, nearest, targets)
        targets = jnp.where(jnp.any(targets != 0, axis=1, keepdims=True), targets, 1)
        ranges = jnp.where(is_open(found), rays.ranges, 0)
        hits = march(grid, stops, rays._replace(directions=targets, ranges=ranges), options)
        is_found = is_open(found) & hits.hit & jnp.all(hits.cell == cells, axis=1)
        this = Reaches(is_found, hits.point, hits.normal, hits.distance)
        return number + 1, jax.vmap(select)(is_found, this, found)

    def goes_on(state: tuple[Array, Reaches]) -> Array:
        return (state[0] < len(shares)) & is_open(state[1]).any()

    return repeat_while(goes_on, aim, (jnp.int32(0), nothing), most_turns=len(shares))[1]


def _aims(samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns where each aim lies in a box, as shares of its size, and which side that is on.

    The first is the middle, and the second stands for the nearest point.
    """
    lattice = itertools.product(np.linspace(0, 1, samples), repeat=2)
    inmost_first = sorted(lattice, key=lambda point: np.abs(np.subtract(point, 0.5)).sum())
    shares = [np.insert(point, axis, 0) for point in inmost_first for axis in range(3)]
    on_sides = np.tile(np.eye(3, dtype=bool), (samples**2, 1))
    middles = np.full((2, 3), 0.5)
    return np.vstack([middles, shares], dtype=np.float32), np.pad(on_sides, [(2, 0), (0, 0)])
