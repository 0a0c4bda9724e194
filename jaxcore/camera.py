"""What an agent sees: lit colour, depth, normals, cells and blocks, under `jit`."""

from __future__ import annotations

import functools
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int32, Shaped
from numpy.typing import DTypeLike

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_array,
    as_vectors,
    check_size,
    check_vectors,
    leading_axes,
    merging_batches,
    namespace_of,
    narrowed,
    with_all_rows,
)
from jaxcore.grid.light import LightGrid, check_light_grid
from jaxcore.grid.types import Grid, check_grid
from jaxcore.painting import NO_SKIPS, RENDER, Painting, Scenery, Shots, Style, paint
from jaxcore.rays.cast import Stops, as_stops
from jaxcore.rays.march import traced_search
from jaxcore.rays.poses import Beams, Poses, unflattened
from jaxcore.rays.types import MarchOptions
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sensors import DepthCamera, beams_of
from jaxcore.shading import pack_colours

BoxCorners: TypeAlias = tuple[Numbers, Numbers]
"""The low and the high corners of boxes, such as a `Box` holds."""

_World = tuple[Grid, Array, LightGrid | None, Array]  # with each state's `Stop`, and the daylight

_BOX_COLOUR = (200, 60, 50)
_MOST_BOXES = 1 << 20


@readable()
@by_rows
class Frames(NamedTuple):
    """What a camera sees in each pose, with the top row first.

    Attributes:
        colour: `[..., row, column, 3]`, sRGB from 0 to 1, or in bytes. The sky's where nothing is
            in range.
        depth: `[..., row, column]`, in blocks along the camera's axis. `inf` for the sky.
        normal: `[..., row, column, 3]`, of the face that is seen. Zero for the sky.
        cell: `[..., row, column, 3]`. Zero for the sky, and for a box the cell that lights it.
        block: `[..., row, column]` ids. Zero for the sky, and `-1 - n` for box number `n`.
    """

    colour: Shaped[AnyArray, "*batch row column 3"]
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
    boxes: BoxCorners | None = None,
    box_colours: Numbers | None = None,
    daylight: ArrayLike = 1.0,
    shadows: bool = False,
    dtype: DTypeLike = np.float32,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Frames:
    """Renders a world from each pose, in the colours of `vx.draw`.

    Each face has the light of the cell in front of it. Unloaded space counts as air. Water and
    glass are clear: their colour blends with what lies behind. The other fields are those of their
    own faces, unless the eye is inside them.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        camera: Its size, range and field of view.
        positions: `[..., 3]`. The leading axes of all parts of the pose broadcast.
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.
        roll: `[...]`, in radians, by which the camera's right side rises.
        light: From `relight` or `World.light_grid`. By default every face has full sky light.
        boxes: Entities to draw: a `Box`, or `(low, high)`, of `[..., box, 3]` corners. The leading
            axes broadcast with the poses'. A box that holds the eye is not drawn, nor one that is
            empty or NaN. Each costs a test for every pixel.
        box_colours: `[..., box, 3]`, or one for all. Integers go from 0 to 255, and floats to 1.
        daylight: One number, from 0 at night to 1 at noon.
        shadows: Whether blocks shade each other from the sun, which takes a second ray a pixel.
        dtype: Of the colours: `float32`, or `uint8` for bytes.
        stops: What is seen, as for `cast_rays`. By default that is every block and fluid but those
            that a game never draws, such as barriers.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions and the boxes are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        A frame for each pose.

    Examples:
        >>> camera = vx.DepthCamera(columns=8, rows=6)
        >>> frame = vx.kernels.render(floor.grid, camera, (4, 3, 4), pitch=-np.pi / 2)
        >>> frame.colour.shape, round(float(frame.depth[0, 0]), 3)
        ((6, 8, 3), 2.0)
    """
    grid, codes = seen_stops(grid, stops, shapes)
    style = check_style(camera, light, daylight, shadows, dtype)
    poses = Poses.of(positions, origin_cell, yaw, pitch, roll)
    world, drawn = (grid, codes, light, narrowed(daylight)), DrawnBoxes.of(boxes, box_colours)
    return _render(world, camera, poses, drawn, style, backend)


def seen_stops(grid: Grid, stops: Stops, shapes: ArrayLike) -> tuple[Grid, AnyArray]:
    """Returns a grid and what stops its camera's rays: by default, all that a game draws."""
    check_grid(grid)
    if stops is None and shapes is True:
        return grid, grid.table.seen_stops
    return as_stops(grid, grid.table.seen_stops != 0 if stops is None else stops, shapes)


def check_style(
    camera: DepthCamera,
    light: LightGrid | None,
    daylight: ArrayLike,
    shadows: bool,
    dtype: DTypeLike,
) -> Style:
    """Checks the arguments that all poses share, and returns what they are compiled for."""
    if not isinstance(camera, DepthCamera):
        raise TypeError(f"camera must be a DepthCamera, not {type(camera).__name__}")
    if light is not None:
        check_light_grid(light)
    if np.ndim(daylight):
        raise ValueError("daylight must be one number; use vmap for one to each pose")
    if np.dtype(dtype) not in (np.float32, np.uint8):
        raise ValueError(f"dtype must be float32 or uint8, not {np.dtype(dtype)}")
    has_bytes = np.dtype(dtype) == np.uint8
    return Style(has_light=light is not None, has_shadows=bool(shadows), has_bytes=has_bytes)


def check_corners(boxes: BoxCorners) -> BoxCorners:
    """Refuses an array, whose first axis could as well be the boxes as the corners."""
    if not (isinstance(boxes, tuple | list) and len(boxes) == 2):
        raise TypeError("boxes must be a Box, or a pair (low, high), of [..., box, 3] corners")
    return boxes


class DrawnBoxes(NamedTuple):
    """The boxes that a camera draws. The leading axes of all fields broadcast."""

    lows: Float[AnyArray, "*_ box 3"]
    highs: Float[AnyArray, "*_ box 3"]
    looks: Int32[AnyArray, "*_ box"]

    @classmethod
    def of(cls, boxes: BoxCorners | None, colours: Numbers | None) -> DrawnBoxes:
        if boxes is None and colours is not None:
            raise ValueError("box_colours needs boxes")
        corners = np.zeros((2, 0, 3)) if boxes is None else check_corners(boxes)
        low, high = (as_vectors(corner, "boxes") for corner in corners)
        looks = _looks_of(_BOX_COLOUR if colours is None else colours)
        shape, xp = leading_axes((low, high), looks) or (1,), namespace_of(low, high, looks)
        check_size(shape[-1], "boxes", _MOST_BOXES)
        low, high = (xp.broadcast_to(corner, (*shape, 3)) for corner in (low, high))
        return cls(lows=low, highs=high, looks=xp.broadcast_to(looks, shape))

    def seen_from(self, poses: Poses, beams: Beams) -> tuple[Shots, tuple[int, ...]]:
        """Returns a flat batch of shots, and the leading axes that it was merged from."""
        *own_axes, count = self.looks.shape
        batch = leading_axes(poses.vectors, (poses.angles, np.broadcast_to(0, own_axes)))
        flat, xp = poses.flattened(batch, beams), namespace_of(self, poses)

        def by_pose(field: AnyArray, *row: int) -> AnyArray:
            return xp.broadcast_to(field, (*batch, *row)).reshape(len(flat.origins), *row)

        shots = Shots(
            poses=flat,
            box_lows=by_pose(self.lows, count, 3),
            box_highs=by_pose(self.highs, count, 3),
            box_looks=by_pose(self.looks, count),
        )
        return shots, batch


def as_frames(painting: Painting, batch: tuple[int, ...], style: Style) -> Frames:
    """Turns what the kernel gives into what `render` returns."""
    fields = painting._asdict() | {"colour": painting.bytes if style.has_bytes else painting.floats}
    picture = painting.depth.shape[1:]
    return Frames(*(unflattened(fields[name], batch, picture) for name in Frames._fields))


def _looks_of(given: Numbers) -> AnyArray:
    colours = check_vectors(as_array(given), "box_colours")
    xp, are_floats = namespace_of(colours), jnp.issubdtype(colours.dtype, jnp.floating)
    most = 1 if are_floats else 255
    if xp is np and not np.all((colours >= 0) & (colours <= most)):
        raise ValueError("box_colours must be integers from 0 to 255, or floats from 0 to 1")
    return pack_colours(xp.round(xp.clip(narrowed(colours), 0, most) * (255 / most)))


@functools.partial(jax.jit, static_argnames="backend")
def _render(
    world: _World,
    camera: DepthCamera,
    poses: Poses,
    boxes: DrawnBoxes,
    style: Style,
    backend: str | None,
) -> Frames:
    beams = Beams.of(beams_of(camera, poses.batch), camera.max_distance)
    shots, batch = boxes.seen_from(poses, beams)
    return as_frames(_paint(camera, style, backend, world, shots), batch, style)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _paint(
    camera: DepthCamera, style: Style, backend: str | None, world: _World, shots: Shots
) -> Painting:
    def kernel(world: _World, shots: Shots) -> Painting:
        scenery, beams = _setting(camera, backend, world)
        shots = with_all_rows(shots)
        return RENDER(
            backend, scenery=scenery, shots=shots, beams=beams, skips=NO_SKIPS, style=style
        )

    return merging_batches(kernel)(world, shots)


@_paint.defjvp
def _paint_with_tangents(
    camera: DepthCamera,
    style: Style,
    backend: str | None,
    primals: tuple[_World, Shots],
    tangents: tuple[_World, Shots],
) -> tuple[Painting, Painting]:
    def paint_in_jax(world: _World, shots: Shots) -> Painting:
        scenery, beams = _setting(camera, backend, world)
        return paint(scenery, shots, beams, NO_SKIPS, style)

    return jax.jvp(paint_in_jax, primals, tangents)


def _setting(camera: DepthCamera, backend: str | None, world: _World) -> tuple[Scenery, Beams]:
    grid, stops, light, daylight = world
    search = traced_search(grid, stops, MarchOptions(through_unloaded=True, backend=backend))
    return Scenery.of(search, light, daylight), Beams.of(beams_of(camera), camera.max_distance)
