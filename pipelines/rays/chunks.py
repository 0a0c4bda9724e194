"""Casts any number of NumPy rays a chunk at a time, so that working memory stays small."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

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
_LARGEST_TILE = 1 << 16


class Caster:
    """One back end's kernel, and the threads that feed it a known number of rays.

    Attributes:
        tile_size: How many rays to make at once, where they are not there already.
    """

    def __init__(self, grid: Grid, stops: Any, options: MarchOptions, rays: int) -> None:
        backend = choose_backend(options.backend)
        options = options._replace(backend=backend)
        self._rays, self._is_native = rays, backend in CPU_BACKENDS
        self._kernel: Kernel
        if self._is_native:
            self._kernel, self._threads = HostMarch(grid, stops, options, backend), thread_count()
            self.tile_size = min(max(rays // (2 * self._threads), _SMALLEST_CHUNK), _LARGEST_TILE)
        else:
            # With two threads, one chunk travels to or from a GPU while the other is cast.
            self._kernel = march = DeviceMarch(grid, stops, options, rays)
            self._threads, self.tile_size = thread_count() if is_on_cpu() else 2, march.chunk

    def chunks(self) -> Iterator[slice]:
        """Large chunks spare the interpreter, and small last ones leave no thread idle."""
        start = 0
        while start < self._rays:
            share = (self._rays - start) // (self._threads + 1)
            tapered = min(max(share, _SMALLEST_CHUNK), _LARGEST_CHUNK)
            end = min(start + (tapered if self._is_native else self.tile_size), self._rays)
            yield slice(start, end)
            start = end

    def cast(self, rays: Rays, into: Hits) -> None:
        _cast_chunk(self._kernel, rays, into)

    def run(self, task: Callable[[Any], None], parts: Sequence[Any]) -> None:
        if self._threads == 1 or len(parts) <= 1:
            for part in parts:
                task(part)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            # An interrupt ends this iteration, which cancels the parts that wait.
            for _ in pool.map(task, parts):
                pass


def cast_in_chunks(
    grid: Grid, stops: Any, options: MarchOptions, rays: HostRays, strict: bool
) -> Hits:
    """With `strict`, a ray that is not valid raises."""
    caster = Caster(grid, stops, options._replace(range_is_fraction=rays.are_segments), rays.size)
    hits = empty_hits(rays.size, options.status_only, rays.precision)

    def cast_chunk(chunk: slice) -> None:
        caster.cast(rays.chunk(chunk.start, chunk.stop), Hits(*(field[chunk] for field in hits)))

    caster.run(cast_chunk, list(caster.chunks()))
    if strict and hits.status.max(initial=0) == RayStatus.INVALID:
        raise rays.explain(int(hits.status.argmax()))
    if options.status_only:
        return hits._replace(status=hits.status.reshape(rays.batch))
    return Hits(*(field.reshape(rays.batch + field.shape[1:]) for field in hits))


def empty_hits(count: int, status_only: bool, precision: DTypeLike = np.float32) -> Hits:
    details = 0 if status_only else count
    return Hits(
        status=np.empty(count, np.int32),
        distance=np.empty(details, np.float32),
        point=np.empty((details, 3), np.float32 if status_only else precision),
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
    at_start = x == 0
    at_start[at_start] = (y[at_start] == 0) & (z[at_start] == 0)
    if not at_start.any():
        return lines
    directions: Any = np.where(at_start[:, None], np.float32(1), lines.directions)
    return lines._replace(directions=directions, ranges=lines.ranges * ~at_start)
