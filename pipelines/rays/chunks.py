"""Casts any number of NumPy rays a chunk at a time, so that working memory stays small."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxcore import Grid, Hits, RayStatus
from jaxcore.backends import choose_backend
from jaxcore.rays.march import march
from jaxcore.rays.native import HostMarch
from jaxcore.rays.types import MarchOptions, Rays
from pipelines.device import padded
from pipelines.rays.inputs import HostRays

Kernel = Callable[[Rays, Hits], None]

# The portable kernel is compiled for each of these sizes. The native one takes any size as it is.
_PADDED_SIZES = (256, 4096, 65536, 1 << 20)
_EXACT_DISTANCE = 2**23  # blocks
_NATIVE_CHUNKS = range(2048, 65536 + 1, 2048)


def cast_in_chunks(
    grid: Grid, stops: Any, options: MarchOptions, rays: HostRays, strict: bool
) -> Hits:
    """With `strict`, a ray that is not valid raises."""
    backend = choose_backend(options.backend)
    options = options._replace(range_is_fraction=rays.are_segments, backend=backend)
    kernel: Kernel
    if backend == "portable":
        kernel, threads, step = _portable_kernel(grid, stops, options), 1, _portable_step(rays.size)
    else:
        kernel, threads = HostMarch(grid, stops, options, backend), thread_count()
        step = _native_step(rays.size, threads)
    hits = _empty_hits(rays, options.status_only)

    def cast_chunk(start: int) -> None:
        end = min(start + step, rays.size)
        into = Hits(*(field[start:end] for field in hits))
        _cast_chunk(kernel, rays.chunk(start, end), into)

    _run_all(cast_chunk, range(0, rays.size, step), threads)
    if strict and hits.status.max(initial=0) == RayStatus.INVALID:
        raise rays.explain(int(hits.status.argmax()))
    if options.status_only:
        return hits._replace(status=hits.status.reshape(rays.batch))
    return Hits(*(field.reshape(rays.batch + field.shape[1:]) for field in hits))


def thread_count() -> int:
    """Returns how many processors this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _native_step(count: int, threads: int) -> int:
    """Gives each thread several chunks, so that they finish at about the same time."""
    return next(
        (step for step in _NATIVE_CHUNKS if 8 * threads * step >= count), _NATIVE_CHUNKS[-1]
    )


def _portable_step(count: int) -> int:
    """Takes the size with which padding at most doubles the work, or makes but a few calls."""
    return next((size for size in reversed(_PADDED_SIZES) if size <= 2 * count), _PADDED_SIZES[0])


def _run_all(task: Callable[[int], None], starts: range, threads: int) -> None:
    if threads == 1 or len(starts) <= 2:
        for start in starts:
            task(start)
        return
    # Threads that fault in the same huge page would each clear one, so they work far apart.
    share = -(-len(starts) // threads)
    spread = [start for first in range(share) for start in starts[first::share]]
    with ThreadPoolExecutor(threads) as pool:
        # An interrupt ends this iteration, which cancels the chunks that wait.
        for _ in pool.map(task, spread):
            pass


def _empty_hits(rays: HostRays, status_only: bool) -> Hits:
    details = 0 if status_only else rays.size
    return Hits(
        status=np.empty(rays.size, np.int32),
        distance=np.empty(details, np.float32),
        point=np.empty((details, 3), np.float32 if status_only else rays.precision),
        cell=np.empty((details, 3), np.int32),
        normal=np.empty((details, 3), np.float32),
        block=np.empty(details, np.int32),
    )


def _cast_chunk(kernel: Kernel, chunk: Rays, into: Hits) -> None:
    if len(into.point) == 0:
        kernel(_lengthen_points(chunk), into)
    elif into.point.dtype == np.float32:
        kernel(chunk, into)
    else:
        offsets = np.empty(into.point.shape, np.float32)
        kernel(chunk, into._replace(point=offsets))
        np.add(offsets, chunk.origin_cells, out=into.point)
        _mend_far_points(into)


def _mend_far_points(hits: Hits) -> None:
    """Puts points back on their faces where the way from the origin was too long for float32."""
    far = np.flatnonzero((hits.distance > _EXACT_DISTANCE) & (hits.distance < np.inf))
    cells, normals = hits.cell[far], hits.normal[far]
    within = hits.point[far].clip(cells, cells + 1)
    hits.point[far] = np.where(normals != 0, cells + (normals > 0), within)


def _lengthen_points(lines: Rays) -> Rays:
    """Turns lines of sight without length into rays without range."""
    x, y, z = lines.directions.T
    at_start = (x == 0) & (y == 0) & (z == 0)
    if not at_start.any():
        return lines
    directions: Any = np.where(at_start[:, None], np.float32(1), lines.directions)
    return lines._replace(directions=directions, ranges=lines.ranges * ~at_start)


def _portable_kernel(grid: Grid, stops: Any, options: MarchOptions) -> Kernel:
    def cast(chunk: Rays, into: Hits) -> None:
        count = len(into.status)
        size = next(size for size in _PADDED_SIZES if size >= count)
        # Padding has zero directions, which the march passes over.
        full = (np.broadcast_to(field, (count, *field.shape[1:])) for field in chunk)
        fields: list[Any] = [padded(field, size) for field in full]
        for found, target in zip(march(grid, stops, Rays(*fields), options), into, strict=True):
            target[...] = np.asarray(found)[: len(target)]

    return cast
