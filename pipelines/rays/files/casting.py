"""Casts a file of rays into a file of hits."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from jaxcore import Hits
from pipelines.errors import FormatError, reading
from pipelines.progress import Progress
from pipelines.rays.files.arrays import read_arrays
from pipelines.rays.files.batch import RayBatch
from pipelines.rays.files.tables import read_table
from pipelines.rays.inputs import InvalidRayError


def open_rays(path: Path) -> Iterator[RayBatch]:
    """Returns a file's batches. The first is read at once, so that a bad file fails early."""

    def batches() -> Iterator[RayBatch]:
        with reading(path):
            yield from (read_arrays if path.suffix.lower() in (".npy", ".npz") else read_table)(
                path
            )

    rest = batches()
    return itertools.chain(list(itertools.islice(rest, 1)), rest)


def cast_batches(
    path: Path, batches: Iterator[RayBatch], cast: Callable[[RayBatch], Hits], progress: Progress
) -> Iterator[Hits]:
    for batch in batches:
        try:
            hits = cast(batch)
        except InvalidRayError as error:
            row = batch.rows[error.index[0]]
            raise FormatError(f"{path}: row {row}: the ray {error.problem}") from error
        yield hits
        progress(round(1000 * batch.share_read), 1000)
