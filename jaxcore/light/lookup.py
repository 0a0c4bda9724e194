"""Reads packed light: at many cells of a world at once, and channel by channel."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Int32, UInt16

from jaxcore.light.types import FULL_LEVEL
from jaxcore.reprs import readable
from jaxcore.sections import SIDE, Sections

Levels = TypeVar("Levels", int, np.ndarray, jax.Array)

NO_KEY = np.iinfo(np.int32).max

_SHIFTS = (0, 4, 8, 12)


@readable()
class LightGrid(NamedTuple):
    """An immutable snapshot of a world's light on the device. `World.light_grid` makes one.

    Pass it to jitted functions as an argument. Its fields are not part of the public interface.
    """

    keys: Int32[Array, "section 3"]  # in order of x, z and y, padded to a power of two with NO_KEY
    light: Sections


@jax.jit
def light_at(grid: LightGrid, cells: Int[Array, "*batch 3"]) -> UInt16[Array, "*batch"]:
    """Reads the light of single cells.

    Args:
        grid: From `World.light_grid`.
        cells: `[..., 3]` integers.

    Returns:
        `[...]` packed light; 0 where nothing is loaded.
    """
    cells = jnp.asarray(cells)
    chex.assert_axis_dimension(cells, -1, 3)
    if not jnp.issubdtype(cells.dtype, jnp.integer):
        raise TypeError(f"cells must be integers, not {cells.dtype}; floor positions first")
    keys, inner = jnp.divmod(cells.astype(jnp.int32), SIDE)
    section = _find(grid.keys, keys)
    slot = grid.light.slots[section]
    dense = grid.light.cells[(jnp.maximum(slot, 0), *jnp.moveaxis(inner, -1, 0))]
    light = jnp.where(slot < 0, (~slot).astype(jnp.uint16), dense)
    return jnp.where(jnp.all(grid.keys[section] == keys, axis=-1), light, 0)


def pack_light(red: Levels, green: Levels, blue: Levels, sky: Levels) -> Levels:
    """Joins four levels into packed light. They may be numbers, or NumPy or JAX arrays.

    Args:
        red: From 0 to 15.
        green: From 0 to 15.
        blue: From 0 to 15.
        sky: From 0 to 15.

    Returns:
        Red in bits 0-3, green in 4-7, blue in 8-11 and sky in 12-15.
    """
    for level in (red, green, blue, sky):
        if not isinstance(level, jax.Array) and np.any((level < 0) | (level > FULL_LEVEL)):
            raise ValueError(f"a level must be from 0 to {FULL_LEVEL}, not {level}")
    levels = [
        level if isinstance(level, int) else level.astype("uint16")
        for level in (red, green, blue, sky)
    ]
    red, green, blue, sky = (
        (level & FULL_LEVEL) << shift for level, shift in zip(levels, _SHIFTS, strict=True)
    )
    return red | green | blue | sky


def unpack_light(light: Levels) -> tuple[Levels, Levels, Levels, Levels]:
    """Splits packed light into its four levels.

    Args:
        light: A number, or a NumPy or JAX array.

    Returns:
        Red, green, blue and sky, each from 0 to 15.

    Examples:
        >>> vx.kernels.unpack_light(0xF29C)
        (12, 9, 2, 15)
    """
    red, green, blue, sky = (light >> shift & FULL_LEVEL for shift in _SHIFTS)
    return red, green, blue, sky


def _find(
    known: Int32[Array, "section 3"], keys: Int32[Array, "*batch 3"]
) -> Int32[Array, "*batch"]:
    """Returns the last known section that does not come after each key, by binary search."""
    x, y, z = jnp.moveaxis(keys, -1, 0)
    place = jnp.zeros_like(x)
    for bit in reversed(range((len(known) - 1).bit_length())):
        at_x, at_y, at_z = jnp.moveaxis(known[place + (1 << bit)], -1, 0)
        fits = jnp.where(at_x != x, at_x < x, jnp.where(at_z != z, at_z < z, at_y <= y))
        place += jnp.where(fits, 1 << bit, 0)
    return place
