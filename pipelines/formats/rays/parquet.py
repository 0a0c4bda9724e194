"""Reads rays from Parquet files."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from pipelines.formats.rays.arrays import (
    RANGE_COLUMN,
    Layout,
    RayBatch,
    lacking_columns,
    refuse_misspelt_range,
)
from pipelines.formats.rays.tables import column_name
from pipelines.support.errors import FormatError

_BATCH, _BUFFER = 1 << 18, 1 << 20  # rows, and bytes of each column


def read_parquet(path: Path, layout: Layout) -> Iterator[RayBatch]:
    """Yields the rays of a Parquet file in batches.

    Rows are numbered from 0, as in a data frame.
    """
    path.stat()  # so that a missing file is named as any other is
    try:
        # Otherwise pyarrow keeps all that it has read, and reads a row group at once.
        with pa.parquet.ParquetFile(path, pre_buffer=False, buffer_size=_BUFFER) as file:
            headings, start = _find_columns(file.schema_arrow, layout), 0
            for batch in file.iter_batches(_BATCH, columns=list(headings.values())):
                rows = range(start, start := start + len(batch))
                parts = [_numbers(batch[heading], name, rows) for name, heading in headings.items()]
                origins, directions = np.stack(parts[:3], axis=1), np.stack(parts[3:6], axis=1)
                ranges = parts[6] if RANGE_COLUMN in headings else math.inf
                yield RayBatch(origins, directions, ranges, rows, start / file.metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        raise FormatError(f"not a sound Parquet file: {error}") from error


def _find_columns(schema: pa.Schema, layout: Layout) -> dict[str, str]:
    """Returns the file's own heading for each of our columns that it has."""
    names = list(map(column_name, schema.names))
    if not set(layout.columns) <= set(names):
        raise FormatError(f"its columns lack {lacking_columns(names, layout)}")
    refuse_misspelt_range(names)
    fields = {
        name: schema[names.index(name)] for name in (*layout.columns, RANGE_COLUMN) if name in names
    }
    for name, field in fields.items():
        if names.count(name) > 1:
            raise FormatError(f"the column {name} is there twice")
        kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null
        if not any(is_of_kind(field.type) for is_of_kind in kinds):
            raise FormatError(f"the column {name} must hold numbers, not {field.type}")
    return {name: field.name for name, field in fields.items()}


def _numbers(column: pa.Array, name: str, rows: range) -> np.ndarray:
    if column.null_count and name != RANGE_COLUMN:
        raise FormatError(f"row {rows[column.is_null().index(True).as_py()]}: {name} is empty")
    numbers = column if column.type == pa.float32() else column.cast(pa.float64(), safe=False)
    return numbers.fill_null(math.inf).to_numpy()
