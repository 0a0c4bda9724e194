"""Reads rays from CSV files, as programs and spreadsheets save them."""

import bisect
import csv
import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipelines.formats.rays.arrays import (
    RANGE_COLUMN,
    Layout,
    RayBatch,
    lacking_columns,
    refuse_misspelt_range,
)
from pipelines.support.errors import FormatError

_DELIMITERS = ",;\t|"
_LATEST_HEADER = 50  # lines; titles and notes may stand above it
_BATCH = 1 << 23  # characters
_LONGEST_ROW = 1 << 20
_END = "\0end"  # a last row of our own, which only a quote that is still open can swallow


class _TableHeader(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_table(path: Path, layout: Layout) -> Iterator[RayBatch]:
    with path.open(encoding="utf-8-sig", errors="replace", newline=None) as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        try:
            header = _find_header(file, layout)
        except csv.Error as error:
            raise FormatError(f"not a CSV file: {error}") from error
        numbers = _NumberReader(header, layout)
        for cells, rows in _batches(file, header):
            if len(rows):
                rays = numbers.read(cells, rows)
                share = os.lseek(file.fileno(), 0, os.SEEK_CUR) / size if size else 0
                yield RayBatch(rays[:, :3], rays[:, 3:6], rays[:, 6], rows, share)


def column_name(heading: str) -> str:
    """Reads a heading whatever its case and spacing."""
    name = re.sub(r"[\s_-]+", "_", heading.strip(" #\t\xa0").lower())
    return RANGE_COLUMN if name == "maxdistance" else name


def _find_header(file: TextIO, layout: Layout) -> _TableHeader:
    closest: list[str] = []
    for number, line in enumerate(itertools.islice(file, _LATEST_HEADER), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = list(map(column_name, cells))
            if set(layout.columns) <= set(names):
                if twice := [
                    name for name in (*layout.columns, RANGE_COLUMN) if names.count(name) > 1
                ]:
                    raise FormatError(f"row {number}: the column {twice[0]} is there twice")
                refuse_misspelt_range(names)
                return _TableHeader(number, delimiter, names)
            closest = max(closest, names, key=lambda each: len({*each} & {*layout.columns}))
    if closest:
        raise FormatError(f"the header lacks {lacking_columns(closest, layout)}")
    raise FormatError(f"found no header with the columns {','.join(layout.columns)} in UTF-8 text")


def _batches(file: TextIO, header: _TableHeader) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
    """Yields the columns of text of the rows that are not blank, and those rows' numbers."""
    first_row = header.line + 1
    while text := file.read(_BATCH) + file.readline():
        most = len(text) + _LONGEST_ROW
        while (rows := _CutLines(text, header, first_row)).is_cut_short:
            if len(text) > most or not (more := file.read(_LONGEST_ROW // 4) + file.readline()):
                raise FormatError(f"row {first_row + rows.count}: its quotes do not pair up")
            text += more
        cells = [pc.utf8_trim(pc.utf8_trim_whitespace(column), '"') for column in rows.columns()]
        is_used = np.any([pc.binary_length(column).to_numpy() for column in cells], axis=0)
        yield [column.filter(is_used) for column in cells], first_row + np.flatnonzero(is_used)
        first_row += rows.count


class _CutLines:
    """Some lines of a file, cut into cells.

    Attributes:
        count: Their whole rows.
        is_cut_short: Whether they end within quotes.
    """

    def __init__(self, text: str, header: _TableHeader, first_row: int) -> None:
        self._header, self._first_row = header, first_row
        self._ragged: dict[int, str] = {}  # by place: rows with more or fewer cells than the header
        names = list(map(str, range(len(header.names))))
        content = (text.removesuffix("\n") + "\n" + _END).encode()
        self._table = pa.csv.read_csv(
            pa.py_buffer(content),
            pa.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
            pa.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._set_aside,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        self.count = len(self._table) + len(self._ragged) - 1
        self.is_cut_short = self._ragged.pop(self.count, None) != _END

    def columns(self) -> list[pa.Array]:
        table = self._table
        if self._ragged:
            mended = zip(*itertools.starmap(self._mend, self._ragged.items()), strict=True)
            table = pa.concat_tables(
                [table, pa.table(list(map(list, mended)), schema=table.schema)]
            )
            places = list(self._ragged)
            table = table.take(np.argsort([*np.delete(np.arange(self.count), places), *places]))
        return [column.combine_chunks() for column in table.columns]

    def _set_aside(self, row: pa.csv.InvalidRow) -> str:
        self._ragged[row.number - 1] = row.text
        return "skip"

    def _mend(self, place: int, text: str) -> list[str]:
        """Gives a ragged row as many cells as the header has.

        A row may lack its last cells, or have empty ones to spare.
        """
        width, row = len(self._header.names), self._first_row + place
        try:
            reader = csv.reader(
                [text], delimiter=self._header.delimiter, skipinitialspace=True, strict=True
            )
            cells = next(reader)
        except csv.Error as error:
            raise FormatError(f"row {row}: its quotes do not pair up: {error}") from error
        if "".join(cells[width:]).strip():
            raise FormatError(f"row {row}: it has {len(cells)} cells under {width} columns")
        return (cells + [""] * width)[:width]


class _NumberReader:
    """Reads a decimal comma where commas do not part the cells, if the file keeps to one mark."""

    def __init__(self, header: _TableHeader, layout: Layout) -> None:
        wanted = (name for name in (*layout.columns, RANGE_COLUMN) if name in header.names)
        self._places = {name: header.names.index(name) for name in wanted}
        self._mark = "." if header.delimiter == "," else None

    def read(self, cells: list[pa.Array], rows: np.ndarray) -> np.ndarray:
        """Returns `[ray, 7]`."""
        texts = {name: cells[place] for name, place in self._places.items()}
        self._mark = self._mark or _first_mark(list(texts.values()))
        rays, faults = np.full((len(rows), 7), math.inf), []
        for column, (name, text) in enumerate(texts.items()):
            if name == RANGE_COLUMN:
                text = pc.if_else(pc.equal(text, ""), "inf", text)
            try:
                rays[:, column] = self._numbers(text)
            except ValueError:
                place = self._first_fault(text)
                faults.append((rows[place], column, f"{name} {self._explain(text[place].as_py())}"))
        if faults:
            row, _, problem = min(faults)
            raise FormatError(f"row {row}: {problem}")
        return rays

    def _numbers(self, text: pa.Array) -> np.ndarray:
        if self._mark == ",":
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        return text.cast(pa.float64()).to_numpy()

    def _first_fault(self, text: pa.Array) -> int:
        def has_fault(end: int) -> bool:
            try:
                self._numbers(text[: end + 1])
            except ValueError:
                return True
            return False

        return bisect.bisect_left(range(len(text)), True, key=has_fault)

    def _explain(self, text: str) -> str:
        if not text:
            return "is empty"
        if self._mark and set(text) & set(".,") - {self._mark}:
            return (
                f"is {text!r}, but this file's decimal mark is {self._mark!r}; "
                "use one mark, and no thousands separators"
            )
        return f"is {text!r}, which is not a number"


def _first_mark(columns: list[pa.Array]) -> str | None:
    """Returns the decimal mark that comes first, row by row."""
    found = [
        (place, number, mark == ",", mark)
        for number, column in enumerate(columns)
        for mark in ".,"
        if (place := pc.index(pc.match_substring(column, mark), True).as_py()) >= 0
    ]
    return min(found)[-1] if found else None
