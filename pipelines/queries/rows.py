"""Runs a kernel on NumPy arguments: checked, flat, in chunks and padded to a few sizes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxcore import Box
from jaxcore.batching import as_array, check_vectors, device_arrays_in, leading_axes
from jaxcore.sections import COORDINATE_LIMIT
from pipelines.device import capacity, padded
from pipelines.placement.mirror import resident
from pipelines.rays.inputs import as_numbers, split_origins

_FEWEST_ROWS, _MOST_ROWS = 64, 1 << 18


class Positions(NamedTuple):
    """Points as float32 offsets from cells, which are as precise far out as near 0."""

    offsets: Any
    cells: Any
    precision: Any

    @classmethod
    def of(cls, given: Any, name: str) -> "Positions":
        points = as_vectors(given, name)
        if points.dtype == np.float32:
            return cls(points, np.zeros(3, np.int32), np.float32)
        offsets, cells = split_origins(points)
        return cls(offsets, cells, np.float64)

    def relative(self, points: Any) -> Any:
        """Measures other points from the same cells."""
        return _sum(points, -self.cells)

    def absolute(self, offsets: Any) -> Any:
        """Turns offsets that a kernel gave back into points of the original precision."""
        points = _sum(offsets, self.cells)
        return points if isinstance(points, jax.Array) else points.astype(self.precision)


def as_vectors(given: Any, name: str) -> Any:
    return check_vectors(as_scalars(given, name), name)


def as_scalars(given: Any, name: str) -> Any:
    return as_array(given) if device_arrays_in(given) else as_numbers(given, name)


def require(values: Any, name: str, least: float = -math.inf, finite: bool = True) -> Any:
    """Checks numbers on the host, and names the first that is wrong. Device arrays pass."""
    numbers = as_scalars(values, name)
    if isinstance(numbers, jax.Array):
        return numbers
    is_sound = (numbers >= least) & (np.isfinite(numbers) | (not finite))
    if not is_sound.all():
        needs = ["finite"] * finite + [f"{least:g} or more"] * (least > -math.inf)
        raise _first_unsound(numbers, is_sound, name, " and ".join(needs))
    return numbers


def require_vectors(values: Any, name: str) -> Any:
    """Checks `[..., 3]` places or steps, which no world has room for beyond a limit."""
    vectors = check_vectors(require(values, name), name)
    if isinstance(vectors, np.ndarray):
        fits = (vectors > -COORDINATE_LIMIT) & (vectors < COORDINATE_LIMIT)
        if not fits.all():
            raise _first_unsound(vectors, fits, name, f"within {COORDINATE_LIMIT:,} of 0")
    return vectors


def require_hitboxes(hitboxes: Any) -> Box:
    low, high = (require_vectors(corner, "hitboxes") for corner in hitboxes)
    require(_sum(high, -low), "the hitboxes' sizes", 0)
    return Box(low, high)


def _first_unsound(numbers: Any, is_sound: Any, name: str, need: str) -> ValueError:
    index = tuple(map(int, np.unravel_index(is_sound.argmin(), is_sound.shape)))
    return ValueError(f"{name}{list(index) if index else ''} must be {need}, not {numbers[index]}")


def call_on_rows(
    kernel: Callable[..., Any],
    vectors: Any,
    scalars: Any,
    ticks: int | None = None,
    timed: Any = (),
    shared: Any = (),
) -> Any:
    """Calls `kernel(*vectors, *scalars, *timed)`, and answers in the kind of array it was given.

    Args:
        kernel: Takes arguments whose leading axes broadcast.
        vectors: A sequence of `[..., 3]` arrays.
        scalars: A sequence of `[...]` arrays.
        ticks: The length of a first axis that the results have, before those of the arguments.
        timed: A sequence of arrays that have that axis too.
        shared: What else the kernel was given, which may hold device arrays as well.
    """
    if device_arrays_in((vectors, scalars, timed, shared)):
        return kernel(*resident([*vectors, *scalars, *timed]))
    batch = leading_axes(vectors, scalars)
    count = math.prod(batch)
    rows: list[Any] = [np.broadcast_to(field, (*batch, 3)).reshape(count, 3) for field in vectors]
    rows += [np.broadcast_to(field, batch).reshape(count) for field in scalars]
    rows_by_tick = [field.reshape(len(field), count).T for field in timed]
    axis, size = int(ticks is not None), padded_size(min(count, _MOST_ROWS // (ticks or 1) or 1))

    def run(start: int) -> Any:
        given = [pad_rows(field[start : start + size], size) for field in rows]
        given += [pad_rows(field[start : start + size], size).T for field in rows_by_tick]
        return kernel(*given)

    def join(*parts: Any) -> NDArray[Any]:
        whole = np.concatenate(parts, axis)[(slice(None),) * axis + (slice(count),)]
        return whole.reshape(whole.shape[:axis] + batch + whole.shape[axis + 1 :])

    return jax.tree.map(join, *(run(start) for start in range(0, count or 1, size)))


def padded_size(count: int) -> int:
    """Returns a power of two, or three quarters of one."""
    size = capacity(count, _FEWEST_ROWS)
    return size * 3 // 4 if _FEWEST_ROWS < count <= size * 3 // 4 else size


def pad_rows(rows: NDArray[Any], size: int) -> NDArray[Any]:
    """Pads numbers with NaN, which makes rows that the kernels pass over."""
    if rows.dtype.kind != "f":
        return padded(rows, size)
    with np.errstate(over="ignore"):
        return padded(rows.astype(np.float32, copy=False), size, np.nan)


def _sum(first: Any, second: Any) -> Any:
    if device_arrays_in((first, second)):
        return jnp.add(*jnp.broadcast_arrays(*resident((first, second))))
    return np.add(first, second)
