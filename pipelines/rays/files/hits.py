"""Writes hits as CSV, as one .npy array of records, or as an .npz file with an array per field."""

import csv
import io
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits, RayStatus
from pipelines.output import replacing
from pipelines.world.block import Block

SUFFIXES = (".csv", ".npy", ".npz")

_CSV_HEADER = "hit,status,distance,px,py,pz,cx,cy,cz,nx,ny,nz,block,name"
_RECORD = np.dtype(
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


def write_hits(path: Path, batches: Iterable[Hits], blocks: Sequence[Block]) -> None:
    """Writes the file whole, or leaves what was there."""
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            _write_table(file, batches, blocks)
        else:
            _write_arrays(file, batches, path)


def _write_table(file: BinaryIO, batches: Iterable[Hits], blocks: Sequence[Block]) -> None:
    names = np.array(["", *(_as_text(_name_of(block)) for block in blocks[1:])], object)
    statuses = np.array([status.name.lower() for status in RayStatus], object)
    text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
    try:
        text.write(_CSV_HEADER + "\n")
        for hits in batches:
            columns = [hits.hit.astype(np.int8), statuses[hits.status], hits.distance.astype(str)]
            columns += [*_rounded(hits.point).T, *hits.cell.T, *hits.normal.astype(np.int8).T]
            columns += [hits.block, names[hits.block]]
            rows = zip(*(column.tolist() for column in columns), strict=True)
            csv.writer(text, lineterminator="\n").writerows(rows)
    finally:
        text.detach()


def _rounded(points: NDArray[Any]) -> NDArray[np.float64]:
    """Drops the digits that only the kernel's float32 put there."""
    return points.astype(np.float64).round(7) + 0.0  # adding turns -0.0 into 0.0


def _name_of(block: Block) -> str:
    return block.fluid if block.empty and block.fluid else str(block)


def _as_text(name: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _write_arrays(file: BinaryIO, batches: Iterable[Hits], path: Path) -> None:
    # The header needs the number of rays, so the records wait on disk until that is known.
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for hits in batches:
            records = np.empty(len(hits.status), _RECORD)
            for name in _RECORD.names or ():
                records[name] = getattr(hits, name)
            spool.write(records.data)
        spool.flush()
        everything = np.memmap(spool, _RECORD, "r") if spool.tell() else np.empty(0, _RECORD)
        if path.suffix.lower() == ".npy":
            np.save(file, everything)
        else:
            fields: dict[str, Any] = {name: everything[name] for name in _RECORD.names or ()}
            np.savez(file, **fields)
