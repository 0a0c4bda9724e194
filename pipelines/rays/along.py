"""Sums and counts along a world's rays, in the kind of array that they were asked with."""

from collections.abc import Iterator

import jax
import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import CellCounts
from jaxcore.arrays import AnyArray
from jaxcore.batching import as_array
from jaxcore.rays.along import COUNT_CELLS, SUM_ALONG_RAYS, as_box_shape
from jaxcore.rays.tallies import through_all
from jaxcore.rays.types import Rays
from pipelines.device.batches import Batcher
from pipelines.device.executor import Executor
from pipelines.device.inputs import Positions
from pipelines.rays.caster import Caster
from pipelines.rays.inputs import HostRays, first_invalid, host_rays
from pipelines.voxels.boxes import CellBox

_CHUNKS = Batcher(1 << 20)


def sum_along_rays(
    caster: Caster,
    origins: ArrayLike,
    directions: ArrayLike,
    weights: AnyArray,
    max_distance: ArrayLike,
) -> AnyArray:
    executor, grid = caster.executor, caster.grid
    if not executor.takes_numpy:
        offsets, cells, _ = Positions.of(origins, "origins")
        given = offsets, as_array(directions), weights, as_array(max_distance)
        return jaxcore.sum_along_rays(
            grid, *given, origin_cell=cells, backend=caster.options.backend
        )
    rays, search = host_rays(origins, directions, max_distance), through_all(grid)
    numbers, sums = np.array(weights, np.float32), np.zeros(rays.size, np.float32)
    for chunk, some in _chunks(executor, rays):
        found = executor.call(SUM_ALONG_RAYS, search=search, rays=some, weights=numbers)
        sums[chunk] = np.asarray(found)[: chunk.stop - chunk.start]
    return executor.answer(sums.reshape(rays.batch))


def count_cells(
    caster: Caster, origins: ArrayLike, directions: ArrayLike, max_distance: ArrayLike, box: CellBox
) -> CellCounts:
    executor, options, shape = caster.executor, caster.options, as_box_shape(box.shape)
    if not executor.takes_numpy:
        offsets, cells, _ = Positions.of(origins, "origins")
        return caster.calling(jaxcore.count_cells)(
            origins=offsets,
            directions=as_array(directions),
            max_distance=as_array(max_distance),
            low=box.low,
            shape=shape,
            origin_cell=cells,
            through_unloaded=options.through_unloaded,
            backend=options.backend,
        )
    low, total = np.array(box.low, np.int32), None
    for _, some in _chunks(executor, host_rays(origins, directions, max_distance)):
        counts = executor.call(COUNT_CELLS, search=caster.search, rays=some, low=low, shape=shape)
        counts = jax.tree.map(np.asarray, counts)
        total = counts if total is None else jax.tree.map(np.add, total, counts)
    return executor.answer(total or CellCounts(*np.zeros((2, *shape), np.int32)))


def _chunks(executor: Executor, rays: HostRays) -> Iterator[tuple[slice, Rays]]:
    """Yields padded chunks. These kernels give no status, so invalid rays are looked for here."""
    for chunk in _CHUNKS.slices(rays.size) if rays.size else ():
        some = rays.chunk(chunk)
        if executor.is_strict and (invalid := first_invalid(some)) is not None:
            raise rays.explain(chunk.start + invalid)
        yield chunk, executor.padded(some)
