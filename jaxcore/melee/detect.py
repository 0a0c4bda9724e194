"""Which hitboxes a volume of attack hits, and where."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_cells,
    as_floats,
    group_size,
    leading_axes,
    listing,
    namespace_of,
    narrowed,
)
from jaxcore.grid.types import Grid, check_grid
from jaxcore.kernel import Kernel
from jaxcore.melee.clipping import centroids, clip, random_points
from jaxcore.melee.projections import (
    as_projections,
    bounding_planes,
    direction_view,
    orientation,
    product,
)
from jaxcore.platforms import per_platform
from jaxcore.rays.cast import line_of_sight
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.solids import Box

Sight = Callable[..., Any]
"""Takes starts, ends and `origin_cell=`, and returns whether each end can be seen."""

MAX_TESTS = 10
INSIDE = -2
"""In place of a face, for a volume that lies wholly within a hitbox."""

_NO_FACE = -1
_CUBE_FACES = (
    "011 010 110 111",
    "011 001 000 010",
    "001 000 100 101",
    "111 110 100 101",
    "010 110 100 000",
    "011 111 101 001",
)
_CUBE = np.array(
    [[list(map(int, corner)) for corner in face.split()] for face in _CUBE_FACES],
    np.float32,
)
# A point on a block's own face must not be hidden by that block, however it was rounded.
_SIGHT_SHARE = 1 - 2.0**-14
_ROUNDING = 2.0**-18  # of a sum of a few terms, and then some
_FACES_IN_CACHE = 2048


@readable()
@by_rows
class VolumeHits(NamedTuple):
    """What each volume does to its hitbox.

    Attributes:
        hit: Whether it meets a face that is in sight, or lies within the hitbox.
        point: Of such faces' points, the nearest to the eye. The eye for a miss.
        face: That face's place in the model. -1 for a miss, and -2 from within.
    """

    hit: Bool[AnyArray, "*batch"]
    point: Float[AnyArray, "*batch 3"]
    face: Int32[AnyArray, "*batch"]


class Pairs(NamedTuple):
    """A flat batch of volumes and boxes, both measured from the eyes."""

    projections: Float[AnyArray, "pair 4 4"]
    yaw: Float[AnyArray, " pair"]
    pitch: Float[AnyArray, " pair"]
    low: Float[AnyArray, "pair 3"]
    high: Float[AnyArray, "pair 3"]
    eyes: Float[AnyArray, "pair 3"]
    eye_cells: Int32[AnyArray, "pair 3"]
    needs_sight: Bool[AnyArray, " pair"]

    def planes(self) -> Float[AnyArray, "pair 6 4"]:
        return bounding_planes(self.projections, self.yaw, self.pitch)


def solid_sight(grid: Grid) -> Sight:
    """Makes the line of sight that the shapes of colliding blocks cut, and nothing else does.

    Args:
        grid: The world, from `World.grid` or `make_grid`.

    Returns:
        A function for `hit_boxes` and `hit_points`.
    """
    check_grid(grid)
    return jax.tree_util.Partial(_past_solid_blocks, grid)


def hit_boxes(
    projections: Numbers,
    eyes: Numbers,
    yaw: Numbers,
    pitch: Numbers,
    boxes: Box,
    *,
    view: Numbers | None = None,
    box_turn: tuple[Numbers, Numbers, Numbers] | None = None,
    model: ArrayLike | None = None,
    sight: Sight | None = None,
    max_tests: int = MAX_TESTS,
    key: Array | None = None,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> VolumeHits:
    """Clips each face of a hitbox to a volume, and finds the nearest that remains and is in sight.

    Args:
        projections: `[..., 4, 4]`, from `orthographic`, `perspective` or a selector. The leading
            axes of all per-pair arguments broadcast.
        eyes: `[..., 3]`.
        yaw: `[...]`, of the look, as for `look_ray`.
        pitch: `[...]`, in radians above the horizon.
        boxes: The hitboxes, in the world.
        view: `[..., 4, 4]`, a view matrix. With a yaw and a pitch of 0 it is the whole look, and
            otherwise it turns that further. Its translation is not read: `eyes` gives the place.
        box_turn: The yaw, pitch and roll, each `[...]`, by which each box is turned about its
            middle. Its model turns with it.
        model: `[face, 4, 3]`, flat and convex quads in the unit cube, which is stretched to each
            box. By default they are its own faces, +y, -x, -y, +x, -z and +z, and it is solid.
        sight: From `solid_sight`, or any traceable `sight(starts, ends, origin_cell=)` that returns
            flags. By default all is visible. Each new function compiles.
        max_tests: The most lines of sight to spend on one box. The nearest faces get them.
        key: A random key, to take a random point of each face in place of its centroid.
        origin_cell: `[..., 3]` integers to which eyes, boxes and points are relative.
        backend: One of `available_backends()`. The default is the fastest on the device. Random
            points are always the portable kernel's.

    Returns:
        Whether each box is hit, where, and on which face.
    """
    if max_tests < 1:
        raise ValueError(f"max_tests must be 1 or more, not {max_tests}")
    quads = None if model is None else narrowed(model)
    if quads is not None and (quads.shape[1:] != (4, 3) or len(quads) == 0):
        raise ValueError(f"a model must have the shape [face, 4, 3], not {quads.shape}")
    if view is not None:
        projections = _through_view(projections, view)
    turns = None if box_turn is None else narrowed(orientation(*box_turn))
    if turns is not None:  # so that the turns count for the batch's shape
        xp = namespace_of(yaw, turns)
        yaw = xp.broadcast_arrays(as_floats(xp, yaw), turns[..., 0, 0])[0]
    batch, pairs = _pairs(projections, eyes, yaw, pitch, boxes, origin_cell)
    if turns is not None:
        turns = namespace_of(turns).broadcast_to(turns, (*batch, 3, 3)).reshape(-1, 3, 3)
    found = hit_pairs(pairs, quads, _as_tree(sight), key, max_tests, backend, turns)
    found = found._replace(point=found.point + pairs.eyes)
    return VolumeHits(*(field.reshape(batch + field.shape[1:]) for field in found))


def hit_points(
    projections: Numbers,
    eyes: Numbers,
    yaw: Numbers,
    pitch: Numbers,
    points: Numbers,
    *,
    sight: Sight | None = None,
    origin_cell: ArrayLike | None = None,
) -> Bool[Array, "*batch"]:
    """Tests whether each point is inside its volume and in sight.

    Args:
        projections: `[..., 4, 4]`, as for `hit_boxes`.
        eyes: `[..., 3]`.
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.
        points: `[..., 3]`.
        sight: As for `hit_boxes`.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.

    Returns:
        `[...]` flags.
    """
    batch, pairs = _pairs(projections, eyes, yaw, pitch, Box(points, points), origin_cell)
    return _hit_points(pairs, _as_tree(sight)).reshape(batch)


@functools.partial(jax.jit, static_argnames=("max_tests", "backend"))
def hit_pairs(
    pairs: Pairs,
    model: Array | None,
    sight: Sight | None,
    key: Array | None,
    max_tests: int,
    backend: str | None = None,
    turns: Float[Array, "pair 3 3"] | None = None,
) -> VolumeHits:
    """Finds where each volume hits its box.

    Points come back measured from the eyes. The columns of `turns` are each box's own axes.
    """
    choices = _Choices(is_solid=model is None, nearest_only=sight is None, backend=backend)
    quads = jnp.asarray(_CUBE if model is None else model)
    aligned = pairs if turns is None else _in_axes_of_boxes(pairs, turns)
    if key is None and len(pairs.low):
        faces, points = _clip(choices, aligned, quads)
    else:
        faces, points = _portable_clip(choices, aligned, quads, key)
    if turns is not None:
        points = jnp.sum(turns[:, None] * points[:, :, None], axis=-1)
    if sight is not None:
        if max_tests < faces.shape[1]:
            nearest = jax.lax.top_k(-_distances(faces, points), max_tests)[1]
            faces, points = _take_slots(faces, points, nearest)
        faces = jnp.where(_is_seen(pairs, points, faces != _NO_FACE, sight), faces, _NO_FACE)
        faces, points = _nearest(faces, points)
    return VolumeHits(faces[:, 0] != _NO_FACE, points[:, 0], faces[:, 0])


def _through_view(projections: Numbers, view: Numbers) -> AnyArray:
    xp = namespace_of(projections, view)
    matrices = as_floats(xp, view)
    if matrices.shape[-2:] != (4, 4):
        raise ValueError(f"view must have the shape [..., 4, 4], not {matrices.shape}")
    return product(as_projections(xp, projections), _about_eye(matrices[..., :3, :3]))


def _in_axes_of_boxes(pairs: Pairs, turns: Array) -> Pairs:
    """Turns all about the eye until each box lies along the axes. No distance changes."""
    middles = jnp.sum(turns * ((pairs.low + pairs.high) / 2)[:, :, None], axis=1)
    half, level = (pairs.high - pairs.low) / 2, jnp.zeros_like(pairs.yaw)
    look = direction_view(pairs.yaw, pairs.pitch)
    projections = jnp.asarray(product(pairs.projections, look, _about_eye(turns)))
    return pairs._replace(
        projections=projections, yaw=level, pitch=level, low=middles - half, high=middles + half
    )


def _about_eye(turns: AnyArray) -> AnyArray:
    """Makes `[..., 4, 4]` of `[..., 3, 3]`."""
    xp = namespace_of(turns)
    matrices = xp.pad(turns, [(0, 0)] * (turns.ndim - 2) + [(0, 1)] * 2)
    return xp.where(np.broadcast_to(np.diag([False] * 3 + [True]), matrices.shape), 1, matrices)


class _Choices(NamedTuple):
    is_solid: bool  # whether a volume within the box hits it
    nearest_only: bool  # whether a pair has one slot, or one for each face
    backend: str | None


_Slots = tuple[Int32[Array, "pair slot"], Float[Array, "pair slot 3"]]
"""Faces, or `_NO_FACE`, and a point on each."""


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _clip(choices: _Choices, pairs: Pairs, model: Array) -> _Slots:
    return _CLIP_FACES(choices.backend, choices=choices, pairs=pairs, model=model)


@_clip.defjvp
def _clip_with_tangents(
    choices: _Choices, primals: tuple[Pairs, Array], tangents: tuple[Pairs, Array]
) -> tuple[_Slots, _Slots]:
    return jax.jvp(functools.partial(_portable_clip, choices), primals, tangents)


def _declared_clip(choices: _Choices, pairs: Pairs, model: Array) -> dict[str, object]:
    slots = 1 if choices.nearest_only else len(model)
    return {"pairs": pairs, "model": model, "slots": slots, "is_solid": choices.is_solid}


def _portable_clip(
    choices: _Choices, pairs: Pairs, model: Array, key: Array | None = None
) -> _Slots:
    planes = jnp.asarray(pairs.planes())
    points, remains = _face_points(pairs, planes, model, key)
    faces = jnp.where(remains, jnp.arange(len(model), dtype=jnp.int32)[None], _NO_FACE)
    if choices.is_solid:
        middles = _middles(planes)
        is_within = jnp.all((pairs.low <= middles) & (middles <= pairs.high), axis=1)
        is_within &= ~jnp.any(remains, axis=1)
        points = points.at[:, 0].set(jnp.where(is_within[:, None], middles, points[:, 0]))
        faces = faces.at[:, 0].set(jnp.where(is_within, INSIDE, faces[:, 0]))
    return _nearest(faces, points) if choices.nearest_only else (faces, points)


_CLIP_FACES = Kernel[_Slots](
    "clip_faces", _portable_clip, lambda faces, points: (faces, points), prepare=_declared_clip
)


def _distances(faces: Array, points: Array) -> Float[Array, "pair slot"]:
    return jnp.where(faces == _NO_FACE, jnp.inf, jnp.sum(points**2, axis=-1))


def _take_slots(faces: Array, points: Array, slots: Array) -> _Slots:
    return jnp.take_along_axis(faces, slots, 1), jnp.take_along_axis(points, slots[..., None], 1)


def _nearest(faces: Array, points: Array) -> _Slots:
    """Returns one slot. Without a face, its point is the eye."""
    distances = _distances(faces, points)
    faces, points = _take_slots(faces, points, jnp.argmin(distances, axis=1, keepdims=True))
    is_hit = jnp.min(distances, axis=1, keepdims=True) < jnp.inf
    return jnp.where(is_hit, faces, _NO_FACE), jnp.where(is_hit[..., None], points, 0)


@per_platform
def _face_points(
    pairs: Pairs, planes: Array, model: AnyArray, key: Array | None
) -> tuple[Array, Array]:
    """Returns `[pair, face, 3]` points, and which faces meet the volume.

    Most faces lie beyond a single plane. The others are clipped in groups that fit the cache.
    """
    count, faces = len(pairs.low), len(model)
    group = min(group_size(_FACES_IN_CACHE), count * faces or 1)
    is_open = _may_meet(pairs, planes, model).ravel()
    listed = listing(is_open, count * faces + -count * faces % group or 1)

    def clip_group(number: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
        some = jax.lax.dynamic_slice_in_dim(listed, number * group, group)
        pair, shares = some // faces, jnp.asarray(model)[some % faces]
        corners = pairs.low[pair][:, None] * (1 - shares) + pairs.high[pair][:, None] * shares
        clipped, remains = clip(list(corners.T), jnp.moveaxis(planes[pair], 0, -1))
        if key is None:
            points = centroids(clipped)
        else:
            points = random_points(clipped, jax.random.fold_in(key, number))
        return found[0].at[some].set(jnp.stack(points, axis=1)), found[1].at[some].set(remains)

    found = jnp.zeros((count * faces, 3), jnp.float32), jnp.zeros(count * faces, bool)
    if count:
        found = jax.lax.fori_loop(0, -(-jnp.count_nonzero(is_open) // group), clip_group, found)
    return found[0].reshape(count, faces, 3), found[1].reshape(count, faces)


def _may_meet(pairs: Pairs, planes: Array, model: AnyArray) -> Bool[Array, "pair face"]:
    """Returns which faces' bounds reach the inner side of every plane, or come close to it."""
    least, most = jnp.min(model, axis=1), jnp.max(model, axis=1)
    is_open: Any = True
    for plane in jnp.moveaxis(planes, 0, -1):
        height, margin = plane[3][None], jnp.abs(plane[3])
        for axis, (low, high) in enumerate(zip(pairs.low.T, pairs.high.T, strict=True)):
            start, rise = (plane[axis] * low)[None], (plane[axis] * (high - low))[None]
            height += start + jnp.maximum(rise * least[:, axis, None], rise * most[:, axis, None])
            margin += jnp.abs(start[0]) + jnp.abs(rise[0])
        is_open &= height >= -_ROUNDING * margin[None]
    return is_open.T


def _middles(planes: Float[Array, "pair 6 4"]) -> Float[Array, "pair 3"]:
    """Returns the points that project to 0; infinite for a volume that holds nothing."""
    rows = planes[:, 1::2] - planes[:, 0::2]
    normals = rows[..., :3]
    duals = jnp.cross(jnp.roll(normals, -1, axis=1), jnp.roll(normals, -2, axis=1))
    volume = jnp.sum(normals[:, 0] * duals[:, 0], axis=1, keepdims=True)
    middles = -jnp.sum(duals * rows[..., 3:], axis=1) / jnp.where(volume == 0, 1, volume)
    return jnp.where(volume == 0, jnp.inf, middles)


def _is_seen(
    pairs: Pairs, points: AnyArray, wanted: Array, sight: Sight
) -> Bool[Array, "pair face"]:
    is_tested = wanted & pairs.needs_sight[:, None]
    eyes = jnp.broadcast_to(pairs.eyes[:, None], points.shape)
    ends = eyes + jnp.where(is_tested[..., None], points * _SIGHT_SHARE, 0)
    return ~is_tested | sight(eyes, ends, origin_cell=pairs.eye_cells[:, None])


@jax.jit
def _hit_points(pairs: Pairs, sight: Sight | None) -> Bool[Array, " pair"]:
    points, planes = pairs.low[:, None], pairs.planes()
    heights = jnp.sum(planes[..., :3] * points, axis=-1) + planes[..., 3]
    inside = jnp.all(heights >= 0, axis=1)
    return (
        inside if sight is None else inside & _is_seen(pairs, points, inside[:, None], sight)[:, 0]
    )


def _past_solid_blocks(grid: Grid, starts: Array, ends: Array, origin_cell: Array) -> AnyArray:
    return line_of_sight(
        grid, starts, ends, stops="colliders", origin_cell=origin_cell, through_unloaded=True
    )


def _as_tree(sight: Sight | None) -> Sight | None:
    is_tree = sight is None or isinstance(sight, jax.tree_util.Partial)
    return sight if is_tree else jax.tree_util.Partial(sight)


def _pairs(
    projections: Numbers,
    eyes: Numbers,
    yaw: Numbers,
    pitch: Numbers,
    boxes: Box,
    origin_cell: Numbers | None,
) -> tuple[tuple[int, ...], Pairs]:
    xp = namespace_of(projections, yaw, pitch, eyes, boxes, origin_cell)
    matrices, angles = as_projections(xp, projections), [as_floats(xp, yaw), as_floats(xp, pitch)]
    vectors = [as_floats(xp, eyes, "eyes"), *(as_floats(xp, part, "boxes") for part in boxes)]
    vectors.append(as_cells(origin_cell))
    batch = leading_axes(vectors, [matrices[..., 0, 0], *angles])
    count = math.prod(batch)
    eyes, low, high, cells = (xp.broadcast_to(v, (*batch, 3)).reshape(count, 3) for v in vectors)
    matrices = xp.broadcast_to(matrices, (*batch, 4, 4)).reshape(count, 4, 4)
    angles = [xp.broadcast_to(angle, batch).ravel() for angle in angles]
    with jax.numpy_dtype_promotion("standard"):  # under x64 they may differ in their precision
        low, high = low - eyes, high - eyes
    return batch, Pairs(
        projections=narrowed(matrices),
        yaw=narrowed(angles[0]),
        pitch=narrowed(angles[1]),
        low=narrowed(low),
        high=narrowed(high),
        eyes=narrowed(eyes),
        eye_cells=cells,
        needs_sight=xp.ones(count, bool),
    )
