"""The world as rays and movers see it.

Vocabulary:
    island: A box of loaded sections. Islands are set apart by unloaded space, so that far-flung
        parts of a world cost no more than neighbouring ones.
    entry: One section of an island's box. An island's entries are consecutive, in x, y, z order.
    candidate: A cell that the march must look up, because it may stop a ray or is unloaded. Beyond
        the bounds there need be none.
    layer: A set of candidates. Layer 0 has the blocks that stop rays by default. Layer 1 has
        every block and fluid.
    brick: 4 x 4 x 4 cells. A *page* is the 8 x 8 x 8 bricks of a section, in x, y, z order.
    octet: 2 x 2 x 2 cells.
    octant: The signs of a ray's direction: 4 if it falls in x, plus 2 if in y, plus 1 if in z.
    reach: One byte for the box without candidates that stretches from a brick, or from a section,
        into an octant. Bit 7 is set if there is such a box. Bits 0-2 are its size in x and z, and
        bits 3-5 its size in y, both less one, in bricks or sections.

A brick is 16 bytes. The first eight are its octets in x, y, z order, each with a bit per candidate
in the same order. The others are its reach into each octant, which holds only within its section:
so a page depends on nothing but its own section, and where the bounds cut that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, UInt8

from jaxcore.arrays import AnyArray
from jaxcore.reprs import readable
from jaxcore.sections import UNLOADED, Sections
from jaxcore.shapes import ShapeTable

Cell = Int32[Array, "3"] | Sequence[Int32[Array, ""]]

OCTANTS = 8
REACH_IS_EMPTY = 0x80
LONGEST_REACH = 8


@readable()
class Grid(NamedTuple):
    """An immutable snapshot of a world on the device. `World.grid` makes one.

    Pass it to jitted functions as an argument. Its fields are not part of the public interface.
    """

    blocks: Sections  # a section per entry
    directory: Int32[Array, "layer entry 8"]  # per octant, a page, or ~reach if it has no candidate
    bricks: UInt8[Array, "page 512 16"]
    islands: Int32[Array, "island 7"]  # low cell, high cell, first entry
    bounds: Int32[Array, "2 3"]
    stops: Bool[Array, " state"]  # by default
    shapes: ShapeTable


class Island(NamedTuple):
    """One row of `Grid.islands`."""

    blocks: Sections
    low: Int32[Array, "3"]
    high: Int32[Array, "3"]
    first_entry: Int32[Array, ""]

    @classmethod
    def of(cls, grid: Grid, row: Int32[Array, "7"]) -> Island:
        return cls(grid.blocks, row[:3], row[3:6], row[6])

    def entry_of(self, cell: Cell) -> Int32[Array, ""]:
        size = ((self.high - 1) >> 5) - (self.low >> 5) + 1
        x, y, z = ((along >> 5) - (low >> 5) for along, low in zip(cell, self.low, strict=True))
        return self.first_entry + (x * size[1] + y) * size[2] + z

    def slot_of(self, cell: Cell) -> Int32[Array, ""]:
        return self.blocks.slots[self.entry_of(cell)]

    def id_at(self, cell: Cell) -> Int32[Array, ""]:
        slot, (x, y, z) = self.slot_of(cell), (along & 31 for along in cell)
        rows = self.blocks.cells.reshape(len(self.blocks.cells), -1)
        dense = rows[jnp.maximum(slot, 0), x << 10 | y << 5 | z].astype(jnp.int32)
        x, y, z = (
            (low <= at) & (at < high)
            for low, at, high in zip(self.low, cell, self.high, strict=True)
        )
        return jnp.where(x & y & z, jnp.where(slot < 0, ~slot, dense), UNLOADED)


def id_at(grid: Grid, cell: Int32[AnyArray, "3"]) -> Int32[Array, ""]:
    """Returns what any one cell holds, which may be `UNLOADED`."""
    inside = (cell[None] >= grid.islands[:, :3]) & (cell[None] < grid.islands[:, 3:6])
    return Island.of(grid, grid.islands[jnp.argmax(jnp.all(inside, axis=1))]).id_at(
        jnp.asarray(cell)
    )


def of_state(table: Array, block: Int32[AnyArray, ""]) -> Array:
    """Returns a block's row of a table; zero if it has none, or is `UNLOADED`."""
    row = table.at[block].get(mode="fill", fill_value=0)
    return jnp.where(block == UNLOADED, jnp.zeros_like(row), row)


def layer_for(grid: Grid, stops: UInt8[Array, " state"]) -> Int32[Array, ""]:
    """Returns the layer whose candidates include all of `stops`."""
    return ((stops != 0) & ~grid.stops[: len(stops)]).any().astype("int32")
