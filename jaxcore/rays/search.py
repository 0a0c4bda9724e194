"""One ray's way through one island, a turn at a time. `native/src/rays/single.h` is its twin.

A turn is some leaps over empty space, which halt at a cell that needs a look, and then that look.
Each axis has values of its own here, which is the one layout that XLA vectorises on the CPU.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, UInt8

from jaxcore.backends import is_on_cpu
from jaxcore.batching import select
from jaxcore.rays.grid import OCTANTS, REACH_IS_EMPTY, Grid, Island, of_state
from jaxcore.rays.outcome import Ending, face_of
from jaxcore.rays.pieces import NO_PLANE, Entry, enter_shape
from jaxcore.rays.seal import find_seal
from jaxcore.rays.step import Motion, Ray, leap_to, pass_through
from jaxcore.rays.types import MarchOptions, Stop
from jaxcore.sections import SIDE, UNLOADED

Cell = Sequence[Int32[Array, ""]]

_LEAPS = 4  # in a turn; most rays end within two turns
# Rounding must not cut a ray short; the exact range is applied to its ending.
_RANGE_SLACK = 1 + 2.0**-21
_NOTHING = -1


class Course(NamedTuple):
    """What stays the same for a ray."""

    axes: Sequence[Motion]
    time_limit: Float[Array, ""]
    range_end: Float[Array, ""]

    def mirror(self, cell: Cell) -> Cell:
        return [axis.mirror(along) for axis, along in zip(self.axes, cell, strict=True)]

    @property
    def motion(self) -> Motion:
        return jax.tree.map(lambda *parts: jnp.stack(parts), *self.axes)


class Marcher(NamedTuple):
    """Where a ray is. Once it has a `block`, it has ended there."""

    cell: Cell  # mirrored
    time: Float[Array, ""]
    entered: Bool[Array, ""]  # whether it has been in a loaded cell
    block: Any = _NOTHING
    face: Any = 0


def admit(island: Island, ray: Ray, earlier: Ending) -> tuple[Course, Marcher, Bool[Array, ""]]:
    """Also returns whether the ray comes to the island before its range or its `earlier` ending."""
    passage, range_end = pass_through(ray.motion, island.low, island.high), ray.range / ray.rate
    course = Course(ray.motion.axes, jnp.minimum(range_end * _RANGE_SLACK, earlier.time), range_end)
    first = Marcher([*passage.cell], passage.entry, jnp.bool_(False), *jnp.int32([_NOTHING, 0]))
    return course, first, ray.valid & passage.exists & (passage.entry <= course.time_limit)


def conclude(ray: Ray, last: Marcher, earlier: Ending) -> Ending:
    found = Ending(last.time, ray.motion.mirror(jnp.stack(last.cell)), last.block, last.face)
    return select(last.block != _NOTHING, found, earlier)


class Search(NamedTuple):
    """An island of a grid, and what stops rays in it."""

    grid: Grid
    layer: Int32[Array, ""]
    stops: UInt8[Array, " state"]
    island: Island
    options: MarchOptions

    def take_turn(self, course: Course, marcher: Marcher) -> tuple[Marcher, Bool[Array, ""]]:
        """Also returns whether the ray is done with this island."""
        corners = zip(course.axes, self.island.low, self.island.high, strict=True)
        end = [jnp.where(axis.falling, -low, high) for axis, low, high in corners]

        def leap(_: Array, place: Any) -> Any:
            return self._leap(course, end, Marcher(*place))[:3]

        # Unrolled, the leaps fuse into few kernels. A CPU would only take longer to compile them.
        place = jax.lax.fori_loop(0, _LEAPS, leap, marcher[:3], unroll=not is_on_cpu())
        return self._look(course, end, Marcher(*place))

    def _leap(self, course: Course, end: Cell, here: Marcher) -> Marcher:
        wall, is_candidate = self._wall_ahead(course, here.cell)
        cell, time = leap_to(course.axes, here.cell, list(map(jnp.minimum, wall, end)))
        goes = ~is_candidate & _is_before(here.cell, end) & (here.time <= course.time_limit)
        if self.options.seal_diagonals:
            goes &= ~_is_diagonal(course, here)
        return select(goes, Marcher(cell, time, jnp.bool_(True)), here)

    def _wall_ahead(self, course: Course, mirrored: Cell) -> tuple[Cell, Bool[Array, ""]]:
        """Returns the far corner of the empty box ahead, and whether the cell is a candidate."""
        cell, directory = course.mirror(mirrored), self.grid.directory
        octant = _place([axis.falling.astype(jnp.int32) for axis in course.axes], 0, 1)
        entry = self.layer * directory.shape[1] + self.island.entry_of(cell)
        page = _element(directory, entry * OCTANTS + octant)
        brick = (jnp.maximum(page, 0) << 9 | _place(cell, 2, 3)) << 4
        octet = _element(self.grid.bricks, brick + _place(cell, 1, 1))
        reach = jnp.where(page < 0, ~page, _element(self.grid.bricks, brick + 8 + octant))

        in_page = jnp.where(reach >= REACH_IS_EMPTY, 2, (octet == 0).astype(jnp.int32))
        unit_bits, wall = jnp.where(page < 0, 5, in_page), []
        for along, units in zip(mirrored, (reach, reach >> 3, reach), strict=True):
            beyond = ((along >> unit_bits) + (units & 7) + 1) << unit_bits
            # A brick's reach tells nothing of what lies beyond its own section.
            wall.append(jnp.where(page < 0, beyond, jnp.minimum(beyond, (along | SIDE - 1) + 1)))
        return wall, (page >= 0) & (octet >> _place(cell, 0, 1) & 1 != 0)

    def _look(self, course: Course, end: Cell, here: Marcher) -> tuple[Marcher, Bool[Array, ""]]:
        """Ends the ray in its cell, or takes it past that cell and all that are known alike."""
        cell, is_inside = course.mirror(here.cell), _is_before(here.cell, end)
        block = self.island.id_at(cell)
        is_alike = (self.island.slot_of(cell) < 0) & (self._stop_of(block) != Stop.SHAPE.value)
        wall = [jnp.where(is_alike, along | SIDE - 1, along) + 1 for along in here.cell]
        next_cell, next_time = leap_to(course.axes, here.cell, list(map(jnp.minimum, wall, end)))

        entry = self._enter(course, block, jnp.stack(here.cell), here.time, next_time)
        ends = entry.time < jnp.inf
        time = jnp.where(ends, entry.time, here.time)
        ended = here._replace(time=time, block=block, face=face_of(entry, 0))
        if not self.options.through_unloaded:
            ends |= (block == UNLOADED) & here.entered
        if self.options.seal_diagonals:
            is_sealed, seal = self._find_seal(course, here)
            ends, ended = ends | is_sealed, select(is_sealed, seal, ended)
        ends &= here.time <= course.time_limit
        onward = Marcher(next_cell, next_time, here.entered | (block != UNLOADED))
        return select(ends, ended, onward), ends | ~is_inside | ~(next_time <= course.time_limit)

    def _stop_of(self, block: Int32[Array, ""]) -> UInt8[Array, ""]:
        return of_state(self.stops, block)

    def _enter(self, course: Course, block: Array, cell: Array, start: Array, end: Array) -> Entry:
        """Returns where the ray enters the block in a mirrored cell, between two times."""
        stop, shapes = self._stop_of(block), self.grid.shapes
        entry = Entry(jnp.float32(jnp.inf), jnp.int32(NO_PLANE))
        if shapes.has_rows:
            shaped = jnp.where(stop == Stop.SHAPE.value, block, 0)  # air has no rows to go through
            sight_end = course.range_end if self.options.status_only else jnp.float32(jnp.inf)
            entry = enter_shape(shapes, shaped, course.motion, cell, (start, end), sight_end)
        return entry._replace(time=jnp.where(stop == Stop.CUBE.value, start, entry.time))

    def _find_seal(self, course: Course, here: Marcher) -> tuple[Bool[Array, ""], Marcher]:
        motion, is_diagonal = course.motion, _is_diagonal(course, here)

        def touch(cell: Int32[Array, "3"]) -> tuple[Int32[Array, ""], Entry]:
            block = jnp.where(is_diagonal, self.island.id_at(motion.mirror(cell)), 0)
            return block, self._enter(course, block, cell, here.time, here.time)

        stepped = jnp.stack(_stepped(course, here))
        is_sealed, cell, block, face = find_seal(jnp.stack(here.cell), stepped, touch)
        return is_diagonal & is_sealed, here._replace(cell=[*cell], block=block, face=face)


def _stepped(course: Course, here: Marcher) -> list[Bool[Array, ""]]:
    pairs = zip(course.axes, here.cell, strict=True)
    return [(axis.crossing(along) == here.time) & (here.time > 0) for axis, along in pairs]


def _is_diagonal(course: Course, here: Marcher) -> Bool[Array, ""]:
    x, y, z = _stepped(course, here)
    return (x & y) | (y & z) | (z & x)


def _is_before(cell: Cell, end: Cell) -> Bool[Array, ""]:
    return functools.reduce(operator.and_, map(operator.lt, cell, end))


def _place(cell: Iterable[Array], shift: int, bits: int) -> Int32[Array, ""]:
    """Joins so many bits of each axis, from `shift` up, in x, y, z order."""
    x, y, z = (along >> shift & (1 << bits) - 1 for along in cell)
    return (x << bits | y) << bits | z


def _element(array: Array, place: Int32[Array, ""]) -> Int32[Array, ""]:
    """One flat index makes a far quicker gather than one for each axis."""
    return array.ravel().at[place].get(mode="clip", wrap_negative_indices=False).astype(jnp.int32)
