"""The ray march in `jax.numpy`: written for one ray, then batched."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.rays.grid import REACH_IS_EMPTY, Grid
from jaxcore.rays.step import Ray, leap_to, pass_through, start_ray
from jaxcore.rays.types import Hits, MarchOptions, Rays, RayStatus
from jaxcore.sections import SIDE, UNLOADED

# Rays that march together all wait for the slowest. That favours small groups on a CPU, while a GPU
# needs large ones to be busy.
_CPU_GROUP, _ACCELERATOR_GROUP = 256, 1 << 20

# Rounding must not cut a ray short; the exact range is applied to its ending.
_RANGE_SLACK = 1 + 2.0**-21


class _Island(NamedTuple):
    """One island of a grid, and what stops rays in it."""

    grid: Grid
    layer: Int32[Array, ""]
    stops: Bool[Array, " state"]
    low: Int32[Array, "3"]
    high: Int32[Array, "3"]
    first_entry: Int32[Array, ""]

    def entry_of(self, cell: Int32[Array, "3"]) -> Int32[Array, ""]:
        size = ((self.high - 1) >> 5) - (self.low >> 5) + 1
        x, y, z = (cell >> 5) - (self.low >> 5)
        return self.first_entry + (x * size[1] + y) * size[2] + z

    def slot_of(self, cell: Int32[Array, "3"]) -> Int32[Array, ""]:
        return self.grid.blocks.slots[self.entry_of(cell)]

    def id_at(self, cell: Int32[Array, "3"]) -> Int32[Array, ""]:
        slot = self.slot_of(cell)
        x, y, z = cell & 31
        dense = self.grid.blocks.cells[jnp.maximum(slot, 0), x, y, z].astype(jnp.int32)
        inside = jnp.all((cell >= self.low) & (cell < self.high))
        return jnp.where(inside, jnp.where(slot < 0, ~slot, dense), UNLOADED)

    def stopped_by(self, block: Int32[Array, ""]) -> Bool[Array, ""]:
        return self.stops.at[block].get(mode="fill", fill_value=False) & (block != UNLOADED)


class _Ending(NamedTuple):
    """What ended a ray: a block, or unloaded space."""

    time: Float[Array, ""]  # infinite while nothing has
    cell: Int32[Array, "3"]
    block: Int32[Array, ""]
    face: Int32[Array, ""]  # the lowest axis that may give the normal


class _Marcher(NamedTuple):
    cell: Int32[Array, "3"]  # mirrored
    time: Float[Array, ""]
    entered: Bool[Array, ""]  # whether it has been in a loaded cell
    live: Bool[Array, ""]
    ending: _Ending


def march(
    grid: Grid,
    layer: Int32[Array, ""],
    stops: Bool[Array, " state"],
    rays: Rays,
    *,
    options: MarchOptions,
) -> Hits:
    """Casts a flat batch of rays."""
    full = jax.tree.map(lambda field: jnp.broadcast_to(field, (rays.size, *field.shape[1:])), rays)
    group = _CPU_GROUP if jax.default_backend() == "cpu" else _ACCELERATOR_GROUP
    group = min(group, rays.size)
    # One padded size, so that the march is traced once. Padding makes invalid rays, which are free.
    padding = -rays.size % group
    full = jax.tree.map(lambda field: jnp.pad(field, [(0, padding), (0, 0)][: field.ndim]), full)
    cast = functools.partial(_cast_one, grid, layer, stops, options)
    hits = jax.lax.map(cast, full, batch_size=group)
    details = 0 if options.status_only else rays.size
    return Hits(hits.status[: rays.size], *(field[:details] for field in hits[1:]))


def _cast_one(grid: Grid, layer: Array, stops: Array, options: MarchOptions, given: Rays) -> Hits:
    ray = start_ray(*given, range_is_fraction=options.range_is_fraction)

    def visit(ending: _Ending, row: Int32[Array, "7"]) -> tuple[_Ending, None]:
        island = _Island(grid, layer, stops, row[:3], row[3:6], row[6])
        return _march_island(island, ray, ending, options), None

    nothing = _Ending(jnp.float32(jnp.inf), jnp.zeros(3, jnp.int32), jnp.int32(0), jnp.int32(0))
    ending, _ = jax.lax.scan(visit, nothing, grid.islands)
    return _describe(ray, ending, _status_of(ray, ending, grid.bounds), given)


def _march_island(island: _Island, ray: Ray, earlier: _Ending, options: MarchOptions) -> _Ending:
    """Returns what this island holds for the ray, or `earlier` if that comes first."""
    passage = pass_through(ray, island.low, island.high)
    time_limit = jnp.minimum(ray.range / ray.rate * _RANGE_SLACK, earlier.time)

    def step(marcher: _Marcher) -> _Marcher:
        cell = ray.mirror(marcher.cell)
        block = island.id_at(cell)
        unloaded = block == UNLOADED
        ends = island.stopped_by(block)
        if not options.through_unloaded:
            ends |= unloaded & marcher.entered
        ending = _Ending(marcher.time, cell, block, jnp.int32(0))
        if options.seal_diagonals:
            sealed, seal = _find_seal(island, ray, marcher.cell, marcher.time)
            ends, ending = ends | sealed, _select(sealed, seal, ending)
        wall = jnp.minimum(_wall_ahead(island, ray, marcher.cell), passage.end)
        next_cell, next_time = leap_to(ray, marcher.cell, wall)
        return _Marcher(
            cell=next_cell,
            time=next_time,
            entered=marcher.entered | ~unloaded,
            live=~ends & jnp.all(marcher.cell < passage.end) & (next_time <= time_limit),
            ending=_select(ends, ending, marcher.ending),
        )

    live = ray.valid & passage.exists & (passage.entry <= time_limit)
    first = _Marcher(passage.cell, passage.entry, jnp.bool_(False), live, earlier)
    return jax.lax.while_loop(lambda marcher: marcher.live, step, first).ending


def _select(condition: Bool[Array, ""], chosen: _Ending, otherwise: _Ending) -> _Ending:
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, otherwise)


def _wall_ahead(island: _Island, ray: Ray, mirrored: Int32[Array, "3"]) -> Int32[Array, "3"]:
    """Returns the far corner of the largest box that is known to be like the ray's own cell."""
    cell = ray.mirror(mirrored)
    octant = _flatten(ray.falling.astype(jnp.int32), 1)
    entry = island.grid.directory[island.layer, island.entry_of(cell), octant]
    page, brick = jnp.maximum(entry, 0), _flatten(cell >> 2 & 7, 3)
    octet = island.grid.bricks[page, brick, _flatten(cell >> 1 & 1, 1)]
    in_page = island.grid.bricks[page, brick, 8 + octant].astype(jnp.int32)

    reach = jnp.where(entry < 0, ~entry, in_page)
    whole_sections = (entry < 0) | (island.slot_of(cell) < 0)
    unit_bits = jnp.select([whole_sections, reach >= REACH_IS_EMPTY, octet == 0], [5, 2, 1], 0)
    units = (jnp.stack([reach, reach >> 3, reach]) & 7) + 1
    wall = ((mirrored >> unit_bits.astype(jnp.int32)) + units) << unit_bits.astype(jnp.int32)
    # A brick's reach tells nothing of what lies beyond its own section.
    return jnp.where(whole_sections, wall, jnp.minimum(wall, (mirrored | SIDE - 1) + 1))


def _flatten(place: Int32[Array, "3"], bits: int) -> Int32[Array, ""]:
    return place[0] << 2 * bits | place[1] << bits | place[2]


def _find_seal(
    island: _Island, ray: Ray, cell: Int32[Array, "3"], time: Float[Array, ""]
) -> tuple[Bool[Array, ""], _Ending]:
    """Returns whether a step through an edge or a corner squeezes between blocks, and the hit.

    It does when every way into `cell` that takes the axes one at a time meets a block. The ray
    then hits the first block on the way that takes them in ascending order.
    """
    stepped = (ray.crossing(cell) == time) & (time > 0)
    axes = np.eye(3, dtype=np.int32)
    # Such a way passes the cell after its first axis, and then the cell before its last.
    before = cell - stepped.astype(jnp.int32)
    between = jax.vmap(ray.mirror)(jnp.concatenate([before[None] + axes, cell[None] - axes]))
    blocks = jax.vmap(island.id_at)(between)
    stops = jax.vmap(island.stopped_by)(blocks)
    ways = (stepped & ~stops[:3])[:, None] & (stepped & ~stops[3:])[None, :] & (axes == 0)
    sealed = (jnp.count_nonzero(stepped) > 1) & ~jnp.any(ways)

    first = jnp.argmax(stepped).astype(jnp.int32)
    place, face = jnp.where(stops[first], first, 5), jnp.where(stops[first], first, 1)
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
