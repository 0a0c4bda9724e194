"""Generates a landscape with hills, lakes, caves, trees and coloured lamps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import Opacity
from pipelines.voxels.block import Block
from pipelines.world.world import World

Ids = NDArray[np.uint16]

_LAMPS = {
    "amber_lamp": (15, 10, 3),
    "ruby_lamp": (15, 2, 4),
    "jade_lamp": (2, 15, 7),
    "azure_lamp": (2, 8, 15),
    "violet_lamp": (12, 3, 15),
}
BLOCKS = (
    Block("air", Opacity.TRANSPARENT),
    *map(Block, ("stone", "dirt", "grass", "sand", "snow", "log")),
    Block("leaves", Opacity.CUTOUT),
    Block("water", Opacity.TRANSPARENT, fluid="water", empty=True),
    *(Block(name, Opacity.TRANSPARENT, light) for name, light in _LAMPS.items()),
)
AIR, STONE, DIRT, GRASS, SAND, SNOW, LOG, LEAVES, WATER, FIRST_LAMP = range(10)

_LONGEST_SIDE = 4096
# As shares of the world's height.
_SEA_LEVEL, _SNOW_LINE = 0.41, 0.72


def generate_world(size: tuple[int, int, int] = (256, 128, 256), seed: int = 0) -> World:
    """Generates a landscape with hills, lakes, caves, trees and coloured lamps.

    Args:
        size: Its cells along x, y and z.
        seed: The same seed gives the same landscape.

    Returns:
        The world, under Hytale's light rules and not yet lit.

    Examples:
        >>> vx.generate_world((32, 32, 32)).bounds.high
        (32, 32, 32)
    """
    sides = np.asarray(size)
    is_whole = sides.shape == (3,) and sides.dtype.kind in "iu"
    if not is_whole or sides.min() < 1 or sides.max() > _LONGEST_SIDE:
        raise ValueError(f"size must be three whole numbers of 1 to {_LONGEST_SIDE}, not {size!r}")
    return World.from_array(generate(size, seed), BLOCKS)


def generate(size: tuple[int, int, int] = (256, 128, 256), seed: int = 0) -> Ids:
    """Returns `[x, y, z]` ids into `BLOCKS`."""
    random = np.random.default_rng(seed)
    width, height, length = size
    hills = sum(_noise(random, (width, length), span) * span / 96 for span in (72, 32, 12))
    ground = np.clip(0.47 + 0.26 * hills + 0.2 * np.maximum(hills, 0) ** 2, 0.2, 0.9) * height
    ids = _lay_ground(ground.astype(np.int16), height)
    _carve_caves(random, ids, ground.astype(np.int16))
    _plant_trees(random, ids)
    _place_lamps(random, ids)
    return ids


def _noise(random: np.random.Generator, shape: tuple[int, ...], span: int) -> NDArray[np.float32]:
    """Returns values from -1 to 1 that change smoothly over about `span` cells."""
    values = random.uniform(-1, 1, [size // span + 2 for size in shape]).astype(np.float32)
    for size in shape:
        knot, rest = np.divmod(np.arange(size), span)
        ease = (1 - np.cos(np.pi * rest / span, dtype=np.float32)) / 2
        values = np.moveaxis(values, 0, -1)
        values = values[..., knot] * (1 - ease) + values[..., knot + 1] * ease
    return values


def _lay_ground(ground: NDArray[np.int16], height: int) -> Ids:
    ground, y = ground[:, None, :], np.arange(height, dtype=np.int16)[:, None]
    sea = int(_SEA_LEVEL * height)
    cover = np.select([ground <= sea + 1, ground > _SNOW_LINE * height], [SAND, SNOW], GRASS)
    layers = [y < ground - 3, y < ground, y == ground, y <= sea]
    fills: list[Any] = [
        np.uint16(STONE),
        np.uint16(DIRT),
        cover.astype(np.uint16),
        np.uint16(WATER),
    ]
    return np.ascontiguousarray(np.select(layers, fills, np.uint16(AIR)))


def _carve_caves(random: np.random.Generator, ids: Ids, ground: NDArray[np.int16]) -> None:
    """Tunnels run where two noises are both near zero, and halls open where one is high."""
    first, second = (_noise(random, ids.shape, span) for span in (26, 21))
    hollow = (first**2 + second**2 < 0.03) | (first > 0.5)
    y = np.arange(ids.shape[1], dtype=np.int16)[:, None]
    under_water = ground <= _SEA_LEVEL * ids.shape[1] + 2
    roof = np.where(under_water, ground - 5, ground)[:, None, :]
    ids[hollow & (y > 2) & (y <= roof)] = AIR


def _pick(random: np.random.Generator, places: NDArray[np.bool_], one_in: int) -> NDArray[np.intp]:
    found = np.flatnonzero(places)
    chosen = random.choice(found, len(found) // one_in, replace=False)
    return np.stack(np.unravel_index(chosen, places.shape), axis=1)


def _plant_trees(random: np.random.Generator, ids: Ids) -> None:
    reach = np.arange(-3, 4) ** 2
    crown = reach[:, None, None] + 1.4 * reach[:, None] + reach <= 10
    for x, y, z in _pick(random, ids == GRASS, 170):
        top = y + random.integers(5, 9)
        space = ids[max(x - 3, 0) : x + 4, top - 3 : top + 4, max(z - 3, 0) : z + 4]
        if space.shape == crown.shape:
            space[crown & (space == AIR)] = LEAVES
            ids[x, y + 1 : top, z] = LOG


def _place_lamps(random: np.random.Generator, ids: Ids) -> None:
    floors = np.where(ids[:, 1:] == AIR, ids[:, :-1], AIR)
    in_caves = _pick(random, floors == STONE, 45)
    in_the_open = _pick(random, (floors == GRASS) | (floors == SAND) | (floors == SNOW), 420)
    x, y, z = np.concatenate([in_caves, in_the_open]).T
    ids[x, y + 1, z] = FIRST_LAMP + random.integers(len(_LAMPS), size=len(x))
