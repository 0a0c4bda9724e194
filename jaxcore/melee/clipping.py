"""Sutherland-Hodgman clipping of convex polygons, in arrays of a fixed size.

An *outline* ends with copies of its first corner, and any corner may be repeated. That spares the
gathers which closing up a list would take. Each axis has an array of its own, with the batch last,
which is the one layout that XLA vectorises well on the CPU.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.rounding import multiply

Outlines = Sequence[Float[Array, "corner polygon"]]
Points = Sequence[Float[Array, " polygon"]]
Flags = Bool[Array, " polygon"]


def clip(polygons: Outlines, planes: Float[Array, "plane 4 polygon"]) -> tuple[Outlines, Flags]:
    """Returns what lies on the inner side of all planes, or on them, and whether any does."""
    room = len(planes) + 1  # each plane may add a corner
    outlines: Outlines = [
        jnp.concatenate([axis, jnp.repeat(axis[:1], room, axis=0)]) for axis in polygons
    ]

    # XLA vectorises a cut only if the heights come to it from the turn before.
    def cut(
        state: tuple[Outlines, Array], following: Array
    ) -> tuple[tuple[Outlines, Array], Flags]:
        outlines, remains = _clip_once(*state)
        return (outlines, _heights(outlines, following)), remains

    first = outlines, _heights(outlines, planes[0])
    (outlines, _), remains = jax.lax.scan(cut, first, jnp.roll(planes, -1, axis=0))
    return outlines, jnp.all(remains, axis=0)


def centroids(outlines: Outlines) -> Points:
    """Returns the centroid of each outline.

    A coordinate that all corners share comes back exactly, so the point stays on its face.
    """
    edges, areas = _fan(outlines)
    return [
        axis[0] + jnp.sum((first + second) * areas, axis=0) / (3 * jnp.sum(areas, axis=0))
        for axis, (first, second) in zip(outlines, edges, strict=True)
    ]


def random_points(outlines: Outlines, key: Array) -> Points:
    """Returns points that are uniform by area."""
    edges, areas = _fan(outlines)
    pick, along, across = jax.random.uniform(key, (3, 1, areas.shape[1]), jnp.float32)
    folds = along + across > 1
    along, across = jnp.where(folds, 1 - along, along), jnp.where(folds, 1 - across, across)
    shares = jnp.cumsum(areas, axis=0)
    triangle = _first(shares >= pick * shares[-1:])
    return [
        axis[0] + _picked(first * along + second * across, triangle)[0]
        for axis, (first, second) in zip(outlines, edges, strict=True)
    ]


def _heights(outlines: Outlines, plane: Float[Array, "4 polygon"]) -> Array:
    x, y, z = outlines
    return multiply(x, plane[:1]) + multiply(y, plane[1:2]) + multiply(z, plane[2:3]) + plane[3:]


def _clip_once(outlines: Outlines, heights: Array) -> tuple[Outlines, Flags]:
    """Clips outlines to one plane, given their corners' heights above it.

    Every corner that is cut off becomes the point of return, and the point of exit is added.
    """
    inside, places = heights >= 0, _places(heights)
    exit_edge = _first((heights[:-1] >= 0) & (heights[1:] < 0))
    return_edge = _first((heights[:-1] < 0) & (heights[1:] >= 0))

    def crossing(edge: Array) -> list[Array]:
        before, after = _picked(heights[:-1], edge), _picked(heights[1:], edge)
        share = before / jnp.where(before == after, 1, before - after)
        ends = [(_picked(axis[:-1], edge), _picked(axis[1:], edge)) for axis in outlines]
        return [start + (end - start) * share for start, end in ends]

    def rebuilt(axis: Array, exit_point: Array, return_point: Array) -> Array:
        kept = jnp.where(inside, axis, return_point)
        shifted = jnp.where(places == exit_edge + 1, exit_point, jnp.roll(kept, 1, axis=0))
        return jnp.where(places <= exit_edge, kept, shifted)

    clipped = list(map(rebuilt, outlines, crossing(exit_edge), crossing(return_edge)))
    return clipped, inside[0] | (return_edge[0] < len(heights) - 1)


def _fan(outlines: Outlines) -> tuple[list[tuple[Array, Array]], Array]:
    """Returns, per axis, the two edges of each triangle about the first corner; and its weight."""
    edges = [(axis[1:-2] - axis[:1], axis[2:-1] - axis[:1]) for axis in outlines]
    turned = zip(edges, edges[1:] + edges[:1], strict=True)
    x, y, z = (one[0] * other[1] - other[0] * one[1] for one, other in turned)
    return edges, jnp.sqrt(x * x + y * y + z * z) + 1e-20  # a polygon may be a line or a point


def _places(values: Array) -> Int32[Array, "place 1"]:
    return jnp.arange(len(values), dtype=np.int32)[:, None]


def _first(flags: Bool[Array, "place polygon"]) -> Int32[Array, "1 polygon"]:
    """Returns the first place that has a flag, or the number of places."""
    return jnp.min(jnp.where(flags, _places(flags), len(flags)), axis=0, keepdims=True)


def _picked(values: Array, place: Int32[Array, "1 polygon"]) -> Float[Array, "1 polygon"]:
    return jnp.take_along_axis(
        values, jnp.minimum(place, len(values) - 1), 0, mode="promise_in_bounds"
    )
