"""What an agent sees: lit colour, depth, normals, cells and blocks, under `jit`."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import narrowed
from jaxcore.grid.light import LightGrid, check_light_grid, light_at
from jaxcore.grid.types import Grid, id_at
from jaxcore.light.types import FULL_SKY, Opacity
from jaxcore.rays.cast import Stops, as_stops, is_clear
from jaxcore.rays.march import march
from jaxcore.rays.poses import Poses, map_beams
from jaxcore.rays.types import Hits, MarchOptions, Rays
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import UNLOADED
from jaxcore.sensors import DepthCamera, beams_of
from jaxcore.shading import (
    CUT_FACE_LIGHT,
    TO_SUN,
    backdrop,
    brightness_of,
    shade,
    to_linear,
    to_srgb,
)


@readable()
@by_rows
class Frames(NamedTuple):
    """What a camera sees in each pose, with the top row first.

    Attributes:
        colour: `[..., row, column, 3]`, sRGB from 0 to 1. The sky's where nothing is in range.
        depth: `[..., row, column]`, in blocks along the camera's axis. `inf` for the sky.
        normal: `[..., row, column, 3]`, of the face that is seen. Zero for the sky.
        cell: `[..., row, column, 3]`. Zero for the sky.
        block: `[..., row, column]` ids. Zero for the sky.
    """

    colour: Float[AnyArray, "*batch row column 3"]
    depth: Float[AnyArray, "*batch row column"]
    normal: Float[AnyArray, "*batch row column 3"]
    cell: Int32[AnyArray, "*batch row column 3"]
    block: Int32[AnyArray, "*batch row column"]


def render(
    grid: Grid,
    camera: DepthCamera,
    positions: ArrayLike,
    yaw: ArrayLike = 0.0,
    pitch: ArrayLike = 0.0,
    roll: ArrayLike = 0.0,
    *,
    light: LightGrid | None = None,
    daylight: ArrayLike = 1.0,
    shadows: bool = False,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Frames:
    """Renders a world from each pose, in the colours of `vx.draw`.

    Each face has the light of the cell in front of it. Unloaded space counts as air.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        camera: Its size, range and field of view.
        positions: `[..., 3]`. The leading axes of all parts of the pose broadcast.
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.
        roll: `[...]`, in radians, by which the camera's right side rises.
        light: From `relight` or `World.light_grid`. By default every face has full sky light.
        daylight: One number, from 0 at night to 1 at noon.
        shadows: Whether blocks shade each other from the sun, which takes a second ray a pixel.
        stops: What is seen, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        A frame for each pose.

    Examples:
        >>> camera = vx.DepthCamera(columns=8, rows=6)
        >>> frame = vx.kernels.render(floor.grid, camera, (4, 3, 4), pitch=-np.pi / 2)
        >>> frame.colour.shape, round(float(frame.depth[0, 0]), 3)
        ((6, 8, 3), 2.0)
    """
    grid, codes = as_stops(grid, stops, shapes)
    if not isinstance(camera, DepthCamera):
        raise TypeError(f"camera must be a DepthCamera, not {type(camera).__name__}")
    if light is not None:
        check_light_grid(light)
    if jnp.ndim(daylight):
        raise ValueError("daylight must be one number; use vmap for one to each pose")
    poses = Poses.of(positions, origin_cell, yaw, pitch, roll)
    options = MarchOptions(through_unloaded=True, backend=backend)
    return _render(grid, codes, light, narrowed(daylight), camera, poses, bool(shadows), options)


@functools.partial(jax.jit, static_argnames=("shadows", "options"))
def _render(
    grid: Grid,
    stops: Array,
    light: LightGrid | None,
    daylight: Array,
    camera: DepthCamera,
    poses: Poses,
    shadows: bool,
    options: MarchOptions,
) -> Frames:
    def sees_sun(rays: Rays, hits: Hits) -> AnyArray:
        to_sun = Rays(
            origins=hits.point,
            origin_cells=rays.origin_cells,
            directions=TO_SUN[None],
            ranges=jnp.full(1, jnp.inf, "f4"),
        )
        return is_clear(march(grid, stops, to_sun, options._replace(status_only=True)).status)

    def look(rays: Rays) -> Frames:
        hits = march(grid, stops, rays, options)
        colours = to_linear(jnp.asarray(grid.table.colours))[hits.block]
        brightness = brightness_of(_light_before(grid, light, rays, hits))
        is_sunlit = sees_sun(rays, hits) if shadows else hits.hit
        emission = grid.table.light.emission[hits.block]
        shaded = shade(hits, colours, emission, brightness, is_sunlit, daylight)
        colour = jnp.where(
            hits.hit[:, None], shaded, backdrop(jnp.asarray(rays.directions), daylight)
        )
        return Frames(to_srgb(colour), hits.distance, hits.normal, hits.cell, hits.block)

    frames = map_beams(look, beams_of(camera), camera.max_distance, poses)
    return frames._replace(depth=camera.depth(frames.depth))


def _light_before(grid: Grid, light: LightGrid | None, rays: Rays, hits: Hits) -> Array:
    """Returns the light that falls on each face that was hit.

    A face inside its cell has that cell's own light, if that holds any.
    """
    if light is None:
        return jnp.full(len(hits.block), FULL_SKY, jnp.uint16)
    axis = jax.nn.one_hot(jnp.argmax(jnp.abs(hits.normal), axis=1), 3, dtype=jnp.float32)
    facing = axis * jnp.sign(hits.normal)
    from_middle = hits.point - (hits.cell - rays.origin_cells).astype(jnp.float32) - 0.5
    is_inner = jnp.sum(from_middle * facing, axis=1) < 0.5
    is_inner &= grid.table.light.opacity[hits.block] != Opacity.SOLID.value
    front = hits.cell + jnp.where(is_inner[:, None], 0, facing.astype(jnp.int32))
    return jnp.where(id_at(grid, front) == UNLOADED, CUT_FACE_LIGHT, light_at(light, front))
