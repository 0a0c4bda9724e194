"""Opens a file of rays of any kind."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from pipelines.formats.rays.arrays import RAYS, Layout, RayBatch, read_arrays
from pipelines.support.errors import reading


def open_rays(path: Path, layout: Layout = RAYS) -> Iterator[RayBatch]:
    """Returns a file's batches. The first is read at once, so that a bad file fails early."""
    read = _reader_for(path.suffix.lower())

    def batches() -> Iterator[RayBatch]:
        with reading(path):
            yield from read(path, layout)

    rest = batches()
    return itertools.chain(list(itertools.islice(rest, 1)), rest)


def _reader_for(suffix: str) -> Callable[[Path, Layout], Iterator[RayBatch]]:
    if suffix in (".npy", ".npz"):
        return read_arrays
    from pipelines.formats.rays import parquet, tables  # pyarrow takes a while to import

    return parquet.read_parquet if suffix == ".parquet" else tables.read_table
