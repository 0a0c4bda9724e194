"""Lists the whole numbers in many ranges at once."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pipelines.scenes.frame import Floats

_NUMBERS_AT_ONCE = 1 << 15  # so that their arrays stay in the cache


def expand(first: Floats, last: Floats) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Yields batches of the numbers in ranges, ends included, each with its range's index."""
    counts = np.maximum(last - first + 1, 0).astype(np.int64)
    before = np.cumsum(counts) - counts
    cuts = np.flatnonzero(np.diff(before // _NUMBERS_AT_ONCE, prepend=-1))
    for start, end in itertools.pairwise([*cuts.tolist(), len(counts)]):
        owners = np.repeat(np.arange(start, end), counts[start:end])
        if len(owners):
            shifts = np.repeat(first[start:end] - before[start:end], counts[start:end])
            yield owners, shifts + np.arange(before[start], before[start] + len(owners))
