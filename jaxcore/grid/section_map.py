"""Finds the section that holds a cell. `native/src/blocks.h` is its twin.

Vocabulary:
    corner: The cell from which a map counts. Its sections begin there, every 32 cells.
    entry: A section's row in the arrays that go with a map.
    dense map: It has an entry for each section of a box, in x, y, z order.
    tree: The map of a world that fills little of its box. A *node* has 4 x 4 x 4 children, in x, y,
        z order. They are nodes, and at the last level entries.

In a tree, the nodes and the entries before `ROOT` stand for unloaded space: number k for a cube
that is 4^k sections wide. All children of node k are k. So every search takes as many steps as the
tree is deep, and one that ends in unloaded space knows how much of that there is.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from jaxcore.arrays import AnyArray
from jaxcore.sections import SIDE, Sections

Cell: TypeAlias = Int32[Array, "3"] | Sequence[Array]
"""A cell's x, y and z. Each may be an array, for many cells at once."""

SECTION_BITS = 5
ROOT = 13  # and the greatest depth, which spans 2^31 cells
CHILDREN = 64


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class MapForm:
    """What kernels are compiled for.

    Attributes:
        depth: Of the tree, or 0 for a dense map.
        shape: The cells of a grid from `make_grid`, in which every section has room for edits.
    """

    depth: int = 0
    shape: tuple[int, ...] | None = None


class SectionMap(NamedTuple):
    """Where each section's entry is. But for `bounds`, it counts all cells from its corner."""

    frame: Int32[AnyArray, "2 3"]  # the corner, and the sections of a dense map along each axis
    bounds: Int32[AnyArray, "2 3"]  # of the world
    tree: Int32[AnyArray, "node 64"]
    tree_keys: Int32[AnyArray, "leaf 3"]  # the section of each of a tree's entries
    form: MapForm

    @property
    def corner(self) -> Int32[Array, "3"]:
        return self.frame[0]

    @property
    def box(self) -> Int32[Array, "2 3"]:
        """The bounds, counted from the corner."""
        return jnp.subtract(self.bounds, self.frame[:1])

    def contains(self, cell: Cell) -> Bool[Array, "*cell"]:
        x, y, z = ((low <= at) & (at < high) for at, low, high in zip(cell, *self.box, strict=True))
        return x & y & z

    def entry_of(self, cell: Cell) -> Int32[Array, "*cell"]:
        """Returns the entry of a cell within the bounds. For any other it is of no use."""
        if not self.form.depth:
            x, y, z = (along >> SECTION_BITS for along in cell)
            return (x * self.frame[1, 1] + y) * self.frame[1, 2] + z
        node = jnp.int32(ROOT)
        for level in reversed(range(self.form.depth)):
            child = join_bits(cell, shift=SECTION_BITS + 2 * level, bits=2)
            node = element(self.tree, node * CHILDREN + child)
        return node

    def uniform_bits(self, entry: Int32[Array, "*cell"]) -> Int32[Array, "*cell"]:
        """Returns the width, in bits, of the cube that is all like an entry's uniform section."""
        return SECTION_BITS + jnp.where(entry < (ROOT if self.form.depth else 0), 2 * entry, 0)

    def keys(self, entries: int) -> Int32[Array, "entry 3"]:
        """Returns the section of each entry that is in use."""
        if self.form.depth:
            return jnp.asarray(self.tree_keys)
        row, z = jnp.divmod(jnp.arange(entries, dtype=jnp.int32), self.frame[1, 2])
        return jnp.stack([*jnp.divmod(row, self.frame[1, 1]), z], axis=1)

    def read(self, sections: Sections, cell: Cell, outside: int) -> Int32[Array, "*cell"]:
        """Returns what some sections, one for each entry, hold in a cell."""
        slot = element(sections.slots, self.entry_of(cell))
        rows = jnp.reshape(sections.cells, (len(sections.cells), -1))
        place = jnp.maximum(slot, 0), index_in_section(cell, sections.sides)
        dense = rows.at[place].get(mode="clip", wrap_negative_indices=False).astype(jnp.int32)
        return jnp.where(self.contains(cell), jnp.where(slot < 0, ~slot, dense), outside)

    def from_corner(self, cells: Int32[Array, "*cell 3"]) -> list[Array]:
        """Takes cells of the world. Should a difference wrap, it stays beyond the bounds."""
        return [cells[..., axis] - self.corner[axis] for axis in range(3)]


def join_bits(cell: Cell, shift: int, bits: int) -> Int32[Array, "*cell"]:
    """Joins so many bits of each axis, from `shift` up, in x, y, z order."""
    x, y, z = (along >> shift & (1 << bits) - 1 for along in cell)
    return (x << bits | y) << bits | z


def index_in_section(cell: Cell, sides: Sequence[int], unit_bits: int = 0) -> Int32[Array, "*cell"]:
    """Returns the place in a section with these sides of a cell, or of the larger unit it is in."""
    x, y, z = ((along & SIDE - 1) >> unit_bits for along in cell)
    return (x * (sides[1] >> unit_bits) + y) * (sides[2] >> unit_bits) + z


def element(array: AnyArray, place: Int32[Array, "*cell"]) -> Int32[Array, "*cell"]:
    """Reads by one flat index, which makes a far quicker gather than one for each axis."""
    flat = jnp.ravel(array)
    return flat.at[place].get(mode="clip", wrap_negative_indices=False).astype(jnp.int32)
