"""Groups the equal rows of an array, faster than `np.unique` does along an axis."""

import numpy as np
from numpy.typing import NDArray


def distinct_rows(rows: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns the index of each distinct row, and for every row the number of its kind."""
    order = np.lexsort(rows.T)
    is_new = np.append(True, np.diff(rows[order], axis=0).any(axis=1))[: len(rows)]
    kinds = np.empty(len(rows), np.intp)
    kinds[order] = np.cumsum(is_new) - 1
    return order[is_new], kinds
