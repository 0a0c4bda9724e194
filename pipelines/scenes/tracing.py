"""Counts one scan's beams in just the bricks of 8 x 8 x 8 cells that they meet."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.batching import check_size
from jaxcore.kernel import Kernel
from pipelines.scenes.frame import Floats
from pipelines.scenes.ranges import expand

Keys = NDArray[np.int64]
"""`[brick, 3]`, each brick's lowest cell divided by 8."""

BRICK_SIDE, BRICK_SHAPE = 8, (8, 8, 8)
FURTHEST = 2.0**52  # cells from 0, beyond which float64 tells none apart

# `native/src/scans` has these three as well.
_OCTOMAPS_REACH = 1 << 15  # cells from 0
_LONGEST_BEAM = 1 << 16  # cells
_HEAD_START = 2.0**-40

_MOST_BRICKS = 1 << 20  # 6 GB
_FIRST_SLOTS, _MOST_SLOTS = 1 << 13, 2 * _MOST_BRICKS
_MIDDLE = 2 * _LONGEST_BEAM // BRICK_SIDE  # of the bricks that a scan can meet, along each axis
_KEY_RANGES = (2 * _MIDDLE,) * 3


class TracedScan(NamedTuple):
    """How many beams passed each cell of some bricks. A brick may have several slots.

    Attributes:
        keys: Of the bricks, each once.
        bricks: `[slot]`, the index of each slot's key.
        passed: `[slot, 8, 8, 8]`.
        ends: The place of each hit in flat `passed`. A negative one is none.
    """

    keys: Keys
    bricks: NDArray[np.intp]
    passed: NDArray[np.int32]
    ends: NDArray[np.int32]


class _Slots(NamedTuple):
    keys: NDArray[np.int32]  # from the origin's brick
    passed: NDArray[np.int32]
    ends: NDArray[np.int32]
    used_slots: NDArray[np.int32]


_TRACE_SCAN = Kernel("trace_scan", result=_Slots)


def check_bricks(count: int) -> None:
    check_size(count, "bricks of 6 kB; use a larger voxel_size or a max_range", _MOST_BRICKS)


def in_cells(points: Floats, voxel_size: float) -> Floats:
    """Divides points by the cells' size. Within OctoMap's reach they are float32, as there."""
    scale = 1 / voxel_size
    with np.errstate(over="ignore"):
        is_near = abs(points * scale) < _OCTOMAPS_REACH
        return np.where(is_near, points.astype(np.float32), points) * scale


def trace(
    points: Floats, start: Floats, max_range: float, voxel_size: float, bricks_so_far: int
) -> TracedScan:
    """Traces beams to `[beam, 3]` points. It guesses the room for them by the map's bricks."""
    origin, reach = in_cells(start, voxel_size), max_range / voxel_size
    if not np.all(abs(origin) < FURTHEST):
        raise ValueError(f"origin must be finite, and under 2^52 cells from 0, not {start}")
    if not _TRACE_SCAN.is_built:
        return _trace_in_numpy(in_cells(points, voxel_size), origin, reach)
    room = min(max(_FIRST_SLOTS, 4 * bricks_so_far), 16 * _FIRST_SLOTS)
    scale = np.array(1 / voxel_size)
    beams = {"points": points, "scale": scale, "origin": origin, "reach": np.array(reach)}
    while (found := _TRACE_SCAN("native", **beams, slots=room)).used_slots > room:
        check_bricks(int(found.used_slots + 1) // 2)
        room = min(16 * room, _MOST_SLOTS)
    if found.used_slots < 0:
        raise _too_long()
    used = slice(int(found.used_slots))
    numbers, bricks = np.unique(_numbers_of(found.keys[used]), return_inverse=True)
    return TracedScan(_keys_of(numbers, origin), bricks, found.passed[used], found.ends)


def _too_long() -> ValueError:
    return ValueError(
        f"a beam is over {_LONGEST_BEAM:,} cells long; "
        "give a max_range, and the points and the origin in one frame"
    )


def _numbers_of(keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """Gives a single number to each key, which counts from the origin's brick."""
    return np.ravel_multi_index(tuple(keys.T + _MIDDLE), _KEY_RANGES)


def _keys_of(numbers: NDArray[np.intp], origin: Floats) -> Keys:
    first = np.floor(origin / BRICK_SIDE).astype(np.int64) - _MIDDLE
    return np.transpose(np.unravel_index(numbers, _KEY_RANGES)) + first


def _trace_in_numpy(places: Floats, origin: Floats, reach: float) -> TracedScan:
    ends, is_hit = _cut(places, origin, reach)
    corner, slots = np.floor(origin / BRICK_SIDE) * BRICK_SIDE, dict[int, int]()

    def places_of(cells: Floats) -> NDArray[np.intp]:
        keys, inner = np.divmod((cells - corner).astype(np.int64), BRICK_SIDE)
        numbers, bricks = np.unique(_numbers_of(keys), return_inverse=True)
        own = np.array([slots.setdefault(n, len(slots)) for n in numbers.tolist()], np.intp)
        check_bricks(len(slots))
        return np.ravel_multi_index((own[bricks], *inner.T), (_MOST_BRICKS, *BRICK_SHAPE))

    last = places_of(np.floor(ends))
    tallies = [np.unique(places_of(some), return_counts=True) for some in _entered(ends, origin)]
    passed = np.zeros((len(slots), *BRICK_SHAPE), np.int32)
    for entered, counts in tallies:
        passed.ravel()[entered] += counts
    np.subtract.at(passed.ravel(), last, 1)
    keys = _keys_of(np.array(list(slots), np.intp), origin)
    return TracedScan(keys, np.arange(len(keys)), passed.clip(0), last[is_hit].astype(np.int32))


def _cut(places: Floats, origin: Floats, reach: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Returns the ends of the beams that are returns, and which of them are hits."""
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.square(places - origin).sum(axis=1)
    is_return = (squares > 0) & (squares < math.inf)
    ends, squares = places[is_return], squares[is_return]
    if min(math.sqrt(squares.max(initial=0)), reach) > _LONGEST_BEAM:
        raise _too_long()
    is_cut = squares > reach * reach
    ends[is_cut] = origin + (ends[is_cut] - origin) * (reach / np.sqrt(squares[is_cut, None]))
    return ends, ~is_cut


def _entered(ends: Floats, origin: Floats) -> Iterator[Floats]:
    """Yields the `[cell, 3]` cells that beams start in, and then enter at each plane."""
    first, last = np.floor(origin), np.floor(ends)
    way = (last - first) + ((ends - last) - (origin - first))
    falls = (way < 0) | (last < first)
    start, length, steps = abs(falls - (origin - first)), abs(way), abs(last - first)
    pace = 1 / np.where(length > 0, length, math.inf)
    yield np.broadcast_to(first, ends.shape)
    for axis in range(3):
        ahead = start + (np.arange(3) - axis) * _HEAD_START * length
        slopes = pace[:, axis, None] * length
        for beam, planes in expand(np.ones(len(ends)), steps[:, axis].astype(float)):
            gone = planes - start[beam, axis]
            crossed = np.minimum(np.trunc(gone[:, None] * slopes[beam] + ahead[beam]), steps[beam])
            crossed[:, axis] = planes
            yield first + np.where(falls[beam], -crossed, crossed)
