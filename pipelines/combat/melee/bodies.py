"""Entities as selectors see them, and the broad phase over their positions."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Box
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import COORDINATE_LIMIT
from pipelines.device.inputs import require, require_hitboxes, require_vectors

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

EYE_HEIGHT = 1.6
HITBOX = Box((-0.325, 0.0, -0.325), (0.325, 1.8, 0.325))
PLAYER_PARTS: Mapping[str, Box] = MappingProxyType(
    {
        "Head": Box((-0.25, 1.35, -0.25), (0.25, 1.85, 0.25)),
        "Body": Box((-0.3, 0.0, -0.3), (0.3, 1.35, 0.3)),
    }
)

_CUBE_SIDE = 4
_KEY_BITS = 21


@readable()
@by_rows
class Bodies(NamedTuple):
    """A row for each entity. Make them with `Bodies.at`.

    Attributes:
        position: `[entity, 3]`, of the feet.
        yaw: Of the look, in radians, as for `jaxcore.look_ray`.
        pitch: Likewise.
        eye_height: Above the feet.
        low: `[entity, 3]`, the hitbox's corner, relative to the position.
        high: Its other corner.
        vulnerable: Whether it is alive and can be hurt.
    """

    position: Floats
    yaw: Floats
    pitch: Floats
    eye_height: Floats
    low: Floats
    high: Floats
    vulnerable: NDArray[np.bool_]

    @classmethod
    def at(
        cls,
        positions: ArrayLike,
        yaw: ArrayLike = 0.0,
        pitch: ArrayLike = 0.0,
        eye_height: ArrayLike = EYE_HEIGHT,
        hitboxes: Box = HITBOX,
        vulnerable: ArrayLike = True,
    ) -> Bodies:
        """Makes bodies from their positions, and from the rest for each entity or for all.

        Args:
            positions: `[entity, 3]`, of the feet.
            yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
            pitch: `[...]`, in radians above the horizon.
            eye_height: `[...]`, above the feet.
            hitboxes: Relative to the positions.
            vulnerable: Whether each is alive and can be hurt.

        Returns:
            Bodies with a full row for each entity.
        """
        feet = np.array(require_vectors(positions, "positions"), float, ndmin=2)

        def full(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
            return np.broadcast_to(require(values, name), shape).astype(float)

        low, high = require_hitboxes(hitboxes)
        return cls(
            position=feet,
            yaw=full(yaw, "yaw", feet.shape[:1]),
            pitch=full(pitch, "pitch", feet.shape[:1]),
            eye_height=full(eye_height, "eye_height", feet.shape[:1]),
            low=full(low, "hitboxes", feet.shape),
            high=full(high, "hitboxes", feet.shape),
            vulnerable=np.broadcast_to(vulnerable, len(feet)).astype(bool),
        )

    def in_sphere(self, centre: ArrayLike, radius: float) -> Places:
        """Finds the entities whose positions are within some distance of a point.

        Args:
            centre: The point.
            radius: The distance, which itself counts as within.

        Returns:
            Their places among the bodies, nearest first.

        Examples:
            >>> vx.Bodies.at([(0, 0, 5), (0, 0, 9), (1, 0, 0)]).in_sphere((0, 0, 0), 5).tolist()
            [2, 0]
        """
        if np.shape(centre) != (3,) or np.ndim(radius):
            raise ValueError(
                f"a sphere has one centre and one radius, not {centre!r} and {radius!r}"
            )
        distances = np.linalg.norm(self.position - require_vectors(centre, "centre"), axis=1)
        within = np.flatnonzero(distances <= require(radius, "radius", 0, finite=False))
        return within[np.argsort(distances[within], kind="stable")]


class Crowd:
    """Bodies, sorted by the cube of space that they stand in once that is needed."""

    def __init__(self, bodies: Bodies) -> None:
        self.bodies = bodies

    @functools.cached_property
    def overhang(self) -> Box:
        """The box around all hitboxes, from their positions."""
        return Box(self.bodies.low.T.min(axis=1), self.bodies.high.T.max(axis=1))

    def standing_in(self, boxes: Box, own: Places) -> tuple[Places, Places]:
        """Returns a box's number and an entity's for each position in a box, but the box's own."""
        first, last = (_cubes_of(corner) for corner in boxes)
        spans = np.maximum(last - first + 1, 0)
        # A box with more rows of cubes than there are entities is quicker to test against them all.
        is_vast = spans[:, 0] * spans[:, 1] > len(self.bodies.position)
        is_vast |= spans.max(axis=1, initial=0) >= 1 << _KEY_BITS - 1
        spans[is_vast] = 1
        owners, offsets = lattice(spans * (1, 1, 0) + (0, 0, 1))
        keys, order = self._sorted
        row_keys = _keys_of(first[owners] + offsets)
        starts, ends = np.searchsorted(keys, [row_keys, row_keys + spans[owners, 2]])
        starts[is_vast[owners]], ends[is_vast[owners]] = 0, len(keys)
        rows, steps = counted(ends - starts)
        owners, entities = owners[rows], order[starts[rows] + steps]
        inside = Box(boxes.low[owners], boxes.high[owners]).contains(self.bodies.position[entities])
        inside &= entities != own[owners]
        return owners[inside], entities[inside]

    @functools.cached_property
    def _sorted(self) -> tuple[NDArray[np.int64], Places]:
        keys = _keys_of(_cubes_of(self.bodies.position))
        order = np.argsort(keys)
        return keys[order], order


def counted(counts: np.ndarray) -> tuple[Places, Places]:
    """Expands `counts` into (owner index, position within owner) pairs."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)


def lattice(sizes: np.ndarray) -> tuple[Places, Places]:
    """Lists the cells in boxes of `[box, 3]` sizes: whose each is, and its place in that."""
    owners, steps = counted(sizes.prod(axis=1))
    steps, z = np.divmod(steps, sizes[owners, 2])
    x, y = np.divmod(steps, sizes[owners, 1])
    return owners, np.stack([x, y, z], axis=1)


def _cubes_of(points: Floats) -> NDArray[np.int64]:
    """Returns the cube of the crowd's grid that each point is in.

    An entity whose position is not finite lands anywhere, and is then inside no box.
    """
    near = np.nan_to_num(points).clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)
    return np.floor(near / _CUBE_SIDE).astype(np.int64)


def _keys_of(cubes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Cubes that follow along z have keys that follow. Only cubes far apart can share one."""
    return (cubes[:, 0] << 2 * _KEY_BITS) + (cubes[:, 1] << _KEY_BITS) + cubes[:, 2]
