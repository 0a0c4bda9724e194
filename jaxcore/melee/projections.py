"""Volumes of attack as `[..., 4, 4]` matrices, for column vectors that are measured from the eye.

A point is inside if its product `x, y, z, w` has `|x|, |y|, |z| <= w`. NumPy in gives NumPy out.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_alike_floats, as_floats, namespace_of

_NOTHING = np.diag([0, 0, 0, -1]).astype(np.int8)


def direction_view(yaw: Numbers, pitch: Numbers) -> AnyArray:
    """Makes the matrix that turns the world's axes into a look's right, up and back.

    Args:
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.

    Returns:
        `[..., 4, 4]`. Straight up is no special case.
    """
    xp, (yaw, pitch) = _alike(yaw, pitch)
    return product(_turn(xp, 0, -pitch), _turn(xp, 1, -yaw))


def orientation(yaw: Numbers, pitch: Numbers, roll: Numbers) -> AnyArray:
    """Returns `[..., 3, 3]` whose columns are a pose's right, up and back in the world's axes."""
    xp, (yaw, pitch, roll) = _alike(yaw, pitch, roll)
    return product(_turn(xp, 1, yaw), _turn(xp, 0, pitch), _turn(xp, 2, roll))[..., :3, :3]


def orthographic(
    left: Numbers,
    right: Numbers,
    bottom: Numbers,
    top: Numbers,
    near: Numbers,
    far: Numbers,
    offsets: Sequence[Numbers] = (0, 0, 0),
) -> AnyArray:
    """Makes a volume that is a box ahead of the eye. One without size holds nothing.

    Args:
        left: How far the volume reaches to the left of the look.
        right: How far it reaches to the right.
        bottom: How far it reaches down.
        top: How far it reaches up.
        near: How far ahead it begins.
        far: How far ahead it ends.
        offsets: Yaw, pitch and roll in radians, which turn it about the eye; roll first.

    Returns:
        `[..., 4, 4]` projections.
    """
    xp, parts = _alike(left, right, bottom, top, near, far, *offsets)
    left, right, bottom, top, near, far, yaw, pitch, roll = parts
    is_solid, (width, height, depth) = _sizes(xp, left + right, bottom + top, far - near)
    rows = [
        (2 / width, 0, 0, (left - right) / width),
        (0, 2 / height, 0, (bottom - top) / height),
        (0, 0, -2 / depth, -(far + near) / depth),
        (0, 0, 0, 1),
    ]
    unturned = product(_turn(xp, 2, -roll), _turn(xp, 0, -pitch), _turn(xp, 1, -yaw))
    return _or_nothing(xp, is_solid, product(_matrix(xp, rows), unturned))


def perspective(
    left: Numbers,
    right: Numbers,
    bottom: Numbers,
    top: Numbers,
    near: Numbers,
    far: Numbers,
    offsets: Sequence[Numbers] = (0, 0, 0),
) -> AnyArray:
    """Makes a volume that is a wedge from the eye, with these extents at a `near` above 0.

    Args:
        left: How far the volume reaches to the left of the look.
        right: How far it reaches to the right.
        bottom: How far it reaches down.
        top: How far it reaches up.
        near: How far ahead it begins.
        far: How far ahead it ends.
        offsets: Yaw, pitch and roll in radians. The roll comes last, and so tilts the whole plane
            in which the yaw sweeps.

    Returns:
        `[..., 4, 4]` projections.
    """
    xp, parts = _alike(left, right, bottom, top, near, far, *offsets)
    left, right, bottom, top, near, far, yaw, pitch, roll = parts
    is_solid, (width, height, depth) = _sizes(xp, left + right, bottom + top, far - near)
    rows = [
        (2 * near / width, 0, (right - left) / width, 0),
        (0, 2 * near / height, (top - bottom) / height, 0),
        (0, 0, -(far + near) / depth, -2 * far * near / depth),
        (0, 0, -1, 0),
    ]
    unturned = product(_turn(xp, 0, -pitch), _turn(xp, 1, -yaw), _turn(xp, 2, -roll))
    return _or_nothing(xp, is_solid & (near > 0) & (far > 0), product(_matrix(xp, rows), unturned))


class Stab(NamedTuple):
    """A slice that moves from `start` to `end` ahead of the eye. See `orthographic`."""

    start: Numbers = 0.01
    end: Numbers = 0.0
    left: Numbers = 1.0
    right: Numbers = 1.0
    bottom: Numbers = 1.0
    top: Numbers = 1.0
    offsets: Sequence[Numbers] = (0.0, 0.0, 0.0)
    line_of_sight: bool = False

    def projection(self, before: Numbers, after: Numbers) -> AnyArray:
        """Makes the box that the stab covers in one tick.

        Args:
            before: The share of the run time that had passed by the last tick.
            after: The share that has passed now.

        Returns:
            `[..., 4, 4]` projections.
        """
        _, (start, end, before, after) = _alike(self.start, self.end, before, after)
        near, far = start + before * (end - start), start + after * (end - start)
        return orthographic(self.left, self.right, self.bottom, self.top, near, far, self.offsets)


class Horizontal(NamedTuple):
    """A wedge that sweeps an arc. Angles are in radians.

    Attributes:
        arc: How far it sweeps.
        start: How far from the eye it begins.
        end: Where it ends.
        bottom: How far it reaches down at `end`.
        top: How far up.
        offsets: The yaw at which the sweep begins, counted in its own direction; pitch; roll.
        to_left: Its direction.
        line_of_sight: Whether solid blocks hide targets from it.
    """

    arc: Numbers = 0.0
    start: Numbers = 0.01
    end: Numbers = 0.0
    bottom: Numbers = 1.0
    top: Numbers = 1.0
    offsets: Sequence[Numbers] = (0.0, 0.0, 0.0)
    to_left: Numbers = True
    line_of_sight: bool = True

    def projection(self, before: Numbers, after: Numbers) -> AnyArray:
        """Makes the wedge about the swing's leading edge, as wide as the Hytale server makes it.

        Args:
            before: The share of the run time that had passed by the last tick.
            after: The share that has passed now.

        Returns:
            `[..., 4, 4]` projections.
        """
        extents = self.arc, self.start, self.end, self.bottom, self.top
        xp, parts = _alike(*extents, *self.offsets, self.to_left, before, after)
        arc, start, end, bottom, top, yaw, pitch, roll, to_left, before, after = parts
        half_width = 2 * start * arc * (after - before) / math.pi
        share = start / xp.where(end == 0, 1, end)
        offsets = (yaw + arc * after) * (2 * to_left - 1), pitch, roll
        return perspective(half_width, half_width, bottom * share, top * share, start, end, offsets)


def as_projections(xp: ModuleType, projections: Numbers) -> AnyArray:
    matrices = as_floats(xp, projections)
    if matrices.shape[-2:] != (4, 4):
        raise ValueError(f"projections must have the shape [..., 4, 4], not {matrices.shape}")
    return matrices


def bounding_planes(projections: Numbers, yaw: Numbers, pitch: Numbers) -> AnyArray:
    """Returns `[..., 6, 4]` planes along the world's axes, whose products are 0 or more inside."""
    xp = namespace_of(projections, yaw, pitch)
    matrices = as_projections(xp, projections)
    x, y, z, w = xp.moveaxis(product(matrices, direction_view(yaw, pitch)), -2, 0)
    return xp.stack([w - x, w + x, w - y, w + y, w - z, w + z], axis=-2)


def product(first: AnyArray, *others: AnyArray) -> AnyArray:
    """Multiplies matrices. XLA's own product is slow on a CPU, and drops digits on a GPU."""
    xp = namespace_of(first, others)
    for other in others:
        a, b = xp.broadcast_arrays(first, other)
        terms = (a[..., k, None] * b[..., None, k, :] for k in range(4))
        first = a @ b if xp is np else functools.reduce(xp.add, terms)
    return first


def _alike(*values: Numbers) -> tuple[ModuleType, Sequence[Any]]:
    xp = namespace_of(values)
    return xp, xp.broadcast_arrays(*as_alike_floats(xp, values))


def _sizes(xp: ModuleType, *sizes: AnyArray) -> tuple[Any, list[Any]]:
    """Returns whether none is 0, and sizes that are safe to divide by."""
    is_solid = (sizes[0] != 0) & (sizes[1] != 0) & (sizes[2] != 0)
    return is_solid, [xp.where(is_solid, size, 1) for size in sizes]


def _or_nothing(xp: ModuleType, is_solid: AnyArray, matrices: AnyArray) -> AnyArray:
    return xp.where(
        is_solid[..., None, None],
        matrices,
        xp.broadcast_to(_NOTHING.astype(matrices.dtype), matrices.shape),
    )


def _turn(xp: ModuleType, axis: int, angle: AnyArray) -> AnyArray:
    rows: list[list[Any]] = np.eye(4).tolist()
    first, second = (axis + 1) % 3, (axis + 2) % 3
    rows[first][first] = rows[second][second] = xp.cos(angle)
    rows[second][first], rows[first][second] = xp.sin(angle), -xp.sin(angle)
    return _matrix(xp, rows)


def _matrix(xp: ModuleType, rows: Sequence[Sequence[Any]]) -> AnyArray:
    entries = xp.broadcast_arrays(*(entry for row in rows for entry in row))
    return xp.stack(entries, axis=-1).reshape(*entries[0].shape, 4, 4)
