"""Depth cameras, spinning lidars and any other beams, for batches of poses.

A *beam* is a direction in the sensor's own frame, which looks along -z with y up.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int32
from numpy.typing import NDArray

from jaxcore.aiming.look import look_direction
from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_array,
    as_cells,
    as_count,
    as_vectors,
    check_size,
    group_size,
    leading_axes,
    map_over_groups,
    namespace_of,
    narrowed,
)
from jaxcore.grid.types import Grid
from jaxcore.melee.projections import orientation
from jaxcore.platforms import per_platform
from jaxcore.rays.cast import Stops, as_stops
from jaxcore.rays.march import march
from jaxcore.rays.types import MarchOptions, Rays
from jaxcore.reprs import readable
from jaxcore.results import by_rows

Result = TypeVar("Result")

_MOST_BEAMS = 1 << 28  # of one sensor
MOST_READINGS = 1 << 30  # of all poses in one call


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


@dataclasses.dataclass(frozen=True)
class _Sensor:
    columns: int
    rows: int
    max_distance: float = math.inf

    def __post_init__(self) -> None:
        columns = as_count(self.columns, "columns", most=_MOST_BEAMS)
        check_size(columns * as_count(self.rows, "rows", most=_MOST_BEAMS), "beams", _MOST_BEAMS)
        if not self._settle("max_distance") >= 0:
            raise ValueError(f"max_distance must be 0 or more, not {self.max_distance}")

    def _settle(self, name: str) -> float:
        """Makes a field a plain float, since `jit` must be able to hash a sensor."""
        value = np.asarray(getattr(self, name))
        if value.ndim or value.dtype.kind not in "iuf":
            raise ValueError(f"{name} must be one number, not {getattr(self, name)!r}")
        object.__setattr__(self, name, float(value))
        return float(value)

    def _beams(self, rows: slice = slice(None)) -> NDArray[np.float32]:
        raise NotImplementedError

    def directions(self, yaw: Numbers = 0.0, pitch: Numbers = 0.0, roll: Numbers = 0.0) -> AnyArray:
        """Turns the beams into each pose. NumPy in gives NumPy out.

        Args:
            yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
            pitch: `[...]`, in radians above the horizon.
            roll: `[...]`, in radians, by which the right side rises.

        Returns:
            `[..., row, column, 3]` unit directions.
        """
        return turn_beams(self._beams(), yaw, pitch, roll)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Lidar(_Sensor):
    """Rings of beams all round. The first column looks ahead, and the others follow to the left.

    Attributes:
        columns: Beams in a ring.
        rows: Rings, evenly spread over `pitches`. A single one lies halfway.
        max_distance: Its range in blocks.
        pitches: Of the lowest and the highest ring, in radians.
    """

    columns: int = 360
    rows: int = 16
    pitches: tuple[float, float] = (-math.pi / 12, math.pi / 12)

    def __post_init__(self) -> None:
        super().__post_init__()
        pitches = tuple(np.ravel(self.pitches).tolist())
        if len(pitches) != 2 or not -math.pi / 2 <= pitches[0] <= pitches[1] <= math.pi / 2:
            raise ValueError(f"pitches must be two radians, lowest first, not {self.pitches!r}")
        object.__setattr__(self, "pitches", pitches)

    def _beams(self, rows: slice = slice(None)) -> NDArray[np.float32]:
        low, high = self.pitches if self.rows > 1 else [sum(self.pitches) / 2] * 2
        yaws = np.linspace(0, 2 * math.pi, self.columns, endpoint=False)
        beams = look_direction(yaws, np.linspace(high, low, self.rows)[rows, None])
        return np.asarray(beams, np.float32)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class DepthCamera(_Sensor):
    """A pinhole camera with square pixels, and a beam through the middle of each.

    Attributes:
        columns: The picture's width.
        rows: Its height.
        max_distance: Its range in blocks, along each beam.
        field_of_view: From the top edge to the bottom edge, in radians.
    """

    columns: int = 128
    rows: int = 96
    field_of_view: float = math.pi / 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self._settle("field_of_view") < math.pi:
            raise ValueError(
                f"the field of view must lie between 0 and pi radians, not {self.field_of_view}"
            )

    def depth(self, distance: AnyArray) -> AnyArray:
        """Turns distances along the beams into those along the camera's axis.

        Args:
            distance: `[..., row, column]`, as in `Readings`.

        Returns:
            Depths of the same shape.
        """
        xp, shape = namespace_of(distance), np.shape(distance)
        if shape[-2:] != (self.rows, self.columns):
            raise ValueError(f"distance must be [..., {self.rows}, {self.columns}], not {shape}")
        return xp.multiply(*xp.broadcast_arrays(distance, -self._beams()[..., 2]))

    def _beams(self, rows: slice = slice(None)) -> NDArray[np.float32]:
        pixel = 2 * math.tan(self.field_of_view / 2) / self.rows
        right = (np.arange(self.columns) - (self.columns - 1) / 2) * pixel
        up = ((self.rows - 1) / 2 - np.arange(self.rows)[rows, None]) * pixel
        ahead = 1 / np.sqrt(1 + right**2 + up**2)
        return np.stack([right * ahead, up * ahead, -ahead], axis=-1, dtype=np.float32)


Sensor: TypeAlias = Lidar | DepthCamera | Numbers


def as_sensor(sensor: Sensor) -> Lidar | DepthCamera | AnyArray:
    if isinstance(sensor, Lidar | DepthCamera):
        return sensor
    beams = as_array(sensor)
    if beams.dtype.kind not in "iuf":
        kind = type(sensor).__name__
        raise TypeError(f"sensor must be a Lidar, a DepthCamera or an array of beams, not {kind}")
    if beams.size == 0:
        raise ValueError("a sensor needs at least one beam")
    return as_vectors(beams, "a sensor's beams")


def beams_of(sensor: Lidar | DepthCamera | AnyArray) -> AnyArray:
    return sensor._beams() if isinstance(sensor, _Sensor) else sensor


def range_of(sensor: Lidar | DepthCamera | AnyArray, given: ArrayLike | None) -> ArrayLike:
    if given is not None and np.ndim(given):
        raise ValueError(f"max_distance must be one number for all beams, not {given!r}")
    return getattr(sensor, "max_distance", math.inf) if given is None else given


def turn_beams(beams: AnyArray, yaw: Numbers, pitch: Numbers, roll: Numbers) -> AnyArray:
    """Returns directions with the axes of the poses, and then those of the beams."""
    xp, axes = namespace_of(beams, yaw, pitch, roll), narrowed(orientation(yaw, pitch, roll))
    axes = axes.reshape(*axes.shape[:-2], *[1] * (beams.ndim - 1), 3, 3)
    # A matrix product would drop digits on a GPU.
    turned, beams = xp.broadcast_arrays(axes, beams[..., None, :])
    x, y, z = (turned[..., axis] * beams[..., axis] for axis in range(3))
    return x + y + z


class Poses(NamedTuple):
    """Where sensors are, and how they are turned. The leading axes of all fields broadcast."""

    vectors: tuple[AnyArray, AnyArray]  # positions, and the cells that they are relative to
    angles: tuple[AnyArray, ...]  # yaw, pitch and roll

    @classmethod
    def of(cls, positions: ArrayLike, origin_cell: ArrayLike | None, *angles: ArrayLike) -> Poses:
        vectors = as_vectors(positions, "positions"), as_cells(origin_cell)
        return cls(vectors, tuple(map(narrowed, angles)))


@per_platform
def map_beams(
    cast: Callable[[Rays], Result], beams: AnyArray, max_distance: ArrayLike, poses: Poses
) -> Result:
    """Gives `cast` the rays of a few poses at a time, as a flat batch.

    Its results come back with the axes of the poses, and then those of the beams.
    """
    batch, count = leading_axes(*poses), beams.size // 3
    check_size(math.prod(batch) * count, "readings", MOST_READINGS)
    rows = [jnp.broadcast_to(field, (*batch, 3)).reshape(-1, 3) for field in poses.vectors]
    rows += [jnp.broadcast_to(field, batch).ravel() for field in poses.angles]

    def cast_group(group: list[Array]) -> Result:
        origins, cells = (field.repeat(count, axis=0) for field in group[:2])
        directions = turn_beams(beams, *group[2:]).reshape(-1, 3)
        found = cast(
            Rays(
                origins=origins,
                origin_cells=cells,
                directions=directions,
                ranges=jnp.full(1, max_distance, "f4"),
            )
        )
        return jax.tree.map(lambda field: field.reshape(-1, count, *field.shape[1:]), found)

    found = map_over_groups(cast_group, rows, group_size(1 << 17, 1 << 23) // count or 1)
    return jax.tree.map(lambda f: f.reshape(batch + beams.shape[:-1] + f.shape[2:]), found)


def sense(
    grid: Grid,
    sensor: Sensor,
    positions: ArrayLike,
    yaw: ArrayLike = 0.0,
    pitch: ArrayLike = 0.0,
    roll: ArrayLike = 0.0,
    *,
    max_distance: ArrayLike | None = None,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    through_unloaded: bool = False,
    backend: str | None = None,
) -> Readings:
    """Reads a sensor in each pose, making the rays of only a few poses at a time.

    `distance` is differentiable in the whole pose, and in an array of beams.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        sensor: A `Lidar`, a `DepthCamera`, or `[..., 3]` beams of any length in the sensor's own
            frame, which looks along -z with y up.
        positions: `[..., 3]`. The leading axes of all parts of the pose broadcast.
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.
        roll: `[...]`, in radians, by which the sensor's right side rises.
        max_distance: One range for all beams. The default is the sensor's own, or none.
        stops: What stops a ray, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        through_unloaded: Treats unloaded space as air, where it would otherwise end a ray.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Distances and blocks, with the axes of the poses and then those of the beams.
    """
    sensor, poses = as_sensor(sensor), Poses.of(positions, origin_cell, yaw, pitch, roll)
    reach = None if max_distance is None else narrowed(range_of(sensor, max_distance))
    options = MarchOptions(through_unloaded, backend=backend)
    return _sense(*as_stops(grid, stops, shapes), sensor, reach, poses, options)


@functools.partial(jax.jit, static_argnames="options")
def _sense(
    grid: Grid,
    stops: Array,
    sensor: Lidar | DepthCamera | Array,
    max_distance: Array | None,
    poses: Poses,
    options: MarchOptions,
) -> Readings:
    def read(rays: Rays) -> Readings:
        hits = march(grid, stops, rays, options)
        return Readings(hits.distance, hits.block)

    return map_beams(read, beams_of(sensor), range_of(sensor, max_distance), poses)
