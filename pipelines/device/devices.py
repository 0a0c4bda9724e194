"""The devices: how much memory each has, and how rows of work are sharded over several."""

import functools
import math
import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcore.arrays import AnyArray
from jaxcore.batching import count_rows, leading_axes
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
    return sum(leaf.nbytes for leaf in jax.tree.leaves(arrays) if _is_array(leaf))


def map_arrays(function: Callable[..., AnyArray], tree: Tree) -> Tree:
    """Maps a function over a tree's arrays, and keeps its settings as they are."""
    return jax.tree.map(lambda leaf: function(leaf) if _is_array(leaf) else leaf, tree)


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray | jax.Array)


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


def replicated(arrays: Tree, mesh: Mesh | None) -> Tree:
    """Copies device arrays to all devices, once for each array."""
    if mesh is None:
        return arrays

    def copy(array: jax.Array) -> jax.Array:
        key = id(array), mesh
        if key not in _copies:
            weakref.finalize(array, _copies.pop, key, None)
            _copies[key] = jax.device_put(array, NamedSharding(mesh, _WHOLE))
        return _copies[key]

    return map_arrays(copy, arrays)


def sharded(arrays: Tree, mesh: Mesh | None) -> Tree:
    """Splits the rows of each array between the devices, if they divide evenly."""
    if mesh is None:
        return arrays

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


def over_broadcast_rows(
    function: Callable[[Tree, Sequence[AnyArray]], Result],
    mesh: Mesh | None,
    whole: Tree,
    rows: tuple[Sequence[AnyArray], Sequence[AnyArray]],
) -> Result:
    """Does `over_mesh` for `[..., 3]` and `[...]` arrays whose leading axes broadcast."""
    vectors, scalars = rows
    batch = leading_axes(vectors, scalars)
    if mesh is None or 0 in batch:
        return function(whole, [*vectors, *scalars])
    flat = [jnp.broadcast_to(field, (*batch, 3)).reshape(-1, 3) for field in vectors]
    flat += [jnp.broadcast_to(field, batch).ravel() for field in scalars]
    found = over_mesh(function, mesh, whole, flat)
    return jax.tree.map(lambda field: field.reshape(batch + field.shape[1:]), found)


def on_each_device(
    function: Callable[[Tree, Rows], Result], mesh: Mesh, shared: Tree, batches: Sequence[Rows]
) -> list[Result]:
    """Calls `function(shared, batch)` for one batch on each device, all at once."""
    stacked = sharded(jax.tree.map(lambda *parts: np.stack(parts), *batches), mesh)
    results = run_compiled(function, _over_single_rows, mesh, replicated(shared, mesh), stacked)
    return [
        jax.tree.map(functools.partial(_shard_of, device=device), results)
        for device in mesh.devices.flat
    ]


def run_compiled(
    function: Callable[..., Result],
    mapper: Callable[..., object],
    mesh: Mesh | None,
    shared: object,
    rows: object,
) -> Result:
    """Runs `mapper(function, mesh, shared, rows)` under `jit`, with the settings compiled in.

    A setting is any leaf of `shared` that is not an array.
    """
    leaves, structure = jax.tree.flatten(shared)
    arrays = [leaf if _is_array(leaf) else None for leaf in leaves]
    settings = tuple(None if _is_array(leaf) else leaf for leaf in leaves)
    return _compiled(arrays, rows, function, mapper, mesh, structure, settings)


@functools.partial(jax.jit, static_argnames=("function", "mapper", "mesh", "structure", "settings"))
def _compiled(
    arrays: list[AnyArray | None],
    rows: object,
    function: Callable[..., Result],
    mapper: Callable[..., Result],
    mesh: Mesh | None,
    structure: jax.tree_util.PyTreeDef,
    settings: tuple[object, ...],
) -> Result:
    def with_settings(arrays: list[AnyArray | None], rows: object) -> Result:
        pairs = zip(arrays, settings, strict=True)
        leaves = [setting if array is None else array for array, setting in pairs]
        return function(jax.tree.unflatten(structure, leaves), rows)

    return mapper(with_settings, mesh, arrays, rows)


def _over_single_rows(
    function: Callable[[Tree, Rows], Result], mesh: Mesh, whole: Tree, rows: Rows
) -> Result:
    def run(whole: Tree, own: Rows) -> Result:
        found = function(whole, jax.tree.map(lambda field: field[0], own))
        return jax.tree.map(lambda field: field[None], found)

    return over_mesh(run, mesh, whole, rows)


def _shard_of(field: jax.Array, device: object) -> jax.Array:
    return next(shard.data for shard in field.addressable_shards if shard.device == device)[0]


def on_host_device() -> AbstractContextManager[object]:
    """Returns a context in which JAX's default device is the CPU."""
    return jax.default_device(jax.devices("cpu")[0])
