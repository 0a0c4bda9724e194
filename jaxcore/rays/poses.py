"""Sensors in their poses, as the kernels take them. `native/src/rays/sensor.h` is the twin."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_cells,
    as_vectors,
    check_size,
    group_size,
    leading_axes,
    map_over_groups,
    namespace_of,
    narrowed,
)
from jaxcore.melee.projections import orientation
from jaxcore.platforms import per_platform
from jaxcore.rays.types import Rays
from jaxcore.sensors import MOST_READINGS, along_axes

Rows = TypeVar("Rows")
Result = TypeVar("Result")


class Beams(NamedTuple):
    """A sensor's beams in its own frame, in rows of neighbours."""

    directions: Float[AnyArray, "row column 3"]
    range: Float[AnyArray, ""]

    @classmethod
    def of(cls, directions: AnyArray, max_distance: Numbers) -> Beams:
        """Lays `[..., 3]` directions out in rows, along the last of their leading axes."""
        columns = directions.shape[-2] if directions.ndim > 1 else 1
        return cls(narrowed(directions).reshape(-1, columns, 3), narrowed(max_distance))

    @property
    def columns(self) -> int:
        return self.directions.shape[1]

    @property
    def size(self) -> int:
        return self.directions.size // 3


class FlatPoses(NamedTuple):
    """A flat batch of poses."""

    origins: Float[AnyArray, "pose 3"]  # relative to the origin cells
    origin_cells: Int32[AnyArray, "pose 3"]
    axes: Float[AnyArray, "pose 3 3"]  # as `orientation` gives them

    def rays(self, beams: Beams) -> Rays:
        """Returns a ray for each beam in each pose."""
        return Rays(
            origins=jnp.repeat(self.origins, beams.size, axis=0),
            origin_cells=jnp.repeat(self.origin_cells, beams.size, axis=0),
            directions=along_axes(beams.directions, self.axes).reshape(-1, 3),
            ranges=beams.range[None],
        )


class Poses(NamedTuple):
    """Where sensors are, and how they are turned. The leading axes of all fields broadcast."""

    vectors: tuple[AnyArray, AnyArray]  # positions, and the cells that they are relative to
    angles: tuple[AnyArray, ...]  # yaw, pitch and roll

    @classmethod
    def of(cls, positions: Numbers, origin_cell: Numbers | None, *angles: Numbers) -> Poses:
        vectors = as_vectors(positions, "positions"), as_cells(origin_cell)
        return cls(vectors, tuple(map(narrowed, angles)))

    @property
    def batch(self) -> tuple[int, ...]:
        return leading_axes(self.vectors, self.angles)

    def flattened(self, batch: tuple[int, ...], beams: Beams) -> FlatPoses:
        """Broadcasts the poses to some leading axes, and merges those."""
        check_size(math.prod(batch) * beams.size, "readings", MOST_READINGS)
        (positions, cells), xp = self.vectors, namespace_of(self)
        axes = narrowed(orientation(*self.angles))
        return FlatPoses(
            origins=xp.broadcast_to(positions, (*batch, 3)).reshape(-1, 3),
            origin_cells=xp.broadcast_to(cells, (*batch, 3)).reshape(-1, 3),
            axes=xp.broadcast_to(axes, (*batch, 3, 3)).reshape(-1, 3, 3),
        )


@per_platform
def map_over_poses(look: Callable[[Rows], Result], poses: Rows, beams: Beams) -> Result:
    """Gives `look` a few poses at a time, so that only their rays take memory.

    It returns a row for each of their rays, and those come back as `[pose, row, column]`.
    """

    def look_from(group: Rows) -> Result:
        picture = beams.directions.shape[:2]
        return jax.tree.map(lambda f: f.reshape(-1, *picture, *f.shape[1:]), look(group))

    return map_over_groups(look_from, poses, group_size(1 << 17, 1 << 23) // beams.size or 1)


def unflattened(field: AnyArray, batch: tuple[int, ...], beam_axes: tuple[int, ...]) -> AnyArray:
    """Gives a `[pose, row, column, ...]` result the axes of the poses and of the beams."""
    return field.reshape(batch + beam_axes + field.shape[3:])
