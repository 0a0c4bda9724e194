"""The devices: how much memory each has, and how rows of work are sharded over several."""

import math
import os
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcore.arrays import AnyArray
from jaxcore.batching import count_rows
from pipelines.device.arrays import Tree

Rows = TypeVar("Rows")
Result = TypeVar("Result")

_MEMORY_VARIABLE = "VOXJAX_DEVICE_MEMORY"
_AXIS = "devices"
_WHOLE, _BY_ROWS = PartitionSpec(), PartitionSpec(_AXIS)

_copies: dict[tuple[int, Mesh], jax.Array] = {}  # by the id of the original, while that lives


def memory_limit() -> float:
    """Returns the bytes that JAX may use on each device. A CPU has no limit of its own."""
    if setting := os.environ.get(_MEMORY_VARIABLE):
        if not setting.isdecimal():
            raise ValueError(f"{_MEMORY_VARIABLE} must be a number of bytes, not {setting!r}")
        return int(setting)
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)


def bytes_of(arrays: object) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(arrays))


def require_room(size: int, what: str, advice: str) -> None:
    if size > (limit := memory_limit()):
        sizes = f"{size / 1e6:,.1f} MB on a device, and the limit is {limit / 1e6:,.1f} MB"
        raise MemoryError(f"{what} would take {sizes}; {advice}")


def local_mesh() -> Mesh | None:
    """Returns all of this process's devices, if it has several."""
    devices = jax.local_devices()
    return Mesh(devices, (_AXIS,)) if len(devices) > 1 else None


def mesh_of(arrays: Sequence[jax.Array]) -> Mesh | None:
    """Returns the devices that some arrays are spread over, if those are several."""
    spread = (array.devices() for array in arrays if not isinstance(array, jax.core.Tracer))
    devices = sorted(max(spread, key=len, default=()), key=lambda device: device.id)
    return Mesh(devices, (_AXIS,)) if len(devices) > 1 else None


def replicated(arrays: Tree, mesh: Mesh) -> Tree:
    """Copies device arrays to all devices, once for each array."""

    def copy(array: jax.Array) -> jax.Array:
        key = id(array), mesh
        if key not in _copies:
            weakref.finalize(array, _copies.pop, key, None)
            _copies[key] = jax.device_put(array, NamedSharding(mesh, _WHOLE))
        return _copies[key]

    return jax.tree.map(copy, arrays)


def sharded(arrays: Tree, mesh: Mesh) -> Tree:
    """Splits the rows of each array between the devices, if they divide evenly."""

    def shard(array: AnyArray) -> jax.Array:
        if isinstance(array, jax.Array) and len(array.devices()) == 1:
            return replicated(array, mesh)
        divides = array.ndim and len(array) % mesh.size == 0
        return jax.device_put(array, NamedSharding(mesh, _BY_ROWS if divides else _WHOLE))

    return jax.tree.map(shard, arrays)


def over_mesh(
    function: Callable[[Tree, Rows], Result], mesh: Mesh | None, whole: Tree, rows: Rows
) -> Result:
    """Traces `function(whole, rows)` such that each device gets a shard of a flat batch.

    The last shard is padded with rows of zeros.
    """
    if mesh is None:
        return function(whole, rows)
    count = count_rows(rows)

    def pad(field: jax.Array) -> jax.Array:
        full = jnp.broadcast_to(field, (count, *field.shape[1:]))
        return jnp.pad(full, [(0, -count % mesh.size)] + [(0, 0)] * (field.ndim - 1))

    on_shards = jax.shard_map(
        function, mesh=mesh, in_specs=(_WHOLE, _BY_ROWS), out_specs=_BY_ROWS, check_vma=False
    )
    return jax.tree.map(lambda field: field[:count], on_shards(whole, jax.tree.map(pad, rows)))
