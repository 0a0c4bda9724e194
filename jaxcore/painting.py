"""The kernel behind cameras and pictures. `native/src/camera` is the twin of its portable body.

A pixel takes up to four rays: to the first thing that is seen, on to the first that is opaque if
that was water or glass, and from each of those to the sun.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt8

from jaxcore import shading
from jaxcore.arrays import AnyArray
from jaxcore.batching import namespace_of, select
from jaxcore.grid.light import LightGrid, portable_light_at
from jaxcore.grid.types import id_at, of_state
from jaxcore.kernel import Kernel
from jaxcore.light.types import FULL_SKY
from jaxcore.rays.march import march
from jaxcore.rays.poses import Beams, FlatPoses, map_over_poses
from jaxcore.rays.search import Search
from jaxcore.rays.types import Hits, Rays, RayStatus
from jaxcore.sections import UNLOADED
from jaxcore.shading import LookFlag

NO_SKIPS = np.zeros(0, np.float32)

_SLOWEST = np.float32(2.0**-60)
_IN_FRONT = 2.0**-7  # of a box's face, where its light is taken


class Scenery(NamedTuple):
    """A world as a camera sees it."""

    search: Search  # whose stops are all that is seen
    opaque_stops: UInt8[AnyArray, " state"]
    looks: Int32[AnyArray, " state"]
    light: LightGrid
    brightness: Float[AnyArray, " 16"]
    daylight: Float[AnyArray, ""]

    @classmethod
    def of(cls, search: Search, light: LightGrid | None, daylight: AnyArray) -> Scenery:
        """Makes the scenery. Without light, the blocks stand in for it and are never read as it."""
        grid, xp = search.grid, namespace_of(search.stops, search.grid.table.looks)
        return cls(
            search=search,
            opaque_stops=xp.where(shading.is_clear(grid.table.looks), np.uint8(0), search.stops),
            looks=grid.table.looks,
            light=LightGrid(grid.map, grid.blocks) if light is None else light,
            brightness=shading.BRIGHTNESS,
            daylight=daylight,
        )


class Shots(NamedTuple):
    """A flat batch of poses, and the boxes that each one sees, relative to its origin cell."""

    poses: FlatPoses
    box_lows: Float[AnyArray, "pose box 3"]
    box_highs: Float[AnyArray, "pose box 3"]
    box_looks: Int32[AnyArray, "pose box"]


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Style:
    """What a render is compiled for.

    Attributes:
        has_light: Otherwise every face has full sky light.
        has_shadows: Whether blocks shade each other from the sun.
        has_bytes: Whether colours are bytes, and not floats.
        is_picture: Smooths the light across faces, and gives only colours and the depth of what is
            opaque.
    """

    has_light: bool
    has_shadows: bool
    has_bytes: bool
    is_picture: bool = False

    @property
    def has_floats(self) -> bool:
        return not self.has_bytes

    @property
    def has_surfaces(self) -> bool:
        return not self.is_picture


class Painting(NamedTuple):
    """The kernel's results, as `[pose, row, column]`. Those that are not wanted have no poses."""

    depth: AnyArray
    floats: AnyArray
    bytes: AnyArray
    normal: AnyArray
    cell: AnyArray
    block: AnyArray


class _Sighting(NamedTuple):
    """What a flat batch of rays has met."""

    distance: Float[AnyArray, " ray"]
    block: Int32[AnyArray, " ray"]
    look: Int32[AnyArray, " ray"]
    cell: Int32[AnyArray, "ray 3"]
    point: Float[AnyArray, "ray 3"]
    normal: Float[AnyArray, "ray 3"]


def paint(
    scenery: Scenery, shots: Shots, beams: Beams, skips: Float[AnyArray, " _"], style: Style
) -> Painting:
    """Renders in JAX. The marches are the back end's.

    Args:
        scenery: The world.
        shots: The poses.
        beams: Of unit length.
        skips: For each pixel of a single pose, how far from the eye the world begins. Or none.
        style: What to work out.
    """
    painter = _Painter(scenery, beams, skips, style)
    painting = map_over_poses(painter.paint, shots, beams)
    unwanted = ["floats" if style.has_bytes else "bytes"]
    unwanted += [] if style.has_surfaces else ["normal", "cell", "block"]
    return painting._replace(**{name: getattr(painting, name)[:0] for name in unwanted})


RENDER = Kernel("render", paint, Painting)


class _Painter(NamedTuple):
    scenery: Scenery
    beams: Beams
    skips: AnyArray
    style: Style

    def paint(self, shots: Shots) -> Painting:
        """Returns a row for each pixel of some poses."""
        rays, poses = shots.poses.rays(self.beams), len(shots.box_looks)
        skipped = jnp.tile(self.skips, poses) if len(self.skips) else jnp.zeros(1, jnp.float32)
        rays = rays._replace(origins=rays.origins + skipped[:, None] * rays.directions)

        def look(wanted: Array, stops: Array) -> tuple[Array, tuple[_Sighting, Array]]:
            own = rays._replace(ranges=jnp.where(wanted, self.beams.range, -1))
            seen = self._look(own, stops, shots)
            return jnp.asarray(shading.is_clear(seen.look)), (seen, self._colour(own, seen))

        # A scan compiles one march for both layers.
        stops = jnp.stack([self.scenery.search.stops, self.scenery.opaque_stops])
        layers, colours = jax.lax.scan(look, jnp.ones(rays.size, bool), stops)[1]
        colour, beyond = colours[0], colours[1]
        front, behind = (_Sighting(*(field[layer] for field in layers)) for layer in (0, 1))
        is_clear, is_inside = shading.is_clear(front.look), front.distance == 0
        thickness = jnp.where(is_clear, behind.distance - front.distance, 0)
        showing = jnp.where(is_clear, shading.showing_through(front.look, is_inside, thickness), 0)
        colour += showing[:, None] * (beyond - colour)
        seen = _either(is_clear & (is_inside | self.style.is_picture), behind, front)
        ahead = jnp.tile(-self.beams.directions[..., 2].ravel(), poses)
        return Painting(
            depth=(seen.distance + skipped) * ahead,
            floats=shading.to_srgb(colour),
            bytes=shading.to_pixels(colour),
            normal=seen.normal,
            cell=seen.cell,
            block=seen.block,
        )

    def _march(self, rays: Rays, stops: AnyArray) -> Hits:
        return march(self.scenery.search.grid, stops, rays, self.scenery.search.options)

    def _look(self, rays: Rays, stops: Array, shots: Shots) -> _Sighting:
        hits = self._march(rays, stops)
        looks = jnp.where(hits.hit, of_state(self.scenery.looks, hits.block), 0)
        block = _Sighting(hits.distance, hits.block, looks, hits.cell, hits.point, hits.normal)
        if shots.box_looks.shape[1] == 0:
            return block
        box = _nearest_box(shots, rays)
        is_valid = hits.status != RayStatus.INVALID.value
        return _either(is_valid & (box.distance < block.distance), box, block)

    def _colour(self, rays: Rays, seen: _Sighting) -> Array:
        is_seen, daylight = seen.distance < jnp.inf, self.scenery.daylight
        is_sunlit = self._sees_sun(rays, seen) if self.style.has_shadows else is_seen
        brightness = self._brightness_before(seen, rays.origin_cells)
        tone = jnp.where(seen.block < 0, 1, shading.speckle(seen.cell))[:, None]
        own = tone * shading.shade(
            jnp.asarray(seen.look), seen.normal, brightness, is_sunlit, daylight
        )
        sky = shading.backdrop(jnp.asarray(rays.directions), daylight)
        return jnp.where(is_seen[:, None], own, sky)

    def _sees_sun(self, rays: Rays, seen: _Sighting) -> Bool[AnyArray, " ray"]:
        to_sun = rays._replace(
            origins=seen.point,
            directions=shading.TO_SUN[None],
            ranges=jnp.where(seen.distance < jnp.inf, np.float32(np.inf), -1),
        )
        return ~self._march(to_sun, self.scenery.opaque_stops).hit

    def _brightness_before(self, seen: _Sighting, origin_cells: AnyArray) -> Array:
        """Returns the light on each face. One inside its cell has that cell's, if it holds any."""
        if not self.style.has_light:
            return shading.brightness_of(jnp.full(len(seen.look), FULL_SKY, jnp.uint16))
        axis = jax.nn.one_hot(jnp.argmax(jnp.abs(seen.normal), axis=1), 3, dtype=jnp.float32)
        facing = axis * jnp.sign(seen.normal)
        off_middle = seen.point - (seen.cell - origin_cells).astype(jnp.float32) - 0.5
        is_inner = jnp.sum(off_middle * facing, axis=1) < 0.5
        is_inner &= seen.look & LookFlag.KEEPS_LIGHT_OUT.value == 0
        front = seen.cell + jnp.where(is_inner[:, None], 0, facing.astype(jnp.int32))
        if self.style.is_picture:
            return self._smooth_brightness(front, facing, off_middle)
        return self._brightness_in(front)

    def _brightness_in(self, cells: AnyArray) -> Array:
        light = portable_light_at(self.scenery.light, cells)
        is_cut = (light == 0) & (id_at(self.scenery.search.grid, cells) == UNLOADED)
        return shading.brightness_of(jnp.where(is_cut, shading.CUT_FACE_LIGHT, light))

    def _smooth_brightness(self, front: AnyArray, facing: Array, off_middle: AnyArray) -> Array:
        """Blends the four cells in front of each face that are nearest to its point.

        Solid cells lend no light, which darkens nooks.
        """
        # The face's first axis is x and its second z, unless y takes the place of one.
        bits = jnp.where(facing[:, :1] != 0, jnp.int32([[1, 1, 2]]), jnp.int32([[1, 2, 2]]))
        shares = jnp.where(facing == 0, jnp.abs(off_middle), 0)

        def from_corner(corner: Array) -> Array:
            steps = (facing == 0) & (bits & corner != 0)
            cells = front + jnp.where(steps, jnp.sign(off_middle).astype(jnp.int32), 0)
            looks = of_state(self.scenery.looks, id_at(self.scenery.search.grid, cells))
            weight = jnp.prod(jnp.where(steps, shares, 1 - shares), axis=1)
            weight = jnp.where(looks & LookFlag.KEEPS_LIGHT_OUT.value == 0, weight, 0)
            return weight[:, None] * self._brightness_in(cells)

        return jax.vmap(from_corner)(jnp.arange(4, dtype=jnp.int32)).sum(axis=0)


def _either(condition: AnyArray, chosen: _Sighting, otherwise: _Sighting) -> _Sighting:
    return jax.vmap(select)(condition, chosen, otherwise)


def _nearest_box(shots: Shots, rays: Rays) -> _Sighting:
    """Finds the first box on each ray, other than one that holds the eye, is empty or has a NaN."""
    poses, boxes = shots.box_looks.shape
    origins, directions = (jnp.reshape(f, (poses, -1, 3)) for f in (rays.origins, rays.directions))
    # It is finite, so that a ray in the plane of a face makes no NaN.
    inverse = 1 / jnp.where(
        abs(directions) < _SLOWEST, jnp.copysign(_SLOWEST, directions), directions
    )

    def meet(number: Array, nearest: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        to_low, to_high = (
            (jnp.asarray(corners)[:, number, None] - origins) * inverse
            for corners in (shots.box_lows, shots.box_highs)
        )
        first, last = select(inverse < 0, (to_high, to_low), (to_low, to_high))
        entry, axis = first.max(axis=-1), first.argmax(axis=-1).astype(jnp.int32)
        is_seen = jnp.all(first < last, axis=-1) & (entry > 0)
        is_seen &= entry < jnp.minimum(last.min(axis=-1), nearest[0])
        return select(is_seen, (entry, axis, number), nearest)

    zeros = jnp.zeros(origins.shape[:2], jnp.int32)
    none = jnp.full(zeros.shape, jnp.inf, jnp.float32), zeros, zeros
    distance, axis, number = jax.lax.fori_loop(np.int32(0), np.int32(boxes), meet, none)
    distance = jnp.where(distance.ravel() <= rays.ranges, distance.ravel(), jnp.inf)
    normal = jnp.where(
        axis.reshape(-1, 1) == jnp.int32([[0, 1, 2]]), -jnp.sign(rays.directions), np.float32(0)
    )
    point = rays.origins + rays.directions * jnp.where(distance < jnp.inf, distance, 0)[:, None]
    return _Sighting(
        distance=distance,
        block=~number.ravel(),
        look=jnp.take_along_axis(shots.box_looks, number, axis=1).ravel(),
        cell=rays.origin_cells + jnp.floor(point + _IN_FRONT * normal).astype(jnp.int32),
        point=point,
        normal=normal,
    )
