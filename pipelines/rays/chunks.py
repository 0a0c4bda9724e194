"""Casts any number of NumPy rays a chunk at a time, so that working memory stays small."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxcore import Grid, Hits, RayStatus
from jaxcore.backends import CPU_BACKENDS, choose_backend, is_on_cpu
from jaxcore.rays.native import HostMarch
from jaxcore.rays.types import MarchOptions, Rays
from pipelines.rays.inputs import HostRays
from pipelines.rays.on_device import DeviceMarch
from pipelines.threads import thread_count

Kernel = Callable[[Rays, Hits], None]

_EXACT_DISTANCE = 2**23  # blocks
_SMALLEST_CHUNK, _LARGEST_CHUNK = 1 << 14, 1 << 18


def cast_in_chunks(
    grid: Grid, stops: Any, options: MarchOptions, rays: HostRays, strict: bool
) -> Hits:
    """With `strict`, a ray that is not valid raises."""
    backend = choose_backend(options.backend)
    options = options._replace(range_is_fraction=rays.are_segments, backend=backend)
    kernel: Kernel
    if backend in CPU_BACKENDS:
        kernel, threads = HostMarch(grid, stops, options, backend), thread_count()
        chunks = list(_tapering_chunks(rays.size, threads))
    else:
        # With two threads, one chunk travels to or from a GPU while the other is cast.
        kernel = DeviceMarch(grid, stops, options, rays.size)
        threads, size = thread_count() if is_on_cpu() else 2, kernel.chunk
        chunks = [slice(at, min(at + size, rays.size)) for at in range(0, rays.size, size)]
    hits = _empty_hits(rays, options.status_only)

    def cast_chunk(chunk: slice) -> None:
        into = Hits(*(field[chunk] for field in hits))
        _cast_chunk(kernel, rays.chunk(chunk.start, chunk.stop), into)

    _run_all(cast_chunk, chunks, threads)
    if strict and hits.status.max(initial=0) == RayStatus.INVALID:
        raise rays.explain(int(hits.status.argmax()))
    if options.status_only:
        return hits._replace(status=hits.status.reshape(rays.batch))
    return Hits(*(field.reshape(rays.batch + field.shape[1:]) for field in hits))


def _tapering_chunks(count: int, threads: int) -> Iterator[slice]:
    """Large chunks keep the interpreter's share small, and small last ones leave no thread idle."""
    start = 0
    while start < count:
        size = min(max((count - start) // (threads + 1), _SMALLEST_CHUNK), _LARGEST_CHUNK)
        yield slice(start, min(start + size, count))
        start += size


def _run_all(task: Callable[[slice], None], chunks: list[slice], threads: int) -> None:
    if threads == 1 or len(chunks) <= 1:
        for chunk in chunks:
            task(chunk)
        return
    with ThreadPoolExecutor(threads) as pool:
        # An interrupt ends this iteration, which cancels the chunks that wait.
        for _ in pool.map(task, chunks):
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
