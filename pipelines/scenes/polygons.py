"""Cuts concave polygons into triangles anew, since those that trimesh makes cover their notches."""

import numpy as np
from numpy.typing import NDArray

from pipelines.scenes.frame import Floats

_FLAT = 0.999  # the cosine between two triangles of one polygon, at least


def with_concave_faces_cut_anew(vertices: Floats, faces: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns a file's triangles, with none that lies outside the polygon that it came from."""
    return _with_quads_cut_anew(vertices, _with_fans_cut_anew(vertices, faces))


def _with_quads_cut_anew(vertices: Floats, faces: NDArray[np.int64]) -> NDArray[np.int64]:
    """Gives a quad its other diagonal, if its halves `a b c` and `c d a` are folded together."""
    ones, others = _pairs_on_one_diagonal(faces, len(vertices))
    corners = np.vstack([faces[ones].T, faces[others, 1]])
    a, b, c, d = vertices[corners]
    is_folded = _face_alike(np.cross(b - a, c - a), -np.cross(d - c, a - c))
    is_concave = is_folded & _face_alike(np.cross(c - b, d - b), np.cross(a - d, b - d))
    quads, faces = corners.T[is_concave], faces.copy()
    faces[ones[is_concave]], faces[others[is_concave]] = quads[:, [1, 2, 3]], quads[:, [3, 0, 1]]
    return faces


def _pairs_on_one_diagonal(
    faces: NDArray[np.int64], vertices: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Lists the pairs of triangles of which each begins at the corner where the other ends."""
    first, _, third = faces.T
    forwards, backwards = first * vertices + third, third * vertices + first
    order = np.argsort(backwards)
    # A sheet with two sides has two quads on one diagonal.
    places = np.searchsorted(backwards[order], forwards)[:, None] + np.arange(2)
    ones, others = np.arange(len(faces)).repeat(2), order.take(places.ravel(), mode="clip")
    is_pair = (forwards[ones] == backwards[others]) & (ones < others)
    return ones[is_pair], others[is_pair]


def _face_alike(normals: Floats, others: Floats) -> NDArray[np.bool_]:
    sizes = np.linalg.norm(normals, axis=1) * np.linalg.norm(others, axis=1)
    return np.einsum("ta,ta->t", normals, others) > _FLAT * sizes


def _with_fans_cut_anew(vertices: Floats, faces: NDArray[np.int64]) -> NDArray[np.int64]:
    """Finds the flat fans in which some triangle faces backwards, and replaces their triangles."""
    first, second, third = faces.T
    goes_on = np.append(False, (first[1:] == first[:-1]) & (second[1:] == third[:-1]))
    if not goes_on.any():
        return faces
    normals = np.cross(vertices[second] - vertices[first], vertices[third] - vertices[first])
    starts, fans = np.flatnonzero(~goes_on), np.cumsum(~goes_on) - 1
    whole = np.add.reduceat(normals, starts)
    along = np.einsum("ta,ta->t", normals, whole[fans])
    sizes = np.linalg.norm(normals, axis=1) * np.linalg.norm(whole, axis=1)[fans]
    is_flat = np.logical_and.reduceat(abs(along) >= _FLAT * sizes, starts)
    is_folded = np.logical_or.reduceat(along < 0, starts)
    faces, ends = faces.copy(), np.append(starts[1:], len(faces))
    for fan in np.flatnonzero(is_flat & is_folded):
        own = slice(starts[fan], ends[fan])
        outline = np.append(faces[starts[fan], :2], third[own])
        if len(set(outline)) == len(outline):  # or else it is a sheet with two sides
            faces[own] = outline[_clip_ears(vertices[outline], whole[fan])]
    return faces


def _clip_ears(corners: Floats, normal: Floats) -> list[list[int]]:
    """Takes off one corner after another whose triangle is convex and holds no other corner."""

    def is_ear(a: Floats, b: Floats, c: Floats) -> bool:
        sides = [np.cross(q - p, rest - p) @ normal for p, q in ((a, b), (b, c), (c, a))]
        is_own = (rest[:, None] == [a, b, c]).all(axis=2).any(axis=1)
        is_held = (np.min(sides, axis=0) >= 0) & ~is_own
        return bool(np.cross(b - a, c - b) @ normal > 0 and not is_held.any())

    ring, triangles, misses = list(range(len(corners))), [], 0
    while len(ring) > 2:
        rest = corners[ring]
        if misses >= len(ring) or is_ear(*rest[:3]):  # an outline that crosses itself has none
            triangles.append(ring[:3])
            del ring[1]
            misses = 0
        else:
            ring.append(ring.pop(0))
            misses += 1
    return triangles
