"""Reads rays from NumPy's .npy and .npz files."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import FormatError
from pipelines.rays.files.batch import COLUMNS, RANGE_COLUMN, RayBatch

_BATCH = 1 << 20
_DAMAGE = (
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_arrays(path: Path) -> Iterator[RayBatch]:
    columns = _columns_of(_load(path))
    if any(column.dtype.kind not in "fiu" or column.ndim > 1 for column in columns):
        raise FormatError("its rays must be real numbers, one ray to a row")
    if len({len(column) for column in columns if column.ndim}) > 1:
        raise FormatError("its arrays have different numbers of rays")
    columns = list(np.broadcast_arrays(*map(np.atleast_1d, columns)))
    count = len(columns[0])
    for start in range(0, count, _BATCH):
        end = min(start + _BATCH, count)
        parts = [column[start:end] for column in columns]
        origins, directions = np.stack(parts[:3], axis=1), np.stack(parts[3:6], axis=1)
        yield RayBatch(origins, directions, parts[6], range(start, end), end / count)


def _load(path: Path) -> Mapping[str, NDArray[Any]]:
    try:
        if path.suffix.lower() == ".npy":
            return {"rays": np.lib.format.open_memmap(path, mode="r")}
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {name: np.asarray(archive[name]) for name in archive}
    except _DAMAGE as error:
        raise FormatError(f"not a sound {path.suffix} file: {error}") from error


def _columns_of(arrays: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    """Returns ox, oy, oz, dx, dy, dz and the range, from any of the layouts that are accepted."""
    unlimited = np.array(math.inf)
    if len(arrays) == 1:
        (table,) = arrays.values()
        if table.dtype.names:
            return _columns_of({name: table[name] for name in table.dtype.names} | {"": unlimited})
        if table.ndim != 2 or table.shape[1] not in (6, 7):
            raise FormatError(f"its array must have the shape [N, 6] or [N, 7], not {table.shape}")
        return [*table.T, unlimited][:7]
    ranges = arrays.get(RANGE_COLUMN, unlimited)
    if set(COLUMNS) <= set(arrays):
        return [*(arrays[name] for name in COLUMNS), ranges]
    if all(
        name in arrays and arrays[name].shape[-1:] == (3,) for name in ("origins", "directions")
    ):
        return [
            *(arrays[name][..., axis] for name in ("origins", "directions") for axis in range(3)),
            ranges,
        ]
    raise FormatError(
        f"it needs [N, 3] arrays origins and directions, or columns {','.join(COLUMNS)}"
    )
