"""The door to the device: padding to a few sizes, so that new data seldom compiles, and upload."""

import math
from typing import Any, TypeVar

import jax
import numpy as np
from numpy.typing import DTypeLike, NDArray

Tree = TypeVar("Tree")

_ALIGNMENT = 64  # on the CPU, XLA reads arrays that are aligned so without copying them
_WORTH_ALIGNING = 1 << 17  # bytes


def capacity(count: int, least: int = 8) -> int:
    """Returns the power of two that `count` rows are padded to."""
    return max(least, 1 << (count - 1).bit_length())


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Returns zeros that take no memory until they are written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(rows: NDArray[Any], count: int, fill: float = 0) -> NDArray[Any]:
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
