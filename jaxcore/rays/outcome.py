"""Turns what ended a ray into its `Hits`. `native/src/rays/outcome.h` is its twin."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from jaxcore.batching import select
from jaxcore.grid.types import Grid
from jaxcore.rays.pieces import NO_PLANE, ShapeEntry, point_on_plane
from jaxcore.rays.step import Ray, pass_through
from jaxcore.rays.types import Hits, Rays, RayStatus
from jaxcore.sections import UNLOADED

_FIRST_PLANE = 3  # the faces below this are a cell's


class Ending(NamedTuple):
    """What ended a ray: a block, or unloaded space."""

    time: Any  # infinite while nothing has
    cell: Any
    block: Any
    face: Any  # the lowest axis that may give the normal, or `_FIRST_PLANE` + a plane


NO_ENDING = Ending(np.float32(np.inf), np.zeros(3, np.int32), np.int32(0), np.int32(0))


def face_of(entry: ShapeEntry, otherwise: Any) -> Int32[Array, ""]:
    return jnp.where(entry.plane == NO_PLANE, otherwise, _FIRST_PLANE + entry.plane)


def describe(grid: Grid, ray: Ray, ending: Ending, given: Rays) -> Hits:
    hits = _on_cell(ray, ending, _status_of(ray, ending, jnp.asarray(grid.bounds)), given)
    return _on_shape(grid, ray, ending, hits, given) if grid.shapes.has_rows else hits


def _status_of(ray: Ray, ending: Ending, bounds: Int32[Array, "2 3"]) -> Int32[Array, ""]:
    world = pass_through(ray.motion, bounds[0], bounds[1])
    in_range = (ending.time < jnp.inf) & (ending.time * ray.rate <= ray.range)
    outcomes = {
        RayStatus.INVALID: ~ray.valid,
        RayStatus.HIT: in_range & (ending.block != UNLOADED),
        RayStatus.UNLOADED: in_range & (ending.time < world.exit),
        RayStatus.OUT_OF_RANGE: world.exists & (world.exit * ray.rate > ray.range),
    }
    statuses = [np.int32(status) for status in outcomes]
    return jnp.select(list(outcomes.values()), statuses, np.int32(RayStatus.LEFT_WORLD))


def _on_cell(ray: Ray, ending: Ending, status: Int32[Array, ""], given: Rays) -> Hits:
    hit = status == RayStatus.HIT.value
    time = jnp.where(hit, ending.time, 0)
    crossed = ray.motion.enters_by(ray.motion.mirror(ending.cell), time)
    faces = hit & crossed & (jnp.arange(3, dtype=jnp.int32) >= ending.face)
    forward = jnp.where(ray.motion.falling, -1, 1).astype(jnp.float32)

    # The point is put exactly on the face and kept within the cell, so that a ray can start there.
    cell = ending.cell - given.origin_cells
    low, high = cell.astype(jnp.float32), (cell + 1).astype(jnp.float32)
    reached = jnp.clip(given.origins + forward * ray.motion.speed * time, low, high)
    point = jnp.where(crossed, jnp.where(ray.motion.falling, high, low), reached)
    return Hits(
        status=status,
        distance=jnp.where(hit, time * ray.length, jnp.inf),
        point=jnp.where(hit, point, given.origins),
        cell=jnp.where(hit, ending.cell, 0),
        normal=jnp.where(faces & (jnp.cumsum(faces) == 1), -forward, 0),
        block=jnp.where(hit, ending.block, 0),
    )


def _on_shape(grid: Grid, ray: Ray, ending: Ending, hits: Hits, given: Rays) -> Hits:
    """Replaces the point and the normal of a ray that ended within its cell."""
    on_plane = hits.hit & (ending.face >= _FIRST_PLANE)
    entry = select(
        on_plane,
        ShapeEntry(ending.time, ending.face - _FIRST_PLANE),
        ShapeEntry(jnp.float32(0), jnp.int32(0)),
    )
    corner = (ending.cell - given.origin_cells).astype(jnp.float32)
    point, normal = point_on_plane(
        grid.shapes, entry, ray.motion, ray.motion.mirror(ending.cell), corner
    )
    return select(on_plane, hits._replace(point=point, normal=normal), hits)
