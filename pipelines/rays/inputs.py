"""Rays as callers give them in NumPy: checked, cut into chunks and split for the kernels."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.batching import check_vectors
from jaxcore.rays.cast import LONGEST_SEGMENT
from jaxcore.rays.types import Rays
from jaxcore.sections import COORDINATE_LIMIT
from pipelines.device.inputs import SINGLE, as_numbers, is_within, split_origins

_DOUBLE = np.dtype(np.float64)
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_ALL = slice(None)


class InvalidRayError(ValueError):
    """A ray cannot be cast. `index` is its place among the leading axes."""

    def __init__(self, index: tuple[int, ...], problem: str) -> None:
        super().__init__(index, problem)
        self.index, self.problem = index, problem

    def __str__(self) -> str:
        place = self.index[0] if len(self.index) == 1 else self.index
        return f"ray {place} {self.problem}" if self.index else f"the ray {self.problem}"


class HostRays(NamedTuple):
    """Per-ray arrays whose leading axes broadcast to `batch`.

    For segments, `targets` are the end points. Otherwise they are the directions.
    """

    origins: np.ndarray
    targets: np.ndarray
    ranges: np.ndarray  # with a last axis of one, so that all three are alike
    are_segments: bool
    batch: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.batch)

    @property
    def precision(self) -> np.dtype:
        """The type of the points that come back."""
        return SINGLE if self.origins.dtype == SINGLE else _DOUBLE

    @property
    def are_as_kernels_take(self) -> bool:
        """Whether a chunk is made without a copy."""
        fields = (field for field in self._fields_by_ray if field.size > field.shape[-1])
        is_plain = not self.are_segments and self.precision == np.float32
        return is_plain and all(
            (field.dtype, field.shape[:-1]) == (np.float32, self.batch) and field.flags.c_contiguous
            for field in fields
        )

    @property
    def _fields_by_ray(self) -> tuple[np.ndarray, ...]:
        return self.origins, self.targets, self.ranges

    def chunk(self, rows: slice | None = None) -> Rays:
        """Returns all of the flattened rays, or some, in the kernels' types."""
        origins, targets, ranges, are_segments, batch = self
        if rows or len(batch) > 1:
            origins, targets, ranges = (_rows(f, batch, rows or _ALL) for f in self._fields_by_ray)
        elif origins.ndim == 1 or targets.ndim == 1:
            origins, targets = origins.reshape(-1, 3), targets.reshape(-1, 3)
        offsets, cells = split_origins(origins)
        if are_segments and origins.dtype == targets.dtype == SINGLE:
            with np.errstate(invalid="ignore", over="ignore"):
                targets = targets - origins  # the nearest float32, as float64 would give too
        elif are_segments:
            with np.errstate(invalid="ignore"):
                # Measured from the rounded start, an end on a face is reached at exactly 1.
                rounded = cells + offsets.astype(np.float64)
                targets = np.where(targets == origins, 0, targets - rounded)
        ranges = ranges if ranges.ndim == 1 and ranges.dtype is SINGLE else _singles(ranges).ravel()
        return Rays(_singles(offsets), cells, _singles(targets), ranges)

    def explain(self, flat_index: int) -> InvalidRayError:
        index = tuple(map(int, np.unravel_index(flat_index, self.batch)))
        own = slice(flat_index, flat_index + 1)
        rows = (_rows(field, self.batch, own)[0] for field in self._fields_by_ray)
        origin, target, (reach,) = (tuple(row.tolist()) for row in rows)
        kind = "an end" if self.are_segments else "a direction"
        if not np.isfinite(origin).all():
            problem = f"has an origin that is not finite: {origin}"
        elif np.abs(origin).max() > COORDINATE_LIMIT - 64:  # the kernels compare in float32
            problem = f"starts more than {COORDINATE_LIMIT:,} blocks from 0: {origin}"
        elif not np.isfinite(target).all():
            problem = f"has {kind} that is not finite: {target}"
        elif not reach >= 0:
            problem = f"has a max_distance that is not 0 or more: {reach}"
        elif self.are_segments and np.abs(np.subtract(target, origin)).max() >= LONGEST_SEGMENT - 1:
            problem = f"is too long, as it spans over {LONGEST_SEGMENT:,} blocks; cut it into parts"
        elif target == (0, 0, 0) and not self.are_segments:
            problem = "has a zero direction"
        else:
            problem = f"has a length that float32 cannot hold, with {kind} of {target}"
        return InvalidRayError(index, problem)


def host_rays(
    origins: ArrayLike, targets: ArrayLike, ranges: ArrayLike, are_segments: bool = False
) -> HostRays:
    names = ("starts", "ends") if are_segments else ("origins", "directions")
    starts, aims = as_numbers(origins, names[0]), as_numbers(targets, names[1])
    first, second = starts.shape, aims.shape
    if not first[-1:] == second[-1:] == (3,):
        check_vectors(starts, names[0])
        check_vectors(aims, names[1])
    reach = (
        _one_range(ranges)
        if type(ranges) is float
        else as_numbers(ranges, "max_distance")[..., None]
    )
    batch = (first if len(first) > len(second) else second)[:-1]
    if reach.ndim > 1 or not (first == second or 1 in (starts.ndim, aims.ndim)):
        leading = first[:-1], second[:-1], reach.shape[:-1]
        try:
            batch = np.broadcast_shapes(*leading)
        except ValueError:
            raise ValueError(
                f"the leading axes of {names[0]} {leading[0]}, {names[1]} {leading[1]} "
                f"and max_distance {leading[2]} do not broadcast"
            ) from None
    return HostRays(starts, aims, reach, are_segments, batch)


def first_invalid(rays: Rays) -> int | None:
    """Returns the place of the first ray that a kernel would call invalid."""
    x, y, z = np.abs(rays.directions).T
    speed, limits = np.maximum(np.maximum(x, y), z), np.finfo(np.float32)
    is_valid = (speed >= limits.tiny) & (speed <= limits.max) & (rays.ranges >= 0)
    points = np.abs(rays.origins + rays.origin_cells.astype(np.float32))
    if not points.max() <= COORDINATE_LIMIT:
        is_valid = is_valid & (points <= COORDINATE_LIMIT).all(axis=1)
    return None if is_valid.all() else int(is_valid.argmin())


@functools.lru_cache(maxsize=64)
def _one_range(reach: float) -> np.ndarray:
    return _singles(np.array([reach]))


def _singles(numbers: np.ndarray) -> np.ndarray:
    """Returns contiguous float32. What does not fit makes a ray that the kernel calls invalid."""
    if numbers.dtype == SINGLE:
        return (
            numbers if (flags := numbers.flags).c_contiguous and flags.aligned else numbers.copy()
        )
    if numbers.dtype.kind != "f" or is_within(numbers, _LARGEST_SINGLE):
        return numbers.astype(SINGLE, order="C")
    with np.errstate(over="ignore"):
        return numbers.astype(SINGLE, order="C")


def _rows(field: np.ndarray, batch: tuple[int, ...], rows: slice) -> np.ndarray:
    """Returns rows of a field as if it were broadcast and flattened. A single row stays single."""
    width = field.shape[-1]
    if field.size == width:
        return field.reshape(1, width)
    if field.shape[:-1] == batch and (field.ndim == 2 or field.flags.c_contiguous):
        return field.reshape(-1, width)[rows]
    places = np.arange(*rows.indices(math.prod(batch)))
    return np.broadcast_to(field, (*batch, width))[np.unravel_index(places, batch)]
