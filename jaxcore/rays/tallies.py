"""Sums and counts along rays in `jax.numpy`. `native/src/rays/kernels.cc` has their twins."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.grid.types import Grid, of_state
from jaxcore.rays.outcome import Ending
from jaxcore.rays.portable import find_endings, lane_widths, start_rays
from jaxcore.rays.search import Course, Marcher, Search, admit
from jaxcore.rays.step import Motion, Ray, pass_through
from jaxcore.rays.types import CellCounts, MarchOptions, Rays
from jaxcore.sections import UNLOADED
from jaxcore.worklist import LaneTurn, run_until_done

_THROUGH_ALL = MarchOptions(through_unloaded=True)

_Summing = tuple[Marcher, Array, Array]  # with the sum so far, and the time that is not yet in it


def through_all(grid: Grid) -> Search:
    """Returns the constants of a march that looks at every block and stops at none."""
    return Search(grid, np.ones((), np.int32), np.zeros(1, np.uint8), _THROUGH_ALL)


def sum_weights(
    search: Search, rays: Rays, weights: Float[Array, " state"]
) -> Float[Array, " ray"]:
    return _sum_both_ways(search, rays, weights, factors=None)[0]


def sum_lengths(
    search: Search, rays: Rays, factors: Float[Array, " ray"], states: int
) -> Float[Array, " state"]:
    """Returns how far all rays go in each block, with each ray's lengths times its factor."""
    return _sum_both_ways(search, rays, jnp.zeros(states, jnp.float32), factors)[1]


def _sum_both_ways(
    search: Search, given: Rays, weights: Array, factors: Array | None
) -> tuple[Array, Array]:
    """Returns the sum along each ray, and the length in each block.

    Leaps are not timed: air gets the time that the cells which were looked at leave over.
    """
    grid = search.grid
    search = search._replace(layer=jnp.asarray(search.layer), stops=jnp.asarray(search.stops))
    rays = start_rays(given, _THROUGH_ALL)
    courses, first, is_live = jax.vmap(_admit_until_exit, (0, None))(rays, grid)
    scales = rays.length if factors is None else rays.length * factors

    def take_turn(constants: tuple[Course, Array], state: _Summing) -> LaneTurn[_Summing]:
        (course, scale), (marcher, total, left) = constants, state
        here = search.leap_onward(course, marcher)
        block, onward, goes_on = search.pass_cell(course, here)
        time = jnp.maximum(jnp.minimum(onward.time, course.time_limit) - here.time, 0)
        total += _weighed(time, of_state(weights, block))
        return LaneTurn((onward, total, left - time), ~goes_on, tally=(block, time * scale))

    inside = jnp.where(is_live, courses.time_limit - first.time, 0)
    (_, sums, in_air), lengths = run_until_done(
        take_turn,
        (courses, scales),
        (first, jnp.zeros_like(inside), inside),
        is_live,
        lane_widths(given.size),
        total=None if factors is None else weights,
    )
    lengths = weights if lengths is None else lengths.at[0].add(_weighed(in_air, scales).sum())
    return (sums + _weighed(in_air, weights[0])) * rays.length, lengths


def _weighed(time: Array, weight: Array) -> Array:
    return jnp.where(time > 0, time * weight, 0)  # a weight may be infinite


def _admit_until_exit(ray: Ray, grid: Grid) -> tuple[Course, Marcher, Bool[Array, ""]]:
    course, first, is_live = admit(ray, grid.map.corner, grid.map.box)
    limit = jnp.minimum(ray.range_end, pass_through(course.motion, *grid.map.box).exit)
    return course._replace(time_limit=limit), first, is_live & (first.time < limit)


def count_cells(
    search: Search, rays: Rays, low: Int32[Array, "3"], shape: tuple[int, ...]
) -> CellCounts:
    """Finds where each ray ends, and then walks it up to there."""
    grid, started, cells = search.grid, start_rays(rays, search.options), math.prod(shape)
    endings = find_endings(search, started)
    box = jnp.clip(grid.bounds - low[None], 0, jnp.int32(shape)[None])

    def place_of(cell: Int32[Array, "3"]) -> Int32[Array, ""]:
        is_inside = jnp.all((box[0] <= cell) & (cell < box[1]))
        return jnp.where(is_inside, (cell[0] * shape[1] + cell[1]) * shape[2] + cell[2], cells)

    def begin(ray: Ray, ending: Ending) -> tuple[Course, list[Array], Array, Array]:
        course, first, is_live = admit(ray, low, box)
        has_ended = (ending.time < jnp.inf) & (ending.time * ray.rate <= ray.range)
        last_time = _time_before(course.motion, ending.cell - low)
        limit = jnp.where(has_ended, last_time, ray.range_end)
        hit = jnp.where(has_ended & (ending.block != UNLOADED), place_of(ending.cell - low), cells)
        return (
            course._replace(time_limit=limit),
            [*first.cell],
            is_live & (first.time <= limit),
            hit,
        )

    def step(course: Course, cell: list[Array]) -> LaneTurn[list[Array]]:
        motion, here = course.motion, jnp.stack(cell)
        arrival = motion.crossing(here + 1)
        onward = jnp.where(arrival == arrival.min(), here + 1, here)
        is_done = (arrival.min() > course.time_limit) | (place_of(motion.mirror(onward)) == cells)
        return LaneTurn([*onward], is_done, tally=(place_of(motion.mirror(here)), jnp.int32(1)))

    courses, first, is_live, hits = jax.vmap(begin)(started, endings)
    nothing = jnp.zeros(cells, jnp.int32)
    _, passed = run_until_done(step, courses, first, is_live, lane_widths(rays.size), nothing)
    ended = nothing.at[hits].add(1, mode="drop")
    return CellCounts(passed=jnp.asarray(passed).reshape(shape), ended=ended.reshape(shape))


def _time_before(motion: Motion, cell: Int32[Array, "3"]) -> Float[Array, ""]:
    """Returns the last time before a ray enters a cell; a negative one if it starts there."""
    entry = jnp.max(jnp.where(motion.speed > 0, motion.crossing(motion.mirror(cell)), 0))
    return jnp.where(entry > 0, jnp.nextafter(entry, jnp.float32(0)), -1)
