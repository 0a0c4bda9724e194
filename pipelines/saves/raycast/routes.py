"""Finds the regions along each ray. A ray's stretch in one region is a *leg*."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.device.inputs import split_origins
from pipelines.voxels.boxes import CellBox, Column

# The kernel's float32 times are good to a few parts in 10^7. What is this close counts as met.
_DOUBT = 1e-6
_MARGIN = (
    0.25  # blocks, so that a leg's box has the cells on both sides of a border that it ends on
)

Floats = np.ndarray
Places = np.ndarray


class Legs(NamedTuple):
    """Those of each ray stand in the order in which it takes them."""

    rays: Places
    regions: Places
    following: Places  # for each ray, the region of its next leg after these, or -1


class _Lines(NamedTuple):
    """Rays as the kernel rounds them, with an axis first, and their stretches within the world."""

    origins: Floats  # [2, ray]: x and z
    directions: Floats
    entries: Floats
    exits: Floats


class _Crossing(NamedTuple):
    rays: Places
    squares: Places  # [2, ray]
    entries: Floats
    exits: Floats


class RegionMap:
    """A plan of the regions, cut only at their borders, so that a gap of any width is one square.

    Attributes:
        reached: For each region, the lowest and highest x and z that the legs given out come to.
    """

    def __init__(self, regions: Sequence[Column], side: int, space: CellBox) -> None:
        self._space = np.array(space, float) + np.array([[-1], [1]])
        lows = np.array(regions, np.int64).reshape(-1, 2).T * side
        self._borders = [np.r_[-np.inf, np.union1d(low, low + side), np.inf] for low in lows]
        codes = self._code(self._squares_of(lows))
        self._order = np.argsort(codes)
        self._codes = codes[self._order]
        self.reached = np.full((2, 2, len(regions)), [[[np.inf]], [[-np.inf]]])

    def regions_holding(self, origins: np.ndarray) -> Places:
        """Returns the regions in which rays start."""
        x, y, z = origins.T
        is_within = (self._space[0, 1] <= y) & (y <= self._space[1, 1])
        regions = self._regions_at(self._squares_of(np.stack([x[is_within], z[is_within]])))
        return np.flatnonzero(np.bincount(regions + 1)[1:])

    def legs(
        self, rays: np.ndarray, taken: NDArray[np.int32], is_open: NDArray[np.bool_], most: int
    ) -> Legs:
        """Returns up to `most` legs of each ray after those `taken`, as far as regions are open."""
        lines, counts = self._lines(rays), -taken
        owners, regions = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        following = np.full(len(rays), -1)
        for step in self._walk(lines, following):
            at = self._regions_at(step.squares)
            is_leg = (at >= 0) & (following[step.rays] < 0)
            count = counts[step.rays] = counts[step.rays] + is_leg
            is_new = is_leg & (count > 0)
            must_wait = is_new & ~(is_open[at] & (count <= most))
            following[step.rays[must_wait]] = at[must_wait]
            step, at = _those(step, is_new & ~must_wait), at[is_new & ~must_wait]
            self._note_reach(lines, step, at)
            owners.append(step.rays)
            regions.append(at)
        return Legs(np.concatenate(owners), np.concatenate(regions), following)

    def _lines(self, rays: np.ndarray) -> _Lines:
        origins = np.ascontiguousarray(np.add(*split_origins(rays["origin"]), dtype=float).T)
        directions = np.ascontiguousarray(rays["direction"].T, float)
        directions /= np.sqrt((directions * directions).sum(axis=0))
        directions[directions == 0] = 1e-200  # as good as never, and safe to divide by
        low, high = ((planes[:, None] - origins) / directions for planes in self._space)
        entries = np.minimum(low, high).max(axis=0, initial=0)
        ranges = rays["range"].astype(float) * (1 + _DOUBT)
        exits = np.minimum(np.maximum(low, high).min(axis=0), ranges)
        return _Lines(origins[::2], directions[::2], entries, exits)

    def _walk(self, lines: _Lines, following: Places) -> Iterator[_Crossing]:
        """Takes all rays a square further at a time, until the caller gives them a `following`."""
        rays = np.flatnonzero(lines.entries <= lines.exits)
        origins, directions, times, ends = (field.take(rays, axis=-1) for field in lines)
        squares = self._squares_of(origins + directions * times)
        while len(rays):
            rising = directions > 0
            ahead = np.stack([self._borders[axis][squares[axis] + rising[axis]] for axis in (0, 1)])
            crossings = (ahead - origins) / directions
            first = np.minimum(*crossings)
            yield _Crossing(rays, squares, times, np.minimum(first, ends))

            kept = np.flatnonzero((first <= ends) & (following[rays] < 0))
            rays, origins, directions, ends, squares, crossings, times = (
                field.take(kept, axis=-1)
                for field in (rays, origins, directions, ends, squares, crossings, first)
            )
            signs = np.where(directions > 0, 1, -1)
            along_x = crossings[0] <= crossings[1]
            moves = np.stack([along_x, ~along_x])
            # Close by a corner, the kernel may pass on its other side.
            in_doubt = np.maximum(*crossings) <= times * (1 + _DOUBT)
            if in_doubt.any():
                yield _those(_Crossing(rays, squares + signs * ~moves, times, times), in_doubt)
            squares = squares + signs * moves

    def _note_reach(self, lines: _Lines, step: _Crossing, regions: Places) -> None:
        margins = _MARGIN + _DOUBT * step.exits
        for axis in (0, 1):
            origins, directions = lines.origins[axis][step.rays], lines.directions[axis][step.rays]
            ends = origins + directions * step.entries, origins + directions * step.exits
            np.minimum.at(self.reached[0, axis], regions, np.minimum(*ends) - margins)
            np.maximum.at(self.reached[1, axis], regions, np.maximum(*ends) + margins)

    def _squares_of(self, points: np.ndarray) -> Places:
        along = zip(self._borders, points, strict=True)
        return np.stack([np.searchsorted(borders, at, side="right") - 1 for borders, at in along])

    def _regions_at(self, squares: Places) -> Places:
        """Returns -1 where there is none."""
        codes = self._code(squares)
        places = np.searchsorted(self._codes, codes).clip(max=len(self._codes) - 1)
        return np.where(self._codes[places] == codes, self._order[places], -1)

    def _code(self, squares: Places) -> Places:
        return squares[0] * len(self._borders[1]) + squares[1]


def _those(step: _Crossing, chosen: NDArray[np.bool_]) -> _Crossing:
    return step if chosen.all() else _Crossing(*(field.compress(chosen, axis=-1) for field in step))
