"""Arrays of records that wait on the disk."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipelines.support.files import naming


class Stretch(NamedTuple):
    """Consecutive records of a file."""

    path: Path
    dtype: np.dtype
    start: int
    size: int

    def read(self) -> np.ndarray:
        return np.fromfile(
            self.path, self.dtype, self.size, offset=self.start * self.dtype.itemsize
        )

    def write(self, records: np.ndarray) -> None:
        """Replaces the whole file."""
        with naming(self.path):
            self.path.write_bytes(np.ascontiguousarray(records).view(np.uint8).data)

    def part(self, start: int, end: int) -> "Stretch":
        return self._replace(start=self.start + start, size=end - start)


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count()

    def keep(self, records: np.ndarray) -> Stretch:
        stretch = Stretch(self._folder / str(next(self._numbers)), records.dtype, 0, len(records))
        stretch.write(records)
        return stretch
