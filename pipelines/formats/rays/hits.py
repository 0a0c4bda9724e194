"""Writes hits as CSV, as Parquet, as one .npy array of records, or as an .npz file of fields."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from jaxcore import Hits
from jaxcore.rays.cast import is_clear
from pipelines.support.files import replacing
from pipelines.voxels.block import Block
from pipelines.voxels.names import block_names

SUFFIXES = (".csv", ".npy", ".npz", ".parquet")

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

_FLAG = np.dtype(np.bool_)

Batches = Callable[[], Iterable[np.ndarray]]
"""Yields the records of all rays in order, each time that it is called."""


def as_records(hits: Hits) -> np.ndarray:
    """Returns a record for each ray. That of a line of sight has only its status."""
    has_details = len(hits.distance) > 0
    records = (np.empty if has_details else np.zeros)(len(hits.status), RECORD)
    for name in (RECORD.names or ()) if has_details else ["status"]:
        records[name] = getattr(hits, name)
    return records


def write_hits(path: Path, batches: Batches, blocks: Sequence[Block]) -> None:
    """Writes the file whole, or leaves what was there. Only .npz takes the batches again."""
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".npy":
            _write_records(file, batches(), RECORD)
        elif suffix == ".npz":
            _write_archive(file, batches, blocks)
        else:
            from pipelines.formats.rays import hit_tables  # pyarrow takes a while to import

            write = hit_tables.write_csv if suffix == ".csv" else hit_tables.write_parquet
            write(file, map(_as_hits, batches()), block_names(blocks))


def write_sight(path: Path, batches: Batches) -> None:
    """Writes whether each line of sight is clear, as the one column `visible`."""

    def flags() -> Iterator[np.ndarray]:
        return (np.asarray(is_clear(records["status"])) for records in batches())

    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".npy":
            _write_records(file, flags(), _FLAG)
        elif suffix == ".npz":
            count = sum(map(len, batches()))
            with (
                zipfile.ZipFile(file, "w") as archive,
                archive.open("visible.npy", "w", force_zip64=True) as member,
            ):
                _write_array(member, flags(), _FLAG, count)
        elif suffix == ".csv":
            file.write(b"visible\n")
            file.writelines(np.where(part, b"1\n", b"0\n").tobytes() for part in flags())
        else:
            from pipelines.formats.rays import hit_tables

            hit_tables.write_flags(file, "visible", flags())


def _as_hits(records: np.ndarray) -> Hits:
    return Hits(*(records[name] for name in Hits._fields))


def _write_records(file: BinaryIO, batches: Iterable[np.ndarray], row: np.dtype) -> None:
    """Writes batches of rows as one .npy array.

    NumPy leaves room in a header for any number of rows, so that is filled in afterwards.
    """
    _write_array(file, batches, row, count=0)
    end = file.tell()
    file.seek(0)
    _write_array(file, (), row, count=0)
    count = (end - file.tell()) // row.itemsize
    file.seek(0)
    _write_array(file, (), row, count)


def _write_array(file: IO[bytes], parts: Iterable[np.ndarray], row: np.dtype, count: int) -> None:
    description = np.lib.format.dtype_to_descr(row.base)
    header = {"descr": description, "fortran_order": False, "shape": (count, *row.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    for part in parts:
        file.write(np.ascontiguousarray(part).view(np.uint8).data.cast("B"))


def _write_archive(file: BinaryIO, batches: Batches, blocks: Sequence[Block]) -> None:
    count = sum(map(len, batches()))
    with zipfile.ZipFile(file, "w") as archive:
        for name in RECORD.names or ():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(member, (records[name] for records in batches()), RECORD[name], count)
        with archive.open("names.npy", "w") as member:
            np.save(member, block_names(blocks))
