"""Pads arrays to a few sizes, so that new data seldom compiles, and uploads them."""

import math
from typing import TypeVar

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxcore.arrays import AnyArray

Tree = TypeVar("Tree")

_ALIGNMENT = 64  # on the CPU, XLA reads arrays that are aligned so without copying them
_WORTH_ALIGNING = 1 << 17  # bytes


def capacity(count: int, least: float = 8, growth: float = 2) -> int:
    """Returns the size that `count` rows are padded to: `least` times a power of `growth`.

    Every padded axis follows this one rule. A small growth wastes less work on padding, and a
    large one compiles less often.
    """
    size = least
    while round(size) < count:
        size *= growth
    return round(size)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Returns zeros that take no memory until they are written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(rows: np.ndarray, count: int, fill: float = 0) -> np.ndarray:
    """Returns a copy of `rows` that is lengthened to `count` rows."""
    zeros = aligned_zeros if rows.nbytes >= _WORTH_ALIGNING else np.zeros
    longer = zeros((count, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    if fill:
        longer[len(rows) :] = fill
    return longer


def upload(arrays: Tree) -> Tree:
    """Puts arrays on the default device. On the CPU they may share memory, so leave them be."""
    # A world may first be asked for its grid while a caller's function is being traced.
    with jax.ensure_compile_time_eval():
        return jax.device_put(arrays, may_alias=True)


def contiguous(array: AnyArray) -> np.ndarray:
    """Returns an array that a native kernel can read: this one, or else a copy."""
    array = np.asarray(array)
    return array if (flags := array.flags).c_contiguous and flags.aligned else array.copy()


def was_donated(arrays: object) -> bool:
    """Returns whether a caller's `jit` has taken any of a tree's device arrays for its own."""
    return any(
        isinstance(leaf, jax.Array) and leaf.is_deleted() for leaf in jax.tree.leaves(arrays)
    )
