"""Keeps copies of the host's arrays on the device, so that only what changes is uploaded."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcore.backends import is_on_cpu
from pipelines.device import capacity, padded, upload

_MOST_REMEMBERED = 1 << 16  # bytes


def shares_memory() -> bool:
    """Whether the device reads the host's arrays where they are."""
    return is_on_cpu()


class Mirror:
    """Follows one array through its versions. What it has handed out never changes."""

    def __init__(self) -> None:
        self._host: Any = None
        self._device: Any = None

    def follow(self, array: NDArray[Any], changed: Callable[[], Any] | None = None) -> Any:
        """Takes a version that will not be written to.

        `changed` lists the places along its first axis that may differ from the last version's.
        Without it the two are compared.
        """
        if shares_memory():
            return upload(array)
        former, self._host = self._host, array
        if former is None or former.shape != array.shape:
            self._device = None  # makes room
            self._device = upload(array)
        elif changed:
            self._patch(array, changed())
        elif array.size:
            rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)
            self._patch(rows, np.flatnonzero((rows != former.reshape(rows.shape)).any(axis=1)))
        return self._device

    def _patch(self, rows: NDArray[Any], places: NDArray[np.intp]) -> None:
        if len(places):
            places = np.resize(places, capacity(len(places), 1))  # repeats spare most compiles
            with jax.ensure_compile_time_eval():
                patch = upload((places.astype(np.int32), rows[places]))
                self._device = _patched(self._device, *patch)


@jax.jit
def _patched(array: jax.Array, places: jax.Array, rows: jax.Array) -> jax.Array:
    return array.reshape(-1, *rows.shape[1:]).at[places].set(rows).reshape(array.shape)


class TreeMirror:
    """Follows each NumPy array of a tree."""

    def __init__(self) -> None:
        self._mirrors: dict[Any, Mirror] = {}

    def follow(self, tree: Any) -> Any:
        def follow_leaf(path: Any, leaf: Any) -> jax.Array:
            if isinstance(leaf, jax.Array):
                return leaf
            return self._mirrors.setdefault(path, Mirror()).follow(leaf)

        return jax.tree.map_with_path(follow_leaf, tree)


def resident(arguments: Any) -> Any:
    """Puts a query's host values on the device. Small ones, such as its defaults, stay there."""

    def place(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array):
            return leaf
        array = np.asarray(leaf)
        if array.nbytes > _MOST_REMEMBERED:
            return upload(padded(array, len(array)))  # a copy, which the caller cannot change
        return _remembered(array.tobytes(), array.dtype, array.shape)

    return jax.tree.map(place, arguments)


@functools.lru_cache(maxsize=256)
def _remembered(content: bytes, kind: Any, shape: tuple[int, ...]) -> Any:
    return upload(np.frombuffer(content, kind).reshape(shape))
