"""The block that an entity looks at. To these tests every block is a full cube."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import as_cells, leading_axes, over_rows, repeat_while, select, spread
from jaxcore.grid.types import Grid, check_grid, id_at, of_state
from jaxcore.rays.cast import Stops, as_flags, as_rays, as_stops
from jaxcore.rays.march import march
from jaxcore.rays.step import leap_to, start_ray
from jaxcore.rays.types import Hits, MarchOptions, Rays, RayStatus
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import BELOW_ONE, UNLOADED, split_point


@readable()
@by_rows
class SetTargets(NamedTuple):
    """The first block on each ray, and whether it is one of a set.

    Attributes:
        hit: Whether there is a block, and it is in the set.
        cell: Its cell, in the set or not. Zero without a block.
        block: Its id, in the set or not. Zero without a block.
    """

    hit: Bool[AnyArray, "*batch"]
    cell: Int32[AnyArray, "*batch 3"]
    block: Int32[AnyArray, "*batch"]


def target_block(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike = math.inf,
    *,
    stops: Stops = None,
    skip: ArrayLike | None = None,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Hits:
    """Finds the block that each look ray targets, as the Hytale server does.

    This is `cast_rays` without shapes, except that the origin's own cell counts even if the ray
    leaves it at once.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
        stops: What stops a ray, as for `cast_rays`.
        skip: `[..., cell, 3]`, cells that are passed whatever they hold.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        The target block in `cell`, and the target location in `point`.
    """
    rays = as_rays(origins, origin_cell, directions, max_distance)
    skipped = None if skip is None else jnp.atleast_2d(as_cells(skip, "skip"))
    return _target_block(grid, _flags_of(grid, stops), rays, skipped, backend)


def target_in_set(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike,
    members: ArrayLike,
    *,
    stops: Stops = None,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> SetTargets:
    """Finds whether the first block on each ray belongs to a set, as Hytale's NPCs do.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
        members: A flag per block id.
        stops: What stops a ray, as for `cast_rays`.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Whether it does, and the cell and block that ended the ray.
    """
    hits = target_block(
        grid,
        origins,
        directions,
        max_distance,
        stops=stops,
        origin_cell=origin_cell,
        backend=backend,
    )
    return SetTargets(hits.hit & as_flags(grid, members)[hits.block], hits.cell, hits.block)


def _flags_of(grid: Grid, stops: Stops) -> Bool[AnyArray, " state"] | None:
    check_grid(grid)
    return None if stops is None else as_stops(grid, stops, shapes=False)[1] != 0


@functools.partial(jax.jit, static_argnames="backend")
def _target_block(grid: Grid, flags: Any, rays: Rays, skip: Any, backend: str | None) -> Hits:
    _, stops = as_stops(grid, flags, shapes=False)
    skip = jnp.zeros((0, 3), jnp.int32) if skip is None else skip
    batch = leading_axes((rays.vectors, jnp.empty((*skip.shape[:-2], 3))), rays.ranges)
    rays = rays.map(
        vector=lambda field: spread(field, (*batch, 3)), scalar=lambda field: spread(field, batch)
    )
    aim = functools.partial(_aim, grid, jnp.asarray(stops), MarchOptions(backend=backend))
    return over_rows(aim, batch, rays, spread(skip, (*batch, *skip.shape[-2:])))


def _aim(grid: Grid, stops: Array, options: MarchOptions, ray: Rays, skip: Array) -> Hits:
    def cast(ray: Rays) -> Hits:
        hits = march(grid, stops, Rays(*(field[None] for field in ray)), options)
        return Hits(*(field[0] for field in hits))

    def is_skipped(hit: Hits) -> Bool[AnyArray, ""]:
        return hit.hit & jnp.any(jnp.all(skip == hit.cell[None], axis=1))

    first = cast(ray)
    own = _own_cell(grid, ray)
    is_target = (of_state(stops, own.block) != 0) & (own.block != 0) & ~is_skipped(own)
    first = select(is_target & (first.status != RayStatus.INVALID.value), own, first)
    if len(skip) == 0:
        return first

    def go_on(state: tuple[Hits, Array]) -> tuple[Hits, Array]:
        hit, rounds = state
        return _beyond(grid, ray, hit.cell, cast, is_skipped(hit)), rounds + 1

    # No cell is met twice, but for rays so long that float32 runs out of digits.
    return repeat_while(
        lambda state: is_skipped(state[0]) & (state[1] < len(skip)),
        go_on,
        (first, jnp.int32(0)),
        most_turns=len(skip),
    )[0]


def _own_cell(grid: Grid, ray: Rays) -> Hits:
    """Returns the hit that a ray makes in the cell of its origin, if that stops it."""
    cell, status = split_point(ray.origins, ray.origin_cells)[0], jnp.int32(RayStatus.HIT)
    no_normal = jnp.zeros(3, jnp.float32)
    return Hits(status, jnp.float32(0), ray.origins, cell, no_normal, id_at(grid, cell))


def _beyond(
    grid: Grid,
    given: Rays,
    cell: Int32[AnyArray, "3"],
    cast: Callable[[Rays], Hits],
    wanted: AnyArray,
) -> Hits:
    """Casts the rest of a ray, from where it leaves `cell`."""
    ray, length, *_ = start_ray(given)
    beyond, time = leap_to(ray.axes, [*ray.mirror(cell)], [*ray.mirror(cell) + 1])
    mirrored = jnp.stack(beyond)
    following, covered = ray.mirror(mirrored), time * length
    forward = jnp.where(ray.falling, -1, 1).astype(jnp.float32)
    crossed = following != cell
    risen = ray.offset + ray.speed * time - (mirrored - ray.base).astype(jnp.float32)
    risen = jnp.where(crossed, 0, jnp.clip(risen, 0, BELOW_ONE))
    start = jnp.where(ray.falling, 1 - risen, risen)
    rest = cast(
        Rays(start, following, jnp.where(wanted, given.directions, 0), given.ranges - covered)
    )

    # A ray that sets out in unloaded space would fly on, where this one has come to its end.
    is_within = jnp.all((following >= grid.bounds[0]) & (following < grid.bounds[1]))
    endings = {
        RayStatus.OUT_OF_RANGE: covered > given.ranges,
        RayStatus.UNLOADED: is_within & (id_at(grid, following) == UNLOADED),
    }
    status = jnp.select(list(endings.values()), list(map(np.int32, endings)), rest.status)
    face = jnp.where(crossed & (jnp.cumsum(crossed) == 1), -forward, 0)
    hit = rest._replace(
        distance=covered + rest.distance,
        point=rest.point + (following - given.origin_cells).astype(jnp.float32),
        normal=jnp.where(rest.distance == 0, face, rest.normal),
    )
    miss = jax.tree.map(jnp.zeros_like, hit)._replace(
        status=status, distance=jnp.float32(jnp.inf), point=given.origins
    )
    return select(status == RayStatus.HIT.value, hit, miss)
