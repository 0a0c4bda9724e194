"""Finds how far a ray may leap from each empty place. See `jaxcore.rays.grid` for the terms."""

import numpy as np
from numpy.typing import NDArray

from jaxcore.rays.grid import LONGEST_REACH, OCTANTS, REACH_IS_EMPTY


def find_reaches(empty: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Turns `[x, y, z, ...]` flags into `[octant, x, y, z, ...]` reaches.

    All beyond the array counts as empty: the march never leaps past its edge.
    """
    reaches = np.empty((OCTANTS, *empty.shape), np.uint8)
    for octant in range(OCTANTS):
        rising = tuple(slice(None, None, -1 if octant & bit else 1) for bit in (4, 2, 1))
        reaches[octant][rising] = _best_boxes(empty[rising])
    return reaches


def _best_boxes(empty: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Returns the reach towards higher x, y and z: of the empty boxes, the one of longest chord."""
    upright = _empty_runs(empty)
    best = np.zeros(empty.shape, np.uint16)
    for across in range(1, LONGEST_REACH + 1):
        # The mean chord of a box is proportional to its volume over its surface.
        chord = np.uint16(64 * across) * upright // (2 * upright + np.uint16(across))
        np.maximum(best, chord << 8 | (upright - 1 & 7) << 3 | across - 1, out=best)
        upright[:-1] = np.minimum(upright[:-1], upright[1:])
        upright[:, :, :-1] = np.minimum(upright[:, :, :-1], upright[:, :, 1:])
    return np.where(empty, best.astype(np.uint8) | REACH_IS_EMPTY, 0).astype(np.uint8)


def _empty_runs(empty: NDArray[np.bool_]) -> NDArray[np.uint16]:
    """Returns how many empty places lie straight up from each, itself included."""
    runs = empty * np.uint16(LONGEST_REACH)
    for y in reversed(range(empty.shape[1] - 1)):
        np.minimum(runs[:, y], runs[:, y + 1] + 1, out=runs[:, y])
    return runs
