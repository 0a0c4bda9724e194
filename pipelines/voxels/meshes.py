"""Cuts a mesh into convex pieces whose faces are its triangles' planes."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from pipelines.voxels.convex import AXES, Floats, slabs_around, triangle_piece

_IN_PLANE = 1e-5
_NEARLY_CONVEX = 2e-4  # model files have four decimals, so their quads are seldom quite flat
_SMALLEST_AREA = 1e-12
_PROBE = np.array([0.2763932, 0.8506508, 0.4472136])  # along no edge that a modeller would draw


def mesh_pieces(triangles: Floats) -> Iterator[Floats]:
    """Cuts a mesh into convex pieces.

    A closed body in the mesh is a solid, and any other is a thin piece for each triangle.
    """
    corners = np.unique(triangles.reshape(-1, 3).round(7), axis=0, return_inverse=True)[1]
    corners = np.sort(corners.reshape(-1, 3), axis=1)
    distinct = np.sort(np.unique(corners, axis=0, return_index=True)[1])  # a face may have a back
    distinct = distinct[np.diff(corners[distinct]).all(axis=1)]
    edges = [list(itertools.combinations(own, 2)) for own in corners[distinct].tolist()]
    for members in _bodies(edges):
        body = triangles[distinct[members]]
        body = body[np.linalg.norm(_normals(body), axis=1) > _SMALLEST_AREA]
        uses = collections.Counter(edge for member in members for edge in edges[member])
        if len(body) and set(uses.values()) == {2} and _has_volume(body):
            yield from _solid_pieces(body)
        else:
            yield from map(triangle_piece, body)


def _bodies(edges: list[list[tuple[int, int]]]) -> Iterator[list[int]]:
    """Groups triangles that hang together by their edges."""
    at_edge = collections.defaultdict(list)
    for triangle, own in enumerate(edges):
        for edge in own:
            at_edge[edge].append(triangle)
    while at_edge:
        members, pending = set(), at_edge.popitem()[1]
        while pending:
            triangle = pending.pop()
            members.add(triangle)
            for edge in edges[triangle]:
                pending += at_edge.pop(edge, [])
        yield sorted(members)


def _has_volume(body: Floats) -> bool:
    return np.abs(_heights(_plane_of(_largest(body)), body)).max() > _NEARLY_CONVEX


def _solid_pieces(body: Floats) -> Iterator[Floats]:
    """Parts space by one face at a time. What is left behind the last face of a branch is solid."""
    pending: list[tuple[Floats, list[Floats]]] = [(_wound_outward(body), [])]
    is_convex = all(
        _heights(_plane_of(face), body).max() <= _NEARLY_CONVEX for face in pending[0][0]
    )
    # A body that passes through itself may leave a branch open.
    bounds = [] if is_convex else list(slabs_around(body.reshape(-1, 3), AXES))
    while pending:
        faces, planes = pending.pop()
        plane = _plane_of(_largest(faces))
        faces = faces[np.abs(_heights(plane, faces)).max(axis=1) > _IN_PLANE]
        behind, before = (
            (faces, faces[:0]) if is_convex else (_clip(faces, plane), _clip(faces, -plane))
        )
        if len(before):
            pending.append((before, [*planes, -plane]))
        if len(behind):
            pending.append((behind, [*planes, plane]))
        else:
            yield np.array([*planes, plane, *bounds])


def _wound_outward(body: Floats) -> Floats:
    """Returns a closed body's triangles, wound so that their normals point out.

    A probe that leaves a face outward crosses the others an even number of times.
    """
    first, second = body[:, 1] - body[:, 0], body[:, 2] - body[:, 0]
    normals = np.cross(first, second)
    facing = normals @ _PROBE
    facing[facing == 0] = np.inf
    to_first, to_second = np.cross(second, _PROBE), np.cross(_PROBE, first)
    wound = body.copy()
    for number, face in enumerate(body):
        start = face.mean(axis=0) - body[:, 0]
        u, v, depth = (
            (start * axis).sum(axis=1) / facing for axis in (to_first, to_second, normals)
        )
        crossed = (u >= 0) & (v >= 0) & (u + v <= 1) & (depth < 0)
        crossed[number] = False
        if (np.count_nonzero(crossed) % 2 == 0) != (facing[number] > 0):
            wound[number] = face[::-1]
    return wound


def _clip(faces: Floats, plane: Floats) -> Floats:
    """Returns what of the faces lies behind a plane, as triangles."""
    heights = _heights(plane, faces)
    heights[np.abs(heights) <= _IN_PLANE] = 0
    is_whole = heights.max(axis=1, initial=0) <= 0
    is_cut = ~is_whole & (heights.min(axis=1, initial=0) < 0)
    kept = list(faces[is_whole])
    for face, rise in zip(faces[is_cut], heights[is_cut], strict=True):
        outline = []
        for a, b in ((0, 1), (1, 2), (2, 0)):
            if rise[a] <= 0:
                outline.append(face[a])
            if rise[a] * rise[b] < 0:
                outline.append(face[a] + (face[b] - face[a]) * rise[a] / (rise[a] - rise[b]))
        kept += [np.array([outline[0], *outline[n : n + 2]]) for n in range(1, len(outline) - 1)]
    behind = np.reshape(kept, (-1, 3, 3))
    return behind[np.linalg.norm(_normals(behind), axis=1) > _SMALLEST_AREA]


def _normals(faces: Floats) -> Floats:
    return np.cross(faces[..., 1, :] - faces[..., 0, :], faces[..., 2, :] - faces[..., 0, :])


def _largest(faces: Floats) -> Floats:
    return faces[np.linalg.norm(_normals(faces), axis=1).argmax()]


def _plane_of(face: Floats) -> Floats:
    normal = _normals(face)
    normal /= np.abs(normal).max()
    return np.append(normal, normal @ face[0])


def _heights(plane: Floats, points: Floats) -> Floats:
    return points @ plane[:3] - plane[3]
