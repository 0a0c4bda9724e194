"""Bit planes: sections as one bit per cell, with the 32 cells along x in one uint32.

A plane's *row* is the 32 words along z at one y of one section. Neighbours are read by gathering
whole rows, all of one shape. XLA fuses and vectorises that on the CPU, and not slices and joins.
"""

import functools
import operator
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32, UInt16, UInt32

from jaxcore.sections import SIDE

Plane = UInt32[Array, "row 32"]
Planes = UInt32[Array, "16 layer"]  # of one section, for each bit of its 16-bit cells
Packed = UInt32[Array, "section 16 layer"]
Neighbours = Int32[Array, "6 row"]  # the rows beyond the faces -x, +x, -y, +y, -z and +z

LAYER = SIDE * SIDE

_BITS, _X = (np.arange(count, dtype=np.uint32)[:, None] for count in (16, SIDE))
_STEPS_IN_Y = np.array([0, 0, -1, 1, 0, 0], np.int32)  # through each face
_Z = np.arange(SIDE)[None]


def union(planes: Iterable[Array]) -> Array:
    return functools.reduce(operator.or_, planes)


def to_planes(cells: Array, value_of: Callable[[Array], Array] = jnp.uint32) -> Planes:
    """Turns a section's cells, or the 16-bit values that stand for them, into planes."""
    lower, upper = cells.reshape(2, 16, LAYER)
    pairs = value_of(lower) | value_of(upper) << 16
    return union((pairs[x, None] >> _BITS & 0x10001) << x for x in range(16))


def uniform_planes(value: UInt32[Array, ""]) -> Planes:
    return jnp.broadcast_to(-(value >> _BITS & 1), (16, LAYER))


def to_cells(planes: Planes) -> UInt16[Array, "32 layer"]:
    return union((planes[bit, None] >> _X & 1) << bit for bit in range(16)).astype(jnp.uint16)


def plane_of(packed: UInt32[Array, "section bit layer"], bit: Array | int) -> Plane:
    return jax.lax.dynamic_index_in_dim(packed, bit, 1).reshape(-1, SIDE)


def neighbour_rows(sections: Int32[Array, "6 section"]) -> Neighbours:
    """Takes the section beyond each face. The first and the last section must be dark."""
    steps, y = _STEPS_IN_Y[:, None, None], np.arange(SIDE, dtype=np.int32)
    reached = y[None, None] + steps
    own = jnp.arange(sections.shape[1], dtype=jnp.int32)[None, :, None]
    is_within = (steps != 0) & (reached // SIDE == 0)
    return (jnp.where(is_within, own, sections[..., None]) * SIDE + reached % SIDE).reshape(6, -1)


def beyond_face(plane: Plane, face: int, neighbours: Neighbours) -> Plane:
    """Returns for every cell the bit of the cell next to it on that side."""
    (axis, upward), theirs = divmod(face, 2), neighbours[face] * SIDE
    if axis == 0:
        other = _runs(plane, theirs)
        return plane >> 1 | other << SIDE - 1 if upward else plane << 1 | other >> SIDE - 1
    if axis == 1:
        return _runs(plane, theirs)
    own, step = jnp.arange(len(plane), dtype=jnp.int32) * SIDE, 1 if upward else -1
    edge = _runs(plane, theirs - step * (SIDE - 1))
    return jnp.where(upward * (SIDE - 1) == _Z, edge, _runs(plane, own + step))


def _runs(plane: Plane, starts: Int32[Array, " row"]) -> Plane:
    """Cuts runs of cells out of a plane, one from each start.

    XLA moves a run that would overhang back in, where it lies in a dark section.
    """
    layout = jax.lax.GatherDimensionNumbers((1,), (), (0,))
    return jax.lax.gather(plane.ravel(), starts[:, None], layout, (SIDE,), mode="promise_in_bounds")
