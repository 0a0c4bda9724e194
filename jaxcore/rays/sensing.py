"""Reads sensors: the first hit of each beam in each pose."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import merging_batches, narrowed, with_all_rows
from jaxcore.grid.types import Grid
from jaxcore.kernel import Kernel
from jaxcore.rays.cast import Stops, as_stops
from jaxcore.rays.march import march, traced_search
from jaxcore.rays.poses import Beams, FlatPoses, Poses, map_over_poses, unflattened
from jaxcore.rays.search import Search
from jaxcore.rays.types import Hits, MarchOptions
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sensors import DepthCamera, Lidar, Sensor, as_sensor, beams_of, range_of

_World = tuple[Grid, Array, Beams]  # with each state's `Stop`


@readable()
@by_rows
class Readings(NamedTuple):
    """What each beam of a sensor met, in each pose.

    The last axes are `[row, column]` with the top row first, or those of an array of beams.

    Attributes:
        distance: Along the beam, in blocks. `inf` where nothing is in range.
        block: The id of the block that was hit, or 0.
    """

    distance: Float[AnyArray, "*batch"]
    block: Int32[AnyArray, "*batch"]


def sense(
    grid: Grid,
    sensor: Sensor,
    positions: ArrayLike,
    yaw: ArrayLike = 0.0,
    pitch: ArrayLike = 0.0,
    roll: ArrayLike = 0.0,
    *,
    max_distance: ArrayLike | None = None,
    details: bool = False,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    backend: str | None = None,
) -> Readings | Hits:
    """Reads a lidar, a depth camera or any array of beams in each pose.

    `distance` and `point` are differentiable in the whole pose, and in an array of beams.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        sensor: A `Lidar`, a `DepthCamera`, or `[..., 3]` beams of any length in the sensor's own
            frame, which looks along -z with y up.
        positions: `[..., 3]`. The leading axes of all parts of the pose broadcast.
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.
        roll: `[...]`, in radians, by which the sensor's right side rises.
        max_distance: One range for all beams. The default is the sensor's own, or none.
        details: Gives whole `Hits`, with each beam's cell, normal and point.
        stops: What stops a ray, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        through_unloaded: Treats unloaded space as air, where it would otherwise end a ray.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Distances and blocks, or else the hits, with the axes of the poses and then of the beams.
    """
    sensor, poses = as_sensor(sensor), Poses.of(positions, origin_cell, yaw, pitch, roll)
    reach = None if max_distance is None else narrowed(range_of(sensor, max_distance))
    options = MarchOptions(through_unloaded, backend=backend)
    return _sense(*as_stops(grid, stops, shapes), sensor, reach, poses, options, bool(details))


def as_readings(
    hits: Hits, batch: tuple[int, ...], beam_axes: tuple[int, ...], details: bool
) -> Readings | Hits:
    """Turns what the kernel gives into what `sense` returns."""
    kind = Hits if details else Readings
    return kind(*(unflattened(getattr(hits, name), batch, beam_axes) for name in kind._fields))


@functools.partial(jax.jit, static_argnames=("options", "details"))
def _sense(
    grid: Grid,
    stops: Array,
    sensor: Lidar | DepthCamera | Array,
    max_distance: Array | None,
    poses: Poses,
    options: MarchOptions,
    details: bool,
) -> Readings | Hits:
    directions = beams_of(sensor, poses.batch)
    beams = Beams.of(directions, range_of(sensor, max_distance))
    hits = _read(options, details, (grid, stops, beams), poses.flattened(poses.batch, beams))
    return as_readings(hits, poses.batch, directions.shape[:-1], details)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _read(options: MarchOptions, details: bool, world: _World, poses: FlatPoses) -> Hits:
    def kernel(world: _World, poses: FlatPoses) -> Hits:
        return SENSE(options.backend, **_arguments(options, details, world, with_all_rows(poses)))

    return merging_batches(kernel)(world, poses)


@_read.defjvp
def _read_with_tangents(
    options: MarchOptions,
    details: bool,
    primals: tuple[_World, FlatPoses],
    tangents: tuple[_World, FlatPoses],
) -> tuple[Hits, Hits]:
    def read(world: _World, poses: FlatPoses) -> Hits:
        return _march_beams(**_arguments(options, details, world, poses))  # type: ignore[arg-type]

    return jax.jvp(read, primals, tangents)


def _arguments(
    options: MarchOptions, details: bool, world: _World, poses: FlatPoses
) -> dict[str, object]:
    grid, stops, beams = world
    search = traced_search(grid, stops, options)
    return {"search": search, "poses": poses, "beams": beams, "has_surfaces": details}


def _march_beams(search: Search, poses: FlatPoses, beams: Beams, has_surfaces: bool) -> Hits:
    """Makes the rays in JAX. The march itself is the back end's."""

    def read(group: FlatPoses) -> Hits:
        return march(search.grid, search.stops, group.rays(beams), search.options)

    hits = map_over_poses(read, poses, beams)
    unwanted = () if has_surfaces else set(Hits._fields) - set(Readings._fields)
    return hits._replace(**{name: getattr(hits, name)[:0] for name in unwanted})


SENSE = Kernel("sense", _march_beams, Hits)
