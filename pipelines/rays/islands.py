"""Parts a world into islands, so that the ray directory follows its content and not its bounds."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

# A ray pays a little for every island, and a box pays 68 bytes for every section in it. So a box
# stays whole while it is small, or while a fair share of it is loaded.
_SMALL_BOX = 1 << 15
_SPARSEST = 8


def find_islands(keys: NDArray[np.int32]) -> Iterator[NDArray[np.intp]]:
    """Yields groups of sections whose boxes are set apart by slabs of unloaded space."""
    pending = [np.arange(len(keys))]
    while pending:
        group = pending.pop()
        volume = math.prod((np.ptp(keys[group], axis=0) + 1).tolist())
        compact = volume <= max(_SMALL_BOX, _SPARSEST * len(group))
        below = None if compact else _below_widest_gap(keys[group])
        if below is None:
            yield group
        else:
            pending += [group[below], group[~below]]


def _below_widest_gap(keys: NDArray[np.int32]) -> NDArray[np.bool_] | None:
    widest, below = 1, None
    for along in keys.T:
        used = np.unique(along)
        gaps = np.diff(used, append=used[-1])
        if gaps.max() > widest:
            widest, below = gaps.max(), along <= used[gaps.argmax()]
    return below
