"""Bit planes: sections as one bit per cell, with the 32 cells along z in one uint32."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt16, UInt32

from jaxcore.sections import SIDE

Plane = UInt32[Array, "*channel section 32 32"]
Digits = UInt32[Array, "4 4 section 32 32"]  # light as [binary digit, channel, section, x, y]

_PLACES = np.arange(SIDE, dtype=np.uint32)


def to_plane(cells: Bool[Array, "*batch 32"]) -> UInt32[Array, "*batch"]:
    bits = (np.uint32(1) << _PLACES).reshape((1,) * (cells.ndim - 1) + (SIDE,))
    return jnp.sum(jnp.where(cells, bits, 0), axis=-1, dtype=jnp.uint32)


def to_digits(light: UInt16[Array, "section 32 32 32"]) -> Digits:
    planes = [[to_plane(light >> 4 * c + d & 1 == 1) for c in range(4)] for d in range(4)]
    return jnp.asarray(planes)


def from_digits(digits: Digits) -> UInt16[Array, "section 32 32 32"]:
    light = jnp.zeros((*digits.shape[2:], SIDE), jnp.uint32)
    for digit, channel in np.ndindex(4, 4):
        bits = digits[digit, channel, ..., None] >> _PLACES[None, None, None] & 1
        light |= bits << 4 * channel + digit
    return light.astype(jnp.uint16)


def digit_masks(level: Int32[Array, ""]) -> UInt32[Array, "4"]:
    """Returns a full row for each binary digit that is set in `level`, and otherwise 0."""
    return -(level >> np.arange(4, dtype=np.int32) & 1).astype(jnp.uint32)


def at_least(digits: Digits, level: Int32[Array, ""]) -> Plane:
    """Returns, for each channel, the cells that hold `level` or more."""
    enough = ~jnp.zeros_like(digits[0])
    for plane, needed in zip(digits, digit_masks(level), strict=True):
        enough = (plane & enough) | (~needed & (plane | enough))
    return enough


def beyond_face(plane: Plane, face: int, neighbours: Int32[Array, " section"] | None) -> Plane:
    """Returns for every cell the bit of the cell next to it on the side `face`.

    Args:
        plane: The bits.
        face: 0 to 5 for -x, +x, -y, +y, -z, +z.
        neighbours: Each section's neighbour on that side, or -1. None shuts all borders.
    """
    axis, upward = divmod(face, 2)

    def from_neighbours(part: Plane) -> Plane:
        if neighbours is None:
            return jnp.zeros_like(part)
        present = (neighbours >= 0).reshape((1,) * (part.ndim - 3) + (-1, 1, 1))
        return jnp.where(present, part[..., jnp.maximum(neighbours, 0), :, :], 0)

    if axis == 2:
        other = from_neighbours(plane)
        return plane >> 1 | other << SIDE - 1 if upward else plane << 1 | other >> SIDE - 1
    along = axis - 2
    if upward:
        first, rest = jnp.split(plane, [1], along)
        return jnp.concatenate([rest, from_neighbours(first)], along)
    rest, last = jnp.split(plane, [SIDE - 1], along)
    return jnp.concatenate([from_neighbours(last), rest], along)
