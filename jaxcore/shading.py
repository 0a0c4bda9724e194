"""Turns what a ray meets, and the light there, into a colour.

Colours are linear unless they are called sRGB. `native/src/camera/shading.h` is the twin.
"""

import enum
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import namespace_of
from jaxcore.light.packing import unpack_light
from jaxcore.light.types import FULL_LEVEL

Values = TypeVar("Values", np.ndarray, jax.Array)

TO_SUN = np.array([-0.75, 0.6, 0.28], np.float32)
CUT_FACE_LIGHT = 0xB000  # for faces towards unloaded space, which hold no light
BRIGHTNESS = (np.arange(FULL_LEVEL + 1, dtype=np.float32) / FULL_LEVEL) ** np.float32(2.4)
"""The share of full light that each level gives."""

GLOW_SHIFT = 24

_SUNLIGHT, _SKYLIGHT = np.array([[[0.8, 0.68, 0.5]], [[0.4, 0.47, 0.62]]], np.float32)
_ZENITH, _HORIZON = np.array([[0.42, 0.58, 0.86], [0.1, 0.14, 0.26]], np.float32)
_TO_BRIGHTEST_SKY = np.array([0.06, 0.2, -0.06], np.float32)
_LAMP_STRENGTH, _DARKEST = 2.2, 0.012
_INNER_LIGHT = 0.2  # where a ray begins inside a block
_GAMMA = 2.2
_WATER_CLARITY = 5.0  # blocks, over which what lies behind fades by a factor of e
_DIVERS_CLARITY = 40.0  # the same from within
_WATER_SHOWING, _GLASS_SHOWING = 0.7, 0.6  # the share of what lies right behind


class LookFlag(enum.IntEnum):
    """The flags of a *look*, which says how a block is drawn.

    Below them it has the level of the block's glow, and in its three lowest bytes the sRGB colour.
    """

    CLEAR_FLUID = 1 << 28
    GLASS = 1 << 29
    KEEPS_LIGHT_OUT = 1 << 30


def pack_colours(srgb_bytes: Values) -> Values:
    """Returns the looks of `[..., 3]` plain colours."""
    parts = srgb_bytes.astype(np.int32)
    return parts[..., 0] | parts[..., 1] << 8 | parts[..., 2] << 16


def is_clear(looks: AnyArray) -> AnyArray:
    return looks & (LookFlag.CLEAR_FLUID.value | LookFlag.GLASS.value) != 0


def to_linear(srgb_bytes: Values) -> Values:
    return (srgb_bytes.astype(np.float32) / 255) ** np.float32(_GAMMA)


def to_srgb(colours: Values) -> Values:
    """Returns red, green and blue from 0 to 1."""
    xp = namespace_of(colours)
    softened = colours / xp.sqrt(1 + 0.6 * colours**2)  # so that lamps do not burn out
    return xp.minimum(softened, 1) ** np.float32(1 / _GAMMA)


def to_pixels(colours: Values) -> Values:
    return (to_srgb(colours) * 255 + 0.5).astype(np.uint8)


def brightness_of(light: Array) -> Float[Array, "*batch 4"]:
    """Turns packed light into shares of full red, green, blue and sky."""
    return jnp.asarray(BRIGHTNESS)[jnp.stack(unpack_light(light), axis=-1)]


def backdrop(directions: Values, daylight: AnyArray | float) -> Values:
    """Returns the colour of the sky."""
    xp = namespace_of(directions)
    height = xp.clip(1 + 1.2 * directions[..., 1], 0, 1)
    channels = [low + height * (high - low) for low, high in zip(_HORIZON, _ZENITH, strict=True)]
    return xp.stack(channels, axis=-1) * (0.02 + 0.98 * daylight**2)


def shade(
    looks: Int32[Array, " ray"],
    normals: Float[AnyArray, "ray 3"],
    brightness: Float[Array, "ray 4"],
    is_sunlit: Bool[AnyArray, " ray"],
    daylight: AnyArray,
) -> Float[Array, "ray 3"]:
    """Returns the colour that each of a flat batch of faces shows.

    Args:
        looks: Of their blocks.
        normals: Zero where a ray begins inside a block.
        brightness: In front of them, as from `brightness_of`.
        is_sunlit: Whether nothing stands between them and the sun.
        daylight: From 0 at night to 1 at noon.
    """
    sun = jnp.where(is_sunlit[:, None], jnp.maximum(_facing(normals, TO_SUN), 0), 0)
    dome = 0.8 + _facing(normals, _TO_BRIGHTEST_SKY)
    glow = ((looks[:, None] >> GLOW_SHIFT & FULL_LEVEL).astype(jnp.float32) / FULL_LEVEL) ** 2
    light = daylight * brightness[:, 3:] * (dome * _SKYLIGHT + sun * _SUNLIGHT)
    light += _LAMP_STRENGTH * dome * brightness[:, :3] + (_DARKEST + 1.5 * glow)
    light = jnp.where(jnp.any(normals != 0, axis=1, keepdims=True), light, _INNER_LIGHT)
    return to_linear(jnp.stack([looks >> shift & 255 for shift in (0, 8, 16)], axis=1)) * light


def speckle(cells: Int32[AnyArray, "ray 3"]) -> Float[AnyArray, " ray"]:
    """Returns a slightly different brightness for each cell, so that blocks stand apart."""
    x, y, z = cells.astype(np.uint32).T
    mixed = x * np.uint32(73856093) ^ y * np.uint32(19349663) ^ z * np.uint32(83492791)
    return 0.88 + (mixed * np.uint32(2654435761) >> 24).astype(np.float32) * (0.24 / 255)


def showing_through(looks: AnyArray, is_inside: AnyArray, thickness: Array) -> Array:
    """Returns the share of a clear block's colour that is what lies so far behind its face."""
    clarity = jnp.where(is_inside, np.float32(_DIVERS_CLARITY), _WATER_CLARITY)
    in_water = _WATER_SHOWING * jnp.exp(-thickness / clarity)
    return jnp.where(looks & LookFlag.GLASS.value != 0, _GLASS_SHOWING, in_water)


def _facing(normals: AnyArray, direction: np.ndarray) -> AnyArray:
    x, y, z = (normals[:, axis, None] * direction[axis] for axis in range(3))
    return x + y + z
