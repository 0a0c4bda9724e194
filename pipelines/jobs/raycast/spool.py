"""Arrays of records that wait on the disk."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.output import naming


class Stretch(NamedTuple):
    """Consecutive records of a file."""

    path: Path
    dtype: np.dtype[Any]
    start: int
    size: int

    def read(self) -> NDArray[Any]:
        return np.fromfile(
            self.path, self.dtype, self.size, offset=self.start * self.dtype.itemsize
        )

    def write(self, records: NDArray[Any]) -> None:
        """Replaces the whole file."""
        with naming(self.path):
            self.path.write_bytes(np.ascontiguousarray(records).view(np.uint8).data)

    def part(self, start: int, end: int) -> "Stretch":
        return self._replace(start=self.start + start, size=end - start)


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count()

    def keep(self, records: NDArray[Any]) -> Stretch:
        stretch = Stretch(self._folder / str(next(self._numbers)), records.dtype, 0, len(records))
        stretch.write(records)
        return stretch
