"""Rays, segments and lines of sight through a grid."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TypeAlias, cast

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, UInt8

from jaxcore.arrays import AnyArray
from jaxcore.batching import as_array, as_cells, as_vectors, flatten, leading_axes, narrowed
from jaxcore.grid.types import Grid, check_grid, with_colliders
from jaxcore.rays.march import march
from jaxcore.rays.types import Hits, MarchOptions, Rays, RayStatus, encode_stops
from jaxcore.sections import BELOW_ONE
from jaxcore.shapes import Trait

Stops: TypeAlias = ArrayLike | str | Sequence[str] | None
"""One or two of `KINDS`, or a flag per block id."""

KINDS = ("blocks", "colliders", "fluids")

LONGEST_SEGMENT = 1_000_000
"""In blocks along any axis. float32 places the end of one this long to a sixteenth of a block."""

JUST_SHORT = float(BELOW_ONE)
"""The fraction of a line of sight that must be clear: all of it but the end point."""


def cast_rays(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike = math.inf,
    *,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    seal_diagonals: bool = False,
    backend: str | None = None,
) -> Hits:
    """Finds the first block on each ray.

    `distance` and `point` are differentiable in `origins` and `directions`, with the face that was
    hit held fixed. A ray that is not valid is reported in `status`.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
        stops: `"blocks"`, `"colliders"` for what projectiles meet, `"fluids"`, a tuple with either
            of the others, or a flag per block id, as from `World.stop_mask`. By default, and for
            ids that are newer than the flags, outlines stop a ray, but for the kinds `ladder` and
            `none` and verysoft ones. Air never does.
        shapes: Whether blocks have their own shapes, or a flag for that per block id. A block
            without is a cube, and by default stops a ray whatever its kind.
        origin_cell: `[..., 3]` integers. Origins, and the points that come back, are relative to
            these cells. Use it where float32 is too coarse for world coordinates.
        through_unloaded: Treats unloaded space as air, where it would otherwise end the ray.
        seal_diagonals: Stops a ray that passes exactly between blocks that meet at an edge or a
            corner.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        For each ray its status, distance, point, cell, normal and block.

    Examples:
        >>> def height(grid, origin):
        ...     return vx.kernels.cast_rays(grid, origin, (0, -1, 0)).distance
        >>> jax.grad(height, argnums=1)(floor.grid, np.float32([4.5, 3, 4.5])).tolist()
        [0.0, 1.0, 0.0]
    """
    options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
    rays = as_rays(origins, origin_cell, directions, max_distance)
    return _cast(*as_stops(grid, stops, shapes), rays, options)


def cast_segments(
    grid: Grid,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    seal_diagonals: bool = False,
    backend: str | None = None,
) -> Hits:
    """Finds the first block between each start and end, both included.

    A segment without length hits only a block that it is in. One that spans over a million blocks
    is not valid.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        starts: `[..., 3]`. The leading axes of `starts` and `ends` broadcast.
        ends: `[..., 3]`.
        stops: What stops a ray, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        through_unloaded: Treats unloaded space as air, where it would otherwise end a ray.
        seal_diagonals: Stops a ray that passes exactly between blocks that meet at an edge or a
            corner.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        The same as `cast_rays`.
    """
    options = MarchOptions(through_unloaded, seal_diagonals, True, backend=backend)
    return _cast(
        *as_stops(grid, stops, shapes), castable(as_segments(starts, ends, origin_cell)), options
    )


def line_of_sight(
    grid: Grid,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    seal_diagonals: bool = False,
    backend: str | None = None,
) -> Bool[AnyArray, "*batch"]:
    """Finds whether each end can be seen from its start.

    A point on a block's face can be seen, and a point sees itself unless it is inside a block.
    Unloaded space hides what lies behind it, and a line that is not valid sees nothing.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        starts: `[..., 3]`. The leading axes of `starts` and `ends` broadcast.
        ends: `[..., 3]`.
        stops: What stops a ray, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        through_unloaded: Treats unloaded space as air, where it would otherwise end a ray.
        seal_diagonals: Stops a ray that passes exactly between blocks that meet at an edge or a
            corner.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        `[...]` flags.
    """
    options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
    lines = as_segments(starts, ends, origin_cell)
    return clear_lines(*as_stops(grid, stops, shapes), lines, options)


def clear_lines(grid: Grid, stops: AnyArray, lines: Rays, options: MarchOptions) -> AnyArray:
    """Does `line_of_sight` for segments, given each state's `Stop`."""
    rays = castable(lines)
    rays = rays._replace(ranges=rays.ranges * JUST_SHORT)
    options = options._replace(range_is_fraction=True, status_only=True)
    return is_clear(_cast(grid, stops, rays, options).status)


def is_clear(status: AnyArray) -> Bool[AnyArray, "*batch"]:
    """Returns whether a segment with this status met nothing."""
    return (status == RayStatus.OUT_OF_RANGE.value) | (status == RayStatus.LEFT_WORLD.value)


def as_rays(
    origins: ArrayLike, origin_cell: ArrayLike | None, directions: ArrayLike, ranges: ArrayLike
) -> Rays:
    """Gives each argument the kernels' number type. The leading axes stay as they are."""
    return Rays(
        as_vectors(origins, "origins"),
        as_cells(origin_cell),
        as_vectors(directions, "directions"),
        narrowed(ranges),
    )


def batch_shape(rays: Rays) -> tuple[int, ...]:
    """Returns the shape that the leading axes of unflattened rays broadcast to."""
    return leading_axes(rays.vectors, rays.ranges)


def flatten_rays(rays: Rays) -> Rays:
    batch = batch_shape(rays)
    return rays.map(
        vector=lambda field: flatten(jax.lax.broadcast_to_rank(field, len(batch) + 1), batch),
        scalar=lambda field: flatten(jax.lax.broadcast_to_rank(field, len(batch)), batch),
    )


def as_segments(starts: ArrayLike, ends: ArrayLike, origin_cell: ArrayLike | None) -> Rays:
    rays = as_rays(starts, origin_cell, ends, 1)
    origins, targets = jnp.broadcast_arrays(rays.origins, rays.directions)
    return rays._replace(directions=targets - origins)


def lengthen_points(segments: Rays) -> Rays:
    """Turns segments without length into rays without range."""
    at_start = jnp.all(segments.directions == 0, axis=-1)
    return segments._replace(
        directions=jnp.where(at_start[..., None], 1, segments.directions),
        ranges=jnp.where(at_start, 0, segments.ranges),
    )


def castable(segments: Rays) -> Rays:
    """Readies segments for the march. One that is too long becomes a ray that is not valid."""
    rays = lengthen_points(segments)
    is_too_long = jnp.abs(rays.directions).max(axis=-1) > LONGEST_SEGMENT
    return rays._replace(ranges=jnp.where(is_too_long, -1, rays.ranges))


def as_flags(grid: Grid, flags: ArrayLike, beyond: ArrayLike = False) -> Bool[Array, " state"]:
    """Checks a flag per block id. Ids that are newer than the flags get theirs from `beyond`."""
    check_grid(grid)
    flags, states = jnp.asarray(flags), len(grid.table.stops)
    chex.assert_rank(flags, 1)
    chex.assert_type(flags, bool)
    chex.assert_axis_dimension_lteq(flags, 0, states)
    return jnp.concatenate([flags, jnp.broadcast_to(beyond, (states,))[len(flags) :]])


def as_stops(
    grid: Grid, stops: Stops, shapes: ArrayLike = True
) -> tuple[Grid, UInt8[AnyArray, " state"]]:
    """Turns the public arguments into the grid to march through, and each state's `Stop`."""
    check_grid(grid)
    if stops is None and shapes is True:
        return grid, grid.table.stops
    kinds = _kinds_in(stops)
    flags = None if kinds or stops is None else as_array(cast(ArrayLike, stops))
    grid = with_colliders(grid) if "colliders" in kinds else grid
    return grid, _encode(grid, flags, None if shapes is True else as_array(shapes), kinds)


def _kinds_in(stops: Stops) -> tuple[str, ...]:
    """Returns the kinds of stop that are named, or none for flags."""
    given = stops if isinstance(stops, list | tuple) else [stops]
    words = tuple(word for word in given if isinstance(word, str))
    if not set(words) <= set(KINDS) or {"blocks", "colliders"} <= set(words):
        raise ValueError(
            "a kernel's stops are 'blocks', 'colliders', 'fluids', a tuple of the last and "
            f"another, or a flag per id, not {stops!r}; see World.stop_mask"
        )
    return words


@functools.partial(jax.jit, static_argnames="kinds")
def _encode(grid: Grid, flags: Array | None, shapes: Array | None, kinds: tuple[str, ...]) -> Array:
    shaped = jnp.asarray(True if shapes is None else shapes)
    shaped = as_flags(grid, shaped, beyond=True) if shaped.ndim else shaped.astype(bool)
    stops = jnp.where(shaped, grid.table.stops != 0, grid.shapes.has(Trait.BLOCK))
    if flags is not None:
        stops = as_flags(grid, flags, beyond=stops)
    elif kinds and "blocks" not in kinds:
        stops = grid.shapes.has(Trait.PROJECTILES) & ("colliders" in kinds)
    fluids = grid.shapes.has(Trait.FLUID) & ("fluids" in kinds)  # these fill their cells
    return encode_stops(stops | fluids, shaped & grid.shapes.has(Trait.SHAPED) & ~fluids)


@functools.partial(jax.jit, static_argnames="options")
def _cast(grid: Grid, stops: Array, rays: Rays, options: MarchOptions) -> Hits:
    batch = batch_shape(rays)
    count = math.prod(batch)
    hits = march(grid, stops, flatten_rays(rays), options)
    if options.status_only:
        return hits._replace(status=hits.status[:count].reshape(batch))
    return Hits(*(field[:count].reshape(batch + field.shape[1:]) for field in hits))
