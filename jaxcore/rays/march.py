"""One march for all back ends, with its rules for `vmap` and `grad`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jaxcore.arrays import AnyArray
from jaxcore.batching import merging_batches, namespace_of
from jaxcore.grid.types import Grid
from jaxcore.kernel import Kernel
from jaxcore.rays import portable
from jaxcore.rays.search import Search
from jaxcore.rays.types import Hits, MarchOptions, Rays

CAST_RAYS = Kernel("cast_rays", portable.march, Hits)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _differentiable_march(options: MarchOptions, grid: Grid, stops: Array, rays: Rays) -> Hits:
    return _batchable_march(options)((grid, stops), rays)


@functools.partial(jax.jit, static_argnames="options")
def march(grid: Grid, stops: UInt8[Array, " state"], rays: Rays, options: MarchOptions) -> Hits:
    """Casts a flat batch of at least one ray, given each state's `Stop`.

    Points are relative to the origin cells.
    """
    return _differentiable_march(options, grid, stops, rays)


def search_for(grid: Grid, stops: UInt8[AnyArray, " state"], options: MarchOptions) -> Search:
    """Returns a march's constants, with the layer whose candidates include all of `stops`."""
    if stops is grid.table.stops:
        return Search(grid, namespace_of(stops).zeros((), np.int32), stops, options)
    layer = ((stops != 0) & (grid.table.stops[: len(stops)] == 0)).any().astype("int32")
    return Search(grid, namespace_of(layer).asarray(layer), stops, options)


def traced_search(grid: Grid, stops: UInt8[Array, " state"], options: MarchOptions) -> Search:
    """Prepares a grid's search for hits, with stops that a caller may have given for air too."""
    return search_for(grid, stops.at[0].set(0), options)  # a march leaps over air without asking


def _march_on_backend(options: MarchOptions, world: tuple[Grid, Array], rays: Rays) -> Hits:
    return CAST_RAYS(options.backend, search=traced_search(*world, options), rays=rays)


@functools.cache
def _batchable_march(options: MarchOptions) -> Any:
    return merging_batches(functools.partial(_march_on_backend, options))


@_differentiable_march.defjvp
def _march_with_tangents(options: MarchOptions, primals: Any, tangents: Any) -> tuple[Hits, Hits]:
    """Marches rays, and derives the tangents of their hits.

    The search gives the face; distance and point then follow from it in closed form.
    """
    hits = _differentiable_march(options, *primals)
    changes = Hits(*map(_no_change, hits))
    if options.status_only:
        return hits, changes
    rays, moves = primals[2], tangents[2]
    _, (distance, point) = jax.jvp(
        functools.partial(_meet_face, jax.lax.stop_gradient(hits)),
        (rays.origins, rays.directions),
        (moves.origins, moves.directions),
    )
    return hits, changes._replace(distance=distance, point=point)


def _no_change(field: AnyArray) -> Any:
    if jnp.issubdtype(field.dtype, jnp.floating):
        return jnp.zeros_like(field)
    return np.zeros(field.shape, jax.dtypes.float0)


def _meet_face(
    hits: Hits, origins: Float[Array, "#ray 3"], directions: Float[Array, "#ray 3"]
) -> tuple[Float[Array, " ray"], Float[Array, "ray 3"]]:
    """Returns the distance to each hit face, and the point there; 0 and the origin without one."""
    has_face = jnp.any(hits.normal != 0, axis=-1, keepdims=True)
    # Rays without a face get harmless operands, so that no NaN reaches a gradient.
    directions = jnp.where(has_face, directions, 1)
    directions /= jax.lax.stop_gradient(jnp.max(jnp.abs(directions), axis=-1, keepdims=True))
    unit = directions / jnp.linalg.norm(directions, axis=-1, keepdims=True)
    gap = jnp.sum(hits.normal * jnp.where(has_face, hits.point - origins, 0), -1, keepdims=True)
    distance = gap / jnp.where(has_face, jnp.sum(hits.normal * unit, -1, keepdims=True), 1)
    return distance[:, 0], origins + distance * unit
