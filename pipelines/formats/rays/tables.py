"""Reads rays from CSV files, as programs and spreadsheets save them."""

import csv
import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from pipelines.formats.rays.arrays import COLUMNS, RANGE_COLUMN, RayBatch
from pipelines.support.errors import FormatError

_DELIMITERS = ",;\t|"
_LATEST_HEADER = 50  # lines; titles and notes may stand above it
_BATCH = 1 << 16


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_table(path: Path) -> Iterator[RayBatch]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        try:
            rows = _numbered_rays(file, _find_header(file))
            while batch := list(itertools.islice(rows, _BATCH)):
                numbers, values = zip(*batch, strict=True)
                table = np.array(values)
                share = os.lseek(file.fileno(), 0, os.SEEK_CUR) / size if size else 0
                yield RayBatch(table[:, :3], table[:, 3:6], table[:, 6], numbers, share)
        except csv.Error as error:
            raise FormatError(f"not a CSV file: {error}") from error


def _find_header(file: TextIO) -> _Header:
    closest: list[str] = []
    for number, line in enumerate(itertools.islice(file, _LATEST_HEADER), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"[\s_-]+", "_", cell.strip(" #\t\xa0").lower()) for cell in cells]
            names = [RANGE_COLUMN if name == "maxdistance" else name for name in names]
            if set(COLUMNS) <= set(names):
                if twice := [name for name in (*COLUMNS, RANGE_COLUMN) if names.count(name) > 1]:
                    raise FormatError(f"row {number}: the column {twice[0]} is there twice")
                return _Header(number, delimiter, names)
            closest = max(closest, [name for name in COLUMNS if name in names], key=len)
    if closest:
        raise FormatError(f"the header lacks {', '.join(c for c in COLUMNS if c not in closest)}")
    raise FormatError(f"found no header with the columns {','.join(COLUMNS)} in UTF-8 text")


def _numbered_rows(file: TextIO, header: _Header) -> Iterator[tuple[int, list[str]]]:
    # Without `strict`, a quote that is never closed would swallow all later rows.
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    number = header.line
    try:
        for number, row in enumerate(reader, header.line + 1):
            yield number, row
    except csv.Error as error:
        raise FormatError(f"row {number + 1}: its quotes do not pair up: {error}") from error


def _numbered_rays(file: TextIO, header: _Header) -> Iterator[tuple[int, list[float]]]:
    places = {
        name: header.names.index(name) for name in (*COLUMNS, RANGE_COLUMN) if name in header.names
    }
    numbers = _NumberReader(header.delimiter)
    for number, row in _numbered_rows(file, header):
        if not "".join(row).strip():
            continue
        if "".join(row[len(header.names) :]).strip():
            raise FormatError(
                f"row {number}: it has {len(row)} cells under {len(header.names)} columns"
            )
        ray = [math.inf] * (len(COLUMNS) + 1)
        for column, (name, place) in enumerate(places.items()):
            text = row[place].strip() if place < len(row) else ""
            try:
                ray[column] = numbers.read(text) if text or name != RANGE_COLUMN else math.inf
            except ValueError as error:
                raise FormatError(f"row {number}: {name} {error}") from error
        yield number, ray


class _NumberReader:
    """Reads a decimal comma where commas do not part the cells, if the file keeps to one mark."""

    def __init__(self, delimiter: str) -> None:
        self._marks = "." if delimiter == "," else ".,"

    def read(self, text: str) -> float:
        if not text:
            raise ValueError("is empty")
        for mark in ".,":
            if mark in text:
                if mark not in self._marks:
                    raise ValueError(
                        f"is {text!r}, but this file's decimal mark is {self._marks!r}; "
                        "use one mark, and no thousands separators"
                    )
                self._marks = mark
        try:
            return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise ValueError(f"is {text!r}, which is not a number") from None
