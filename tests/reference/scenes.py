"""Plain float64 references for meshes and scans."""

import collections
import itertools
import math

import numpy as np


def touched_cells(triangle):
    """Returns the cells whose closed box no axis of the 13 parts from a triangle."""
    edges = np.roll(triangle, 1, axis=0) - triangle
    axes = np.vstack(
        [np.eye(3), np.cross(*edges[:2]), np.cross(edges[:, None], np.eye(3)).reshape(9, 3)]
    )
    ranges = (
        range(math.floor(low) - 1, math.floor(high) + 1)
        for low, high in zip(triangle.min(0), triangle.max(0), strict=True)
    )
    cells = np.array(list(itertools.product(*ranges)))
    along, middles, radii = triangle @ axes.T, (cells + 0.5) @ axes.T, abs(axes).sum(axis=1) / 2
    is_apart = (along.min(axis=0) - middles > radii) | (middles - along.max(axis=0) > radii)
    return set(map(tuple, cells[~is_apart.any(axis=1)].tolist()))


def passed_cells(start, end):
    """Lists the cells from a start's up to an end's, without that. Of tied axes, z steps first."""
    cell, last, cells = [math.floor(part) for part in start], [math.floor(part) for part in end], []

    def arrival(axis):
        if cell[axis] == last[axis]:
            return math.inf
        plane = cell[axis] + (end[axis] > start[axis])
        return (plane - start[axis]) / (end[axis] - start[axis])

    while cell != last:
        cells.append(tuple(cell))
        axis = min((2, 1, 0), key=arrival)
        cell[axis] += 1 if last[axis] > cell[axis] else -1
    return cells


def scan_counts(ends, start):
    """Returns how many beams pass each cell, and how many end in each."""
    passes = collections.Counter(
        cell for end in ends.tolist() for cell in passed_cells(list(start), end)
    )
    return passes, collections.Counter(map(tuple, np.floor(ends).astype(int).tolist()))
