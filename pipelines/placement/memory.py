"""How much memory a device has for voxjax."""

import math
import os
from typing import Any

import jax

_SETTING = "VOXJAX_DEVICE_MEMORY"


def memory_limit() -> float:
    """Returns the bytes that JAX may use on each device. A CPU has no limit of its own."""
    if setting := os.environ.get(_SETTING):
        if not setting.isdecimal():
            raise ValueError(f"{_SETTING} must be a number of bytes, not {setting!r}")
        return int(setting)
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)


def bytes_of(arrays: Any) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(arrays))


def require_room(size: int, what: str, advice: str) -> None:
    if size > (limit := memory_limit()):
        sizes = f"{size / 1e6:,.1f} MB on a device, and the limit is {limit / 1e6:,.1f} MB"
        raise MemoryError(f"{what} would take {sizes}; {advice}")
