"""Casts a few plain rays with as little Python as can be.

A ray takes the kernel well under a microsecond, so a small call costs what is done around it. All
that is unusual, a ray that is not valid included, is left to `caster`.
"""

import functools

import numpy as np

from jaxcore import Hits, RayStatus
from jaxcore.rays.native import HostMarch
from jaxcore.sections import BELOW_ONE, COORDINATE_LIMIT
from pipelines.rays.caster import EXACT_DISTANCE

_MOST_NUMBERS = 3 << 14  # in the origins, or in the directions
_SINGLE = np.dtype(np.float32)
_NO_CELLS = np.zeros(3, np.int32)
_INVALID = RayStatus.INVALID.value


def cast_few(march: HostMarch, origins: object, directions: object, reach: object) -> Hits | None:
    """Returns the hits of one ray or of a short list, with one range, or else None."""
    starts, steps = _as_vectors(origins), _as_vectors(directions)
    if starts is None or steps is None or not isinstance(reach, float | int) or type(reach) is bool:
        return None
    shape = starts.shape if starts.ndim >= steps.ndim else steps.shape
    if starts.ndim == steps.ndim and steps.shape != shape:
        return None
    if steps.dtype != _SINGLE:
        if not _is_moderate(steps, COORDINATE_LIMIT):
            return None
        steps = steps.astype(_SINGLE)
    cells = _NO_CELLS
    if starts.dtype != _SINGLE:  # as `split_origins` does
        if not _is_moderate(starts, COORDINATE_LIMIT):
            return None
        cells = starts.astype(np.int32)
        starts = np.maximum(np.minimum((starts - cells).astype(_SINGLE), BELOW_ONE), -BELOW_ONE)

    rows, empty = shape[:-1], np.empty
    status, point = empty(rows, np.int32), empty(shape, _SINGLE)
    hits = (
        status,
        empty(rows, _SINGLE),
        point,
        empty(shape, np.int32),
        empty(shape, _SINGLE),
        empty(rows, np.int32),
    )
    march.run((starts, cells, steps, _as_range(reach)), hits)
    if _INVALID in status.tobytes():  # no other status has that byte
        return None
    if cells is _NO_CELLS:
        return Hits(*hits)
    if not _is_moderate(point, EXACT_DISTANCE / 2):
        return None
    return Hits(*hits[:2], np.add(point, cells, dtype=np.float64), *hits[3:])


def _as_vectors(given: object) -> np.ndarray | None:
    if type(given) is tuple and len(given) == 3 and set(map(type, given)) <= {int, float}:
        given = np.array(given)
    if type(given) is not np.ndarray or given.dtype.char not in "fdl" or not given.dtype.isnative:
        return None
    if given.shape[-1:] != (3,) or given.ndim > 2 or not 0 < given.size <= _MOST_NUMBERS:
        return None
    return given if (flags := given.flags).c_contiguous and flags.aligned else given.copy()


def _is_moderate(numbers: np.ndarray, limit: float) -> bool:
    """NaN is not."""
    if numbers.size == 3:
        return sum(map(abs, numbers.ravel().tolist())) < limit
    return bool(numbers.max() < limit and numbers.min() > -limit)


@functools.lru_cache(maxsize=64)
def _as_range(reach: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.array([reach], np.float64).astype(_SINGLE)
