"""Finds the cells whose centre is inside a closed mesh, from where columns along z cross it.

A mesh's *shells* are its connected parts. The solid is their union, but that a shell which lies
wholly within the others is a hollow.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.scenes.frame import Floats
from pipelines.scenes.ranges import expand
from pipelines.scenes.rows import distinct_rows
from pipelines.voxels.boxes import Key, ScatteredCells

Integers = NDArray[np.integer]

_WELD = 2.0**-20  # cells


class ClosedMesh(NamedTuple):
    """Triangles in cells, and the shell of each. A mesh that faces no one way is one shell."""

    triangles: Floats
    shells: Integers


class _Crossings(NamedTuple):
    places: Floats  # [axis, crossing], with the columns at whole numbers
    signs: Integers  # 1 or -1, by the way that the triangle faces
    triangles: Integers


def closed_mesh(vertices: Floats, faces: Integers) -> ClosedMesh:
    """Joins equal corners, and refuses a mesh that is open even so."""
    from scipy.sparse import coo_array, csgraph  # it takes a while to import

    count, faces = len(vertices), _first_of_equals(vertices)[faces]
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    _, edges = np.unique(
        np.minimum(starts, ends) * count + np.maximum(starts, ends), return_inverse=True
    )
    surplus = np.bincount(edges, np.sign(ends - starts))  # of an edge's uses in one direction
    if open_edges := np.count_nonzero(surplus % 2):
        raise ValueError(
            f"a solid needs a watertight mesh, and this one has {open_edges:,} open edges; "
            "close its holes, or take its surface with solid=False"
        )
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    shells = csgraph.connected_components(links, directed=False)[1][faces[:, 0]]
    return ClosedMesh(vertices[faces], shells * (not surplus.any()))


def _first_of_equals(vertices: Floats) -> NDArray[np.intp]:
    firsts, kinds = distinct_rows(np.rint(vertices / _WELD).astype(np.int64))
    return firsts[kinds]


def inside_sections(mesh: ClosedMesh) -> Iterator[tuple[Key, NDArray[np.bool_] | bool]]:
    """Yields the sections of the cells whose centre is inside, with those cells."""
    batches = _crossings(mesh.triangles - 0.5)
    if np.ptp(mesh.shells):
        borders = iter([_borders_of_union(list(batches), mesh.shells)])
    else:
        borders = (some.places for some in batches)
    cells = [np.ceil(places).astype(np.int32).T for places in borders]
    beyond = ScatteredCells(np.concatenate([np.zeros((0, 3), np.int32), *cells]))
    by_key = dict(zip(beyond.keys, np.split(beyond.inner, beyond.starts[1:]), strict=False))
    for (x, y), keys in itertools.groupby(sorted(by_key), key=lambda key: key[:2]):
        depths, is_inside = [key[2] for key in keys], np.zeros((SIDE, SIDE, 1), bool)
        for z, following in itertools.pairwise([*depths, depths[-1]]):
            turns = np.bincount(by_key[x, y, z], minlength=SIDE**3).reshape(SECTION_SHAPE) & 1 != 0
            flags = np.logical_xor.accumulate(turns, axis=2) ^ is_inside
            is_inside = flags[:, :, -1:]
            if flags.any():
                yield (x, y, z), flags
            for between in range(z + 1, following) if is_inside.any() else ():
                yield (x, y, between), bool(is_inside.all()) or is_inside


def _borders_of_union(batches: list[_Crossings], shell_by_triangle: Integers) -> Floats:
    """Returns the places at which the winding number becomes 0, or ceases to be."""
    if not batches:
        return np.zeros((3, 0))
    places, signs, triangles = (np.concatenate(own, axis=-1) for own in zip(*batches, strict=True))
    order = np.lexsort(places[::-1])
    signs, shells = signs[order], shell_by_triangle[triangles[order]]

    def are_borders(steps: Integers) -> NDArray[np.bool_]:
        winding = np.cumsum(steps)  # which is back at 0 after each column
        return (winding == 0) | (winding == steps)

    is_buried = np.bincount(shells, are_borders(signs)) == 0
    return places[:, order[are_borders(np.where(is_buried[shells], -signs, signs))]]


def _crossings(triangles: Floats) -> Iterator[_Crossings]:
    """Yields where the columns at whole numbers cross triangles.

    Two triangles work out a shared edge from the same ends in the same order, and ranges are half
    open, so a column through that edge crosses just one of them.
    """
    order = triangles[:, :, 0].argsort(axis=1)
    left, middle, right = np.take_along_axis(triangles, order[..., None], 1).transpose(1, 2, 0)
    keeps_its_turn = (order[:, 1] - order[:, 0]) % 3 == 1

    def edge_at(start: Floats, end: Floats, xs: Floats) -> Floats:
        return start[1:] + (end[1:] - start[1:]) * ((xs - start[0]) / (end[0] - start[0]))

    for owner, xs in expand(np.ceil(left[0]), np.ceil(right[0]) - 1):
        a, b, c = left[:, owner], middle[:, owner], right[:, owner]
        start, end = np.where(xs < b[0], (a, b), (b, c))
        (y0, z0), (y1, z1) = edge_at(a, c, xs), edge_at(start, end, xs)
        signs = np.where((y1 > y0) == keeps_its_turn[owner], 1, -1)
        for row, ys in expand(np.ceil(np.minimum(y0, y1)), np.ceil(np.maximum(y0, y1)) - 1):
            zs = z0[row] + (z1 - z0)[row] * ((ys - y0[row]) / (y1 - y0)[row])
            yield _Crossings(np.stack([xs[row], ys, zs]), signs[row], owner[row])
