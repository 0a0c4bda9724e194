"""The ray march in `jax.numpy`: written for one ray, and batched by a worklist."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32, UInt8

from jaxcore.batching import group_size, map_over_groups
from jaxcore.rays.grid import Grid, Island
from jaxcore.rays.outcome import NO_ENDING, Ending, describe
from jaxcore.rays.search import Search, admit, conclude
from jaxcore.rays.step import start_ray
from jaxcore.rays.types import Hits, MarchOptions, Rays
from jaxcore.worklist import run_until_done

# On a CPU, these keep the lanes in the nearest caches and their rays in the last.
_CPU_LANES, _CPU_RAYS = 1024, 1 << 15
_ACCELERATOR_RAYS = 1 << 23
_NARROWING = 32  # on an accelerator, the few longest rays get a loop of their own


def march(
    grid: Grid,
    layer: Int32[Array, ""],
    stops: UInt8[Array, " state"],
    rays: Rays,
    *,
    options: MarchOptions,
) -> Hits:
    """Casts a flat batch of rays."""
    # Padding makes invalid rays, which never get a lane.
    cast = functools.partial(_cast_group, grid, layer, stops, options)
    hits = map_over_groups(cast, rays, group_size(_CPU_RAYS, _ACCELERATOR_RAYS))
    details = 0 if options.status_only else rays.size
    return Hits(hits.status, *(field[:details] for field in hits[1:]))


def _cast_group(grid: Grid, layer: Array, stops: Array, options: MarchOptions, given: Rays) -> Hits:
    start = functools.partial(start_ray, range_is_fraction=options.range_is_fraction)
    rays, count = jax.vmap(start)(*given), given.size

    def visit(earlier: Ending, row: Int32[Array, "7"]) -> tuple[Ending, None]:
        island = Island.of(grid, row)
        courses, first, is_live = jax.vmap(functools.partial(admit, island))(rays, earlier)
        step: Any = Search(grid, layer, stops, island, options).take_turn
        last = run_until_done(step, courses, first, is_live, _widths(count))
        return jax.vmap(conclude)(rays, last, earlier), None

    nothing = jax.tree.map(lambda field: jnp.broadcast_to(field, (count, *field.shape)), NO_ENDING)
    endings, _ = jax.lax.scan(visit, nothing, grid.islands)
    return jax.vmap(functools.partial(describe, grid))(rays, endings, given)


def _widths(rays: int) -> list[int]:
    lanes = min(group_size(_CPU_LANES), rays)
    return [lanes] if lanes <= _NARROWING * _CPU_LANES else [lanes, lanes // _NARROWING]
