"""Half-open boxes of cells, and how they fall into sections."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from jaxcore.batching import check_size
from jaxcore.sections import COORDINATE_LIMIT, SIDE

Cell = tuple[int, ...]
Key = tuple[int, ...]
"""A section's lowest cell, divided by its side."""

Column = tuple[int, int]
"""The x and z of a chunk, a tile or a region, divided by its side."""

Section = int | NDArray[np.uint16]
"""A section's cells, or the one value that they all hold."""

Index = tuple[slice, ...]

_MOST_READ = 1 << 32  # cells in a dense array, which is 8 GB of ids


class CellBox(NamedTuple):
    """The cells from `low` up to, and without, `high`, as `World.bounds` gives them."""

    low: Cell
    high: Cell

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along each axis."""
        return tuple(map(operator.sub, self.high, self.low))

    @property
    def is_empty(self) -> bool:
        """Whether it has no cells."""
        return min(self.shape) <= 0

    @property
    def section_count(self) -> int:
        """The number of sections that the box meets."""
        return math.prod(map(len, self.in_units_of(SIDE)))

    def overlap(self, other: "CellBox") -> "CellBox":
        """Returns the cells that are in both boxes."""
        return CellBox(tuple(map(max, self.low, other.low)), tuple(map(min, self.high, other.high)))

    def hull(self, other: "CellBox") -> "CellBox":
        """Returns the smallest box around both boxes."""
        return CellBox(tuple(map(min, self.low, other.low)), tuple(map(max, self.high, other.high)))

    def moved(self, shift: Cell) -> "CellBox":
        """Returns the box shifted by so many cells along each axis."""
        return box_at(tuple(map(operator.add, self.low, shift)), self.shape)

    def widened(self, cells: int) -> "CellBox":
        """Returns the box with this many more cells on both ends of x and z."""
        (x0, y0, z0), (x1, y1, z1) = self
        return CellBox((x0 - cells, y0, z0 - cells), (x1 + cells, y1, z1 + cells))

    def grown(self, cells: int) -> "CellBox":
        """Returns the box with this many more cells on every side."""
        return CellBox(
            tuple(end - cells for end in self.low), tuple(end + cells for end in self.high)
        )

    def in_units_of(self, side: int) -> list[range]:
        """Returns, for each axis, the numbers of the cubes of this side that the box meets."""
        return [range(low // side, -(-high // side)) for low, high in zip(*self, strict=True)]

    def meets(self, other: "CellBox") -> bool:
        """Returns whether the boxes share a cell."""
        return all(map(operator.lt, map(max, self.low, other.low), map(min, self.high, other.high)))

    def holds(self, other: "CellBox") -> bool:
        """Returns whether another box lies wholly within this one."""
        ((x0, y0, z0), (x3, y3, z3)), ((x1, y1, z1), (x2, y2, z2)) = self, other
        return x0 <= x1 and y0 <= y1 and z0 <= z1 and x2 <= x3 and y2 <= y3 and z2 <= z3

    def has_cell(self, cell: Cell) -> bool:
        """Returns whether a cell is in the box."""
        ((x0, y0, z0), (x1, y1, z1)), (x, y, z) = self, cell
        return x0 <= x < x1 and y0 <= y < y1 and z0 <= z < z1

    def index_in(self, outer: "CellBox") -> Index:
        """Returns where this box lies in a dense array of the box `outer`."""
        spans = zip(self.low, self.high, outer.low, strict=True)
        return tuple(slice(low - start, high - start) for low, high, start in spans)


EVERYWHERE = CellBox((-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT,) * 3)
NOWHERE = CellBox((0, 0, 0), (0, 0, 0))

_ROW_TYPES = {length: np.dtype(f"V{2 * length}") for length in range(1, SIDE + 1)}
_FIRST = np.zeros(1, np.intp)
_WORTH_NARROWING = 4096  # numbers in keys


def box_at(low: Cell, shape: tuple[int, ...]) -> CellBox:
    return CellBox(low, tuple(map(operator.add, low, shape)))


def section_box(key: Key, side: int = SIDE) -> CellBox:
    return box_at(tuple(part * side for part in key), (side,) * 3)


def column_box(column: Column, side: int) -> CellBox:
    """Returns a chunk, a tile or a region, with all that is above and below it."""
    x, z = column
    return box_at((x * side, -COORDINATE_LIMIT, z * side), (side, 2 * COORDINATE_LIMIT, side))


def tiles_of(region: CellBox, size: int) -> Iterator[CellBox]:
    """Cuts a region into tiles of its whole height, at most `size` cells wide."""
    (low_x, floor, low_z), (high_x, _, high_z) = region
    for x, z in itertools.product(range(low_x, high_x, size), range(low_z, high_z, size)):
        yield box_at((x, floor, z), (size, region.shape[1], size)).overlap(region)


def columns_around(column: Column) -> list[Column]:
    """Returns a chunk, a tile or a region, and its eight neighbours."""
    x, z = column
    return [(x + along, z + across) for along in (-1, 0, 1) for across in (-1, 0, 1)]


def as_cell(value: ArrayLike, name: str) -> Cell:
    parts = np.asarray(value)
    if parts.shape != (3,) or parts.dtype.kind not in "iuf" or np.any(parts != np.floor(parts)):
        raise ValueError(f"{name} must be three whole numbers, not {value!r}")
    if np.any(np.abs(parts) > COORDINATE_LIMIT):
        raise ValueError(f"{name} {value!r} is more than {COORDINATE_LIMIT:,} blocks from 0")
    return tuple(int(part) for part in parts)


def as_numbers(value: ArrayLike, name: str, count: int) -> tuple[int, ...]:
    """Checks the key of a section, or the x and z of a chunk."""
    parts = np.asarray(value)
    if parts.shape != (count,) or parts.dtype.kind not in "iu":
        axes = "x, y and z" if count == 3 else "x and z"
        raise ValueError(f"a {name} is given by its {axes} as integers, not by {value!r}")
    return tuple(parts.tolist())


def as_box(low: ArrayLike, high: ArrayLike) -> CellBox:
    box = CellBox(as_cell(low, "low"), as_cell(high, "high"))
    if min(box.shape) < 0:
        raise ValueError(f"high {box.high} must not lie below low {box.low}")
    return box


def as_corners(box: tuple[ArrayLike, ArrayLike] | None) -> CellBox:
    """Takes an optional `box=` argument, whose corners may come in any order."""
    if box is None:
        return EVERYWHERE
    if len(box) != 2:
        raise ValueError(f"box must be two corners, (low, high), not {box!r}")
    corners = as_cell(box[0], "low"), as_cell(box[1], "high")
    return CellBox(tuple(map(min, *corners)), tuple(map(max, *corners)))


def pieces(box: CellBox, side: int = SIDE) -> Iterator[tuple[Key, Index, Index]]:
    """Yields each section that the box meets, with their overlap's index in each: section, box."""

    def along(low: int, high: int) -> Iterator[tuple[int, slice, slice]]:
        for key in range(low // side, -(-high // side)):
            corner = key * side
            start, end = max(low, corner), min(high, corner + side)
            yield key, slice(start - corner, end - corner), slice(start - low, end - low)

    if not box.is_empty:
        for x, y, z in itertools.product(*map(along, box.low, box.high)):
            yield (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


def as_section(cells: NDArray[np.uint16]) -> Section:
    """Returns the one value that some cells all hold, or else the cells."""
    first = cells.item(0)
    is_uniform = cells.item(-1) == first and cells.max() == first and cells.min() == first
    return first if is_uniform else cells


def copy_cells(cells: np.ndarray, into: np.ndarray) -> None:
    """Copies a part of a section. NumPy is several times as quick if each row is one item to it."""
    if cells.dtype == into.dtype == np.uint16 and cells.strides[2] == cells.itemsize:
        row = _ROW_TYPES[cells.shape[2]]
        cells, into = cells.view(row), into.view(row)
    into[...] = cells


def read_box(
    box: CellBox,
    section_at: Callable[[Key], int | np.ndarray],
    side: int = SIDE,
    dtype: DTypeLike = np.uint16,
) -> np.ndarray:
    """Returns the cells of a box as one dense array."""
    check_size(math.prod(box.shape), "cells", _MOST_READ)
    dense = np.zeros(box.shape, dtype)
    for key, in_section, in_box in pieces(box, side):
        section = section_at(key)
        if not isinstance(section, int):
            copy_cells(section[in_section], into=dense[in_box])
        elif section:
            dense[in_box] = section
    return dense


def read_columns(box: CellBox, chunk_at: Callable[[Column], Any], dtype: DTypeLike) -> np.ndarray:
    """Returns a value for each column of a box, indexed `[x, z]`, from those of whole chunks."""
    (low_x, _, low_z), (high_x, _, high_z) = box
    layer = CellBox((low_x, 0, low_z), (high_x, 1, high_z))
    check_size(math.prod(layer.shape), "columns", _MOST_READ // 4)
    values = np.empty(layer.shape[::2], dtype)
    for (x, _, z), in_chunk, in_box in pieces(layer):
        chunk = chunk_at((x, z))
        values[in_box[::2]] = chunk[in_chunk[::2]] if np.ndim(chunk) else chunk
    return values


def _narrowed(keys: np.ndarray) -> np.ndarray:
    """Counts `[axis, key]` keys from their least. NumPy sorts up to 16 bits in linear time."""
    from_least = keys - keys.min(axis=1, keepdims=True)
    return from_least.astype(np.min_scalar_type(from_least.max()))


class ScatteredCells:
    """Cells anywhere in the world, grouped so that a read visits each of their sections once.

    Attributes:
        shape: The leading axes that they were given with.
        keys: Their sections.
        starts: Where each section's cells start in `inner` and `order`.
        inner: Each cell's index in its flattened section.
        order: Each cell's index among the flattened cells as they were given.
    """

    def __init__(self, cells: ArrayLike) -> None:
        given = np.asarray(cells)
        if given.shape[-1:] != (3,) or given.dtype.kind not in "iu":
            raise ValueError(f"cells must be [..., 3] integers, not {given.dtype} {given.shape}")
        self.shape = given.shape[:-1]
        if self.shape:
            self._group(given)
        else:
            x, y, z = given.tolist()
            self.keys: list[Key] = [(x // SIDE, y // SIDE, z // SIDE)]
            self.inner = np.array([(x % SIDE * SIDE + y % SIDE) * SIDE + z % SIDE])
            self.order = self.starts = self._sections = _FIRST

    def _group(self, given: np.ndarray) -> None:
        axes: np.ndarray = np.ascontiguousarray(
            given.reshape(-1, 3).T, np.int32 if given.dtype == np.int32 else np.int64
        )
        x, y, z = axes & SIDE - 1
        keys = axes // SIDE
        self.order = np.lexsort(keys if keys.size < _WORTH_NARROWING else _narrowed(keys))
        self.inner = ((x * SIDE + y) * SIDE + z)[self.order]
        keys = keys.take(self.order, axis=1)
        is_first = np.ones(len(self.order), bool)
        is_first[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
        self.starts = np.flatnonzero(is_first)
        self.keys = list(map(tuple, keys[:, self.starts].T.tolist()))
        self._sections = np.cumsum(is_first) - 1

    def spread(self, values: ArrayLike) -> NDArray[np.int64]:
        """Turns a number for each section into one for each cell."""
        return np.asarray(values, np.int64)[self._sections]

    def boxes(self) -> list[CellBox]:
        """Returns for each section a box around its cells."""
        if len(self.inner) == 1:
            return [box_at(self.as_list()[0], (1, 1, 1))]
        inner = np.stack(np.unravel_index(self.inner, (SIDE,) * 3), axis=1)
        corners = np.array(self.keys) * SIDE
        lows = (corners + np.minimum.reduceat(inner, self.starts)).tolist()
        highs = (corners + np.maximum.reduceat(inner, self.starts) + 1).tolist()
        return [CellBox(tuple(low), tuple(high)) for low, high in zip(lows, highs, strict=True)]

    def as_list(self) -> list[Cell]:
        """Returns the cells in the order of `inner`."""
        keys = [self.keys[section] for section in self._sections.tolist()]
        return [
            (x * SIDE + inner // SIDE**2, y * SIDE + inner // SIDE % SIDE, z * SIDE + inner % SIDE)
            for (x, y, z), inner in zip(keys, self.inner.tolist(), strict=True)
        ]

    def last_mentions(self) -> NDArray[np.intp]:
        """Returns, in order, the indices in `inner` at which a cell is named for the last time."""
        codes = (self._sections * SIDE**3 + self.inner)[::-1]
        return len(codes) - 1 - np.unique(codes, return_index=True)[1]

    def keep(self, indices: NDArray[np.intp]) -> None:
        """Drops all but these cells, which must stay grouped by section."""
        self.inner, self.order = self.inner[indices], self.order[indices]
        used, self.starts, self._sections = np.unique(
            self._sections[indices], return_index=True, return_inverse=True
        )
        self.keys = [self.keys[section] for section in used.tolist()]

    def read(self, section_at: Callable[[Key], int | np.ndarray]) -> NDArray[np.uint16]:
        values = np.zeros(len(self.order), np.uint16)
        edges = itertools.pairwise([*self.starts.tolist(), len(self.order)])
        for key, (start, end) in zip(self.keys, edges, strict=True):
            section = section_at(key)
            found = section if isinstance(section, int) else section.take(self.inner[start:end])
            values[self.order[start:end]] = found
        return values.reshape(self.shape)
