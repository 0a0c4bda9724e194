"""Ray queries that run on JAX's devices: on their arrays, and on chunks of NumPy's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

import jaxcore
from jaxcore import Grid, Hits
from jaxcore.backends import is_on_cpu
from jaxcore.batching import as_array, as_cells, check_vectors, device_arrays_in, leading_axes
from jaxcore.rays.march import march
from jaxcore.rays.types import MarchOptions, Rays, Stop
from pipelines.device.arrays import capacity
from pipelines.device.batches import Batcher
from pipelines.device.devices import (
    bytes_of,
    local_mesh,
    memory_limit,
    mesh_of,
    over_mesh,
    replicated,
    require_room,
    sharded,
)
from pipelines.device.inputs import split_origins, sum_of
from pipelines.device.mirror import resident, shares_memory
from pipelines.support.work import thread_count

# A chunk is padded to a few sizes for each device, and the kernel is compiled for each.
_SMALLEST_CHUNK, _GROWTH = 256, 16
_LARGEST_CPU_CHUNK, _LARGEST_CHUNK = 1 << 16, 1 << 20
_WORTH_SHARING = 1 << 16  # rays
_HIT_BYTES = 48
_CHUNK_BYTES = 1024  # for a ray: twice its working memory, as two chunks are under way at once


class DeviceMarch:
    """Casts chunks of NumPy rays into NumPy results, as `HostMarch` does, on all local devices.

    Attributes:
        batcher: How many rays it takes at once, and from how many threads.
    """

    def __init__(self, grid: Grid, stops: Any, options: MarchOptions, rays: int) -> None:
        self._options, self._world = options, (grid, resident(stops))
        self._mesh = local_mesh() if rays >= _WORTH_SHARING else None
        if self._mesh:
            self._world = replicated(self._world, self._mesh)
        devices = self._mesh.size if self._mesh else 1
        # Padding at most doubles the work. A CPU needs several chunks to keep its threads busy.
        most = min(2 * rays / devices, (memory_limit() - bytes_of(grid)) / _CHUNK_BYTES)
        most = min(most, _LARGEST_CPU_CHUNK if shares_memory() else _LARGEST_CHUNK)
        size = capacity(int(most // _GROWTH) + 1, _SMALLEST_CHUNK, _GROWTH)
        # With two threads, one chunk travels to or from a GPU while the other is cast.
        self.batcher = Batcher(devices * size, thread_count() if is_on_cpu() else 2)

    def __call__(self, rays: Rays, into: Hits) -> None:
        def cast(rays: Rays) -> Hits:
            given = sharded(rays, self._mesh) if self._mesh else rays
            return _march(self._world, given, self._options, self._mesh)

        hits = self.batcher.call(cast, rays, len(into.status))
        for found, target in zip(hits, into, strict=True):
            target[...] = found[: len(target)]


@functools.partial(jax.jit, static_argnames=("options", "mesh"))
def _march(world: tuple[Grid, Any], rays: Rays, options: MarchOptions, mesh: Mesh | None) -> Hits:
    return over_mesh(lambda world, rays: march(*world, rays, options), mesh, world, rays)


def query(
    kernel: Callable[..., Any],
    grid: Grid,
    stops: Any,
    options: MarchOptions,
    origins: Any,
    targets: Any,
    *ranges: Any,
) -> Any:
    """Calls a kernel of `jaxcore` where the arguments are. A warm call transfers nothing.

    Origins are split, so that float32 costs them no precision.
    """
    mesh, cells = mesh_of(device_arrays_in((origins, targets, ranges))), None
    origins, targets, *scalars = map(as_array, (origins, targets, *ranges))
    vectors = [check_vectors(origins, "origins"), check_vectors(targets, "directions")]
    count = math.prod(leading_axes(vectors, scalars))
    size = bytes_of(grid) + _HIT_BYTES * count // (mesh.size if mesh else 1)
    require_room(size, f"the world and the hits of {count:,} rays", "cast fewer, or NumPy rays")
    if origins.dtype != np.float32:
        origins, cells = split_origins(origins)
        targets = targets if kernel is jaxcore.cast_rays else sum_of(targets, -cells)
    world, rows = resident(((grid, stops), ([origins, targets, as_cells(cells)], scalars)))
    if mesh:
        world, rows = replicated(world, mesh), sharded(rows, mesh)
    return _query(world, *rows, kernel, options, mesh)


@functools.partial(jax.jit, static_argnames=("kernel", "options", "mesh"))
def _query(
    world: tuple[Grid, Any],
    vectors: list[Any],
    scalars: list[Any],
    kernel: Callable[..., Any],
    options: MarchOptions,
    mesh: Mesh | None,
) -> Any:
    def cast(world: tuple[Grid, Any], rows: Any) -> Any:
        (grid, stops), (origins, targets, cells, *ranges) = world, rows
        found = kernel(
            grid,
            origins,
            targets,
            *ranges,
            stops=stops != Stop.NOTHING.value,
            shapes=stops == Stop.SHAPE.value,
            origin_cell=cells,
            through_unloaded=options.through_unloaded,
            seal_diagonals=options.seal_diagonals,
            backend=options.backend,
        )
        return found._replace(point=sum_of(found.point, cells)) if type(found) is Hits else found

    batch = leading_axes(vectors, scalars)
    if mesh is None or 0 in batch:
        return cast(world, [*vectors, *scalars])
    rows = [jnp.broadcast_to(field, (*batch, 3)).reshape(-1, 3) for field in vectors]
    rows += [jnp.broadcast_to(field, batch).ravel() for field in scalars]
    found = over_mesh(cast, mesh, world, rows)
    return jax.tree.map(lambda field: field.reshape(batch + field.shape[1:]), found)
