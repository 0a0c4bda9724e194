"""Opens a file of rays of any kind."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from pipelines.formats.rays.arrays import RayBatch, read_arrays
from pipelines.formats.rays.tables import read_table
from pipelines.support.errors import reading


def open_rays(path: Path) -> Iterator[RayBatch]:
    """Returns a file's batches. The first is read at once, so that a bad file fails early."""
    read = read_arrays if path.suffix.lower() in (".npy", ".npz") else read_table

    def batches() -> Iterator[RayBatch]:
        with reading(path):
            yield from read(path)

    rest = batches()
    return itertools.chain(list(itertools.islice(rest, 1)), rest)
