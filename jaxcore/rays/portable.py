"""The ray march in `jax.numpy`: written for one ray, and batched by a worklist."""

import functools

import jax
import jax.numpy as jnp

from jaxcore.batching import group_size, map_over_groups
from jaxcore.rays.outcome import Ending, describe
from jaxcore.rays.search import Search, admit, conclude
from jaxcore.rays.step import Ray, start_ray
from jaxcore.rays.types import Hits, MarchOptions, Rays
from jaxcore.worklist import run_until_done

# On a CPU, these keep the lanes in the nearest caches and their rays in the last.
_CPU_LANES, _CPU_RAYS = 1024, 1 << 15
_ACCELERATOR_RAYS = 1 << 23
_NARROWING = 32  # on an accelerator, the few longest rays get a loop of their own


def march(search: Search, rays: Rays) -> Hits:
    """Casts a flat batch of rays."""

    def cast(given: Rays) -> Hits:
        rays = start_rays(given, search.options)
        endings = find_endings(search, rays)
        return jax.vmap(functools.partial(describe, search.grid))(rays, endings, given)

    # Padding makes invalid rays, which never get a lane.
    hits = map_over_groups(cast, rays, group_size(_CPU_RAYS, _ACCELERATOR_RAYS))
    details = rays.size if search.options.has_details else 0
    return jax.tree.map(lambda field: field[:details], hits)._replace(status=hits.status)


def start_rays(given: Rays, options: MarchOptions) -> Ray:
    """Starts a flat batch, in which a field with a single row serves all."""
    rows = jax.tree.map(
        lambda field: jnp.broadcast_to(field, (given.size, *field.shape[1:])), given
    )
    start = functools.partial(start_ray, range_is_fraction=options.range_is_fraction)
    return jax.vmap(start)(rows)


def find_endings(search: Search, rays: Ray) -> Ending:
    corner, box = search.grid.map.corner, search.grid.map.box
    courses, first, is_live = jax.vmap(admit, (0, None, None))(rays, corner, box)
    last, _ = run_until_done(search.take_turn, courses, first, is_live, lane_widths(len(is_live)))
    return jax.vmap(conclude, (0, 0, None))(rays, last, corner)


def lane_widths(rays: int) -> list[int]:
    lanes = min(group_size(_CPU_LANES), rays)
    return [lanes] if lanes <= _NARROWING * _CPU_LANES else [lanes, lanes // _NARROWING]
