"""Casts any number of NumPy rays a chunk at a time, so that working memory stays small."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from jaxcore import Box, Grid, Hits, RayStatus, box_interval
from jaxcore.backends import CPU_BACKENDS, choose_backend
from jaxcore.rays.march import layer_for
from jaxcore.rays.native import HostMarch
from jaxcore.rays.types import MarchOptions, Rays
from pipelines.device.batches import Batcher
from pipelines.rays.inputs import HostRays
from pipelines.rays.on_device import DeviceMarch
from pipelines.support.work import thread_count

Kernel = Callable[[Rays, Hits], None]

EXACT_DISTANCE = 2**14  # blocks; float32 keeps a point this far to a thousandth of one
_UNIT_CELL = Box((0, 0, 0), (1, 1, 1))
_SMALLEST_CHUNK, _LARGEST_CHUNK = 1 << 14, 1 << 18
_LARGEST_TILE = 1 << 16
# With nothing to convert, the kernel's own threads do all. Between two batches Ctrl-C is heard.
_WHOLE = Batcher(1 << 22)


class Caster:
    """One back end's kernel, and the batcher that feeds it a known number of rays.

    Attributes:
        batcher: Cuts the rays into chunks, and runs those on threads.
        tile_size: How many rays to make at once, where they are not there already.
    """

    def __init__(self, grid: Grid, stops: np.ndarray, options: MarchOptions, rays: int) -> None:
        backend = choose_backend(options.backend)
        self._kernel: Kernel
        self.is_on_host = backend in CPU_BACKENDS
        if self.is_on_host:
            layer = np.asarray(layer_for(grid, stops))
            self._kernel = HostMarch(grid, layer, stops, options, backend)
            threads = thread_count() if rays > _SMALLEST_CHUNK else 1
            self.batcher = Batcher(_LARGEST_CHUNK, threads, smallest=_SMALLEST_CHUNK)
            self.tile_size = min(max(rays // (2 * threads), _SMALLEST_CHUNK), _LARGEST_TILE)
        else:
            self._kernel = march = DeviceMarch(grid, stops, options._replace(backend=backend), rays)
            self.batcher, self.tile_size = march.batcher, march.batcher.size

    def cast(self, rays: Rays, into: Hits) -> None:
        """Casts one chunk of rays into arrays of their number."""
        if len(into.point) == 0:
            self._kernel(_lengthen_points(rays), into)
        elif into.point.dtype == np.float32:
            self._kernel(rays, into)
        else:
            offsets = np.empty(into.point.shape, np.float32)
            self._kernel(rays, into._replace(point=offsets))
            np.add(offsets, rays.origin_cells, out=np.asarray(into.point))
            self._mend_far_points(rays, into)

    def _mend_far_points(self, rays: Rays, hits: Hits) -> None:
        """Puts points back on their faces where the way from the origin was too long for float32.

        Such a point is first brought into its cell. A short ray through it then finds the face.
        """
        far = np.flatnonzero((hits.distance > EXACT_DISTANCE) & (hits.distance < np.inf))
        if len(far) == 0:
            return
        points, cells, normals = np.asarray(hits.point), hits.cell[far], hits.normal[far]
        origins, origin_cells, directions = (
            np.broadcast_to(field, points.shape)[far].astype(np.float64) for field in rays[:3]
        )
        start = origins + (origin_cells - cells)  # measured from the cell, as all that follows
        entry = box_interval(start, directions / _longest(directions), _UNIT_CELL).entry[:, None]
        reached = start + directions / _longest(directions) * np.where(entry < np.inf, entry, 0)
        within = np.where(entry < np.inf, reached, points[far] - cells).clip(0, 1)
        near = empty_hits(len(far), status_only=False)
        short = (directions / _longest(directions)).astype(np.float32)
        self._kernel(
            Rays._make([within.astype(np.float32), cells, short, np.full(1, 2, "f4")]), near
        )
        is_deeper = near.hit & (near.cell == cells).all(axis=1) & (near.distance > 0)
        on_cell = np.where(abs(normals) == 1, normals > 0, within)
        points[far] = cells + np.where(is_deeper[:, None], near.point, on_cell)


def _longest(directions: np.ndarray) -> np.ndarray:
    return np.abs(directions).max(axis=1, keepdims=True)


def cast_in_chunks(
    grid: Grid, stops: np.ndarray, options: MarchOptions, rays: HostRays, strict: bool
) -> Hits:
    """Casts NumPy rays. With `strict`, one that is not valid raises."""
    caster = Caster(grid, stops, options._replace(range_is_fraction=rays.are_segments), rays.size)
    hits = empty_hits(rays.size, options.status_only, rays.precision)

    def cast_chunk(chunk: slice) -> None:
        caster.cast(rays.chunk(chunk.start, chunk.stop), Hits(*(field[chunk] for field in hits)))

    batcher = _WHOLE if caster.is_on_host and rays.are_as_kernels_take else caster.batcher
    batcher.run(cast_chunk, list(batcher.slices(rays.size)) if rays.size else [])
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


def _lengthen_points(lines: Rays) -> Rays:
    """Turns lines of sight without length into rays without range."""
    x, y, z = lines.directions.T
    at_start = x == 0
    at_start[at_start] = (y[at_start] == 0) & (z[at_start] == 0)
    if not at_start.any():
        return lines
    directions = np.where(at_start[:, None], np.float32(1), lines.directions)
    return Rays._make([*lines[:2], directions, lines.ranges * ~at_start])
