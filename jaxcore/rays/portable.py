"""The ray march in `jax.numpy`: written for one ray, then batched."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt8

from jaxcore.batching import map_in_groups, select
from jaxcore.rays.grid import REACH_IS_EMPTY, Grid, Island, of_state
from jaxcore.rays.pieces import NO_PLANE, Entry, enter_shape, point_on_plane
from jaxcore.rays.step import Ray, leap_to, pass_through, start_ray
from jaxcore.rays.types import Hits, MarchOptions, Rays, RayStatus, Stop
from jaxcore.sections import SIDE, UNLOADED

# Rounding must not cut a ray short; the exact range is applied to its ending.
_RANGE_SLACK = 1 + 2.0**-21


_FIRST_PLANE = 3  # the faces below this are a cell's


class _Scene(NamedTuple):
    """One island of a grid, and what stops one ray in it."""

    grid: Grid
    layer: Int32[Array, ""]
    stops: UInt8[Array, " state"]
    island: Island
    ray: Ray
    sight_end: Float[Array, ""]  # infinite, unless the ray is a line of sight

    def has_shape(self, block: Int32[Array, ""]) -> Bool[Array, ""]:
        return of_state(self.stops, block) == Stop.SHAPE.value

    def enter(self, block: Array, cell: Int32[Array, "3"], start: Array, end: Array) -> Entry:
        """Returns where the ray enters the block in a mirrored cell, between two times."""
        shaped = jnp.where(self.has_shape(block), block, 0)  # air has no rows to go through
        entry = enter_shape(self.grid.shapes, shaped, self.ray, cell, (start, end), self.sight_end)
        is_cube = of_state(self.stops, block) == Stop.CUBE.value
        return entry._replace(time=jnp.where(is_cube, start, entry.time))


class _Ending(NamedTuple):
    """What ended a ray: a block, or unloaded space."""

    time: Float[Array, ""]  # infinite while nothing has
    cell: Int32[Array, "3"]
    block: Int32[Array, ""]
    face: Int32[Array, ""]  # the lowest axis that may give the normal, or `_FIRST_PLANE` + a plane


class _Marcher(NamedTuple):
    cell: Int32[Array, "3"]  # mirrored
    time: Float[Array, ""]
    entered: Bool[Array, ""]  # whether it has been in a loaded cell
    live: Bool[Array, ""]
    ending: _Ending


def march(
    grid: Grid,
    layer: Int32[Array, ""],
    stops: UInt8[Array, " state"],
    rays: Rays,
    *,
    options: MarchOptions,
) -> Hits:
    """Casts a flat batch of rays."""
    # Padding makes invalid rays, which are free.
    hits = map_in_groups(functools.partial(_cast_one, grid, layer, stops, options), rays)
    details = 0 if options.status_only else rays.size
    return Hits(hits.status, *(field[:details] for field in hits[1:]))


def _cast_one(grid: Grid, layer: Array, stops: Array, options: MarchOptions, given: Rays) -> Hits:
    ray = start_ray(*given, range_is_fraction=options.range_is_fraction)
    sight_end = ray.range / ray.rate if options.status_only else jnp.float32(jnp.inf)

    def visit(ending: _Ending, row: Int32[Array, "7"]) -> tuple[_Ending, None]:
        scene = _Scene(grid, layer, stops, Island.of(grid, row), ray, sight_end)
        return _march_island(scene, ending, options), None

    nothing = _Ending(jnp.float32(jnp.inf), jnp.zeros(3, jnp.int32), jnp.int32(0), jnp.int32(0))
    ending, _ = jax.lax.scan(visit, nothing, grid.islands)
    hits = _describe(ray, ending, _status_of(ray, ending, grid.bounds), given)
    return _on_shape(grid, ray, ending, hits, given) if grid.shapes.has_rows else hits


def _march_island(scene: _Scene, earlier: _Ending, options: MarchOptions) -> _Ending:
    """Returns what this island holds for the ray, or `earlier` if that comes first."""
    island, ray = scene.island, scene.ray
    passage = pass_through(ray, island.low, island.high)
    time_limit = jnp.minimum(ray.range / ray.rate * _RANGE_SLACK, earlier.time)

    def step(marcher: _Marcher) -> _Marcher:
        cell = ray.mirror(marcher.cell)
        block = island.id_at(cell)
        unloaded = block == UNLOADED
        wall = jnp.minimum(_wall_ahead(scene, marcher.cell, block), passage.end)
        next_cell, next_time = leap_to(ray, marcher.cell, wall)
        entry = scene.enter(block, marcher.cell, marcher.time, next_time)
        ends = entry.time < jnp.inf
        ending = _Ending(jnp.where(ends, entry.time, marcher.time), cell, block, _face_of(entry, 0))
        if not options.through_unloaded:
            ends |= unloaded & marcher.entered
        if options.seal_diagonals:
            sealed, seal = _find_seal(scene, marcher.cell, marcher.time)
            ends, ending = ends | sealed, select(sealed, seal, ending)
        return _Marcher(
            cell=next_cell,
            time=next_time,
            entered=marcher.entered | ~unloaded,
            live=~ends & jnp.all(marcher.cell < passage.end) & (next_time <= time_limit),
            ending=select(ends, ending, marcher.ending),
        )

    live = ray.valid & passage.exists & (passage.entry <= time_limit)
    first = _Marcher(passage.cell, passage.entry, jnp.bool_(False), live, earlier)
    return jax.lax.while_loop(lambda marcher: marcher.live, step, first).ending


def _face_of(entry: Entry, otherwise: Any) -> Int32[Array, ""]:
    return jnp.where(entry.plane == NO_PLANE, otherwise, _FIRST_PLANE + entry.plane)


def _wall_ahead(scene: _Scene, mirrored: Int32[Array, "3"], block: Array) -> Int32[Array, "3"]:
    """Returns the far corner of the largest box that is known to be like the ray's own cell."""
    island, ray = scene.island, scene.ray
    cell = ray.mirror(mirrored)
    octant = _flatten(ray.falling.astype(jnp.int32), 1)
    entry = scene.grid.directory[scene.layer, island.entry_of(cell), octant]
    page, brick = jnp.maximum(entry, 0), _flatten(cell >> 2 & 7, 3)
    octet = scene.grid.bricks[page, brick, _flatten(cell >> 1 & 1, 1)]
    in_page = scene.grid.bricks[page, brick, 8 + octant].astype(jnp.int32)

    reach = jnp.where(entry < 0, ~entry, in_page)
    whole_sections = (entry < 0) | (island.slot_of(cell) < 0) & ~scene.has_shape(block)
    unit_bits = jnp.select([whole_sections, reach >= REACH_IS_EMPTY, octet == 0], [5, 2, 1], 0)
    units = (jnp.stack([reach, reach >> 3, reach]) & 7) + 1
    wall = ((mirrored >> unit_bits.astype(jnp.int32)) + units) << unit_bits.astype(jnp.int32)
    # A brick's reach tells nothing of what lies beyond its own section.
    return jnp.where(whole_sections, wall, jnp.minimum(wall, (mirrored | SIDE - 1) + 1))


def _flatten(place: Int32[Array, "3"], bits: int) -> Int32[Array, ""]:
    return place[0] << 2 * bits | place[1] << bits | place[2]


def _find_seal(
    scene: _Scene, cell: Int32[Array, "3"], time: Float[Array, ""]
) -> tuple[Bool[Array, ""], _Ending]:
    """Returns whether a step through an edge or a corner squeezes between blocks, and the hit.

    It does when every way into `cell` that takes the axes one at a time meets a block. The ray
    then hits the first block on the way that takes them in ascending order. A shape counts only
    if it comes up to the ray.
    """
    ray = scene.ray
    stepped = (ray.crossing(cell) == time) & (time > 0)
    axes = np.eye(3, dtype=np.int32)
    # Such a way passes the cell after its first axis, and then the cell before its last.
    before = cell - stepped.astype(jnp.int32)
    mirrored = jnp.concatenate([before[None] + axes, cell[None] - axes])
    between = jax.vmap(ray.mirror)(mirrored)
    is_diagonal = jnp.count_nonzero(stepped) > 1
    blocks = jnp.where(is_diagonal, jax.vmap(scene.island.id_at)(between), 0)
    entries = jax.vmap(scene.enter, (0, 0, None, None))(blocks, mirrored, time, time)
    stops = entries.time < jnp.inf
    ways = (stepped & ~stops[:3])[:, None] & (stepped & ~stops[3:])[None, :] & (axes == 0)
    sealed = is_diagonal & ~jnp.any(ways)

    first = jnp.argmax(stepped).astype(jnp.int32)
    place, face = jnp.where(stops[first], first, 5), jnp.where(stops[first], first, 1)
    face = _face_of(Entry(time, entries.plane[place]), face)
    return sealed, _Ending(time, between[place], blocks[place], face)


def _status_of(ray: Ray, ending: _Ending, bounds: Int32[Array, "2 3"]) -> Int32[Array, ""]:
    world = pass_through(ray, bounds[0], bounds[1])
    in_range = (ending.time < jnp.inf) & (ending.time * ray.rate <= ray.range)
    outcomes = {
        RayStatus.INVALID: ~ray.valid,
        RayStatus.HIT: in_range & (ending.block != UNLOADED),
        RayStatus.UNLOADED: in_range & (ending.time < world.exit),
        RayStatus.OUT_OF_RANGE: world.exists & (world.exit * ray.rate > ray.range),
    }
    statuses = [np.int32(status) for status in outcomes]
    return jnp.select(list(outcomes.values()), statuses, np.int32(RayStatus.LEFT_WORLD))


def _describe(ray: Ray, ending: _Ending, status: Int32[Array, ""], given: Rays) -> Hits:
    hit = status == RayStatus.HIT.value
    time = jnp.where(hit, ending.time, 0)
    crossed = ray.enters_by(ray.mirror(ending.cell), time)
    faces = hit & crossed & (jnp.arange(3, dtype=jnp.int32) >= ending.face)
    forward = jnp.where(ray.falling, -1, 1).astype(jnp.float32)

    # The point is put exactly on the face and kept within the cell, so that a ray can start there.
    cell = ending.cell - given.origin_cells
    low, high = cell.astype(jnp.float32), (cell + 1).astype(jnp.float32)
    reached = jnp.clip(given.origins + forward * ray.speed * time, low, high)
    point = jnp.where(crossed, jnp.where(ray.falling, high, low), reached)
    return Hits(
        status=status,
        distance=jnp.where(hit, time * ray.length, jnp.inf),
        point=jnp.where(hit, point, given.origins),
        cell=jnp.where(hit, ending.cell, 0),
        normal=jnp.where(faces & (jnp.cumsum(faces) == 1), -forward, 0),
        block=jnp.where(hit, ending.block, 0),
    )


def _on_shape(grid: Grid, ray: Ray, ending: _Ending, hits: Hits, given: Rays) -> Hits:
    """Replaces the point and the normal of a ray that ended within its cell."""
    on_plane = hits.hit & (ending.face >= _FIRST_PLANE)
    entry = select(
        on_plane,
        Entry(ending.time, ending.face - _FIRST_PLANE),
        Entry(jnp.float32(0), jnp.int32(0)),
    )
    corner = (ending.cell - given.origin_cells).astype(jnp.float32)
    point, normal = point_on_plane(grid.shapes, entry, ray, ray.mirror(ending.cell), corner)
    return select(on_plane, hits._replace(point=point, normal=normal), hits)
