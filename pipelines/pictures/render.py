"""Draws a world by its own light, with a sun for shadows, and clear water and glass."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits, Opacity
from jaxcore.arrays import AnyArray
from jaxcore.sections import UNLOADED
from jaxcore.shading import (
    CUT_FACE_LIGHT,
    TO_SUN,
    backdrop,
    brightness_of,
    shade,
    to_linear,
    to_pixels,
)
from pipelines.pictures.camera import Camera
from pipelines.pictures.lit import fresh_light
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import ScatteredCells
from pipelines.voxels.colours import srgb_colours
from pipelines.voxels.materials import is_clear, is_glass, is_visible
from pipelines.world.world import World, view_of

Colours = NDArray[np.float32]
Cut = Callable[[NDArray[np.float32]], NDArray[np.float64]]
"""Says for each direction how far from the eye the world begins."""

_WATER_CLARITY = 5.0  # blocks, over which what lies behind fades by a factor of e
_DIVERS_CLARITY = 40.0  # the same from within
_WATER_SHOWING, _GLASS_SHOWING = 0.7, 0.6  # the share of what lies right behind


class Rendering(NamedTuple):
    pixels: NDArray[np.uint8]  # [row, column, 3], in sRGB
    distance: NDArray[np.float32]  # to the first block that cannot be seen through


def render(
    world: World,
    camera: Camera,
    daylight: float = 1.0,
    backend: str | None = None,
    progress: Progress = silent,
    cut: Cut | None = None,
) -> Rendering:
    """Renders a world through a camera.

    `daylight` goes from 0 at night to 1 at noon.
    """
    pixels, distance = np.empty((*camera.shape, 3), np.uint8), np.empty(camera.shape, np.float32)
    with view_of(world).lock:  # an edit would move the sections that the painter reads
        painter = _Painter(world, daylight, backend)
        for rows in camera.bands():
            directions = camera.directions(rows).reshape(-1, 3)
            skipped = cut(directions) if cut else np.zeros(1)
            origins = camera.eye + skipped[:, None] * directions if cut else camera.eye
            colours, distances = painter.paint(origins, directions)
            pixels[rows] = to_pixels(colours).reshape(pixels[rows].shape)
            distance[rows] = (skipped + distances).reshape(distance[rows].shape)
            progress(rows.stop, len(pixels))
    return Rendering(pixels, distance)


def empty_sky(camera: Camera) -> Rendering:
    pixels = to_pixels(backdrop(camera.directions(), 1.0))
    return Rendering(pixels, np.full(camera.shape, np.inf, np.float32))


class _Painter:
    def __init__(self, world: World, daylight: float, backend: str | None) -> None:
        self._world, self._daylight, self._backend = world, daylight, backend
        self._lit = fresh_light(world, backend)
        self._colours = to_linear(srgb_colours(world.blocks))
        self._emission = np.asarray(view_of(world).light_table.emission)
        self._visible, self._glass = world.stop_mask(is_visible), world.stop_mask(is_glass)
        self._clear = world.stop_mask(is_clear)
        # Solid cells lend no light to the faces beside them, which darkens nooks.
        self._openness = np.ones(UNLOADED + 1, np.float32)
        self._openness[: len(world.blocks)] = [b.opacity != Opacity.SOLID for b in world.blocks]
        self._brightness = brightness_of(np.arange(1 << 16))

    def paint(
        self, origins: NDArray[np.float64], directions: NDArray[np.float32]
    ) -> tuple[Colours, ...]:
        """Returns each ray's colour, and how far it sees."""
        hits = self._cast(origins, directions, self._visible)
        colours = self._shade(hits, directions)
        distance = np.array(hits.distance, np.float32)

        clear = np.flatnonzero(self._clear[hits.block])
        if len(clear):
            behind = self._cast(hits.point[clear], directions[clear], self._visible & ~self._clear)
            clarity = np.where(distance[clear] > 0, _WATER_CLARITY, _DIVERS_CLARITY)
            in_water = _WATER_SHOWING * np.exp(-behind.distance / clarity)
            showing = np.where(self._glass[hits.block[clear]], _GLASS_SHOWING, in_water)[:, None]
            colours[clear] += showing * (self._shade(behind, directions[clear]) - colours[clear])
            distance[clear] += behind.distance
        return colours, distance

    def _cast(self, origins: AnyArray, directions: Colours, stops: NDArray[np.bool_]) -> Hits:
        return self._world.raycast(
            origins, directions, stops=stops, through_unloaded=True, backend=self._backend
        )

    def _shade(self, all_hits: Hits, directions: NDArray[np.float32]) -> Colours:
        colours = backdrop(directions, self._daylight)
        found = np.flatnonzero(all_hits.hit)
        hits = Hits(*(field.take(found, axis=0) for field in all_hits))
        in_shadow = self._cast(hits.point, TO_SUN, self._visible & ~self._clear).hit
        own = self._colours[hits.block], self._emission[hits.block]
        colours[found] = shade(hits, *own, self._surroundings(hits), ~in_shadow, self._daylight)
        return colours

    def _surroundings(self, hits: Hits) -> Colours:
        """Returns the brightness in front of each hit, smoothed over the four nearest cells."""
        within = (hits.point - hits.cell - 0.5).astype(np.float32)
        facing = np.eye(3, dtype=np.int32)[np.abs(hits.normal).argmax(axis=1)]
        facing *= np.sign(hits.normal).astype(np.int32)
        # A face inside its cell has that cell's own light, if that holds any.
        is_inner = ((within * facing).sum(axis=1) < 0.5) & (self._openness[hits.block] > 0)
        front = hits.cell + facing * ~is_inner[:, None]
        off_centre = within * (facing == 0)
        towards = np.sign(off_centre).astype(np.int32)
        # Of the face's two axes, the first is x and the second z, unless y takes the place of one.
        first = np.where(facing[:, :1] != 0, (0, 1, 0), (1, 0, 0)).astype(np.int32)
        second = np.where(facing[:, 2:] != 0, (0, 1, 0), (0, 0, 1)).astype(np.int32)
        shares = [np.einsum("ij,ij->i", abs(off_centre), axis) for axis in (first, second)]

        total = np.zeros((len(front), 4), np.float32)
        for steps in itertools.product((0, 1), repeat=2):
            cells = ScatteredCells(front + towards * (steps[0] * first + steps[1] * second))
            ids = cells.read(self._lit.ids)
            light = np.where(ids == UNLOADED, CUT_FACE_LIGHT, cells.read(self._lit.light))
            weight = self._openness[ids]
            for step, share in zip(steps, shares, strict=True):
                weight *= share if step else 1 - share
            total += weight[:, None] * self._brightness.take(light, axis=0)
        return total
