"""Reads rays from NumPy's .npy and .npz files."""

import contextlib
import functools
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from pipelines.support.errors import FormatError
from pipelines.support.typos import is_one_slip_from, nearest

_BATCH = 1 << 18
_TABLE = "/"  # our name for the one array of a file, which no member of an archive has
_DAMAGE = (
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class Layout(NamedTuple):
    """What a file calls the six numbers of a row, and the two arrays that they may be in."""

    columns: tuple[str, ...]
    vectors: tuple[str, str]


RAYS = Layout(("ox", "oy", "oz", "dx", "dy", "dz"), ("origins", "directions"))
SEGMENTS = Layout(("ox", "oy", "oz", "ex", "ey", "ez"), ("starts", "ends"))
RANGE_COLUMN = "max_distance"


def lacking_columns(names: Collection[str], layout: Layout) -> str:
    """Lists the columns that a file lacks, with the likely cause."""
    lacking = [column for column in layout.columns if column not in names]
    if layout is RAYS and set(SEGMENTS.columns) <= set(names):
        return f"{', '.join(lacking)}; for segments, pass --segments or --sight"
    spare = (name for name in names if name not in (*layout.columns, *RAYS.columns))
    slips = (f"; is {n} meant to be {c}?" for n in spare for c in lacking if is_one_slip_from(n, c))
    return ", ".join(lacking) + next(slips, "")


def refuse_misspelt_range(names: Collection[str]) -> None:
    """Refuses a column that is meant for the range, since its rays would fly without limit."""
    for name in () if RANGE_COLUMN in names else names:
        likeness = 0.6 if name.lower().startswith("max") else 0.85
        if nearest(name, [RANGE_COLUMN], likeness):
            raise FormatError(f"the column {name} is not known; did you mean {RANGE_COLUMN}?")


class RayBatch(NamedTuple):
    origins: np.ndarray
    directions: np.ndarray  # or the ends of segments
    ranges: np.ndarray | float
    rows: Sequence[int] | np.ndarray  # each ray's number, as the file's own tools would show it
    share_read: float  # of the file, with this batch


class _Stream:
    """An array in NumPy's format, read from its first row to its last, so none need fit in memory.

    Attributes:
        outline: An array of its shape and type that takes no memory.
    """

    def __init__(self, open_file: Callable[[], IO[bytes]], is_vector: bool) -> None:
        file = open_file()
        is_oldest = np.lib.format.read_magic(file) == (1, 0)
        # NumPy reads as long a header as the file declares before it checks that length.
        length = file.peek(4)[:4]  # type: ignore[attr-defined]
        if not is_oldest and int.from_bytes(length, "little") > 1 << 16:
            raise ValueError("its header is too long")
        formats = np.lib.format
        read_header = formats.read_array_header_1_0 if is_oldest else formats.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
        self.outline = np.broadcast_to(np.zeros((), dtype), shape)
        self._files, self._rows_left = [file], shape[0] if shape else 1
        # One value, or one vector, serves all the rays.
        self._shared = (
            self._read(self._rows_left).reshape(shape) if len(shape) <= is_vector else None
        )
        if by_columns and len(shape) == 2 and shape[1] <= len(RAYS.columns) + 1:
            self._files += [open_file() for _ in range(1, shape[1])]
            for column, other in enumerate(self._files[1:], 1):
                other.seek(file.tell() + column * shape[0] * dtype.itemsize)

    def take(self, count: int) -> np.ndarray:
        return self._read(count) if self._shared is None else self._shared

    def _read(self, count: int) -> np.ndarray:
        count = min(count, self._rows_left)
        self._rows_left -= count
        shape, dtype = (count, *self.outline.shape[1:]), self.outline.dtype
        values = math.prod(shape) // len(self._files)
        parts = [np.frombuffer(f.read(values * dtype.itemsize), dtype, values) for f in self._files]
        return parts[0].reshape(shape) if len(parts) == 1 else np.stack(parts, axis=1)


def read_arrays(path: Path, layout: Layout) -> Iterator[RayBatch]:
    with contextlib.ExitStack() as open_files:
        try:
            yield from _batches(_open_streams(path, open_files, layout), layout)
        except FormatError:
            raise
        except _DAMAGE as error:
            raise FormatError(f"not a sound {path.suffix} file: {error}") from error


def _open_streams(
    path: Path, open_files: contextlib.ExitStack, layout: Layout
) -> dict[str, _Stream]:
    if path.suffix.lower() == ".npy":
        return {_TABLE: _Stream(lambda: open_files.enter_context(path.open("rb")), False)}
    archive = open_files.enter_context(zipfile.ZipFile(path))

    def open_member(member: str) -> IO[bytes]:
        return open_files.enter_context(archive.open(member))

    members = {member.removesuffix(".npy"): member for member in archive.namelist()}
    if len(members) == 1:
        members = {_TABLE: archive.namelist()[0]}
    refuse_misspelt_range(members)
    return {
        name: _Stream(functools.partial(open_member, member), name in layout.vectors)
        for name, member in members.items()
        if name in (_TABLE, *layout.columns, RANGE_COLUMN, *layout.vectors)
    }


def _batches(streams: dict[str, _Stream], layout: Layout) -> Iterator[RayBatch]:
    columns = _columns_of({name: stream.outline for name, stream in streams.items()}, layout)
    if any(column.dtype.kind not in "fiu" or column.ndim > 1 for column in columns):
        raise FormatError("its rays must be real numbers, one ray to a row")
    counts = {len(column) for column in columns if column.ndim}
    if len(counts) > 1:
        raise FormatError("its arrays have different numbers of rays")
    count = max(counts, default=1)
    for start in range(0, count, _BATCH):
        end = min(start + _BATCH, count)
        columns = _columns_of(
            {name: stream.take(end - start) for name, stream in streams.items()}, layout
        )
        parts = np.broadcast_arrays(*map(np.atleast_1d, columns))
        origins, directions = np.stack(parts[:3], axis=1), np.stack(parts[3:6], axis=1)
        yield RayBatch(origins, directions, parts[6], range(start, end), end / count)


def _columns_of(arrays: Mapping[str, np.ndarray], layout: Layout) -> list[np.ndarray]:
    """Returns the six columns and the range, from any of the forms that are accepted."""
    unlimited = np.array(math.inf)
    if _TABLE in arrays:
        table = arrays[_TABLE]
        if table.dtype.names:
            refuse_misspelt_range(table.dtype.names)
            return _columns_of({name: table[name] for name in table.dtype.names}, layout)
        if table.ndim != 2 or table.shape[1] not in (6, 7):
            raise FormatError(f"its array must have the shape [N, 6] or [N, 7], not {table.shape}")
        return [*table.T, unlimited][:7]
    ranges = arrays.get(RANGE_COLUMN, unlimited)
    if set(layout.columns) <= set(arrays):
        return [*(arrays[name] for name in layout.columns), ranges]
    if all(name in arrays and arrays[name].shape[-1:] == (3,) for name in layout.vectors):
        return [
            *(arrays[name][..., axis] for name in layout.vectors for axis in range(3)),
            ranges,
        ]
    raise FormatError(
        f"it needs [N, 3] arrays {' and '.join(layout.vectors)}, "
        f"or columns {','.join(layout.columns)}"
    )
