"""Volumes of attack as `[..., 4, 4]` matrices, for column vectors that are measured from the eye.

A point is inside if its product `x, y, z, w` has `|x|, |y|, |z| <= w`. NumPy in gives NumPy out.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxcore.batching import as_floats, namespace_of

_NOTHING = np.diag([0, 0, 0, -1]).astype(np.int8)


def direction_view(yaw: Any, pitch: Any) -> Any:
    """Turns the world's axes into right, up and back for a look. Straight up is no special case."""
    xp, (yaw, pitch) = _alike(yaw, pitch)
    return product(_turn(xp, 0, -pitch), _turn(xp, 1, -yaw))


def orientation(yaw: Any, pitch: Any, roll: Any) -> Any:
    """Returns `[..., 3, 3]` whose columns are a pose's right, up and back in the world's axes."""
    xp, (yaw, pitch, roll) = _alike(yaw, pitch, roll)
    return product(_turn(xp, 1, yaw), _turn(xp, 0, pitch), _turn(xp, 2, roll))[..., :3, :3]


def orthographic(
    left: Any, right: Any, bottom: Any, top: Any, near: Any, far: Any, offsets: Any = (0, 0, 0)
) -> Any:
    """Returns a box ahead of the eye. One without volume holds nothing.

    Args:
        left: How far it reaches that way from the look. So do `right`, `bottom` and `top`.
        near: How far ahead it begins.
        far: Where it ends.
        offsets: Yaw, pitch and roll in radians, which turn it about the eye; roll first.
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
    left: Any, right: Any, bottom: Any, top: Any, near: Any, far: Any, offsets: Any = (0, 0, 0)
) -> Any:
    """Returns a wedge, with the extents of `orthographic` at `near`, which must be above 0.

    Its roll comes last, and so tilts the whole plane in which its yaw sweeps.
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

    start: Any = 0.01
    end: Any = 0.0
    left: Any = 1.0
    right: Any = 1.0
    bottom: Any = 1.0
    top: Any = 1.0
    offsets: Any = (0.0, 0.0, 0.0)
    line_of_sight: bool = False

    def projection(self, before: Any, after: Any) -> Any:
        """Returns what it covers between two shares of its run time."""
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

    arc: Any = 0.0
    start: Any = 0.01
    end: Any = 0.0
    bottom: Any = 1.0
    top: Any = 1.0
    offsets: Any = (0.0, 0.0, 0.0)
    to_left: Any = True
    line_of_sight: bool = True

    def projection(self, before: Any, after: Any) -> Any:
        """Returns a wedge about the leading edge, as wide as the Hytale server makes it."""
        xp, parts = _alike(*self[:5], *self.offsets, self.to_left, before, after)
        arc, start, end, bottom, top, yaw, pitch, roll, to_left, before, after = parts
        half_width = 2 * start * arc * (after - before) / math.pi
        share = start / xp.where(end == 0, 1, end)
        offsets = (yaw + arc * after) * (2 * to_left - 1), pitch, roll
        return perspective(half_width, half_width, bottom * share, top * share, start, end, offsets)


def bounding_planes(projections: Any, yaw: Any, pitch: Any) -> Any:
    """Returns `[..., 6, 4]` planes along the world's axes, whose products are 0 or more inside."""
    xp = namespace_of(projections, yaw, pitch)
    matrices = as_floats(xp, projections)
    if matrices.shape[-2:] != (4, 4):
        raise ValueError(f"projections must have the shape [..., 4, 4], not {matrices.shape}")
    x, y, z, w = xp.moveaxis(product(matrices, direction_view(yaw, pitch)), -2, 0)
    return xp.stack([w - x, w + x, w - y, w + y, w - z, w + z], axis=-2)


def product(first: Any, *others: Any) -> Any:
    """XLA's own product is slow for small matrices on a CPU, and drops digits on a GPU."""
    xp = namespace_of(first, others)
    for other in others:
        a, b = xp.broadcast_arrays(first, other)
        first = a @ b if xp is np else sum(a[..., k, None] * b[..., None, k, :] for k in range(4))
    return first


def _alike(*values: Any) -> tuple[Any, Sequence[Any]]:
    xp = namespace_of(values)
    return xp, xp.broadcast_arrays(*(as_floats(xp, value) for value in values))


def _sizes(xp: Any, *sizes: Any) -> tuple[Any, list[Any]]:
    """Returns whether none is 0, and sizes that are safe to divide by."""
    is_solid = (sizes[0] != 0) & (sizes[1] != 0) & (sizes[2] != 0)
    return is_solid, [xp.where(is_solid, size, 1) for size in sizes]


def _or_nothing(xp: Any, is_solid: Any, matrices: Any) -> Any:
    return xp.where(is_solid[..., None, None], matrices, xp.broadcast_to(_NOTHING, matrices.shape))


def _turn(xp: Any, axis: int, angle: Any) -> Any:
    rows: list[list[Any]] = np.eye(4).tolist()
    first, second = (axis + 1) % 3, (axis + 2) % 3
    rows[first][first] = rows[second][second] = xp.cos(angle)
    rows[second][first], rows[first][second] = xp.sin(angle), -xp.sin(angle)
    return _matrix(xp, rows)


def _matrix(xp: Any, rows: Sequence[Sequence[Any]]) -> Any:
    entries = xp.broadcast_arrays(*(entry for row in rows for entry in row))
    return xp.stack(entries, axis=-1).reshape(*entries[0].shape, 4, 4)
