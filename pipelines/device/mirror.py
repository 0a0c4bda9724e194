"""Keeps copies of the host's arrays on the device, so that only what changes is uploaded."""

import functools
import weakref
from collections.abc import Callable, Hashable

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcore.arrays import AnyArray
from jaxcore.backends import is_on_cpu
from pipelines.device.arrays import Tree, capacity, padded, upload

_MOST_REMEMBERED = 1 << 16  # bytes


def shares_memory() -> bool:
    """Returns whether the device reads the host's arrays where they are."""
    return is_on_cpu()


def affordable_spare(rows: int) -> int:
    """Returns how many of these spare rows to keep. On a CPU they are free until they are used."""
    return rows if shares_memory() else 0


def fetch_rows(
    array: AnyArray, rows: NDArray[np.int32], copy: bool
) -> tuple[np.ndarray, NDArray[np.integer]]:
    """Returns a NumPy array that has some rows of a result, and their places in it.

    Without `copy` that may be the whole result. One that can be written to is always copied.
    """
    if isinstance(array, jax.Array) and not shares_memory():  # only these are downloaded
        return np.asarray(array[padded(rows, capacity(len(rows)))]), np.arange(len(rows))
    if copy or (isinstance(array, np.ndarray) and array.flags.writeable):
        return np.asarray(array)[rows], np.arange(len(rows))
    return np.asarray(array), rows


class Mirror:
    """Follows one array through its versions. What it has handed out never changes.

    It keeps only an alias of what it hands out. Once no other is left, a change is made in place.
    """

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, jax.Array] | None = None  # one field, so never half updated
        self._lent: weakref.ref[jax.Array] | None = None

    def follow(
        self, array: np.ndarray, changed: Callable[[], NDArray[np.intp]] | None = None
    ) -> jax.Array:
        """Returns the device's copy of a version that will not be written to.

        `changed` lists the rows that may differ from the last version's. Without it the two are
        compared.
        """
        if shares_memory():
            return upload(array)  # type: ignore[return-value]
        if self._last is None or self._last[0].shape != array.shape or self._last[1].is_deleted():
            self._last = None  # makes room
            copy: jax.Array = upload(array)  # type: ignore[assignment]
        elif changed:
            copy = self._patch(self._last[1], array, changed())
        elif array.size:
            rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)
            differs = (rows != self._last[0].reshape(rows.shape)).any(axis=1)
            copy = self._patch(self._last[1], rows, np.flatnonzero(differs))
        else:
            copy = self._last[1]
        self._lent = weakref.ref(copy)
        self._last = array, copy.addressable_data(0)
        return copy

    def _patch(self, former: jax.Array, rows: np.ndarray, indices: NDArray[np.intp]) -> jax.Array:
        if len(indices) == 0:
            return former
        indices = np.resize(indices, capacity(len(indices), least=1))  # repeats spare most compiles
        is_read = (self._lent and self._lent()) is not None or _has_alias(former)
        with jax.ensure_compile_time_eval():
            patch = _copy_with_rows if is_read else _put_rows
            return patch(former, *upload((indices.astype(np.int32), rows[indices])))


def _has_alias(array: jax.Array) -> bool:
    """Returns whether another array may have the same memory, as one from `device_put` can."""
    return any(
        len(other.devices()) > 1 or other.unsafe_buffer_pointer() == array.unsafe_buffer_pointer()
        for other in jax.live_arrays()
        if other is not array and other.shape == array.shape and other.dtype == array.dtype
    )


def _with_rows(array: jax.Array, indices: jax.Array, rows: jax.Array) -> jax.Array:
    return array.reshape(-1, *rows.shape[1:]).at[indices].set(rows).reshape(array.shape)


_copy_with_rows, _put_rows = jax.jit(_with_rows), jax.jit(_with_rows, donate_argnums=0)


class TreeMirror:
    """Follows each NumPy array of a tree."""

    def __init__(self) -> None:
        self._mirrors: dict[Hashable, Mirror] = {}

    def follow(self, tree: Tree) -> Tree:
        def follow_leaf(path: Hashable, leaf: AnyArray) -> jax.Array:
            if isinstance(leaf, jax.Array):
                return leaf
            return self._mirrors.setdefault(path, Mirror()).follow(leaf)

        return jax.tree.map_with_path(follow_leaf, tree)


def resident(arguments: Tree) -> Tree:
    """Puts a query's host values on the device. Small ones, such as its defaults, stay there."""

    def put(leaf: AnyArray | float) -> AnyArray:
        if isinstance(leaf, jax.Array):
            return leaf
        array = np.asarray(leaf)
        if array.nbytes > _MOST_REMEMBERED:
            return upload(padded(array, len(array)))  # a copy, which the caller cannot change
        return _remembered(array.tobytes(), array.dtype, array.shape)

    return jax.tree.map(put, arguments)


@functools.lru_cache(maxsize=256)
def _remembered(content: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> AnyArray:
    return upload(np.frombuffer(content, dtype).reshape(shape))
