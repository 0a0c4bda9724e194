"""Rays, segments and lines of sight, answered with the kind of array that they were asked with."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import Grid, Hits, RayStatus
from jaxcore.arrays import AnyArray
from jaxcore.batching import as_array, as_cells, check_vectors
from jaxcore.rays.cast import JUST_SHORT, is_clear
from jaxcore.rays.types import MarchOptions, Stop
from pipelines.device.executor import run_on_devices
from pipelines.device.inputs import split_origins, sum_of
from pipelines.rays.caster import Caster, empty_hits
from pipelines.rays.inputs import HostRays, host_rays

Result = TypeVar("Result")

_HIT_BYTES = 48
_INVALID = RayStatus.INVALID.value


def cast_rays(caster: Caster, origins: ArrayLike, directions: ArrayLike, ranges: ArrayLike) -> Hits:
    if not caster.executor.takes_numpy:
        return _cast_on_devices(jaxcore.cast_rays, caster, origins, directions, ranges)
    return caster.executor.answer(_cast_in_chunks(caster, host_rays(origins, directions, ranges)))


def cast_segments(caster: Caster, starts: ArrayLike, ends: ArrayLike) -> Hits:
    if not caster.executor.takes_numpy:
        return _cast_on_devices(jaxcore.cast_segments, caster, starts, ends)
    segments = host_rays(starts, ends, 1, are_segments=True)
    return caster.executor.answer(_cast_in_chunks(caster.for_segments, segments))


def line_of_sight(caster: Caster, starts: ArrayLike, ends: ArrayLike) -> AnyArray:
    if not caster.executor.takes_numpy:
        return _cast_on_devices(jaxcore.line_of_sight, caster, starts, ends)
    return caster.executor.answer(is_clear(cast_sight(caster, starts, ends).status))


def cast_sight(caster: Caster, starts: ArrayLike, ends: ArrayLike) -> Hits:
    """Casts NumPy lines of sight. Of the result, only `status` has rows."""
    return _cast_in_chunks(caster.for_sight, host_rays(starts, ends, JUST_SHORT, are_segments=True))


def _cast_in_chunks(caster: Caster, rays: HostRays) -> Hits:
    """Casts rays a chunk at a time, so that working memory stays small."""
    count, status_only = math.prod(rays.batch), caster.options.status_only
    plan, hits = caster.plan(count), empty_hits(count, status_only, rays.precision)
    if count > plan.tile_size:

        def cast_chunk(chunk: slice) -> None:
            caster.cast(plan, rays.chunk(chunk), Hits(*(field[chunk] for field in hits)))

        batcher = plan.plain_batcher if rays.are_as_kernels_take else plan.batcher
        batcher.run(cast_chunk, list(batcher.slices(count)))
    elif count:
        caster.cast(plan, rays.chunk(), hits)
    if caster.executor.is_strict and _has_invalid(hits.status):
        raise rays.explain(int(hits.status.argmax()))
    if len(rays.batch) == 1:
        return hits
    if status_only:
        return hits._replace(status=hits.status.reshape(rays.batch))
    if not rays.batch:
        return Hits(*[field[0, ...] for field in hits])
    return Hits(*[field.reshape(rays.batch + field.shape[1:]) for field in hits])


def _has_invalid(status: AnyArray) -> bool:
    if status.size < 1024:  # a reduction takes microseconds to start; no other status has this byte
        return _INVALID in status.tobytes()
    return bool(status.max() == _INVALID)


def _cast_on_devices(
    kernel: Callable[..., Result],
    caster: Caster,
    origins: ArrayLike,
    targets: ArrayLike,
    *ranges: ArrayLike,
) -> Result:
    """Calls a kernel of `jaxcore`, with the origins split so that float32 costs no precision."""
    starts = check_vectors(as_array(origins), "origins")
    aims, cells = check_vectors(as_array(targets), "directions"), None
    if starts.dtype != np.float32:
        starts, cells = split_origins(starts)
        aims = aims if kernel is jaxcore.cast_rays else sum_of(aims, -cells)
    shared = kernel, caster.grid, caster.stops, caster.options
    vectors, scalars = [starts, aims, as_cells(cells)], list(map(as_array, ranges))
    return run_on_devices(_cast_rows, shared, vectors, scalars, result_bytes=_HIT_BYTES)


def _cast_rows(
    shared: tuple[Callable[..., Result], Grid, np.ndarray, MarchOptions], rows: Sequence[AnyArray]
) -> Result:
    (kernel, grid, stops, options), (origins, targets, cells, *ranges) = shared, rows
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
    if isinstance(found, Hits):
        return cast(Result, found._replace(point=sum_of(found.point, cells)))
    return found
