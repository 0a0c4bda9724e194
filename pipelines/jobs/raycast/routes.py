"""Finds the regions along each ray. A ray's stretch in one region is a *leg*."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.rays.inputs import split_origins
from pipelines.world.boxes import Box, Place

# The kernel's float32 times are good to a few parts in 10^7. What is this close counts as met.
_DOUBT = 1e-6
_MARGIN = (
    0.25  # blocks, so that a leg's box has the cells on both sides of a border that it ends on
)

Floats = NDArray[Any]
Places = NDArray[Any]


class Legs(NamedTuple):
    """Those of each ray stand in the order in which it takes them."""

    rays: Places
    regions: Places


class _Lines(NamedTuple):
    """Rays as the kernel rounds them, with an axis first, and their stretches within the world."""

    origins: Floats  # [2, ray]: x and z
    directions: Floats
    entries: Floats
    exits: Floats


class _Step(NamedTuple):
    rays: Places
    squares: Places  # [2, ray]
    entries: Floats
    exits: Floats


class RegionMap:
    """A plan of the regions, cut only at their borders, so that a gap of any width is one square.

    Attributes:
        reached: For each region, the lowest and highest x and z that the legs given out come to.
    """

    def __init__(self, regions: Sequence[Place], side: int, space: Box) -> None:
        self._space = np.array(space, float) + np.array([[-1], [1]])
        lows = np.array(regions, np.int64).reshape(-1, 2).T * side
        self._borders = [np.r_[-np.inf, np.union1d(low, low + side), np.inf] for low in lows]
        codes = self._code(self._squares_of(lows))
        self._order = np.argsort(codes)
        self._codes = codes[self._order]
        self.reached = np.full((2, 2, len(regions)), [[[np.inf]], [[-np.inf]]])

    def next_regions(self, rays: NDArray[Any], taken: NDArray[np.int32]) -> Places:
        """Returns the region of each ray's next leg after the `taken` ones, or -1."""
        found = np.full(len(rays), -1)
        wanted = np.ones(len(rays), bool)
        for step, regions in self._new_legs(self._lines(rays), taken, wanted):
            found[step.rays], wanted[step.rays] = regions, False
        return found

    def legs(
        self, rays: NDArray[Any], taken: NDArray[np.int32], is_open: NDArray[np.bool_], most: int
    ) -> Legs:
        """Returns up to `most` more legs of each ray, for as long as they are in open regions."""
        lines, found = self._lines(rays), [Legs(np.zeros(0, np.intp), np.zeros(0, np.intp))]
        wanted, counts = np.ones(len(rays), bool), np.zeros(len(rays), np.int32)
        for step, regions in self._new_legs(lines, taken, wanted):
            goes_on = is_open[regions]
            counts[step.rays] += 1
            wanted[step.rays] = goes_on & (counts[step.rays] < most)
            step, regions = _those(step, goes_on), regions[goes_on]
            self._note_reach(lines, step, regions)
            found.append(Legs(step.rays, regions))
        return Legs(*map(np.concatenate, zip(*found, strict=True)))

    def _lines(self, rays: NDArray[Any]) -> _Lines:
        offsets, cells = split_origins(np.ascontiguousarray(rays["origin"].T))
        origins = offsets + (cells if cells.shape == offsets.shape else 0) * 1.0
        directions = np.ascontiguousarray(rays["direction"].T, float)
        directions /= np.sqrt((directions * directions).sum(axis=0))
        directions[directions == 0] = 1e-200  # as good as never, and safe to divide by
        low, high = ((planes[:, None] - origins) / directions for planes in self._space)
        entries = np.minimum(low, high).max(axis=0, initial=0)
        ranges = rays["range"].astype(float) * (1 + _DOUBT)
        exits = np.minimum(np.maximum(low, high).min(axis=0), ranges)
        return _Lines(origins[::2].astype(float), directions[::2], entries, exits)

    def _new_legs(
        self, lines: _Lines, taken: NDArray[np.int32], wanted: NDArray[np.bool_]
    ) -> Iterator[tuple[_Step, Places]]:
        """Yields legs with their regions. The caller ends a ray by clearing its flag."""
        to_pass = taken.copy()
        for step in self._walk(lines, wanted):
            codes = self._code(step.squares)
            places = np.searchsorted(self._codes, codes).clip(max=len(self._codes) - 1)
            is_leg = (self._codes[places] == codes) & wanted[step.rays]
            to_pass[step.rays] -= is_leg
            is_new = is_leg & (to_pass[step.rays] < 0)
            yield _those(step, is_new), self._order[places[is_new]]

    def _walk(self, lines: _Lines, wanted: NDArray[np.bool_]) -> Iterator[_Step]:
        """Takes all rays a square further at a time."""
        rays = np.flatnonzero(lines.entries <= lines.exits)
        origins, directions, times, ends = (field[..., rays] for field in lines)
        squares = self._squares_of(origins + directions * times)
        while len(rays):
            rising = directions > 0
            ahead = np.stack([self._borders[axis][squares[axis] + rising[axis]] for axis in (0, 1)])
            crossings = (ahead - origins) / directions
            first = np.minimum(*crossings)
            yield _Step(rays, squares, times, np.minimum(first, ends))

            kept = np.flatnonzero((first <= ends) & wanted[rays])
            rays, origins, directions, ends, squares, crossings, times = (
                field[..., kept]
                for field in (rays, origins, directions, ends, squares, crossings, first)
            )
            signs = np.where(directions > 0, 1, -1)
            along_x = crossings[0] <= crossings[1]
            moves = np.stack([along_x, ~along_x])
            # Close by a corner, the kernel may pass on its other side.
            in_doubt = np.maximum(*crossings) <= times * (1 + _DOUBT)
            if in_doubt.any():
                yield _those(_Step(rays, squares + signs * ~moves, times, times), in_doubt)
            squares = squares + signs * moves

    def _note_reach(self, lines: _Lines, step: _Step, regions: Places) -> None:
        margins = _MARGIN + _DOUBT * step.exits
        for axis in (0, 1):
            origins, directions = lines.origins[axis][step.rays], lines.directions[axis][step.rays]
            ends = origins + directions * step.entries, origins + directions * step.exits
            np.minimum.at(self.reached[0, axis], regions, np.minimum(*ends) - margins)
            np.maximum.at(self.reached[1, axis], regions, np.maximum(*ends) + margins)

    def _squares_of(self, points: NDArray[Any]) -> Places:
        along = zip(self._borders, points, strict=True)
        return np.stack([np.searchsorted(borders, at, side="right") - 1 for borders, at in along])

    def _code(self, squares: Places) -> Places:
        return squares[0] * len(self._borders[1]) + squares[1]


def _those(step: _Step, chosen: NDArray[np.bool_]) -> _Step:
    return step if chosen.all() else _Step(*(field[..., chosen] for field in step))
