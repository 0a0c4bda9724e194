"""Writes cells and their blocks as a table: in CSV or in Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from pipelines.formats.rays.hit_tables import as_csv_line_end, as_parquet_text, write_lines

_ROWS_AT_ONCE = 1 << 18  # which keeps a column of text far below Arrow's 2 GB

Found = tuple[np.ndarray, NDArray[np.uint16], Sequence[str]]
"""Cells or points, their ids, and the name of each id."""


def write_parquet(file: BinaryIO, parts: Iterable[Found], are_points: bool = False) -> None:
    kind = pa.float64() if are_points else pa.int32()
    schema = pa.schema([*((axis, kind) for axis in "xyz"), ("block", pa.string())])
    with pa.parquet.ParquetWriter(file, schema) as writer:
        for cells, ids, names in parts:
            for columns in _batches(cells, ids, list(map(as_parquet_text, names))):
                writer.write_table(pa.table(columns, schema=schema))


def write_csv(file: BinaryIO, parts: Iterable[Found]) -> None:
    file.write(b"x,y,z,block\n")
    for cells, ids, names in parts:
        for columns in _batches(cells, ids, list(map(as_csv_line_end, names))):
            write_lines(file, [column.cast(pa.string()) for column in columns])


def _batches(
    cells: np.ndarray, ids: NDArray[np.uint16], names: Sequence[str]
) -> Iterator[list[pa.Array]]:
    listed = pa.array(names)
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield [*map(pa.array, cells[rows].T), listed.take(ids[rows])]
