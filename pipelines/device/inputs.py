"""Checks the arguments of a query, and calls a kernel in the kind of array that they are."""

import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxcore import Box
from jaxcore.arrays import AnyArray
from jaxcore.batching import (
    as_array,
    check_size,
    check_vectors,
    device_arrays_in,
    leading_axes,
    namespace_of,
)
from jaxcore.sections import BELOW_ONE, COORDINATE_LIMIT
from pipelines.device.arrays import Tree
from pipelines.device.batches import Batcher, row_capacity
from pipelines.device.mirror import resident

_MOST_ROWS = 1 << 18  # in a batch
_MOST_STATES = 1 << 30  # of all rows in all ticks
SINGLE = np.dtype(np.float32)
_FEW = 24  # numbers
_ABOVE_MINUS_ONE = -BELOW_ONE
_NO_CELLS = np.zeros((1, 3), np.int32)


class Positions(NamedTuple):
    """Points as float32 offsets from cells, which are as precise far out as near 0."""

    offsets: AnyArray
    cells: AnyArray
    precision: DTypeLike

    @classmethod
    def of(cls, given: ArrayLike, name: str) -> "Positions":
        points = as_vectors(given, name)
        if points.dtype == np.float32:
            return cls(points, np.zeros(3, np.int32), np.float32)
        offsets, cells = split_origins(points)
        return cls(offsets, cells, np.float64)

    def relative(self, points: AnyArray) -> AnyArray:
        """Measures other points from the same cells."""
        return sum_of(points, -self.cells)

    def absolute(self, offsets: AnyArray) -> AnyArray:
        """Turns offsets that a kernel gave back into points of the original precision."""
        points = sum_of(offsets, self.cells)
        return points if isinstance(points, jax.Array) else points.astype(self.precision)


def split_origins(origins: Any) -> tuple[Any, Any]:
    """Returns float32 offsets and the cells that they are from, as precise far out as near 0.

    It takes NumPy and JAX arrays alike.
    """
    if origins.dtype == SINGLE:
        return origins, _NO_CELLS
    if origins.dtype.itemsize < 4:
        origins = origins.astype(np.float32)
    if isinstance(origins, np.ndarray) and is_within(origins, COORDINATE_LIMIT):
        cells = origins.astype(np.int32, order="C")
        return _fractions(np, origins - cells), cells
    # What does not fit becomes a ray that the kernel calls invalid.
    with np.errstate(invalid="ignore", over="ignore"):
        cells = origins.clip(-2.0 * COORDINATE_LIMIT, 2.0 * COORDINATE_LIMIT)
        xp = namespace_of(origins)
        cells = np.ascontiguousarray(cells, np.int32) if xp is np else cells.astype(np.int32)
        return _fractions(xp, origins - cells), cells


def _fractions(xp: ModuleType, offsets: AnyArray) -> AnyArray:
    """Narrows offsets such that rounding carries none over into the next cell."""
    return xp.maximum(xp.minimum(offsets.astype(np.float32), BELOW_ONE), _ABOVE_MINUS_ONE)


def is_within(numbers: np.ndarray, limit: float) -> bool:
    """Returns whether all numbers are surely nearer to 0 than a limit. NaN is not."""
    if numbers.size <= _FEW:  # a reduction takes microseconds to start
        return sum(map(abs, numbers.ravel().tolist())) < limit
    return bool(numbers.max() < limit and numbers.min() > -limit)


def as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    """Returns real numbers as a NumPy array. A data frame's missing values become NaN."""
    array = np.asarray(values)
    if array.dtype.kind in "fiu":
        return array
    if array.dtype == object and _is_frame_of_numbers(values):
        return values.to_numpy(dtype=np.float64, na_value=np.nan)  # type: ignore[union-attr]
    if not np.can_cast(array.dtype, np.longdouble) or array.dtype == bool:
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array  # such as bfloat16


def _is_frame_of_numbers(values: object) -> bool:
    """Recognises pandas' nullable and Arrow-backed columns, which NumPy sees as objects."""
    column_types = np.array(getattr(values, "dtypes", None), object, ndmin=1)
    return all(getattr(each, "kind", "O") in "iuf" for each in column_types)


def as_vectors(given: ArrayLike, name: str) -> AnyArray:
    return check_vectors(as_scalars(given, name), name)


def as_scalars(given: ArrayLike, name: str) -> AnyArray:
    return as_array(given) if device_arrays_in(given) else as_numbers(given, name)


def require(
    values: ArrayLike, name: str, least: float = -math.inf, finite: bool = True
) -> AnyArray:
    """Checks numbers on the host, and names the first that is wrong. Device arrays pass."""
    numbers = as_scalars(values, name)
    if isinstance(numbers, jax.Array):
        return numbers
    is_sound = (numbers >= least) & (np.isfinite(numbers) | (not finite))
    if not is_sound.all():
        needs = ["finite"] * finite + [f"{least:g} or more"] * (least > -math.inf)
        raise _first_unsound(numbers, is_sound, name, " and ".join(needs))
    return numbers


def one_number(value: ArrayLike, name: str, least: float, most: float) -> float:
    number = np.asarray(value)
    if number.ndim or number.dtype.kind not in "iuf" or not least <= number <= most:
        raise ValueError(f"{name} must be one number from {least:g} to {most:g}, not {value!r}")
    return float(number)


def require_vectors(values: ArrayLike, name: str) -> AnyArray:
    """Checks `[..., 3]` positions or steps, which no world has room for beyond a limit."""
    vectors = check_vectors(require(values, name), name)
    if isinstance(vectors, np.ndarray):
        fits = (vectors > -COORDINATE_LIMIT) & (vectors < COORDINATE_LIMIT)
        if not fits.all():
            raise _first_unsound(vectors, fits, name, f"within {COORDINATE_LIMIT:,} of 0")
    return vectors


def host_vectors(values: ArrayLike, name: str) -> np.ndarray:
    """Does `require_vectors` for a query that is always answered in NumPy."""
    return np.asarray(require_vectors(as_numbers(values, name), name))


def require_hitboxes(hitboxes: Box) -> tuple[AnyArray, AnyArray]:
    low, high = (require_vectors(corner, "hitboxes") for corner in hitboxes)
    require(sum_of(high, -low), "the hitboxes' sizes", least=0)
    return low, high


def _first_unsound(numbers: np.ndarray, is_sound: np.ndarray, name: str, need: str) -> ValueError:
    index = tuple(map(int, np.unravel_index(is_sound.argmin(), is_sound.shape)))
    return ValueError(f"{name}{list(index) if index else ''} must be {need}, not {numbers[index]}")


def call_on_rows(
    kernel: Callable[..., Tree],
    vectors: Sequence[AnyArray],
    scalars: Sequence[AnyArray],
    ticks: int | None = None,
    timed: Sequence[AnyArray] = (),
    shared: object = (),
) -> Tree:
    """Calls `kernel(*vectors, *scalars, *timed)`, and answers in the kind of array it was given.

    Args:
        kernel: Takes arguments whose leading axes broadcast.
        vectors: `[..., 3]` arrays.
        scalars: `[...]` arrays.
        ticks: The length of a first axis that the results have, before those of the arguments.
        timed: Arrays that have that axis too.
        shared: What else the kernel was given, which may hold device arrays as well.
    """
    if device_arrays_in((vectors, scalars, timed, shared)):
        return kernel(*resident([*vectors, *scalars, *timed]))
    batch = leading_axes(vectors, scalars)
    count = math.prod(batch)
    check_size(count * (ticks or 1), "states", _MOST_STATES)
    rows: list[np.ndarray] = [np.broadcast_to(f, (*batch, 3)).reshape(count, 3) for f in vectors]
    rows += [np.broadcast_to(field, batch).reshape(count) for field in scalars]
    rows_by_tick = [field.reshape(len(field), count).T for field in timed]
    row_axis = int(ticks is not None)

    def run(given: tuple[list[np.ndarray], list[AnyArray]]) -> Tree:
        results = jax.device_get(kernel(*given[0], *(field.T for field in given[1])))
        return jax.tree.map(lambda field: field.swapaxes(0, row_axis), results)

    def unflatten(field: np.ndarray) -> np.ndarray:
        shape = (*field.shape[1 : 1 + row_axis], *batch, *field.shape[1 + row_axis :])
        return np.ascontiguousarray(field.swapaxes(0, row_axis)).reshape(shape)

    batcher = Batcher(row_capacity(min(count, _MOST_ROWS // (ticks or 1) or 1)))
    return jax.tree.map(unflatten, batcher.map_arrays(run, (rows, rows_by_tick)))


def sum_of(first: AnyArray, second: AnyArray) -> AnyArray:
    """Adds arrays of any kinds and number types, whatever JAX's rules of promotion are set to."""
    if device_arrays_in((first, second)):
        return _device_sum(*resident((first, second)))
    return np.add(first, second)


@jax.jit
def _device_sum(first: jax.Array, second: jax.Array) -> jax.Array:
    with jax.numpy_dtype_promotion("standard"):
        return jnp.add(*jnp.broadcast_arrays(first, second))
