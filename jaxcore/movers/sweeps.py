"""Moves boxes in straight lines to their first contacts, with blocks or with other boxes.

A box meets a convex piece where its middle meets the piece grown by the box, which is a ray against
planes. `native/src/movers/sweeps.h` and `crowd.h` are the twins.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.aiming.neighbours import AT_ONCE, Neighbours
from jaxcore.batching import map_in_groups, merging_batches, select
from jaxcore.grid.types import Grid, id_at, of_state
from jaxcore.kernel import Kernel
from jaxcore.movers.overlap import next_cell, whole_below
from jaxcore.rounding import multiply
from jaxcore.shapes import HULL, Trait, along_normals, fold_rows

# A box's faces, as `[part, plane]`. At an edge the first wins, which is a floor.
_FACES = np.array([(0, 1, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)], "f4").T
_AXIS_OF_FACE = np.array([1, 1, 0, 0, 2, 2], np.int32)
_SMALLEST_CUBE, _MOST_STRETCHES = 8, 2.0**30


class Sweeps(NamedTuple):
    """Boxes whose middles are measured from the low corners of their `base` cells."""

    base: Int32[Array, "*sweep 3"]
    middle: Float[Array, "*sweep 3"]
    half: Float[Array, "#*sweep 3"]
    move: Float[Array, "*sweep 3"]
    skin: Float[Array, "*sweep"]  # how deep it may lie in a face and still only touch it
    wanted: Bool[Array, "*sweep"]

    def at(self, time: Array) -> Array:
        return self.middle + multiply(self.move, time)


class Targets(NamedTuple):
    """Boxes whose corners are measured from the cells of their middles."""

    entity: Int32[Array, " box"]
    base: Int32[Array, "box 3"]
    low: Float[Array, "box 3"]
    high: Float[Array, "box 3"]
    is_present: Bool[Array, " box"]


class Contacts(NamedTuple):
    time: Float[Array, "*sweep"]  # as a share of the move; infinite without a contact
    normal: Float[Array, "*sweep 3"]  # its largest part is 1 or -1; zero for a start within
    what: Int32[Array, "..."]  # a block's cell, or a box's number


class _Interval(NamedTuple):
    """The times at which a sweep is within all the planes so far."""

    entry: Array
    exit: Array
    normal: Array

    @classmethod
    def through_box(cls, low: Array, high: Array, move: Array, skin: Array | float) -> "_Interval":
        """Takes a box's corners, measured from the sweep's start and grown by its half size."""
        is_upper = _FACES.sum(axis=0) > 0
        heights = jnp.where(is_upper, -high[_AXIS_OF_FACE], low[_AXIS_OF_FACE])
        climbs = jnp.where(is_upper, move[_AXIS_OF_FACE], -move[_AXIS_OF_FACE])
        anywhere = cls(jnp.float32(-jnp.inf), jnp.float32(jnp.inf), jnp.zeros(3, jnp.float32))
        return anywhere.narrowed(jnp.asarray(_FACES), heights, climbs, skin)

    def narrowed(
        self, normals: Array, heights: Array, climbs: Array, skin: Array | float
    ) -> "_Interval":
        """Returns the interval that is also within some more planes.

        `heights` are how far the box is from touching each plane, and `climbs` their changes.
        """
        is_outside, speeds = heights >= -skin, jnp.where(climbs == 0, 1, jnp.abs(climbs))
        entries = jnp.where(climbs < 0, jnp.maximum(heights, 0) / speeds, jnp.inf)
        entries = jnp.where(is_outside, entries, -jnp.inf)
        exits = jnp.where(~is_outside & (climbs > 0), -heights / speeds, jnp.inf)
        normal = jnp.where(entries.max() > self.entry, normals[:, entries.argmax()], self.normal)
        return _Interval(
            jnp.maximum(entries.max(), self.entry), jnp.minimum(exits.min(), self.exit), normal
        )

    @property
    def time(self) -> Array:
        return jnp.where(
            self.entry <= jnp.minimum(self.exit, 1), jnp.maximum(self.entry, 0), jnp.inf
        )


class _Stretches(NamedTuple):
    """The part of a sweep in which its middle is within a box, cut into equal stretches."""

    start: Array
    end: Array
    number: Array

    @classmethod
    def of(cls, sweep: Sweeps, low: Array, high: Array, longest: Array | float) -> "_Stretches":
        within = _Interval.through_box(low - sweep.middle, high - sweep.middle, sweep.move, 0.0)
        is_met, end = sweep.wanted & (within.time < jnp.inf), jnp.minimum(within.exit, 1)
        start = jnp.where(is_met, within.time, end)
        number = jnp.minimum(jnp.abs(sweep.move).max() * (end - start) / longest, _MOST_STRETCHES)
        return cls(start, end, jnp.where(is_met, 1 + number.astype(jnp.int32), 0))

    def time(self, place: Array) -> Array:
        share = place.astype(jnp.float32) / self.number.astype(jnp.float32)
        return jnp.where(
            place == self.number, self.end, self.start + (self.end - self.start) * share
        )

    def search(
        self, visit: Callable[[Contacts, Array, Array], Contacts], first: Contacts
    ) -> Contacts:
        """Hands `visit` the times of each stretch in turn, until one holds a contact."""

        def goes_on(state: tuple[Array, Contacts]) -> Array:
            return (state[0] < self.number) & (state[1].time >= self.time(state[0]))

        def step(state: tuple[Array, Contacts]) -> tuple[Array, Contacts]:
            place, first = state
            return place + 1, visit(first, self.time(place), self.time(place + 1))

        return jax.lax.while_loop(goes_on, step, (jnp.int32(0), first))[1]


def sweep_blocks(grid: Grid, sweeps: Sweeps, backend: str | None) -> Contacts:
    """Finds each sweep's first contact with a block that stops projectiles."""

    def kernel(grid: Grid, sweeps: Sweeps) -> Contacts:
        return _SWEEP_BLOCKS(backend, grid=grid, sweeps=sweeps)

    return merging_batches(kernel)(*jax.lax.stop_gradient((grid, sweeps)))


def sweep_boxes(targets: Targets, sweeps: Sweeps, passed: Array, backend: str | None) -> Contacts:
    """Finds the first box on each sweep, but for those of the entity that it has `passed`."""

    def kernel(targets: Targets, rows: tuple[Sweeps, Array]) -> Contacts:
        return _SWEEP_BOXES(backend, targets=targets, sweeps=rows[0], passed=rows[1])

    return merging_batches(kernel)(*jax.lax.stop_gradient((targets, (sweeps, passed))))


def _portable_blocks(grid: Grid, sweeps: Sweeps) -> Contacts:
    return map_in_groups(functools.partial(_first_block, grid), sweeps)


def _nothing(what: Array) -> Contacts:
    return Contacts(jnp.float32(jnp.inf), jnp.zeros(3, jnp.float32), what)


def _first_block(grid: Grid, sweep: Sweeps) -> Contacts:
    (world_low, world_high), (reaches_down, reaches_up) = grid.bounds, grid.shapes.overhang
    reach = sweep.half + sweep.skin
    low, high = ((corner - sweep.base).astype(jnp.float32) for corner in (world_low, world_high))

    def visit(first: Contacts, start: Array, end: Array) -> Contacts:
        ends = jnp.stack([sweep.at(start), sweep.at(end)])
        lowest = sweep.base + whole_below(ends.min(axis=0) - reach) - reaches_up
        beyond = sweep.base + whole_below(ends.max(axis=0) + reach) + reaches_down + 1
        lowest, beyond = jnp.maximum(lowest, world_low), jnp.minimum(beyond, world_high)

        def meet(state: tuple[Array, Contacts]) -> tuple[Array, Contacts]:
            return next_cell(state[0], lowest, beyond), _meet_block(grid, sweep, *state)

        return jax.lax.while_loop(lambda state: jnp.all(state[0] < beyond), meet, (lowest, first))[
            1
        ]

    stretches = _Stretches.of(sweep, low - reach - 2, high + reach + 2, longest=1.0)
    return stretches.search(visit, _nothing(jnp.zeros(3, jnp.int32)))


def _meet_block(grid: Grid, sweep: Sweeps, cell: Array, first: Contacts) -> Contacts:
    shapes, block = grid.shapes, id_at(grid, cell)
    traits = of_state(shapes.traits, block)
    is_solid, is_shaped, overhangs = (
        traits & trait.value != 0
        for trait in (Trait.PROJECTILES, Trait.SHAPED_HULL, Trait.OVERHANGS)
    )
    origin = sweep.middle - (cell - sweep.base).astype(jnp.float32)
    grown = sweep.half + overhangs.astype(jnp.float32)
    in_cell = _Interval.through_box(-grown - origin, 1 + grown - origin, sweep.move, sweep.skin)

    def kept(first: Contacts, passage: _Interval, counts: Array) -> Contacts:
        met = Contacts(passage.time, passage.normal, cell)
        return select(counts & (met.time < first.time), met, first)

    def visit(carry: tuple[Contacts, _Interval], row: Array) -> tuple[Contacts, _Interval]:
        (first, passage), planes, closes = carry, shapes.planes[row], shapes.closes[row]
        heights = (
            along_normals(planes, origin) - along_normals(jnp.abs(planes), sweep.half) - planes[3]
        )
        passage = passage.narrowed(
            planes[:3], heights, along_normals(planes, sweep.move), sweep.skin
        )
        return kept(first, passage, closes), select(closes, in_cell, passage)

    span = shapes.spans[jnp.where(is_solid & is_shaped, block, 0), HULL]  # air has no rows
    return fold_rows(shapes, span, visit, (kept(first, in_cell, is_solid & ~is_shaped), in_cell))[0]


def _portable_boxes(targets: Targets, sweeps: Sweeps, passed: Array) -> Contacts:
    present = targets.is_present[:, None]
    widest = jnp.max(jnp.where(present, targets.high - targets.low, 0)) / 2
    thickest = jnp.max(jnp.where(sweeps.wanted[:, None], sweeps.half, 0))
    # A box that a stretch of a cube's length can meet is then within a cube of its middle.
    radius = jnp.maximum(2 * (widest + thickest) + 1, _SMALLEST_CUBE)
    bases = targets.base.astype(jnp.float32)
    around = jnp.stack(
        [jnp.where(present, bases, jnp.inf).min(0), jnp.where(present, bases, -jnp.inf).max(0)]
    )
    search = functools.partial(_first_box, targets, Neighbours.of(targets.base, radius), around)
    return map_in_groups(search, (sweeps, passed))


def _first_box(
    targets: Targets, neighbours: Neighbours, around: Array, row: tuple[Sweeps, Array]
) -> Contacts:
    (sweep, passed), count, side = row, len(targets.entity), neighbours.side.astype(jnp.float32)

    def meet(number: Array) -> Contacts:
        corner = (targets.base[number] - sweep.base).astype(jnp.float32) - sweep.middle
        low, high = (
            corner + targets.low[number] - sweep.half,
            corner + targets.high[number] + sweep.half,
        )
        passage = _Interval.through_box(low, high, sweep.move, 0.0)
        counts = targets.is_present[number] & (targets.entity[number] != passed)
        return Contacts(jnp.where(counts, passage.time, jnp.inf), passage.normal, number)

    def improve(first: Contacts, some: Array) -> Contacts:
        met = jax.vmap(meet)(some)
        place = jnp.argmin(jnp.where(met.time == met.time.min(), some, count))
        best = jax.tree.map(lambda field: field[place], met)
        wins_tie = (best.time == first.time) & (best.what < first.what)
        return select((best.time < first.time) | wins_tie, best, first)

    def visit(first: Contacts, start: Array, end: Array) -> Contacts:
        cell = sweep.base + whole_below(sweep.at((start + end) / 2))
        return neighbours.fold(cell, jnp.bool_(True), improve, first)

    def visit_all(turn: Array, first: Contacts) -> Contacts:
        return improve(first, (turn * AT_ONCE + jnp.arange(AT_ONCE, dtype=jnp.int32)) % count)

    margin = side + 2.0**-22 * jnp.abs(sweep.base).astype(jnp.float32)  # for their rounding
    low, high = around - sweep.base.astype(jnp.float32)[None]
    stretches, turns = _Stretches.of(sweep, low - margin, high + margin, side), -(-count // AT_ONCE)
    is_vast = stretches.number > turns  # then testing every box is less work
    first = jax.lax.fori_loop(0, jnp.where(is_vast, turns, 0), visit_all, _nothing(jnp.int32(-1)))
    return stretches._replace(number=jnp.where(is_vast, 0, stretches.number)).search(visit, first)


_SWEEP_BLOCKS = Kernel("sweep_blocks", _portable_blocks, Contacts)
_SWEEP_BOXES = Kernel("sweep_boxes", _portable_boxes, Contacts)
