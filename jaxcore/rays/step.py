"""The arithmetic of one ray. `native/src/rays/step.h` is its twin.

Axes on which the ray falls are mirrored (cell c becomes ~c), so that every ray rises. The time at
which it crosses a plane is always divided out afresh from the origin. Exact ties therefore stay
exact, and a jump over empty space lands in the very cell that a plain walk would reach.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.rays.types import Rays
from jaxcore.rounding import divide, multiply
from jaxcore.sections import COORDINATE_LIMIT

_EXPONENT = 0x7F800000
_NEGLIGIBLE_SPEED = 2.0**-60


class Motion(NamedTuple):
    """A ray's motion on its mirrored axes, or on one of them. It starts at `base + offset`."""

    base: Int32[Array, "*axis"]
    offset: Float[Array, "*axis"]  # in (-1, 1)
    speed: Float[Array, "*axis"]  # 0 or more
    falling: Bool[Array, "*axis"]

    @property
    def axes(self) -> list["Motion"]:
        return list(map(Motion, *self))

    def mirror(self, cell: Int32[AnyArray, "*axis"]) -> Int32[Array, "*axis"]:
        """Turns a cell of the world into a mirrored one, or back."""
        return jnp.where(self.falling, ~cell, cell)

    def from_corner(self, corner: Int32[Array, "*axis"]) -> "Motion":
        """Returns the same motion, with cells counted from a corner."""
        return self._replace(base=self.base - jnp.where(self.falling, -corner, corner))

    def first_cell(self) -> Int32[Array, "*axis"]:
        return jnp.where(self.offset < 0, self.base - 1, self.base)

    def crossing(self, plane: Int32[Array, "*axis"]) -> Float[Array, "*axis"]:
        """Returns when the ray crosses a plane on each axis; never, on an axis without speed."""
        gap = (plane - self.base).astype(jnp.float32) - self.offset
        moving = self.speed > 0
        return jnp.where(moving, divide(gap, jnp.where(moving, self.speed, 1)), jnp.inf)

    def cell_at(self, time: Float[Array, ""]) -> Int32[Array, "*axis"]:
        """Returns the cell that the ray is in at `time`. Only the nearest plane can be in doubt."""
        plane = self.base + jnp.round(self.offset + multiply(self.speed, time)).astype(jnp.int32)
        return jnp.where(self.crossing(plane) <= time, plane, plane - 1)

    def enters_by(
        self, cell: Int32[Array, "*axis"], time: Float[Array, ""]
    ) -> Bool[Array, "*axis"]:
        """Returns the axes on which the ray comes into `cell` at `time`.

        A ray that starts on a face is inside the cell above that face, so at time 0 only a falling
        ray crosses it.
        """
        return (self.crossing(cell) == time) & ((time > 0) | self.falling)


class Ray(NamedTuple):
    motion: Motion
    length: Float[Array, ""]  # blocks per unit of time
    rate: Float[Array, ""]  # units of `range` per unit of time
    range: Float[Array, ""]
    valid: Bool[Array, ""]

    @property
    def range_end(self) -> Float[Array, ""]:
        """The time at which it has gone its range."""
        return divide(self.range, self.rate)


def start_ray(given: Rays, range_is_fraction: bool = False) -> Ray:
    """Starts one ray, with its direction scaled by a power of two to a largest part in [2, 4)."""
    origin, origin_cell = jnp.asarray(given.origins), jnp.asarray(given.origin_cells)
    direction, max_range = jnp.asarray(given.directions), jnp.asarray(given.ranges)
    exponent = jnp.max(jax.lax.bitcast_convert_type(direction, jnp.int32) & _EXPONENT)
    near = jnp.maximum(jnp.abs(origin), jnp.abs(origin + origin_cell.astype(jnp.float32)))
    in_reach = jnp.all(near <= COORDINATE_LIMIT)
    valid = (exponent > 0) & (exponent < _EXPONENT) & (max_range >= 0) & in_reach

    scale = jnp.where(valid, jax.lax.bitcast_convert_type(_EXPONENT - exponent, jnp.float32), 1)
    velocity = jnp.where(valid, direction, 2) * scale
    origin = jnp.where(valid, origin, 0)
    falling = velocity < -_NEGLIGIBLE_SPEED
    speed = jnp.where(jnp.abs(velocity) > _NEGLIGIBLE_SPEED, jnp.abs(velocity), 0)
    # XLA would turn a division by a constant direction into an inexact multiplication.
    speed = jax.lax.optimization_barrier(speed)
    whole = jnp.trunc(origin)
    base, offset = origin_cell + whole.astype(jnp.int32), origin - whole
    squares = multiply(speed, speed)
    length = jnp.sqrt(squares[0] + squares[1] + squares[2])
    motion = Motion(
        jnp.where(falling, -base, base), jnp.where(falling, -offset, offset), speed, falling
    )
    rate = jax.lax.optimization_barrier(scale if range_is_fraction else length)
    # A crossing at just the range is rounded twice, as a time and as a distance. So is this.
    return Ray(motion, length, rate, jnp.fmax(max_range, divide(max_range, rate) * rate), valid)


class Passage(NamedTuple):
    """A box in a ray's mirrored cells, and the times between which the ray is inside it."""

    cell: Int32[Array, "3"]  # where the ray comes in
    end: Int32[Array, "3"]
    entry: Float[Array, ""]
    exit: Float[Array, ""]

    @property
    def exists(self) -> Bool[Array, ""]:
        return self.entry < self.exit


def pass_through(ray: Motion, low: Int32[Array, "3"], high: Int32[Array, "3"]) -> Passage:
    start = ray.first_cell()
    first = jnp.maximum(jnp.where(ray.falling, -high, low), start)
    end = jnp.where(ray.falling, -low, high)
    entries = jnp.where(start < first, ray.crossing(first), 0)
    entry = jnp.max(entries)
    reached = jnp.clip(ray.cell_at(jnp.where(entry < jnp.inf, entry, 0)), first, end - 1)
    return Passage(
        cell=jnp.where(entries == entry, first, reached),
        end=end,
        entry=entry,
        exit=jnp.min(jnp.where(start < end, ray.crossing(end), 0)),
    )


def leap_to(
    axes: Sequence[Motion], cell: Sequence[Array], wall: Sequence[Array]
) -> tuple[list[Int32[Array, ""]], Float[Array, ""]]:
    """Returns the first cell beyond the box from `cell` up to `wall`, and when it is entered."""
    arrivals = list(map(Motion.crossing, axes, wall))
    time = functools.reduce(jnp.minimum, arrivals)
    # The clamp matters only millions of blocks from the origin, where planes share their times.
    return [
        jnp.where(arrival == time, end, jnp.clip(axis.cell_at(time), start, end - 1))
        for axis, start, end, arrival in zip(axes, cell, wall, arrivals, strict=True)
    ], time
