"""The plain voxel walk, which lists every cell that a ray visits."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import as_count, check_size
from jaxcore.rays.cast import as_rays, as_segments, batch_shape, lengthen_points
from jaxcore.rays.step import start_ray
from jaxcore.rays.types import Rays
from jaxcore.reprs import readable
from jaxcore.results import by_rows

Given = TypeVar("Given")

_MOST_VISITS = 1 << 28


@readable()
@by_rows
class Walk(NamedTuple):
    """The cells on each ray, in order. Rows from `count` on are zero, with distance `inf`.

    Attributes:
        count: `[...]`, how many cells are listed. Zero for a ray that is not valid.
        truncated: `[...]`, whether there were more cells in range than room to list them.
        cell: `[..., visit, 3]`.
        distance: `[..., visit]`, in blocks, at which each cell is entered.
        entry: `[..., visit, 3]`, where it is entered, from 0 to 1 within the cell.
        exit: `[..., visit, 3]`, where it is left, even if that is out of range.
    """

    count: Int32[AnyArray, "*batch"]  # type: ignore[assignment]
    truncated: Bool[AnyArray, "*batch"]
    cell: Int32[AnyArray, "*batch visit 3"]
    distance: Float[AnyArray, "*batch visit"]
    entry: Float[AnyArray, "*batch visit 3"]
    exit: Float[AnyArray, "*batch visit 3"]


def walk_cells(
    origins: ArrayLike,
    directions: ArrayLike | None = None,
    max_distance: ArrayLike = math.inf,
    *,
    max_cells: int,
    ends: ArrayLike | None = None,
    origin_cell: ArrayLike | None = None,
) -> Walk:
    """Lists the cells that each ray enters within `max_distance`, that distance included.

    The first cell is the one that holds the origin, even if the ray leaves it at once. Axes that
    are crossed at the same instant step together, so cells that a ray only touches are left out.
    Cells and distances are those of `cast_rays` and `cast_segments`, to the bit.

    Args:
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks.
        max_cells: The room for each ray. `1.74 * max_distance + 4` is always enough.
        ends: `[..., 3]`, in place of directions and a range. The walk goes from each origin to its
            end, both included.
        origin_cell: `[..., 3]` integers to which the origins and ends are relative.

    Returns:
        Each ray's cells, with the distances and points at which it enters and leaves them.
    """
    targets = check_walk(directions, max_distance, ends)
    if ends is None:
        rays = as_rays(origins, origin_cell, targets, max_distance)
    else:
        rays = as_segments(origins, targets, origin_cell)
    room = as_count(max_cells, "max_cells", least=0, most=_MOST_VISITS)
    check_size(room * math.prod(batch_shape(rays)), "visits", _MOST_VISITS)
    return walk(rays, room, are_segments=ends is not None)


def check_walk(directions: Given | None, max_distance: object, ends: Given | None) -> Given:
    """Returns the directions or the ends, of which a walk takes one."""
    has_range = not (isinstance(max_distance, float) and max_distance == math.inf)
    if ends is None and directions is not None:
        return directions
    if ends is None or directions is not None or has_range:
        raise ValueError("a walk takes either directions and a max_distance, or ends")
    return ends


@functools.partial(jax.jit, static_argnames=("max_cells", "are_segments"))
def walk(rays: Rays, max_cells: int, are_segments: bool) -> Walk:
    """Lists the cells on each ray or segment.

    The direction of a segment is its whole way. One without length has its first cell.
    """
    batch = batch_shape(rays)
    flat = rays.map(
        vector=lambda field: jnp.broadcast_to(field, (*batch, 3)).reshape(-1, 3),
        scalar=lambda field: jnp.broadcast_to(field, batch).reshape(-1),
    )
    walks = jax.vmap(functools.partial(_walk_one, max_cells=max_cells, is_segment=are_segments))(
        flat
    )
    return Walk(*(field.reshape(batch + field.shape[1:]) for field in walks))


def _walk_one(given: Rays, max_cells: int, is_segment: bool) -> Walk:
    ray = start_ray(lengthen_points(given) if is_segment else given, is_segment)
    motion = ray.motion

    def within(cell: Int32[Array, "3"], time: Float[Array, ""]) -> Float[Array, "3"]:
        risen = motion.offset + motion.speed * time - (cell - motion.base).astype(jnp.float32)
        risen = jnp.where(motion.crossing(cell) == time, 0, jnp.clip(risen, 0, 1))
        risen = jnp.where(motion.crossing(cell + 1) == time, 1, risen)
        return jnp.where(motion.falling, 1 - risen, risen)

    def step(here: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
        cell, time = here
        arrival = motion.crossing(cell + 1)
        leaves = jnp.min(arrival)
        visit = (motion.mirror(cell), time, within(cell, time), within(cell, leaves))
        return (jnp.where(arrival == leaves, cell + 1, cell), leaves), visit

    first = motion.first_cell() - (motion.falling & (motion.offset == 0)).astype(jnp.int32)
    (_, beyond), visits = jax.lax.scan(step, (first, jnp.float32(0)), length=max_cells)
    cell, times, entry, leaving = visits
    listed = ray.valid & (times * ray.rate <= ray.range)
    return Walk(
        count=jnp.sum(listed, dtype=jnp.int32),
        truncated=ray.valid & (beyond * ray.rate <= ray.range),
        cell=jnp.where(listed[:, None], cell, 0),
        distance=jnp.where(listed, times * ray.length, jnp.inf),
        entry=jnp.where(listed[:, None], entry, 0),
        exit=jnp.where(listed[:, None], leaving, 0),
    )
