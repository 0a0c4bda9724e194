"""Sums and counts along a world's rays, in the kind of array that they were asked with."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import CellCounts, Grid
from jaxcore.arrays import AnyArray
from jaxcore.backends import CPU_BACKENDS, choose_backend
from jaxcore.batching import as_array, device_arrays_in
from jaxcore.rays import native
from jaxcore.rays.along import as_box_shape
from jaxcore.rays.march import layer_for
from jaxcore.rays.types import Rays, Stop
from pipelines.device.batches import Batcher, pad_rows
from pipelines.device.inputs import Positions, row_capacity
from pipelines.rays.casts import Scene
from pipelines.rays.inputs import HostRays, first_invalid, host_rays
from pipelines.voxels.boxes import Box

_CHUNKS = Batcher(1 << 20)


def sum_along_rays(
    grid: Grid,
    origins: ArrayLike,
    directions: ArrayLike,
    weights: AnyArray,
    max_distance: ArrayLike,
    backend: str | None,
) -> AnyArray:
    def on_device(rays: Rays) -> AnyArray:
        offsets, cells, steps, ranges = rays
        return jaxcore.sum_along_rays(
            grid, offsets, steps, weights, ranges, origin_cell=cells, backend=backend
        )

    if device_arrays_in((origins, directions, weights, max_distance)):
        return on_device(_device_rays(origins, directions, max_distance))
    rays, chosen = host_rays(origins, directions, max_distance), choose_backend(backend)
    sums = np.zeros(rays.size, np.float32)
    for chunk, some in _checked_chunks(rays):
        if chosen in CPU_BACKENDS:
            sums[chunk] = native.sum_weights(grid, some, weights.astype("f4"), backend=chosen)
        else:
            sums[chunk] = np.asarray(on_device(_padded(some)))[: some.size]
    return sums.reshape(rays.batch)


def count_cells(
    scene: Scene, origins: ArrayLike, directions: ArrayLike, max_distance: ArrayLike, box: Box
) -> CellCounts:
    (grid, stops, options), shape = scene, as_box_shape(box.shape)

    def on_device(rays: Rays) -> CellCounts:
        return jaxcore.count_cells(
            grid,
            rays.origins,
            rays.directions,
            rays.ranges,
            low=box.low,
            shape=shape,
            stops=stops != Stop.NOTHING.value,
            shapes=stops == Stop.SHAPE.value,
            origin_cell=rays.origin_cells,
            through_unloaded=options.through_unloaded,
            backend=options.backend,
        )

    if device_arrays_in((origins, directions, max_distance)):
        return on_device(_device_rays(origins, directions, max_distance))
    backend, total = choose_backend(options.backend), None
    for _, some in _checked_chunks(host_rays(origins, directions, max_distance)):
        if backend in CPU_BACKENDS:
            layer, low = np.asarray(layer_for(grid, stops)), np.array(box.low, np.int32)
            count = functools.partial(native.count_cells, shape=shape, options=options)
            counts = CellCounts(*count(grid, layer, stops, some, low, backend=backend))
        else:
            counts = jax.device_get(on_device(_padded(some)))
        total = counts if total is None else jax.tree.map(np.add, total, counts)
    return total or CellCounts(*np.zeros((2, *shape), np.int32))


def _device_rays(origins: ArrayLike, directions: ArrayLike, ranges: ArrayLike) -> Rays:
    offsets, cells, _ = Positions.of(origins, "origins")
    return Rays._make([offsets, cells, as_array(directions), as_array(ranges)])


def _checked_chunks(rays: HostRays) -> Iterator[tuple[slice, Rays]]:
    """These kernels give no status, so a ray that is not valid is looked for here."""
    for chunk in _CHUNKS.slices(rays.size) if rays.size else ():
        some = jax.tree.map(native.as_buffer, rays.chunk(chunk.start, chunk.stop))
        if (invalid := first_invalid(some)) is not None:
            raise rays.explain(chunk.start + invalid)
        yield chunk, some


def _padded(rays: Rays) -> Rays:
    full = (np.broadcast_to(field, (rays.size, *field.shape[1:])) for field in rays)
    return Rays._make(pad_rows(field, row_capacity(rays.size)) for field in full)
