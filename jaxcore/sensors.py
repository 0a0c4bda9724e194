"""Depth cameras, spinning lidars and any other beams, for batches of poses.

A *beam* is a direction in the sensor's own frame, which looks along -z with y up.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import TypeAlias

import jax
import numpy as np
from jaxtyping import ArrayLike, Float
from numpy.typing import NDArray

from jaxcore.aiming.look import look_direction
from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_array,
    as_count,
    as_vectors,
    check_size,
    namespace_of,
    narrowed,
)
from jaxcore.melee.projections import orientation
from jaxcore.rounding import multiply

_MOST_BEAMS = 1 << 28  # of one sensor
_MOST_KEPT_BEAMS = 1 << 22
MOST_READINGS = 1 << 30  # of all poses in one call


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

    def _make_beams(self) -> NDArray[np.float32]:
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
        return turn_beams(beams_of(self), yaw, pitch, roll)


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

    def _make_beams(self) -> NDArray[np.float32]:
        low, high = self.pitches if self.rows > 1 else [sum(self.pitches) / 2] * 2
        yaws = np.linspace(0, 2 * math.pi, self.columns, endpoint=False)
        beams = look_direction(yaws, np.linspace(high, low, self.rows)[:, None])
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
        return xp.multiply(*xp.broadcast_arrays(distance, -beams_of(self)[..., 2]))

    def _make_beams(self) -> NDArray[np.float32]:
        pixel = 2 * math.tan(self.field_of_view / 2) / self.rows
        right = (np.arange(self.columns) - (self.columns - 1) / 2) * pixel
        up = ((self.rows - 1) / 2 - np.arange(self.rows)[:, None]) * pixel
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


def beams_of(sensor: _Sensor | AnyArray, poses: tuple[int, ...] = ()) -> AnyArray:
    """Returns a sensor's beams in its own frame, unless they are too many for a batch of poses."""
    if not isinstance(sensor, _Sensor):
        return sensor
    check_size(math.prod(poses) * sensor.columns * sensor.rows, "readings", MOST_READINGS)
    is_kept = sensor.columns * sensor.rows <= _MOST_KEPT_BEAMS
    return _kept_beams(sensor) if is_kept else sensor._make_beams()


@functools.lru_cache(maxsize=4)
def _kept_beams(sensor: _Sensor) -> NDArray[np.float32]:
    """Keeps the last sensors' beams, since making them takes longer than casting them."""
    beams = sensor._make_beams()
    beams.flags.writeable = False
    return beams


def range_of(sensor: Lidar | DepthCamera | AnyArray, given: ArrayLike | None) -> ArrayLike:
    if given is not None and np.ndim(given):
        raise ValueError(f"max_distance must be one number for all beams, not {given!r}")
    return getattr(sensor, "max_distance", math.inf) if given is None else given


def turn_beams(beams: AnyArray, yaw: Numbers, pitch: Numbers, roll: Numbers) -> AnyArray:
    """Returns directions with the axes of the poses, and then those of the beams."""
    return along_axes(beams, narrowed(orientation(yaw, pitch, roll)))


def along_axes(beams: AnyArray, axes: Float[AnyArray, "*pose 3 3"]) -> AnyArray:
    """Turns beams by rotation matrices, with the same bits on every back end."""
    xp = namespace_of(beams, axes)
    axes = axes.reshape(*axes.shape[:-2], *[1] * (beams.ndim - 1), 3, 3)
    # A matrix product would drop digits on a GPU.
    turned, beams = xp.broadcast_arrays(axes, beams[..., None, :])
    times = np.multiply if xp is np else multiply
    x, y, z = (times(turned[..., axis], beams[..., axis]) for axis in range(3))
    return x + y + z
