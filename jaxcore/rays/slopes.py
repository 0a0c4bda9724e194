"""How a sum along a ray changes as the ray moves.

The sum is that of each cell's weight times the length within it. Moving the ray shifts the places
where it crosses from one weight to another, so the gradient is a sum over those steps in weight.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import map_in_groups
from jaxcore.grid.types import Grid, id_at, of_state
from jaxcore.rays.step import pass_through, start_ray
from jaxcore.rays.types import Rays


class _WeightSteps(NamedTuple):
    cell: Int32[Array, "3"]  # mirrored
    weight: Float[Array, ""]  # of that cell
    steps: Float[Array, "3"]  # the sum of the steps in weight across the planes of each axis
    moments: Float[Array, "3"]  # the same, each times its distance
    goes_on: Bool[Array, ""]


def ray_gradients(
    grid: Grid, rays: Rays, weights: Float[Array, " state"], factors: Float[Array, " ray"]
) -> Rays:
    """Returns the gradient of `sum(factors * sums)` in each field of a flat batch of rays."""
    origins, directions, ranges = map_in_groups(functools.partial(_of_one, grid, weights), rays)

    def weighed(slopes: Array, field: AnyArray) -> Array:
        slopes = slopes * factors.reshape(-1, *[1] * (slopes.ndim - 1))
        return slopes.sum(axis=0, keepdims=True) if len(field) == 1 else slopes

    return Rays(
        origins=weighed(origins, rays.origins),
        origin_cells=np.zeros(rays.origin_cells.shape, jax.dtypes.float0),
        directions=weighed(directions, rays.directions),
        ranges=weighed(ranges, rays.ranges),
    )


def _of_one(grid: Grid, weights: Array, given: Rays) -> tuple[Array, Array, Array]:
    """Walks one ray a cell at a time. Returns the slopes in its origin, direction and range."""
    ray, (low, high) = start_ray(given), jnp.asarray(grid.bounds)
    motion, passage = ray.motion, pass_through(ray.motion, low, high)

    def weight_of(cell: Int32[Array, "3"]) -> Array:
        return of_state(weights, id_at(grid, motion.mirror(cell)))

    def crossed(
        walker: _WeightSteps, axes: Bool[Array, "3"], cell: Array, time: Array
    ) -> _WeightSteps:
        """Moves a walk into the next cell, and adds the step in weight.

        Where axes tie the sum has a kink, and the lowest of them takes the step.
        """
        is_first = axes & (jnp.cumsum(axes, dtype=jnp.int32) == 1)
        step = jnp.where(is_first, weight_of(cell) - walker.weight, 0)
        steps, moments = walker.steps + step, walker.moments + step * time * ray.length
        return _WeightSteps(cell, weight_of(cell), steps, moments, jnp.all(cell < passage.end))

    def advance(walker: _WeightSteps) -> _WeightSteps:
        arrivals = motion.crossing(walker.cell + 1)
        axes = arrivals == arrivals.min()
        return crossed(walker, axes, walker.cell + axes.astype(jnp.int32), arrivals.min())

    def is_in_range(walker: _WeightSteps) -> Array:
        return walker.goes_on & (motion.crossing(walker.cell + 1).min() < ray.range_end)

    enters = ray.valid & passage.exists & (passage.entry <= ray.range_end)
    entry, zeros = jnp.where(enters, passage.entry, 0), jnp.zeros(3, jnp.float32)
    outside = _WeightSteps(passage.cell, jnp.float32(0), zeros, zeros, enters)
    first = crossed(
        outside, (motion.crossing(passage.cell) == entry) & (entry > 0), passage.cell, entry
    )
    last = jax.lax.while_loop(is_in_range, advance, first._replace(goes_on=enters))

    # A plane is met at t = (plane - origin) / unit, and a step there adds step * (range - t).
    unit = jnp.where(motion.falling, -motion.speed, motion.speed) / ray.length
    across = jnp.where(unit == 0, 0, 1 / jnp.where(unit == 0, 1, unit))
    by_unit = last.moments * across
    size = jnp.sum(given.directions * unit)
    by_direction = (by_unit - unit * jnp.sum(unit * by_unit)) / size
    slopes = last.steps * across, by_direction, last.weight
    origin, direction, reach = (jnp.where(enters, slope, 0) for slope in slopes)
    return origin, direction, reach
