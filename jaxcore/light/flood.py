"""Floods bit planes level by level from 15 down, in a fixed number of steps.

Histories of planes lie one after another in one array, and are written in place. That also keeps
XLA from fusing a plane's computation into each of its many readers.
"""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32, UInt32

from jaxcore.light.planes import LAYER, Neighbours, Packed, Plane, beyond_face, plane_of, union
from jaxcore.light.types import FULL_LEVEL
from jaxcore.sections import SIDE

Digits = Sequence[Plane]  # of each cell's level in one channel, the lowest first
History = UInt32[Array, "rows 32"]

_CHANNELS, _SKY = 4, 3


class Medium(NamedTuple):
    """What light spreads through.

    Attributes:
        leave: By each cost that light can pay, the cells that charge it for leaving.
        enter: The same for entering.
        open_faces: For each side, the cells whose face there is not sealed. None if all are open.
    """

    leave: Mapping[int, Plane]
    enter: Mapping[int, Plane]
    neighbours: Neighbours
    open_faces: Sequence[Plane] | None


def flood(medium: Medium, light: Packed, sunlit: Plane | None = None) -> Packed:
    """Floods one channel after another, in place. `sunlit` cells replace the seeds of the sky."""

    def flood_channel(channel: Array, state: tuple[Packed, History]) -> tuple[Packed, History]:
        light, reached = state
        seeds = [plane_of(light, 4 * channel + digit) for digit in range(4)]
        if sunlit is not None:
            seeds = [jnp.where(channel == _SKY, sunlit, digit) for digit in seeds]
        reached = _flood_levels(medium, seeds, reached)
        levels = jnp.split(reached.reshape(-1, 1, LAYER), FULL_LEVEL)
        for digit in range(4):
            # Counting up to a level flips a digit at every multiple of that digit's worth.
            plane = functools.reduce(operator.xor, levels[2**digit - 1 :: 2**digit])
            light = jax.lax.dynamic_update_slice_in_dim(light, plane, 4 * channel + digit, 1)
        return light, reached

    reached = jnp.zeros((FULL_LEVEL * len(light) * SIDE, SIDE), jnp.uint32)
    return jax.lax.fori_loop(0, _CHANNELS, flood_channel, (light, reached))[0]


def _flood_levels(medium: Medium, seeds: Digits, reached: History) -> History:
    """Fills `reached` with the cells that are at each level or above, from level 1 up."""
    nothing, rows = jnp.zeros_like(seeds[0]), len(seeds[0])
    turns = max(medium.enter, default=0) + 1  # for which an offer is remembered

    def read(history: History, place: Any) -> Plane:
        return jax.lax.dynamic_slice_in_dim(history, place * rows, rows)

    def write(history: History, place: Any, plane: Plane) -> History:
        return jax.lax.dynamic_update_slice_in_dim(history, plane, place * rows, 0)

    def settle(step: Array, front: tuple[History, History, Plane]) -> Any:
        """Settles the cells of one level of the flood.

        `leaving` are the cells that offer this level or more to their neighbours.
        """
        (reached, offered, leaving), level = front, FULL_LEVEL - jnp.int32(step)
        offered = write(offered, level % turns, _spread(medium, leaving))
        entering = (read(offered, (level + cost) % turns) & at for cost, at in medium.enter.items())
        reached = write(reached, level - 1, union([_at_least(seeds, level), *entering]))
        paying = (
            jnp.where(level - 1 + cost <= FULL_LEVEL, read(reached, level - 2 + cost) & at, 0)
            for cost, at in medium.leave.items()
        )
        return reached, offered, union([nothing, *paying])

    first = reached, jnp.tile(nothing, (turns, 1)), nothing
    return jax.lax.fori_loop(0, FULL_LEVEL, settle, first)[0]


def _spread(medium: Medium, leaving: Plane) -> Plane:
    arriving = [beyond_face(leaving, face, medium.neighbours) for face in range(6)]
    return union(map(operator.and_, arriving, medium.open_faces) if medium.open_faces else arriving)


def _at_least(digits: Digits, level: Int32[Array, ""]) -> Plane:
    enough = ~jnp.zeros_like(digits[0])
    for place, plane in enumerate(digits):
        may_lack = ((level >> place & 1) - 1).astype(jnp.uint32)
        enough = (plane & enough) | (may_lack & (plane | enough))
    return enough
