"""Packs the four channels of light into 16 bits, and parts them again."""

from __future__ import annotations

from typing import TypeVar

import jax
import numpy as np

from jaxcore.light.types import FULL_LEVEL

Levels = TypeVar("Levels", int, np.ndarray, jax.Array)

_SHIFTS = (0, 4, 8, 12)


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
