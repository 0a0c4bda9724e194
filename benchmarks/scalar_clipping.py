"""The peer for melee: a compiled loop on one thread that clips each face of a box to a volume."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# The axis and side of +y, -x, -y, +x, -z and +z. Of two equally near faces, the first wins.
FACES = ((1, 1), (0, 0), (1, 0), (0, 1), (2, 0), (2, 1))
EVERY_PLANE = 0b111111
# Ten would do in exact arithmetic, but with rounding each of six cuts could add half as many again.
MOST_VERTICES = 42


@numba.njit
def clip_boxes(matrices: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """Returns whether a face of each box meets its volume, and the nearest centroid or zeros.

    The eye is the origin, and a point is inside if matrix @ (x, y, z, 1) has |x|, |y|, |z| <= w.
    """
    hit, point = np.zeros(len(matrices), np.bool_), np.zeros((len(matrices), 3))
    planes, box, outside = np.empty((6, 4)), np.empty((2, 3)), np.empty(8, np.int64)
    polygons = np.empty((2, MOST_VERTICES, 2))
    for row in range(len(matrices)):
        for axis in range(3):
            box[0, axis], box[1, axis] = lows[row, axis], highs[row, axis]
        if not _set_planes(matrices, row, box, planes):
            continue
        _mark_corners(planes, box, outside)
        least = np.inf
        for axis, side in FACES:
            beyond_all, beyond_any = EVERY_PLANE, 0
            for corner in range(8):
                if corner >> axis & 1 == side:
                    beyond_all &= outside[corner]
                    beyond_any |= outside[corner]
            if beyond_all:
                continue
            found, u, v = _clip_face(planes, beyond_any, box, axis, side, polygons)
            distance = box[side, axis] ** 2 + u * u + v * v
            if found and distance < least:
                hit[row], least = True, distance
                point[row, axis] = box[side, axis]
                point[row, (axis + 1) % 3], point[row, (axis + 2) % 3] = u, v
    return hit, point


@numba.njit(inline="always")
def _set_planes(matrices: Array, row: int, box: Array, planes: Array) -> bool:
    """Sets the planes, positive inside, and gives up at the first that has the box behind it."""
    for plane in range(6):
        sign = 1.0 if plane & 1 else -1.0
        for column in range(4):
            bound = matrices[row, plane >> 1, column]
            planes[plane, column] = matrices[row, 3, column] + sign * bound
        deepest = planes[plane, 3]
        for axis in range(3):
            deepest += max(planes[plane, axis] * box[0, axis], planes[plane, axis] * box[1, axis])
        if not deepest >= 0:  # a NaN misses too
            return False
    return True


@numba.njit(inline="always")
def _mark_corners(planes: Array, box: Array, outside: Array) -> None:
    """Gives each corner a bit for every plane that it is behind."""
    for corner in range(8):
        x, y, z = box[corner & 1, 0], box[corner >> 1 & 1, 1], box[corner >> 2, 2]
        bits = 0
        for plane in range(6):
            depth = planes[plane, 0] * x + planes[plane, 1] * y + planes[plane, 2] * z
            bits |= (depth + planes[plane, 3] < 0) << plane
        outside[corner] = bits


@numba.njit(inline="always")
def _clip_face(
    planes: Array, cutting: int, box: Array, axis: int, side: int, polygons: Array
) -> tuple[bool, float, float]:
    """Returns whether anything is left, and its centroid. Faces are upright, so two axes do."""
    u, v = (axis + 1) % 3, (axis + 2) % 3
    for vertex, (u_side, v_side) in enumerate(((0, 0), (1, 0), (1, 1), (0, 1))):
        polygons[0, vertex, 0], polygons[0, vertex, 1] = box[u_side, u], box[v_side, v]
    count, current = 4, 0
    for plane in range(6):
        if cutting >> plane & 1:
            constant = planes[plane, 3] + planes[plane, axis] * box[side, axis]
            count = _cut(polygons, current, count, planes[plane, u], planes[plane, v], constant)
            current ^= 1
            if count < 3:
                break
    if count < 3:
        return False, 0.0, 0.0
    centre_u, centre_v = _centroid(polygons, current, count)
    return True, centre_u, centre_v


@numba.njit(inline="always")
def _cut(
    polygons: Array, source: int, count: int, slope_u: float, slope_v: float, constant: float
) -> int:
    """One step of Sutherland-Hodgman, into the other polygon. Returns the number of vertices."""
    target, kept = source ^ 1, 0
    last_u, last_v = polygons[source, count - 1, 0], polygons[source, count - 1, 1]
    last_depth = slope_u * last_u + slope_v * last_v + constant
    for vertex in range(count):
        u, v = polygons[source, vertex, 0], polygons[source, vertex, 1]
        depth = slope_u * u + slope_v * v + constant
        if (depth >= 0) != (last_depth >= 0):
            share = last_depth / (last_depth - depth)
            polygons[target, kept, 0] = last_u + share * (u - last_u)
            polygons[target, kept, 1] = last_v + share * (v - last_v)
            kept += 1
        if depth >= 0:
            polygons[target, kept, 0], polygons[target, kept, 1] = u, v
            kept += 1
        last_u, last_v, last_depth = u, v, depth
    return kept


@numba.njit(inline="always")
def _centroid(polygons: Array, which: int, count: int) -> tuple[float, float]:
    """Weighs a fan of triangles by area. A mere touch has none, and gives its first vertex."""
    apex_u, apex_v = polygons[which, 0, 0], polygons[which, 0, 1]
    last_u, last_v = polygons[which, 1, 0] - apex_u, polygons[which, 1, 1] - apex_v
    total = sum_u = sum_v = 0.0
    for vertex in range(2, count):
        u, v = polygons[which, vertex, 0] - apex_u, polygons[which, vertex, 1] - apex_v
        weight = abs(last_u * v - last_v * u)
        total += weight
        sum_u += weight * (last_u + u)
        sum_v += weight * (last_v + v)
        last_u, last_v = u, v
    if total == 0:
        return apex_u, apex_v
    return apex_u + sum_u / (3 * total), apex_v + sum_v / (3 * total)
