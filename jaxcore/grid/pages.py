"""Builds the pages by which rays leap over empty space. `native/src/grid` has the twins.

Vocabulary:
    candidate: A cell that the march must look up, because it may stop a ray or is unloaded. Beyond
        the bounds there need be none.
    layer: A set of candidates. Layer 0 has the blocks that stop rays by default. Layer 1 has
        every block and fluid.
    brick: 4 x 4 x 4 cells. A *page* is the 8 x 8 x 8 bricks of a section, in x, y, z order, or as
        many of them as a short section has.
    octet: 2 x 2 x 2 cells.
    octant: The signs of a ray's direction: 4 if it falls in x, plus 2 if in y, plus 1 if in z.
    group: 8 x 8 x 8 sections, counted from the map's corner.
    reach: One byte for the box without candidates that stretches from a brick, or from a section,
        into an octant. Bit 7 is set if there is such a box. Bits 0-2 are its size in x and z, and
        bits 3-5 its size in y, both less one, in bricks or sections.

A brick is 16 bytes. The first eight are its octets in x, y, z order, each with a bit per candidate
in the same order. The others are its reach into each octant. A brick's reach holds only within its
section, and a section's within its group, so an edit changes nothing beyond those.
"""

import enum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt8, UInt16

from jaxcore.arrays import AnyArray
from jaxcore.batching import map_in_turn
from jaxcore.kernel import Kernel
from jaxcore.sections import BRICK, SIDE, Sections, lengthened

LAYERS, OCTANTS = 2, 8
IN_BOTH_LAYERS = 3
REACH_IS_EMPTY = 0x80
UNITS = 8  # along each side of a page or of a group, and so the longest reach
PAGE_SHAPE = (UNITS**3, 16)


class PageKind(enum.IntEnum):
    """What a page turned out to be. Only a mixed one need be kept."""

    CLEAR = 0
    SOLID = 1
    MIXED = 2
    SAME_AS_LOWER = 3


class Pages(NamedTuple):
    pages: UInt8[AnyArray, "section 2 brick 16"]  # one for each layer
    kinds: Int32[AnyArray, "section 2"]  # each page's `PageKind`


@jax.jit
def portable_pages(
    sections: Sections, insides: Int32[Array, "section 2 3"], candidates: UInt8[Array, " state"]
) -> Pages:
    """Builds the page of each dense section in each layer.

    Args:
        sections: None of them is uniform.
        insides: The part of each that lies within the world's bounds.
        candidates: As in `BlockTable`. An id beyond it is a candidate in both layers.
    """

    def octets_of(section: tuple[AnyArray, Array]) -> Array:
        return _octets(cells[section[0]], section[1], candidates)

    cells = lengthened(sections).cells
    octets = map_in_turn(octets_of, (sections.slots, insides))
    empty = jnp.max(octets, axis=-1) == 0
    reaches = _portable_reaches(empty.reshape(-1, UNITS, UNITS, UNITS)).reshape(octets.shape)
    kinds = jnp.select(
        [jnp.all(empty, axis=2), jnp.all(octets == 0xFF, axis=(2, 3))],
        [np.int32(PageKind.CLEAR), np.int32(PageKind.SOLID)],
        np.int32(PageKind.MIXED),
    )
    is_same = jnp.all(octets[:, 0] == octets[:, 1], axis=(1, 2))
    kinds = kinds.at[:, 1].set(jnp.where(is_same, np.int32(PageKind.SAME_AS_LOWER), kinds[:, 1]))
    whole = jnp.concatenate([octets, reaches], axis=-1).reshape(-1, LAYERS, *[UNITS] * 3, 16)
    x, y, z = (side // BRICK for side in sections.sides)
    return Pages(pages=whole[:, :, :x, :y, :z].reshape(-1, LAYERS, x * y * z, 16), kinds=kinds)


def _octets(
    ids: UInt16[AnyArray, "32 32 32"], inside: Int32[Array, "2 3"], candidates: Array
) -> UInt8[Array, "2 512 8"]:
    bits = candidates.at[ids.astype(jnp.int32)].get(mode="fill", fill_value=IN_BOTH_LAYERS)
    for axis in range(3):
        along = jax.lax.broadcasted_iota(jnp.int32, ids.shape, axis)
        bits = jnp.where((inside[0, axis] <= along) & (along < inside[1, axis]), bits, 0)
    x = jnp.stack([bits & 1, bits >> 1])
    y = x[:, 0::2] | x[:, 1::2] << 4
    z = y[:, :, 0::2] | y[:, :, 1::2] << 2
    octets = (z[..., 0::2] | z[..., 1::2] << 1).reshape(LAYERS, *(SIDE // 4, 2) * 3)
    return octets.transpose(0, 1, 3, 5, 2, 4, 6).reshape(LAYERS, UNITS**3, -1)


@jax.jit
def _portable_reaches(empty: Array) -> Array:
    """Returns the reach of each unit of some pages or groups into each octant."""
    falling = [[axis for axis in range(3) if octant & 4 >> axis] for octant in range(OCTANTS)]
    cubes = jnp.moveaxis(empty, 0, -1)  # so that every step runs over long rows
    best = _best_boxes(jnp.stack([jnp.flip(cubes, axes) for axes in falling], axis=3))
    reaches = [jnp.flip(best[:, :, :, octant], axes) for octant, axes in enumerate(falling)]
    return jnp.moveaxis(jnp.stack(reaches, axis=-1), 3, 0)


def _best_boxes(empty: Bool[Array, "8 8 8 *cube"]) -> UInt8[Array, "8 8 8 *cube"]:
    """Returns the reach towards higher x, y and z: of the empty boxes, the one of longest chord."""

    def beyond(heights: Array, axis: int) -> Array:
        shift = [(-1, 1, 0) if other == axis else (0, 0, 0) for other in range(heights.ndim)]
        return jax.lax.pad(heights, np.uint8(UNITS), shift)  # no leap goes beyond the cube

    def widen(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        heights, best = state
        across, upright = (number + 1).astype(jnp.float32), heights.astype(jnp.float32)
        # The mean chord of a box is proportional to its volume over its surface. Half a unit keeps
        # a whole quotient from being rounded down.
        chord = ((64 * across * upright + 0.5) / (2 * upright + across)).astype(jnp.int32)
        best = jnp.maximum(best, chord << 8 | (heights.astype(jnp.int32) - 1 & 7) << 3 | number)
        heights = jnp.minimum(heights, beyond(heights, 0))
        return jnp.minimum(heights, beyond(heights, 2)), best

    def rise(_: Array, heights: Array) -> Array:
        return jnp.minimum(heights, beyond(heights, 1) + 1)

    heights = jax.lax.fori_loop(1, UNITS, rise, empty.astype(jnp.uint8) * UNITS)
    first = heights, jnp.zeros(empty.shape, jnp.int32)
    best = jax.lax.fori_loop(np.int32(0), np.int32(UNITS), widen, first)[1]
    return jnp.where(empty, best.astype(jnp.uint8) | REACH_IS_EMPTY, 0)


BUILD_PAGES = Kernel("build_pages", portable_pages, Pages)
FIND_REACHES = Kernel("find_reaches", _portable_reaches)
