"""Sections: the cubes of 32 x 32 x 32 cells in which blocks and light are kept."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int32, UInt16

SIDE = 32
SECTION_SHAPE = (SIDE, SIDE, SIDE)

UNLOADED = 0xFFFF
"""The id of a cell that is not loaded. Block ids stay below it."""

COORDINATE_LIMIT = 10**9
"""How far from 0 a cell or a ray's origin may lie, so that their differences fit an int32."""


class Sections(NamedTuple):
    """A list of sections of 16-bit values, in which a uniform section takes four bytes.

    Attributes:
        slots: Per section, its place in `cells`, or `~value` if all its cells hold that value.
        cells: Dense sections, indexed `[slot, x, y, z]`. It has at least one slot. A slot that no
            section names holds arbitrary values.
    """

    slots: Int32[Array, " section"]
    cells: UInt16[Array, "slot 32 32 32"]


def expand(sections: Sections) -> UInt16[Array, "*section x y z"]:
    """Returns every cell of every section."""
    slots = jnp.asarray(sections.slots)
    dense = jnp.asarray(sections.cells)[jnp.maximum(slots, 0)]
    slots = slots[..., None, None, None]
    return jnp.where(slots < 0, (~slots).astype(jnp.uint16), dense)


def compact(cells: UInt16[Array, "section 32 32 32"]) -> Sections:
    """Returns `cells` as sections, with the uniform ones marked so."""
    first = cells[:, 0, 0, 0]
    uniform = jnp.all(cells == first[:, None, None, None], axis=(1, 2, 3))
    places = jnp.arange(len(cells), dtype=jnp.int32)
    return Sections(jnp.where(uniform, ~first.astype(jnp.int32), places), cells)
