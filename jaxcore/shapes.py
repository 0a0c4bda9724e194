"""The shapes of a world's block states, as the kernels see them.

Vocabulary:
    plane: Four numbers, `x, y, z, limit`, for the half-space in which a point's product with the
        first three is at most the limit. Points are measured from the low corner of their cell.
        The normal's largest part is 1 or -1, so that simple shapes take exact arithmetic.
    height: How far a point's product exceeds a plane's limit.
    piece: The convex part of a cell that lies within some planes. They fill one or more *rows* of
        eight, padded with planes that hold everywhere.
    surface: The pieces that rays meet: those of a block's outline, or else of its collider.
    hull: The pieces of the collider that boxes meet. Each has the planes of all its separating
        axes, so a box overlaps it if no one plane keeps the box out.
"""

import enum
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.rounding import multiply

Carry = TypeVar("Carry")

ROW = 8
SURFACE, HULL = 0, 1


class Trait(enum.IntEnum):
    """The bits of `ShapeTable.traits`. `native/src/shapes.h` repeats those that it needs."""

    SHAPED = 1  # its surface is not simply a cube
    WALL = 2  # no state has this: it stands for unloaded space and the world's sides
    POINTS = 4
    HARD_POINTS = 8  # it stops points that ignore soft blocks
    PLAYERS = 16
    PROJECTILES = 32  # it stops grenades, arrows and the rays that meet colliders
    BLOCK = 64  # it is not air, or a fluid alone
    FLUID = 128
    SHAPED_HULL = 256  # its collider is not simply a cube
    OVERHANGS = 512  # its hull reaches into the cells around
    LAVA = 1024  # its fluid is lava
    CLIMBED = 2048  # Minecraft's player climbs while its feet are in it
    OPEN_TRAPDOOR = 4096
    FACING = 7 << 13  # of a ladder or a trapdoor: a number from 1 to 4


class ShapeTable(NamedTuple):
    """States that are alike share their rows. A world of cubes has no rows at all."""

    traits: Int32[AnyArray, " state"]
    spans: Int32[AnyArray, "state 2 2"]  # of the surface and the hull: the first row and the end
    planes: Float[AnyArray, "row 4 8"]
    closes: Bool[AnyArray, " row"]  # whether a row is the last of its piece
    ladders: Int32[
        AnyArray, "state 2"
    ]  # the x and z that a ladder faces; zero if it is not climbed
    overhang: Int32[
        AnyArray, "2 3"
    ]  # 1 if any hull reaches below its cell on an axis; and above it
    collider_traits: Int32[AnyArray, " state"]  # as `traits`, with `SHAPED` for the collider
    collider_spans: Int32[AnyArray, "state 2 2"]  # as `spans`, with the collider's surface
    extents: Float[AnyArray, "state 2 3"]  # the corners of the box around its outline, in its cell

    @property
    def has_rows(self) -> bool:
        return len(self.planes) > 0

    def has(self, trait: Trait) -> Bool[Array, " state"]:
        return self.traits & trait.value != 0

    def as_colliders(self) -> "ShapeTable":
        """Returns the table in which each block's surface is that of its collider."""
        return self._replace(traits=self.collider_traits, spans=self.collider_spans)


def fold_rows(
    shapes: ShapeTable,
    span: Int32[Array, "2"],
    visit: Callable[[Carry, Int32[Array, ""]], Carry],
    carry: Carry,
) -> Carry:
    """Passes `carry` through `visit` with the number of each row in a span."""
    if not shapes.has_rows:
        return carry
    return jax.lax.fori_loop(span[0], span[1], lambda row, carry: visit(carry, row), carry)


def along_normals(planes: Float[AnyArray, "part *plane"], vector: Float[AnyArray, "3"]) -> Array:
    """Returns a vector's product with each normal. A matrix product may have fewer digits."""
    x, y, z = (multiply(planes[axis], vector[axis]) for axis in range(3))
    return x + y + z
