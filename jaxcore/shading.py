"""Turns hits and light into colours, for cameras and for the host's pictures alike.

Colours are linear unless they are called sRGB. Each function takes NumPy's arrays and JAX's.
"""

from typing import TypeVar

import jax
import numpy as np

from jaxcore.arrays import AnyArray
from jaxcore.batching import namespace_of
from jaxcore.light.packing import unpack_light
from jaxcore.light.types import FULL_LEVEL
from jaxcore.rays.types import Hits

Values = TypeVar("Values", np.ndarray, jax.Array)

TO_SUN = np.array([-0.75, 0.6, 0.28], np.float32)
CUT_FACE_LIGHT = 0xB000  # for faces towards unloaded space, which hold no light

_SUNLIGHT, _SKYLIGHT = np.array([[[0.8, 0.68, 0.5]], [[0.4, 0.47, 0.62]]], np.float32)
_ZENITH, _HORIZON = np.array([[0.42, 0.58, 0.86], [0.1, 0.14, 0.26]], np.float32)
_TO_BRIGHTEST_SKY = np.array([0.06, 0.2, -0.06], np.float32)
_LAMP_STRENGTH, _DARKEST = 2.2, 0.012
_INNER_LIGHT = 0.2  # where a ray begins inside a block
_GAMMA = 2.2


def to_linear(srgb_bytes: Values) -> Values:
    return (srgb_bytes.astype(np.float32) / 255) ** np.float32(_GAMMA)


def to_srgb(colours: Values) -> Values:
    """Returns red, green and blue from 0 to 1."""
    xp = namespace_of(colours)
    softened = colours / xp.sqrt(1 + 0.6 * colours**2)  # so that lamps do not burn out
    return xp.minimum(softened, 1) ** np.float32(1 / _GAMMA)


def to_pixels(colours: np.ndarray) -> np.ndarray:
    return (to_srgb(colours) * 255 + 0.5).astype(np.uint8)


def brightness_of(light: Values) -> Values:
    """Turns packed light into `[..., 4]` shares of full red, green, blue and sky."""
    levels = namespace_of(light).stack(unpack_light(light), axis=-1).astype(np.float32)
    return (levels / FULL_LEVEL) ** np.float32(2.4)


def backdrop(directions: Values, daylight: AnyArray | float) -> Values:
    """Returns the colour of the sky."""
    xp = namespace_of(directions)
    height = xp.clip(1 + 1.2 * directions[..., 1], 0, 1)
    channels = [low + height * (high - low) for low, high in zip(_HORIZON, _ZENITH, strict=True)]
    return xp.stack(channels, axis=-1) * (0.02 + 0.98 * daylight**2)


def shade(
    hits: Hits,
    colours: Values,
    emission: Values,
    brightness: Values,
    is_sunlit: AnyArray,
    daylight: AnyArray | float,
) -> Values:
    """Returns the colour that each of a flat batch of hits shows.

    Args:
        hits: Their faces and cells.
        colours: Of their blocks.
        emission: The packed light that those give.
        brightness: In front of them, as from `brightness_of`.
        is_sunlit: Whether nothing stands between them and the sun.
        daylight: From 0 at night to 1 at noon.
    """
    xp = namespace_of(colours)
    sun = xp.where(is_sunlit[:, None], xp.maximum(_facing(hits.normal, TO_SUN), 0), 0)
    dome = 0.8 + _facing(hits.normal, _TO_BRIGHTEST_SKY)
    red, green, blue, _ = unpack_light(emission)
    glow = (xp.maximum(xp.maximum(red, green), blue)[:, None].astype(np.float32) / FULL_LEVEL) ** 2
    light = daylight * brightness[:, 3:] * (dome * _SKYLIGHT + sun * _SUNLIGHT)
    light += _LAMP_STRENGTH * dome * brightness[:, :3] + (_DARKEST + 1.5 * glow)
    light = xp.where(xp.any(hits.normal != 0, axis=1, keepdims=True), light, _INNER_LIGHT)
    return colours * _speckle(hits.cell) * light


def _facing(normals: AnyArray, direction: np.ndarray) -> AnyArray:
    x, y, z = (normals[:, axis, None] * direction[axis] for axis in range(3))
    return x + y + z


def _speckle(cells: AnyArray) -> AnyArray:
    """Returns a slightly different brightness for each cell, so that blocks stand apart."""
    x, y, z = cells.astype(np.uint32).T
    mixed = x * np.uint32(73856093) ^ y * np.uint32(19349663) ^ z * np.uint32(83492791)
    return (0.88 + (mixed * np.uint32(2654435761) >> 24).astype(np.float32) * (0.24 / 255))[:, None]
