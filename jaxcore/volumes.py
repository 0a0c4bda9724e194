"""Which trigger volumes hold each point.

Space is cut into cubic cells, and each cell hashes to a *bucket*, which lists the *slots* of the
volumes that overlap it. One more bucket, the last, lists the volumes that are too large for that.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import as_cells, as_count, as_vectors, leading_axes, map_in_groups, spread
from jaxcore.kernel import Kernel
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import split_point

_WEIGHTS = (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D)
_ON_THE_BOUNDARY = 1 + 2.0**-20  # a sum of three squares in float32 may come out this much too high

_MOST_ROOM = 1 << 20


@readable()
class VolumeGrid(NamedTuple):
    """An immutable snapshot of a `VolumeIndex` on the device. Its fields are not public."""

    cell_size: Int32[Array, ""]
    runs: Int32[Array, "bucket 2"]  # where in `entries` each starts, and its length
    entries: Int32[Array, " entry"]
    # A row fills a line of the cache, and is five triples: the cells of the bounds' two corners;
    # as float32, their places in those cells; and one over the diameter along the round axes.
    geometry: Int32[Array, "slot 16"]


@readable()
@by_rows
class Occupancy(NamedTuple):
    """The volumes that hold each point.

    Attributes:
        count: `[...]`, how many do. If that is more than there was room for, ask again with more.
        slots: `[..., room]`, their places in `VolumeIndex.slots`, and then -1.
    """

    count: Int32[AnyArray, "*batch"]  # type: ignore[assignment]
    slots: Int32[AnyArray, "*batch room"]


def bucket_of(x: Any, y: Any, z: Any, buckets: int, word: Any = int) -> Any:
    """Hashes a cell, given as Python's integers or as arrays of the `word` uint32."""
    mixed = x * word(_WEIGHTS[0]) + y * word(_WEIGHTS[1]) + z * word(_WEIGHTS[2])
    return (mixed & word(0xFFFFFFFF)) >> 33 - buckets.bit_length()


def volumes_at(
    grid: VolumeGrid, points: ArrayLike, room: int = 4, *, origin_cell: ArrayLike | None = None
) -> Occupancy:
    """Finds the volumes that hold each point, boundaries included.

    Args:
        grid: From `VolumeIndex.grid`.
        points: `[..., 3]`. One that is not finite is in none.
        room: How many volumes to list for each.
        origin_cell: `[..., 3]` integers to which the points are relative.

    Returns:
        How many volumes hold each point, and which.
    """
    room = as_count(room, "room", least=0, most=_MOST_ROOM)
    return _volumes_at(grid, (as_vectors(points, "points"), as_cells(origin_cell)), room)


@functools.partial(jax.jit, static_argnames="room")
def _volumes_at(grid: VolumeGrid, vectors: tuple[Array, Array], room: int) -> Occupancy:
    batch = leading_axes(vectors)
    flat = jax.lax.stop_gradient([part.reshape(-1, 3) for part in spread(vectors, (*batch, 3))])
    cells, withins, are_valid = split_point(*flat)
    found = _VOLUMES_AT(
        None, grid=grid, cells=cells, withins=withins, are_valid=are_valid, room=room
    )
    return Occupancy(found.count.reshape(batch), found.slots.reshape(*batch, room))


def _search_all(
    grid: VolumeGrid, cells: Array, withins: Array, are_valid: Array, room: int
) -> Occupancy:
    return map_in_groups(lambda place: _search(grid, room, *place), (cells, withins, are_valid))


_VOLUMES_AT = Kernel("volumes_at", _search_all, Occupancy)


def _search(grid: VolumeGrid, room: int, cell: Array, within: Array, is_valid: Array) -> Occupancy:
    x, y, z = (cell // grid.cell_size).astype(jnp.uint32)
    start, length = grid.runs[bucket_of(x, y, z, len(grid.runs) - 1, np.uint32)]
    large_start, large_length = grid.runs[-1]

    def test(number: Int32[Array, ""], found: Occupancy) -> Occupancy:
        slot = grid.entries[jnp.where(number < length, start, large_start - length) + number]
        holds = _holds(grid, slot, cell, within)
        is_its_place = holds & (np.arange(room, dtype=np.int32) == found.count)
        return Occupancy(
            found.count + holds.astype(jnp.int32), jnp.where(is_its_place, slot, found.slots)
        )

    nothing = Occupancy(jnp.int32(0), jnp.full(room, -1, jnp.int32))
    return jax.lax.fori_loop(0, jnp.where(is_valid, length + large_length, 0), test, nothing)


def _holds(grid: VolumeGrid, slot: Array, cell: Array, within: Array) -> Bool[Array, ""]:
    """Returns whether the volume in a slot holds a point.

    Cells and their fractions are subtracted apart, so the sign of a gap is never in doubt.
    """
    row = grid.geometry[slot][:15].reshape(5, 3)
    floats = jax.lax.bitcast_convert_type(row[2:], jnp.float32)
    gaps = (cell[None] - row[:2]).astype(jnp.float32)
    past_low, past_high = gaps + (within[None] - floats[:2])
    x, y, z = (past_low >= 0) & (past_high <= 0)
    squares = ((past_low + past_high) * floats[2]) ** 2
    return x & y & z & (squares[0] + squares[1] + squares[2] <= _ON_THE_BOUNDARY)
