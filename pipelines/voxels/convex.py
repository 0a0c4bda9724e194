"""Convex pieces as `[plane, 4]` arrays. See `jaxcore.shapes` for the terms."""

import itertools

import numpy as np
from numpy.typing import NDArray

from pipelines.voxels.shape import Part

Floats = NDArray[np.float64]

AXES = np.eye(3)
_PLAIN_NORMALS = np.concatenate([AXES, -AXES])

# What is flat gets this thickness: less than model files resolve, and more than a kernel's skin.
_THINNEST = 2.0**-14
_SAME_DIRECTION = 9  # decimals


def transformed(part: Part, points: Floats) -> Floats:
    matrix = np.array(part.transform)
    return points @ matrix[:, :3].T + matrix[:, 3]


def corners_of(part: Part) -> Floats:
    ends = zip(part.low, part.high, strict=True)
    return transformed(part, np.array(list(itertools.product(*ends))))


def box_piece(part: Part) -> Floats:
    """Returns the faces of a part's box."""
    edges = _edges_of(part)
    if np.linalg.matrix_rank(edges) < 3:  # squashed flat, it has too few faces to be bounded by
        return separating_piece(part)
    return slabs_around(corners_of(part), _face_normals(edges))


def is_plain_box(part: Part) -> bool:
    """Returns whether a part is an upright box with some thickness, as nearly all of a game's."""
    is_thick = all(high - low >= _THINNEST for low, high in zip(part.low, part.high, strict=True))
    return is_thick and not part.triangles and part.transform == Part.transform


def plain_box_piece(part: Part) -> Floats:
    return np.column_stack([_PLAIN_NORMALS, np.concatenate([part.high, np.negative(part.low)])])


def separating_piece(part: Part) -> Floats:
    """Returns a part's box with a plane for every way that an upright box can be clear of it."""
    edges = _edges_of(part)
    across = np.cross(edges[:, None], AXES).reshape(-1, 3)
    return slabs_around(corners_of(part), np.concatenate([AXES, _face_normals(edges), across]))


def triangle_piece(corners: Floats) -> Floats:
    edges = np.roll(corners, 1, axis=0) - corners
    normal = np.cross(edges[0], edges[1])
    return slabs_around(corners, np.concatenate([[normal], np.cross(edges, normal)]))


def slabs_around(points: Floats, directions: Floats) -> Floats:
    """Returns the two planes that enclose the points along each distinct direction."""
    directions = directions[directions.any(axis=1)]
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    normals = np.unique((directions / largest).round(_SAME_DIRECTION) + 0.0, axis=0)
    along = points @ normals.T
    padding = np.maximum(_THINNEST - np.ptp(along, axis=0), 0) / 2
    limits = along.max(axis=0) + padding, padding - along.min(axis=0)
    return np.column_stack([np.concatenate([normals, -normals]), np.concatenate(limits)])


def _edges_of(part: Part) -> Floats:
    return np.array(part.transform)[:, :3].T


def _face_normals(edges: Floats) -> Floats:
    return np.cross(edges, np.roll(edges, 1, axis=0))
