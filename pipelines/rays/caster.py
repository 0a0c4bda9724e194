"""Casts chunks of NumPy rays through one world."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from jaxcore import Box, Grid, Hits, box_interval
from jaxcore.rays.cast import LONGEST_SEGMENT
from jaxcore.rays.march import CAST_RAYS, search_for
from jaxcore.rays.search import Search
from jaxcore.rays.types import MarchOptions, Rays, Stop
from pipelines.device.executor import Executor, Planner, RowPlan
from pipelines.device.inputs import SINGLE, is_within
from pipelines.device.mirror import resident

Result = TypeVar("Result")
RayPlan = RowPlan[Rays, Hits]

_EXACT_DISTANCE = 2**14  # blocks; float32 keeps a point this far to a thousandth of one
_WHOLE = np.dtype(np.int32)
_UNIT_CELL = Box((0, 0, 0), (1, 1, 1))


@dataclasses.dataclass(frozen=True)
class Caster:
    """All of a query but its rays.

    Attributes:
        executor: Runs the kernels.
        grid: The copy of the world that the executor reads.
        stops: Each state's `Stop`.
        options: What the march is compiled for.
    """

    executor: Executor
    grid: Grid
    stops: np.ndarray
    options: MarchOptions

    @functools.cached_property
    def search(self) -> Search:
        return search_for(self.grid, self.stops, self.options)

    @functools.cached_property
    def plan(self) -> Planner[Rays, Hits]:
        """A function from a number of rays to the plan for casting them."""
        return self.executor.bind(CAST_RAYS, rows="rays", search=self.search)

    @functools.cached_property
    def for_segments(self) -> "Caster":
        return self.with_options(range_is_fraction=True)

    @functools.cached_property
    def for_sight(self) -> "Caster":
        return self.with_options(range_is_fraction=True, status_only=True)

    def with_options(self, **changes: bool) -> "Caster":
        return dataclasses.replace(self, options=self.options._replace(**changes))  # type: ignore[arg-type]

    def calling(self, kernel: Callable[..., Result], **settings: object) -> Callable[..., Result]:
        """Returns a public kernel that has been given this grid, and these stops."""
        flags = self.stops != Stop.NOTHING.value, self.stops == Stop.SHAPE.value
        stops, shapes = resident(flags)
        return functools.partial(kernel, grid=self.grid, stops=stops, shapes=shapes, **settings)

    def cast(self, plan: RayPlan, rays: Rays, into: Hits) -> None:
        """Casts one chunk of rays into arrays of their number."""
        if self.options.range_is_fraction:
            rays = _castable(rays)
        if into.point.dtype is SINGLE:
            plan.run(rays, into)
            return
        offsets = np.empty(into.point.shape, np.float32)
        plan.run(
            rays, Hits(into.status, into.distance, offsets, into.cell, into.normal, into.block)
        )
        np.add(offsets, rays.origin_cells, out=np.asarray(into.point))
        if not is_within(offsets, _EXACT_DISTANCE / 2):
            _mend_far_points(plan, rays, into)


def _mend_far_points(plan: RayPlan, rays: Rays, hits: Hits) -> None:
    """Puts points back on their faces where the way from the origin was too long for float32.

    Such a point is first brought into its cell. A short ray through it then finds the face.
    """
    far = np.flatnonzero((hits.distance > _EXACT_DISTANCE) & (hits.distance < np.inf))
    if len(far) == 0:
        return
    points, cells, normals = np.asarray(hits.point), hits.cell[far], hits.normal[far]
    origins, origin_cells, directions = (
        np.broadcast_to(field, points.shape)[far].astype(np.float64)
        for field in (rays.origins, rays.origin_cells, rays.directions)
    )
    start = origins + (origin_cells - cells)  # measured from the cell, as all that follows
    entry = box_interval(start, directions / _longest(directions), _UNIT_CELL).entry[:, None]
    reached = start + directions / _longest(directions) * np.where(entry < np.inf, entry, 0)
    within = np.where(entry < np.inf, reached, points[far] - cells).clip(0, 1)
    near = empty_hits(len(far), status_only=False)
    short = (directions / _longest(directions)).astype(np.float32)
    plan.run(Rays(within.astype(np.float32), cells, short, ranges=np.full(1, 2, "f4")), near)
    is_deeper = near.hit & (near.cell == cells).all(axis=1) & (near.distance > 0)
    on_cell = np.where(abs(normals) == 1, normals > 0, within)
    points[far] = cells + np.where(is_deeper[:, None], near.point, on_cell)


def _longest(directions: np.ndarray) -> np.ndarray:
    return np.abs(directions).max(axis=1, keepdims=True)


def empty_hits(count: int, status_only: bool, precision: np.dtype = SINGLE) -> Hits:
    details, empty = 0 if status_only else count, np.empty
    vectors = details, 3
    status, distance, block = empty(count, _WHOLE), empty(details, SINGLE), empty(details, _WHOLE)
    point = empty(vectors, SINGLE if status_only else precision)
    cell, normal = empty(vectors, _WHOLE), empty(vectors, SINGLE)
    return Hits(status, distance, point, cell, normal, block)


def _castable(lines: Rays) -> Rays:
    """Does `jaxcore.rays.cast.castable` in NumPy, and at little cost if no segment needs it."""
    if not is_within(np.asarray(lines.directions), LONGEST_SEGMENT):
        is_too_long = np.abs(lines.directions).max(axis=1) > LONGEST_SEGMENT
        lines = lines._replace(ranges=np.where(is_too_long, np.float32(-1), lines.ranges))
    x, y, z = lines.directions.T
    at_start = x == 0
    at_start[at_start] = (y[at_start] == 0) & (z[at_start] == 0)
    if not at_start.any():
        return lines
    directions = np.where(at_start[:, None], np.float32(1), lines.directions)
    return lines._replace(directions=directions, ranges=lines.ranges * ~at_start)
