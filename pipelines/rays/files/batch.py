"""A batch of rays from a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

COLUMNS = ("ox", "oy", "oz", "dx", "dy", "dz")
RANGE_COLUMN = "max_distance"


class RayBatch(NamedTuple):
    origins: NDArray[Any]
    directions: NDArray[Any]
    ranges: NDArray[Any] | float
    rows: Sequence[int]  # each ray's number, as the file's own tools would show it
    share_read: float  # of the file, with this batch
