"""Spreads rows of work over several devices, each of which has a copy of the world."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcore.batching import count_rows

_AXIS = "devices"
_WHOLE, _BY_ROWS = PartitionSpec(), PartitionSpec(_AXIS)

_copies: dict[tuple[int, Mesh], jax.Array] = {}  # by the id of the original, while that lives


def local_mesh() -> Mesh | None:
    """Returns all of this process's devices, if it has several."""
    return _mesh_over(jax.local_devices())


def mesh_of(arrays: Sequence[jax.Array]) -> Mesh | None:
    """Returns the devices that some arrays are spread over, if those are several."""
    spread = (array.devices() for array in arrays if not isinstance(array, jax.core.Tracer))
    return _mesh_over(sorted(max(spread, key=len, default=()), key=lambda device: device.id))


def _mesh_over(devices: Sequence[Any]) -> Mesh | None:
    return Mesh(devices, (_AXIS,)) if len(devices) > 1 else None


def replicated(arrays: Any, mesh: Mesh) -> Any:
    """Copies device arrays to all devices, once for each array."""

    def copy(array: jax.Array) -> jax.Array:
        key = id(array), mesh
        if key not in _copies:
            _copies[key] = jax.device_put(array, NamedSharding(mesh, _WHOLE))
            weakref.finalize(array, _copies.pop, key)
        return _copies[key]

    return jax.tree.map(copy, arrays)


def dealt(arrays: Any, mesh: Mesh) -> Any:
    """Deals the rows of each array out to the devices, if they divide evenly."""

    def deal(array: Any) -> jax.Array:
        if isinstance(array, jax.Array) and len(array.devices()) == 1:
            return replicated(array, mesh)
        divides = array.ndim and len(array) % mesh.size == 0
        return jax.device_put(array, NamedSharding(mesh, _BY_ROWS if divides else _WHOLE))

    return jax.tree.map(deal, arrays)


def over_mesh(function: Callable[[Any, Any], Any], mesh: Mesh | None, whole: Any, rows: Any) -> Any:
    """Traces `function(whole, rows)` such that each device gets a share of a flat batch.

    The last share is padded with rows of zeros.
    """
    if mesh is None:
        return function(whole, rows)
    count = count_rows(rows)

    def pad(field: jax.Array) -> jax.Array:
        full = jnp.broadcast_to(field, (count, *field.shape[1:]))
        return jnp.pad(full, [(0, -count % mesh.size)] + [(0, 0)] * (field.ndim - 1))

    specs: Any = {"in_specs": (_WHOLE, _BY_ROWS), "out_specs": _BY_ROWS, "check_vma": False}
    results = jax.shard_map(function, mesh=mesh, **specs)(whole, jax.tree.map(pad, rows))
    return jax.tree.map(lambda field: field[:count], results)
