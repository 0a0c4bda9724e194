"""Finds the first block that a box overlaps. `native/src/movers/overlap.h` is its twin."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import map_in_groups, merging_batches
from jaxcore.grid.types import Grid, id_at, of_state
from jaxcore.kernel import Kernel
from jaxcore.sections import UNLOADED, split_point
from jaxcore.shapes import HULL, ShapeTable, Trait, fold_rows

_POINT_REACH = 0.005
# Touching counts, so the soles are raised by more than the rounding of a height below 512.
_SOLE_LIFT = 2.0**-16
_FURTHEST = 2.0**30


class Body(NamedTuple):
    """An upright box at the end of a step, stretched over whatever the step would leap."""

    origin_cell: Int32[AnyArray, "3"]
    start: Float[AnyArray, "3"]
    end: Float[AnyArray, "3"]  # the middle of the box's bottom
    size: Float[AnyArray, "3"]
    stopped_by: Int32[AnyArray, ""]  # traits; with none, the test costs nothing


class _Extent(NamedTuple):
    """A box whose corners are measured from the low corner of `base`."""

    base: Int32[Array, "3"]
    low: Float[Array, "3"]
    high: Float[Array, "3"]
    is_valid: Bool[Array, ""]


class Overlap(NamedTuple):
    block: Int32[Array, ""]  # 0 for none, and `UNLOADED` for a wall
    cell: Int32[Array, "3"]

    @property
    def exists(self) -> Bool[Array, ""]:
        return self.block != 0


def first_overlap(grid: Grid, body: Body, backend: str | None, is_point: bool = False) -> Overlap:
    """Goes through one body's cells in layers from the bottom up. Batch it with `vmap`.

    A point looks into its own cell only, but meets shapes there as a small cube.
    """
    row = jax.tree.map(lambda field: field[None], body)
    found = _kernel(backend, is_point)(*jax.lax.stop_gradient((grid, row)))
    return Overlap(*(field[0] for field in found))


@functools.cache
def _kernel(backend: str | None, are_points: bool) -> Callable[[Grid, Body], Overlap]:
    @jax.jit  # so that the several tests of a player's tick are traced once
    def kernel(grid: Grid, bodies: Body) -> Overlap:
        return _FIRST_OVERLAPS(backend, grid=grid, bodies=bodies, are_points=are_points)

    return merging_batches(kernel)


def _portable(grid: Grid, bodies: Body, are_points: bool) -> Overlap:
    return map_in_groups(functools.partial(_search, grid, are_points), bodies)


_FIRST_OVERLAPS = Kernel("first_overlaps", _portable, Overlap)


def _extent_of(body: Body, is_point: bool) -> _Extent:
    base, within, is_valid = split_point(body.end, body.origin_cell)
    back, below = body.start - body.end, body.size * np.array([0.5, 0, 0.5], np.float32)
    low = (within - below).at[1].add(0 if is_point else _SOLE_LIFT)
    high = jnp.maximum(within + (body.size - below), low)
    leapt = jnp.maximum(jnp.abs(back) - (high - low), 0)
    is_valid &= jnp.all((body.size >= 0) & (leapt >= 0))
    return _Extent(
        base, low - jnp.where(back < 0, leapt, 0), high + jnp.where(back > 0, leapt, 0), is_valid
    )


def _search(grid: Grid, is_point: bool, body: Body) -> Overlap:
    box, reach = _extent_of(body, is_point), _POINT_REACH if is_point else 0
    low, high = box.base + whole_below(box.low), box.base + whole_below(box.high) + 1
    (world_low, world_high), (reaches_down, reaches_up) = grid.bounds, grid.shapes.overhang
    first, end = (
        jnp.maximum(low - reaches_up, world_low),
        jnp.minimum(high + reaches_down, world_high),
    )
    juts_out = jnp.any(((low < world_low) | (high > world_high))[::2]) | ~box.is_valid
    wall = jnp.where(body.stopped_by & Trait.WALL.value != 0, np.int32(UNLOADED), np.int32(0))

    def visit(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        cell = state[1]
        block = id_at(grid, cell)
        traits, is_entered = (
            of_state(grid.shapes.traits, block),
            jnp.all((low <= cell) & (cell < high)),
        )
        matters = (traits & body.stopped_by != 0) & (
            is_entered | (traits & Trait.OVERHANGS.value != 0)
        )
        is_wall = is_entered & (block == UNLOADED)
        met = jnp.where(matters, block, 0)  # air has no rows to go through
        met = jnp.where(_overlaps(grid.shapes, box, reach, met, cell), met, 0)
        found = jnp.where(is_wall, wall, met)
        following = next_cell(cell, first, end)
        goes_on = (found == 0) & ~is_wall & (following[1] < end[1])
        return found, jnp.where(goes_on, following, cell), goes_on

    found = jnp.where(juts_out, wall, 0)
    is_needed = (found == 0) & box.is_valid & (body.stopped_by != 0) & jnp.all(first < end)
    found, cell, _ = jax.lax.while_loop(lambda state: state[2], visit, (found, first, is_needed))
    return Overlap(found, jnp.where((found == 0) | (found == UNLOADED), 0, cell))


def whole_below(values: Float[Array, " part"]) -> Int32[Array, " part"]:
    return jnp.floor(jnp.clip(values, -_FURTHEST, _FURTHEST)).astype(jnp.int32)


def next_cell(cell: Int32[Array, "3"], first: Array, end: Array) -> Int32[Array, "3"]:
    """Steps z fastest, then x, then y."""
    at_end = cell + 1 == end
    steps = jnp.stack([at_end[2], at_end[2] & at_end[0], jnp.bool_(True)])
    return jnp.where(steps & at_end.at[1].set(False), first, jnp.where(steps, cell + 1, cell))


def _overlaps(
    shapes: ShapeTable, box: _Extent, reach: float, block: Array, cell: Int32[Array, "3"]
) -> Bool[Array, ""]:
    corner = (cell - box.base).astype(jnp.float32)
    beyond = (shapes.traits[block] & Trait.OVERHANGS.value != 0).astype(jnp.float32)
    low = jnp.maximum(box.low - corner - reach, -beyond)
    high = jnp.minimum(box.high - corner + reach, 1 + beyond)

    def visit(carry: tuple[Array, Array], row: Int32[Array, ""]) -> tuple[Array, Array]:
        (met, is_kept_out), planes, closes = carry, shapes.planes[row], shapes.closes[row]
        deepest = jnp.minimum(planes[:3] * low[:, None], planes[:3] * high[:, None])
        is_kept_out |= jnp.any(deepest[0] + deepest[1] + deepest[2] > planes[3])
        return met | (closes & ~is_kept_out), is_kept_out & ~closes

    is_cube = shapes.traits[block] & Trait.SHAPED_HULL.value == 0
    return fold_rows(shapes, shapes.spans[block, HULL], visit, (is_cube, jnp.bool_(False)))[0]
