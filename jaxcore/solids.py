"""Boxes, ellipsoids and cylinders, and rays against boxes. Every boundary counts as inside.

NumPy in gives NumPy out, in the same precision. With a device array among them, it is JAX.
Leading axes broadcast. With `all_pairs`, each of the first kind meets each of the second instead,
and the result has the leading axes of the first and then those of the second.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_alike_floats, as_floats, check_vectors, leading_axes, namespace_of
from jaxcore.reprs import readable
from jaxcore.results import by_rows

# These are the Hytale server's, and part of what each test means.
_FACE_BEHIND, _SLAB_PARALLEL, _SEGMENT_PARALLEL = -1e-8, 1e-5, 1e-10


Corner = TypeVar("Corner", bound=Numbers, covariant=True)


class Box(NamedTuple, Generic[Corner]):
    """Boxes along the axes, between `[..., 3]` corners."""

    low: Corner
    high: Corner

    @property
    def bounds(self) -> Box:
        """The same boxes, with both corners as arrays of one shape."""
        return Box(*_aligned(self._asdict())[1:])

    @property
    def width(self) -> AnyArray:
        """The size of each along x."""
        return self._size()[..., 0]

    @property
    def height(self) -> AnyArray:
        """The size of each along y."""
        return self._size()[..., 1]

    @property
    def depth(self) -> AnyArray:
        """The size of each along z."""
        return self._size()[..., 2]

    def _size(self) -> AnyArray:
        _, low, high = _aligned(self._asdict())
        return high - low

    def contains(self, points: Numbers, all_pairs: bool = False) -> AnyArray:
        """Tests whether points lie inside, or on the boundary.

        Args:
            points: `[..., 3]`.
            all_pairs: Tests each of the first kind against each of the second, in place of
                broadcasting.

        Returns:
            A flag for each pair.
        """
        xp, low, high, points = _aligned(self._asdict(), {"points": points}, all_pairs)
        return xp.all((low <= points) & (points <= high), axis=-1)

    def overlaps(self, others: Box, all_pairs: bool = False) -> AnyArray:
        """Tests whether other boxes overlap or touch these.

        Args:
            others: Their corners are `[..., 3]`.
            all_pairs: Tests each of the first kind against each of the second, in place of
                broadcasting.

        Returns:
            A flag for each pair.
        """
        xp, low, high, other_low, other_high = _aligned(self._asdict(), others._asdict(), all_pairs)
        return xp.all((low <= other_high) & (other_low <= high), axis=-1)


class Ellipsoid(NamedTuple):
    """Ellipsoids with `[..., 3]` centres and radii. A radius of 0 makes one flat."""

    centre: Numbers
    radii: Numbers

    @property
    def bounds(self) -> Box:
        """The boxes around them."""
        _, centre, radii = _aligned(self._asdict())
        return Box(centre - radii, centre + radii)

    def contains(self, points: Numbers, all_pairs: bool = False) -> AnyArray:
        """Tests whether points lie inside, or on the boundary.

        Args:
            points: `[..., 3]`.
            all_pairs: Tests each of the first kind against each of the second, in place of
                broadcasting.

        Returns:
            A flag for each pair.
        """
        xp, centre, radii, points = _aligned(self._asdict(), {"points": points}, all_pairs)
        return _within_radii(xp, points - centre, radii)


class Cylinder(NamedTuple):
    """Upright cylinders.

    Attributes:
        base: `[..., 3]`, the middle of the bottom.
        height: `[...]`.
        radius_x: `[...]`.
        radius_z: `[...]`.
    """

    base: Numbers
    height: Numbers
    radius_x: Numbers
    radius_z: Numbers

    @property
    def bounds(self) -> Box:
        """The boxes around them. As on the Hytale server, the larger radius serves for x and z."""
        xp, base, size = _aligned(self._as_vectors())
        radius = xp.maximum(size[..., 0], size[..., 2])
        below = xp.stack([radius, xp.zeros_like(radius), radius], axis=-1)
        return Box(base - below, base + xp.stack([radius, size[..., 1], radius], axis=-1))

    def contains(self, points: Numbers, all_pairs: bool = False) -> AnyArray:
        """Tests whether points lie inside, or on the boundary.

        Args:
            points: `[..., 3]`.
            all_pairs: Tests each of the first kind against each of the second, in place of
                broadcasting.

        Returns:
            A flag for each pair.
        """
        xp, base, size, points = _aligned(self._as_vectors(), {"points": points}, all_pairs)
        y, bottom = points[..., 1], base[..., 1]
        is_level = (bottom <= y) & (y <= bottom + size[..., 1])
        return is_level & _within_radii(xp, (points - base)[..., ::2], size[..., ::2])

    def _as_vectors(self) -> dict[str, Numbers]:
        xp = namespace_of(self)
        lengths = (as_floats(xp, part) for part in (self.radius_x, self.height, self.radius_z))
        return {"base": self.base, "size": xp.stack(xp.broadcast_arrays(*lengths), axis=-1)}


@readable()
@by_rows
class FaceHits(NamedTuple):
    """The first face of a box on each ray.

    Attributes:
        time: In multiples of the direction. `inf` for a miss.
        normal: The face's outward one. Zero for a miss.
    """

    time: Float[AnyArray, "*batch"]
    normal: Float[AnyArray, "*batch 3"]

    @property
    def hit(self) -> AnyArray:
        """Whether each ray meets a face."""
        return self.time < math.inf


@readable()
@by_rows
class Intervals(NamedTuple):
    """The stretch of each ray that lies in a box, in multiples of the direction.

    Attributes:
        hit: Whether there is one.
        entry: 0 from inside, and `inf` for a miss.
        exit: `inf` for a miss, and for a ray that stays inside.
    """

    hit: Bool[AnyArray, "*batch"]
    entry: Float[AnyArray, "*batch"]
    exit: Float[AnyArray, "*batch"]


def first_face(
    origins: Numbers, directions: Numbers, boxes: Box, all_pairs: bool = False
) -> FaceHits:
    """Finds the first face of a box on each ray, by testing all six.

    From inside it finds the exit, and a parallel face never counts. Of faces that tie, the first of
    -x, +x, -y, +y, -z and +z wins.

    Args:
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        boxes: Their corners are `[..., 3]`.
        all_pairs: Tests each of the first kind against each of the second, in place of
            broadcasting.

    Returns:
        The time and the normal for each pair.
    """
    rays = {"origins": origins, "directions": directions}
    xp, origins, directions, low, high = _aligned(rays, boxes._asdict(), all_pairs)
    to_low, to_high, entries, exits = _crossings(xp, origins, directions, low, high, 0)
    best = xp.full_like(entries[..., 0], math.inf)
    normal = xp.zeros_like(entries)
    for axis in range(3):
        for outward, times in ((-1, to_low), (1, to_high)):
            # Judged by times and not by the point, an edge belongs to one of its faces for sure.
            time = times[..., axis, None]
            is_on_face = xp.all((entries <= time) & (time <= exits), axis=-1)
            time = time[..., 0]
            wins = is_on_face & (directions[..., axis] != 0) & (time > _FACE_BEHIND) & (time < best)
            face = xp.broadcast_to(outward * np.eye(3, dtype=normal.dtype)[axis], normal.shape)
            best, normal = xp.where(wins, time, best), xp.where(wins[..., None], face, normal)
    return FaceHits(best, normal)


def box_interval(
    origins: Numbers,
    directions: Numbers,
    boxes: Box,
    max_time: float = math.inf,
    all_pairs: bool = False,
) -> Intervals:
    """Finds the stretch of each ray that lies in a box, by the slab test.

    A part of the direction below 1e-5 counts as none.

    Args:
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        boxes: Their corners are `[..., 3]`.
        max_time: The latest entry that counts, in multiples of the direction. With 1, just the
            vector given is tested.
        all_pairs: Tests each of the first kind against each of the second, in place of
            broadcasting.

    Returns:
        Whether there is one, and the times of entry and exit.
    """
    rays = {"origins": origins, "directions": directions}
    xp, origins, directions, low, high = _aligned(rays, boxes._asdict(), all_pairs)
    return _interval(xp, origins, directions, low, high, _SLAB_PARALLEL, max_time)


def segment_meets_box(
    starts: Numbers, ends: Numbers, boxes: Box, all_pairs: bool = False
) -> AnyArray:
    """Tests whether segments touch boxes. A segment without length is a point.

    Args:
        starts: `[..., 3]`. The leading axes of `starts` and `ends` broadcast.
        ends: `[..., 3]`.
        boxes: Their corners are `[..., 3]`.
        all_pairs: Tests each of the first kind against each of the second, in place of
            broadcasting.

    Returns:
        A flag for each pair.
    """
    segments = {"starts": starts, "ends": ends}
    xp, starts, ends, low, high = _aligned(segments, boxes._asdict(), all_pairs)
    return _interval(xp, starts, ends - starts, low, high, _SEGMENT_PARALLEL, 1).hit


def _interval(
    xp: ModuleType,
    origins: AnyArray,
    directions: AnyArray,
    low: AnyArray,
    high: AnyArray,
    parallel: float,
    max_time: float,
) -> Intervals:
    *_, entries, exits = _crossings(xp, origins, directions, low, high, parallel)
    entry, leaving = xp.maximum(xp.max(entries, axis=-1), 0), xp.min(exits, axis=-1)
    hit = (entry <= leaving) & (entry <= max_time) & (entry < math.inf)
    return Intervals(hit, xp.where(hit, entry, math.inf), xp.where(hit, leaving, math.inf))


def _crossings(
    xp: ModuleType,
    origins: AnyArray,
    directions: AnyArray,
    low: AnyArray,
    high: AnyArray,
    parallel: float,
) -> tuple[AnyArray, ...]:
    """Returns per axis the times of the low and the high plane, then of entry and exit."""
    is_still = (xp.abs(directions) < parallel) | (directions == 0)
    speeds = xp.where(is_still, 1, directions)
    with np.errstate(over="ignore", invalid="ignore"):
        to_low, to_high = (low - origins) / speeds, (high - origins) / speeds
    never = xp.full_like(to_low, math.inf)
    is_between = (low <= origins) & (origins <= high)
    entries = xp.where(speeds > 0, to_low, to_high)
    entries = xp.where(is_still, xp.where(is_between, -never, never), entries)
    exits = xp.where(is_still, never, xp.where(speeds > 0, to_high, to_low))
    return to_low, to_high, entries, exits


def _within_radii(xp: ModuleType, offsets: AnyArray, radii: AnyArray) -> AnyArray:
    shares = offsets / xp.where(radii > 0, radii, 1)
    with np.errstate(over="ignore"):
        is_near = xp.sum(shares * shares, axis=-1) <= 1
    return is_near & xp.all(xp.abs(offsets) <= radii, axis=-1)


def _aligned(
    first: dict[str, Numbers], second: dict[str, Numbers] | None = None, all_pairs: bool = False
) -> Sequence[Any]:
    """Returns the array module, and then the named vectors of both kinds in one shape."""
    xp = namespace_of(first, second)
    names, values = zip(*first.items(), *(second or {}).items(), strict=True)
    checked = list(map(check_vectors, as_alike_floats(xp, values), names))
    ours, theirs = checked[: len(first)], checked[len(first) :]
    if all_pairs:
        room = (..., *[None] * len(leading_axes(theirs)), slice(None))
        ours = [vectors[room] for vectors in ours]
    shape = (*leading_axes((ours, theirs)), 3)
    return xp, *(xp.broadcast_to(vectors, shape) for vectors in (*ours, *theirs))
