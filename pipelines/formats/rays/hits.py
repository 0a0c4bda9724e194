"""Writes hits as CSV, as one .npy array of records, or as an .npz file with an array per field."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits
from pipelines.support.files import replacing
from pipelines.voxels.block import Block
from pipelines.voxels.palette import block_names

SUFFIXES = (".csv", ".npy", ".npz")

_CSV_HEADER = "hit,status,distance,px,py,pz,cx,cy,cz,nx,ny,nz,block,name"
RECORD = np.dtype(
    [
        ("hit", np.bool_),
        ("status", np.int32),
        ("distance", np.float32),
        ("point", np.float64, 3),
        ("cell", np.int32, 3),
        ("normal", np.float32, 3),
        ("block", np.int32),
    ]
)

Batches = Callable[[], Iterable[np.ndarray]]
"""Yields the records of all rays in order, each time that it is called."""


def as_records(hits: Hits) -> np.ndarray:
    records = np.empty(len(hits.status), RECORD)
    for name in RECORD.names or ():
        records[name] = getattr(hits, name)
    return records


def write_hits(path: Path, batches: Batches, count: int, blocks: Sequence[Block]) -> None:
    """Writes the file whole, or leaves what was there."""
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            _write_table(file, batches(), blocks)
        elif path.suffix.lower() == ".npy":
            _write_array(file, batches(), RECORD, count)
        else:
            _write_archive(file, batches, count, blocks)


def _write_table(file: BinaryIO, batches: Iterable[np.ndarray], blocks: Sequence[Block]) -> None:
    names = list(map(_as_text, block_names(blocks)))
    text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
    try:
        text.write(_CSV_HEADER + "\n")
        for records in batches:
            hits = Hits(*(records[name] for name in Hits._fields))
            hits = hits._replace(
                point=_rounded(records["point"]), normal=_as_normals(records["normal"])
            )
            short = {"hit": hits.hit.astype(np.int8), "distance": hits.distance.astype(str)}
            columns = (hits.columns(names) | short).values()
            rows = zip(*(column.tolist() for column in columns), strict=True)
            csv.writer(text, lineterminator="\n").writerows(rows)
    finally:
        text.detach()


def _rounded(points: np.ndarray) -> NDArray[np.float64]:
    """Drops the digits that only the kernel's float32 put there."""
    return points.astype(np.float64).round(7) + 0.0  # adding turns -0.0 into 0.0


def _as_normals(normals: NDArray[np.float32]) -> np.ndarray:
    """Parts that are whole stay without a decimal point."""
    written = normals.astype(np.int8).astype(object)
    is_slanted = normals != np.trunc(normals)
    written[is_slanted] = normals[is_slanted].astype(str)
    return written


def _as_text(name: str) -> str:
    """Keeps a name in one row, and keeps a spreadsheet from taking it for a formula."""
    name = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _write_array(file: IO[bytes], parts: Iterable[np.ndarray], row: np.dtype, count: int) -> None:
    description = np.lib.format.dtype_to_descr(row.base)
    header = {"descr": description, "fortran_order": False, "shape": (count, *row.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    for part in parts:
        file.write(np.ascontiguousarray(part).view(np.uint8).data.cast("B"))


def _write_archive(file: BinaryIO, batches: Batches, count: int, blocks: Sequence[Block]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name in RECORD.names or ():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(member, (records[name] for records in batches()), RECORD[name], count)
        with archive.open("names.npy", "w") as member:
            np.save(member, block_names(blocks))
