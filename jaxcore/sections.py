"""Sections: the cubes of 32 x 32 x 32 cells in which blocks and light are kept."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt16

from jaxcore.arrays import AnyArray

SIDE, BRICK = 32, 4
SECTION_SHAPE = (SIDE, SIDE, SIDE)

UNLOADED = 0xFFFF
"""The id of a cell that is not loaded. Block ids stay below it."""

COORDINATE_LIMIT = 10**9
"""How far from 0 a cell or a ray's origin may lie, so that their differences fit an int32."""

BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))


class Sections(NamedTuple):
    """A list of sections of 16-bit values, in which a uniform section takes four bytes.

    Attributes:
        slots: Per section, its place in `cells`, or `~value` if all its cells hold that value.
        cells: Dense sections, indexed `[slot, x, y, z]`. It has at least one slot. A slot that no
            section names holds arbitrary values. They are 32 cells long on each axis, except in a
            grid from `make_grid` that is itself shorter.
    """

    slots: Int32[AnyArray, " section"]
    cells: UInt16[AnyArray, "slot x y z"]

    @property
    def sides(self) -> tuple[int, ...]:
        """How many cells of a section are kept along each axis."""
        return self.cells.shape[-3:]

    @property
    def rows(self) -> int:
        """How many rows along z those make."""
        return self.cells.shape[-3] * self.cells.shape[-2]

    @property
    def page_bricks(self) -> int:
        """How many bricks of 4 x 4 x 4 cells those make."""
        return math.prod(self.sides) // BRICK**3


def lengthened(sections: Sections) -> Sections:
    """Returns whole sections, in which the cells that were not kept are unloaded."""
    margins = [(0, 0)] + [(0, SIDE - side) for side in sections.sides]
    return sections._replace(cells=jnp.pad(sections.cells, margins, constant_values=UNLOADED))


def split_point(
    point: Float[AnyArray, "*batch 3"], origin_cell: Int32[AnyArray, "*batch 3"]
) -> tuple[Int32[Array, "*batch 3"], Float[Array, "*batch 3"], Bool[Array, "*batch"]]:
    """Returns a point's cell, its place from 0 to 1 in that, and whether it is within the limit."""
    furthest = jnp.maximum(jnp.abs(point), jnp.abs(point + origin_cell.astype(jnp.float32)))
    is_valid = jnp.all(furthest <= COORDINATE_LIMIT, axis=-1)
    point = jnp.where(is_valid[..., None], point, 0)
    whole = jnp.floor(point)
    return whole.astype(jnp.int32) + origin_cell, jnp.minimum(point - whole, BELOW_ONE), is_valid


def expand(sections: Sections) -> UInt16[Array, "*section x y z"]:
    """Returns every cell of every section."""
    slots = jnp.asarray(sections.slots)
    dense = jnp.asarray(sections.cells)[jnp.maximum(slots, 0)]
    slots = slots[..., None, None, None]
    return jnp.where(slots < 0, (~slots).astype(jnp.uint16), dense)


def section_at(sections: Sections, slot: Int32[Array, ""]) -> UInt16[Array, "32 32 32"]:
    """Returns the cells that one slot stands for, and reads none if they are uniform."""
    uniform = functools.partial(jnp.full, SECTION_SHAPE, ~slot, jnp.uint16)
    return jax.lax.cond(slot < 0, uniform, lambda: sections.cells[slot])
