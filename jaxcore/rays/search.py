"""One ray's way through a grid, a turn at a time. `native/src/rays/single.h` is its twin.

A turn is some leaps over empty space, which halt at a cell that needs a look, and then that look.
Each axis has values of its own here, which is the one layout that XLA vectorises on the CPU.
Cells are counted from the corner of the grid's map.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt8

from jaxcore.arrays import AnyArray
from jaxcore.batching import select
from jaxcore.grid.pages import LAYERS, OCTANTS, REACH_IS_EMPTY, UNITS
from jaxcore.grid.section_map import SECTION_BITS, element, index_in_section, join_bits
from jaxcore.grid.types import Grid, of_state
from jaxcore.platforms import is_for_cpu
from jaxcore.rays.outcome import NO_ENDING, Ending, face_of
from jaxcore.rays.pieces import NO_PLANE, ShapeEntry, enter_shape
from jaxcore.rays.seal import find_seal
from jaxcore.rays.step import Motion, Ray, leap_to, pass_through
from jaxcore.rays.types import MarchOptions, Stop
from jaxcore.sections import UNLOADED
from jaxcore.worklist import LaneTurn

Cell = Sequence[Int32[Array, ""]]

_LEAPS = 4  # in a turn; most rays end within two turns
# Rounding must not cut a ray short; the exact range is applied to its ending.
_RANGE_SLACK = 1 + 2.0**-21
_NOTHING, _NO_FACE = np.int32(-1), np.int32(0)

_Place = tuple[Sequence[Array], Array, Array]  # the fields of a `Marcher` that a leap changes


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
    face: Any = _NO_FACE

    @property
    def place(self) -> "_Place":
        """The fields that a leap changes."""
        return self.cell, self.time, self.entered


def admit(
    ray: Ray, corner: Int32[Array, "3"], box: Int32[Array, "2 3"]
) -> tuple[Course, Marcher, Bool[Array, ""]]:
    """Puts a ray where it enters a box, and returns whether it does so within its range."""
    motion, range_end = ray.motion.from_corner(corner), ray.range_end
    passage = pass_through(motion, box[0], box[1])
    course = Course(motion.axes, range_end * _RANGE_SLACK, range_end)
    first = Marcher([*passage.cell], passage.entry, jnp.bool_(False), *jnp.int32([_NOTHING, 0]))
    return course, first, ray.valid & passage.exists & (passage.entry <= course.time_limit)


def conclude(ray: Ray, last: Marcher, corner: Int32[Array, "3"]) -> Ending:
    cell = ray.motion.mirror(jnp.stack(last.cell)) + corner
    return select(last.block != _NOTHING, Ending(last.time, cell, last.block, last.face), NO_ENDING)


class Search(NamedTuple):
    """A grid, and what stops rays in it."""

    grid: Grid
    layer: Int32[AnyArray, ""]
    stops: UInt8[AnyArray, " state"]
    options: MarchOptions

    def take_turn(self, course: Course, marcher: Marcher) -> LaneTurn[Marcher]:
        return self._look(course, self.leap_onward(course, marcher))

    def leap_onward(self, course: Course, marcher: Marcher) -> Marcher:
        """Takes a turn's leaps."""
        end = self._end_of(course)

        def leap(_: Array, place: _Place) -> _Place:
            return self._leap(course, end, Marcher(*place)).place

        # Unrolled, the leaps fuse into few kernels. A CPU would only take longer to compile them.
        return Marcher(*jax.lax.fori_loop(0, _LEAPS, leap, marcher.place, unroll=not is_for_cpu()))

    def pass_cell(
        self, course: Course, here: Marcher
    ) -> tuple[Int32[Array, ""], Marcher, Bool[Array, ""]]:
        """Takes a ray past its cell and all that are known to be alike.

        Returns:
            Their block, where the ray is then, and whether it has any further to go.
        """
        section_map, cell, end = self.grid.map, course.mirror(here.cell), self._end_of(course)
        block, entry = self._id_at(cell), section_map.entry_of(cell)
        is_alike = element(self.grid.blocks.slots, entry) < 0
        is_alike &= self._stop_of(block) != Stop.SHAPE.value
        within = jnp.where(is_alike, (1 << section_map.uniform_bits(entry)) - 1, 0)
        wall = _wall_after([along | within for along in here.cell], end)
        next_cell, next_time = leap_to(course.axes, here.cell, wall)
        onward = Marcher(next_cell, next_time, here.entered | (block != UNLOADED))
        return block, onward, _is_before(here.cell, end) & (next_time <= course.time_limit)

    def _end_of(self, course: Course) -> Cell:
        sides = zip(course.axes, *self.grid.map.box, strict=True)
        return [jnp.where(axis.falling, -low, high) for axis, low, high in sides]

    def _id_at(self, cell: Cell) -> Int32[Array, ""]:
        return self.grid.map.read(self.grid.blocks, cell, outside=UNLOADED)

    def _leap(self, course: Course, end: Cell, here: Marcher) -> Marcher:
        last, is_candidate = self._box_ahead(course, here.cell)
        cell, time = leap_to(course.axes, here.cell, _wall_after(last, end))
        goes = ~is_candidate & _is_before(here.cell, end) & (here.time <= course.time_limit)
        if self.options.seal_diagonals:
            goes &= ~_is_diagonal(course, here)
        return select(goes, Marcher(cell, time, jnp.bool_(True)), here)

    def _box_ahead(self, course: Course, mirrored: Cell) -> tuple[Cell, Bool[Array, ""]]:
        """Returns the last cell of the empty box ahead, and whether the cell is a candidate."""
        cell, directory = course.mirror(mirrored), self.grid.directory
        octant = join_bits([axis.falling.astype(jnp.int32) for axis in course.axes], 0, 1)
        entry = self.grid.map.entry_of(cell) * LAYERS + self.layer
        page = element(directory, entry * OCTANTS + octant)
        blocks = self.grid.blocks
        in_page = index_in_section(cell, blocks.sides, unit_bits=2)
        brick = (jnp.maximum(page, 0) * blocks.page_bricks + in_page) << 4
        octet = element(self.grid.bricks, brick + join_bits(cell, 1, 1))
        reach = jnp.where(page < 0, ~page, element(self.grid.bricks, brick + 8 + octant))

        bits_in_page = jnp.where(reach >= REACH_IS_EMPTY, 2, (octet == 0).astype(jnp.int32))
        unit_bits, last = jnp.where(page < 0, SECTION_BITS, bits_in_page), []
        for along, units in zip(mirrored, (reach, reach >> 3, reach), strict=True):
            furthest = (along | (1 << unit_bits) - 1) + ((units & 7) << unit_bits)
            # A reach tells nothing of what lies beyond its own page or group.
            last.append(jnp.minimum(furthest, along | (UNITS << unit_bits) - 1))
        return last, (page >= 0) & (octet >> join_bits(cell, 0, 1) & 1 != 0)

    def _look(self, course: Course, here: Marcher) -> LaneTurn[Marcher]:
        """Ends the ray in its cell, or takes it past that."""
        block, onward, goes_on = self.pass_cell(course, here)
        entry = self._enter(course, block, jnp.stack(here.cell), here.time, onward.time)
        ends = entry.time < jnp.inf
        time = jnp.where(ends, entry.time, here.time)
        ended = here._replace(time=time, block=block, face=face_of(entry, 0))
        if not self.options.through_unloaded:
            ends |= (block == UNLOADED) & here.entered
        if self.options.seal_diagonals:
            is_sealed, seal = self._find_seal(course, here)
            ends, ended = ends | is_sealed, select(is_sealed, seal, ended)
        ends &= here.time <= course.time_limit
        return LaneTurn(select(ends, ended, onward), is_done=ends | ~goes_on)

    def _stop_of(self, block: Int32[Array, ""]) -> UInt8[Array, ""]:
        return of_state(self.stops, block)

    def _enter(
        self, course: Course, block: Array, cell: Array, start: Array, end: Array
    ) -> ShapeEntry:
        """Returns where the ray enters the block in a mirrored cell, between two times."""
        stop, shapes = self._stop_of(block), self.grid.shapes
        entry = ShapeEntry(jnp.float32(jnp.inf), jnp.int32(NO_PLANE))
        if shapes.has_rows:
            shaped = jnp.where(stop == Stop.SHAPE.value, block, 0)  # air has no rows to go through
            sight_end = course.range_end if self.options.status_only else jnp.float32(jnp.inf)
            entry = enter_shape(shapes, shaped, course.motion, cell, (start, end), sight_end)
        return entry._replace(time=jnp.where(stop == Stop.CUBE.value, start, entry.time))

    def _find_seal(self, course: Course, here: Marcher) -> tuple[Bool[Array, ""], Marcher]:
        motion, is_diagonal = course.motion, _is_diagonal(course, here)

        def touch(cell: Int32[Array, "3"]) -> tuple[Int32[Array, ""], ShapeEntry]:
            block = jnp.where(is_diagonal, self._id_at([*motion.mirror(cell)]), 0)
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


def _wall_after(last: Cell, end: Cell) -> Cell:
    return [jnp.minimum(own, side - 1) + 1 for own, side in zip(last, end, strict=True)]


def _is_before(cell: Cell, end: Cell) -> Bool[Array, ""]:
    return functools.reduce(operator.and_, map(operator.lt, cell, end))
