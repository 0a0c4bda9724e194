"""The world as rays see it.

Vocabulary:
    island: A box of loaded sections. Islands are set apart by unloaded space, so that far-flung
        parts of a world cost no more than neighbouring ones.
    entry: One section of an island's box. An island's entries are consecutive, in x, y, z order.
    candidate: A cell that the march must look up, because it may stop a ray or is unloaded.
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
so a page depends on nothing but its own section.
"""

from typing import NamedTuple

from jaxtyping import Array, Bool, Int32, UInt8

from jaxcore.sections import Sections

OCTANTS = 8
REACH_IS_EMPTY = 0x80
LONGEST_REACH = 8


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


def layer_for(grid: Grid, stops: Bool[Array, " state"]) -> Int32[Array, ""]:
    """Returns the layer whose candidates include all of `stops`."""
    return (stops & ~grid.stops[: len(stops)]).any().astype("int32")
