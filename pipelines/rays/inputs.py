"""Rays as callers give them in NumPy: checked, cut into chunks and split for the kernels."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.batching import check_vectors
from jaxcore.rays.types import Rays
from jaxcore.sections import COORDINATE_LIMIT
from pipelines.device.inputs import as_numbers, split_origins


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
        return np.dtype(np.float32 if self.origins.dtype == np.float32 else np.float64)

    @property
    def are_as_kernels_take(self) -> bool:
        """Whether a chunk is made without a copy."""
        fields = (field for field in self[:3] if field.size > field.shape[-1])
        is_plain = not self.are_segments and self.precision == np.float32
        return is_plain and all(
            (field.dtype, field.shape[:-1]) == (np.float32, self.batch) and field.flags.c_contiguous
            for field in fields
        )

    def chunk(self, start: int, end: int) -> Rays:
        """Returns some of the flattened rays, in the kernels' types."""
        origins, targets, ranges = (_rows(field, self.batch, start, end) for field in self[:3])
        # What does not fit becomes a ray that the kernel calls invalid, and is then explained.
        with np.errstate(invalid="ignore", over="ignore"):
            offsets, cells = split_origins(origins)
            if self.are_segments:
                # Measured from the rounded start, an end on a face is reached at exactly 1.
                rounded = cells + offsets.astype(np.float64)
                targets = np.where(targets == origins, 0, targets - rounded)
            fields: list[Any] = [offsets, cells, targets.astype(np.float32, copy=False)]
            return Rays(*fields, ranges[:, 0].astype(np.float32, copy=False))  # type: ignore

    def explain(self, flat_index: int) -> InvalidRayError:
        index = tuple(map(int, np.unravel_index(flat_index, self.batch)))
        rows = (_rows(field, self.batch, flat_index, flat_index + 1)[0] for field in self[:3])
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
        elif target == (origin if self.are_segments else (0, 0, 0)):
            problem = "ends where it starts" if self.are_segments else "has a zero direction"
        else:
            problem = f"has a length that float32 cannot hold, with {kind} of {target}"
        return InvalidRayError(index, problem)


def host_rays(
    origins: ArrayLike, targets: ArrayLike, ranges: ArrayLike, are_segments: bool = False
) -> HostRays:
    names = ("starts", "ends") if are_segments else ("origins", "directions")
    fields = [*map(as_numbers, (origins, targets, ranges), (*names, "max_distance"))]
    for name, vectors in zip(names, fields, strict=False):
        check_vectors(vectors, name)
    fields[2] = fields[2][..., None]
    leading = [field.shape[:-1] for field in fields]
    try:
        batch = np.broadcast_shapes(*leading)
    except ValueError:
        raise ValueError(
            f"the leading axes of {names[0]} {leading[0]}, {names[1]} {leading[1]} "
            f"and max_distance {leading[2]} do not broadcast"
        ) from None
    return HostRays(fields[0], fields[1], fields[2], are_segments, batch)


def first_invalid(rays: Rays) -> int | None:
    """Returns the place of the first ray that a kernel would call invalid."""
    x, y, z = np.abs(rays.directions).T
    speed, limits = np.maximum(np.maximum(x, y), z), np.finfo(np.float32)
    is_valid = (speed >= limits.tiny) & (speed <= limits.max) & (rays.ranges >= 0)
    points = np.abs(rays.origins + rays.origin_cells.astype(np.float32))
    if not points.max() <= COORDINATE_LIMIT:
        is_valid = is_valid & (points <= COORDINATE_LIMIT).all(axis=1)
    return None if is_valid.all() else int(is_valid.argmin())


def _rows(field: np.ndarray, batch: tuple[int, ...], start: int, end: int) -> np.ndarray:
    """Returns rows of a field as if it were broadcast and flattened. A single row stays single."""
    width = field.shape[-1]
    if field.size == width:
        return field.reshape(1, width)
    if field.shape[:-1] == batch and (field.ndim == 2 or field.flags.c_contiguous):
        return field.reshape(-1, width)[start:end]
    return np.broadcast_to(field, (*batch, width))[np.unravel_index(np.arange(start, end), batch)]
