"""One ray against the shape in one cell. `native/src/rays/pieces.h` is its twin.

Every doubt of rounding goes to the block, so that no ray slips between two pieces that meet.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from jaxcore.batching import select
from jaxcore.rays.step import Motion
from jaxcore.rounding import divide, multiply
from jaxcore.shapes import ROW, SURFACE, ShapeTable, along_normals, fold_rows

# An origin this close to a plane is on it. That covers the rounding of a point that was hit.
_SKIN = 2.0**-18
# Eight roundings of float32, which is more than a height or a crossing takes.
_DOUBT = 2.0**-21

NO_PLANE = -1


class ShapeEntry(NamedTuple):
    """Where a ray enters a shape."""

    time: Float[Array, ""]  # infinite if it does not
    plane: Int32[Array, ""]  # `NO_PLANE` if it is within the shape as it comes into the cell


class _Piece(NamedTuple):
    """The times that the rows so far allow. The ray is inside from `entry` until `exit`."""

    entry: ShapeEntry
    earliest: Float[Array, ""]  # the entry, with the benefit of the doubt
    exit: Float[Array, ""]


def enter_shape(
    shapes: ShapeTable,
    block: Int32[Array, ""],
    ray: Motion,
    cell: Int32[Array, "3"],
    during: tuple[Float[Array, ""], Float[Array, ""]],
    sight_end: Float[Array, ""],
) -> ShapeEntry:
    """Finds the first piece of a block's surface that the ray meets `during` its stay in `cell`.

    A plane on which the ray arrives only at `sight_end` hides nothing.
    """
    origin, velocity = _seen_from(ray, cell)
    doubt = _DOUBT * (jnp.sum(jnp.abs(origin)) + 1)
    start, end = during
    unbounded = _Piece(
        ShapeEntry(-jnp.float32(jnp.inf), jnp.int32(NO_PLANE)), start * (1 - _DOUBT), end
    )

    def visit(carry: tuple[ShapeEntry, _Piece], row: Int32[Array, ""]) -> tuple[ShapeEntry, _Piece]:
        first, piece = carry
        piece = _narrow(piece, shapes.planes[row], row, origin, velocity, doubt, sight_end)
        entry = ShapeEntry(
            jnp.maximum(jnp.minimum(piece.entry.time, piece.exit), start),
            jnp.where(piece.entry.time >= start, piece.entry.plane, NO_PLANE),
        )
        is_met = shapes.closes[row] & (piece.earliest <= piece.exit) & (piece.exit > 0)
        is_first = (entry.time < first.time) | (entry.plane == NO_PLANE)
        return select(is_met & is_first, entry, first), select(shapes.closes[row], unbounded, piece)

    nowhere = ShapeEntry(jnp.float32(jnp.inf), jnp.int32(NO_PLANE))
    return fold_rows(shapes, shapes.spans[block, SURFACE], visit, (nowhere, unbounded))[0]


def point_on_plane(
    shapes: ShapeTable,
    entry: ShapeEntry,
    ray: Motion,
    cell: Int32[Array, "3"],
    corner: Float[Array, "3"],
) -> tuple[Float[Array, "3"], Float[Array, "3"]]:
    """Returns the point of an entry, given its cell's low `corner`, and the unit normal there.

    The point is rounded away from the block, so that another ray can start from it.
    """
    plane = shapes.planes[entry.plane // ROW, :, entry.plane % ROW]
    normal, squared_length = plane[:3], along_normals(plane, plane[:3])
    origin, velocity = _seen_from(ray, cell)
    within = jnp.clip(origin + multiply(velocity, entry.time), 0, 1)
    height = along_normals(plane, within) - plane[3]
    within = jnp.clip(within - multiply(normal, height / squared_length), 0, 1)
    point = jax.lax.optimization_barrier(corner + within)  # its rounding is what is measured
    sunk = (point - corner - within) * normal < 0
    point = jnp.where(sunk, jnp.nextafter(point, jnp.copysign(jnp.inf, normal)), point)
    return point, jnp.divide(normal, jnp.sqrt(squared_length))


def _seen_from(ray: Motion, cell: Int32[Array, "3"]) -> tuple[Float[Array, "3"], Float[Array, "3"]]:
    """Returns the origin, from the low corner of a mirrored cell, and the velocity, unmirrored."""
    corner = cell + ray.falling.astype(jnp.int32)
    forward = jnp.where(ray.falling, -1, 1).astype(jnp.float32)
    return forward * ((ray.base - corner).astype(jnp.float32) + ray.offset), forward * ray.speed


def _narrow(
    piece: _Piece,
    planes: Float[Array, "4 8"],
    row: Int32[Array, ""],
    origin: Float[Array, "3"],
    velocity: Float[Array, "3"],
    doubt: Float[Array, ""],
    sight_end: Float[Array, ""],
) -> _Piece:
    height = along_normals(planes, origin) - planes[3]
    height = jnp.where(jnp.abs(height) < _SKIN, 0, height)
    climb = along_normals(planes, velocity)
    safe_climb = jnp.where(climb == 0, 1, climb)
    crossing = divide(-height, safe_climb)
    entering = climb < 0

    # As with cells, a ray that lies in a face belongs to what is above that face.
    leading = jnp.where(planes[1] != 0, planes[1], jnp.where(planes[0] != 0, planes[0], planes[2]))
    stays_within = jnp.where(height == 0, leading, height) < 0
    stays_out = jnp.where(entering, height + safe_climb * sight_end > -2 * doubt, ~stays_within)
    exits = jnp.where(climb > 0, crossing, jnp.where(stays_out, 0, jnp.inf))

    entries = jnp.where(entering, crossing, -jnp.inf)
    latest = ShapeEntry(jnp.max(entries), row * ROW + jnp.argmax(entries).astype(jnp.int32))
    return _Piece(
        select(latest.time > piece.entry.time, latest, piece.entry),
        jnp.maximum(piece.earliest, jnp.max(entries + doubt / safe_climb)),
        jnp.minimum(piece.exit, jnp.min(exits)),
    )
