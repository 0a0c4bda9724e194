"""Writes hits as a table with the columns of `Hits.columns`: in CSV or in Parquet."""

import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from jaxcore import Hits, RayStatus
from pipelines.formats.rays.hits import RECORD

_NO_HITS = Hits(*(np.zeros(0, RECORD)[name] for name in Hits._fields))
_FORMULA = re.compile(r'(?:^|(?<=[;|]))(?=[\s"]*[-+=@])')
_STATUSES = pa.array([status.name.lower() for status in RayStatus])


def write_parquet(file: BinaryIO, batches: Iterable[Hits], names: Sequence[str]) -> None:
    listed = pa.array(list(map(as_parquet_text, names)))
    with pa.parquet.ParquetWriter(file, _table(_NO_HITS, listed).schema) as writer:
        for hits in batches:
            writer.write_table(_table(hits, listed))


def write_flags(file: BinaryIO, name: str, batches: Iterable[np.ndarray]) -> None:
    """Writes one column of flags as Parquet."""
    with pa.parquet.ParquetWriter(file, pa.schema({name: pa.bool_()})) as writer:
        for flags in batches:
            writer.write_table(pa.table({name: flags}))


def write_csv(file: BinaryIO, batches: Iterable[Hits], names: Sequence[str]) -> None:
    listed = pa.array(list(map(as_csv_line_end, names)))
    file.write(f"{','.join(_table(_NO_HITS, listed).column_names)}\n".encode())
    for hits in batches:
        # Rounding drops the digits that only the kernel's float32 put there; adding, the sign of 0.
        table = _table(
            hits._replace(point=hits.point.round(7) + 0.0, normal=hits.normal + 0), listed
        )
        cells = [_as_cells(name, table[name].combine_chunks()) for name in table.column_names]
        write_lines(file, cells)


def write_lines(file: BinaryIO, columns: Sequence[pa.Array]) -> None:
    """Joins columns of text, since pyarrow's own writer would quote all text or none."""
    lines = pc.binary_join_element_wise(*columns, ",")
    file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()])


def as_parquet_text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def as_csv_line_end(name: str) -> str:
    return f"{_quoted(as_text(name))}\n"


def _table(hits: Hits, names: pa.Array) -> pa.Table:
    numbers = hits.columns("distance", *(a + b for a in "pcn" for b in "xyz"), "block")
    columns = hits.columns("hit") | {"status": _STATUSES.take(hits.status)} | numbers
    return pa.table(columns | {"name": names.take(hits.block)})


def _as_cells(name: str, column: pa.Array) -> pa.Array:
    """Formats a column as the cells of a CSV file.

    Distances and points keep a decimal point, so that every reader takes them for floats.
    """
    text = (column.cast(pa.int8()) if name == "hit" else column).cast(pa.string())
    if name not in ("distance", "px", "py", "pz"):
        return text
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pc.binary_join_element_wise(text, pc.if_else(is_whole, ".0", ""), "")


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if re.search('[,;|"]', text) else text


def as_text(name: str) -> str:
    """Keeps a name in one row, and keeps a spreadsheet from taking any of it for a formula.

    One that parts cells at semicolons ignores our quotes, so each possible cell is made text.
    """
    name = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name)
    return _FORMULA.sub("'", name)
