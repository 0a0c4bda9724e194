"""The peer for light: a compiled queue flood on one thread, as voxel engines commonly have it."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from jaxcore.light.types import FULL_SKY, SKY_SHIFT
from pipelines import HYTALE_RULES, Block, Opacity

Array = NDArray[Any]


def queue_flood(ids: NDArray[np.uint16], blocks: Sequence[Block]) -> NDArray[np.uint16]:
    """Returns seamless light under Hytale's rules."""
    opacity = np.array([block.opacity for block in blocks])
    emission = (np.array([block.light for block in blocks]) @ (1, 16, 256)).astype(np.uint16)
    leave, enter = (np.array(costs)[opacity] for costs in (HYTALE_RULES.leave, HYTALE_RULES.enter))

    light = np.empty(ids.shape, np.uint16)
    heights = np.zeros(ids.shape[::2], np.int32)
    queue = np.empty(1 << ids.size.bit_length(), np.uint32)
    lamps = queue[
        : _seed(ids, emission, opacity != Opacity.TRANSPARENT, light, heights, queue)
    ].copy()
    for shift in range(0, SKY_SHIFT, 4):
        queue[: len(lamps)] = lamps
        _spread(ids, leave, enter, light, shift, queue, len(lamps))
    _spread(ids, leave, enter, light, SKY_SHIFT, queue, _queue_sky(heights, ids.shape[1], queue))
    return light


@numba.njit
def _seed(
    ids: Array, emission: Array, shades: Array, light: Array, heights: Array, queue: Array
) -> int:
    """Sets the starting light and the heights, queues the lamps and returns their number."""
    width, height, length = ids.shape
    count = 0
    for x in range(width):
        for y in range(height):
            for z in range(length):
                glow = light[x, y, z] = emission[ids[x, y, z]]
                if shades[ids[x, y, z]]:
                    heights[x, z] = y
                if glow:
                    queue[count] = (x * height + y) * length + z
                    count += 1
        for y in range(height):
            for z in range(length):
                light[x, y, z] |= FULL_SKY if y >= heights[x, z] else 0
    return count


@numba.njit
def _queue_sky(heights: Array, height: int, queue: Array) -> int:
    """Queues only the sunlit cells that have a shaded neighbour, and returns their number."""
    width, length = heights.shape
    count = 0
    for x in range(width):
        for z in range(length):
            end = heights[x, z] + 1
            for near_x, near_z in ((x - 1, z), (x + 1, z), (x, z - 1), (x, z + 1)):
                if 0 <= near_x < width and 0 <= near_z < length:
                    end = max(end, heights[near_x, near_z])
            for y in range(heights[x, z], end):
                queue[count] = (x * height + y) * length + z
                count += 1
    return count


@numba.njit
def _spread(
    ids: Array, leave: Array, enter: Array, light: Array, shift: int, queue: Array, end: int
) -> None:
    """Floods one channel from the queued cells. The queue is a ring."""
    width, height, length = ids.shape
    blocks, levels, wrap = ids.ravel(), light.ravel(), len(queue) - 1
    start = 0
    while start < end:
        cell = queue[start & wrap]
        start += 1
        offer = (levels[cell] >> shift & 15) - leave[blocks[cell]]
        if offer <= 0:
            continue
        x, rest = divmod(cell, np.uint32(height * length))
        y, z = divmod(np.uint32(rest), np.uint32(length))
        for place, size, stride in (
            (x, width, height * length),
            (y, height, length),
            (z, length, 1),
        ):
            for step in (-1, 1):
                if not 0 <= place + step < size:
                    continue
                other = cell + step * stride
                gain = offer - (levels[other] >> shift & 15)
                if gain > 0 and gain > enter[blocks[other]]:
                    levels[other] += gain - enter[blocks[other]] << shift
                    queue[end & wrap] = other
                    end += 1
