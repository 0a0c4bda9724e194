"""Draws a world by its own light, with a sun for shadows, and clear water and glass."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits, Opacity, unpack_light
from jaxcore.arrays import AnyArray
from jaxcore.sections import UNLOADED
from pipelines.pictures.camera import Camera
from pipelines.pictures.colours import block_colours, is_clear, is_glass, is_visible, to_srgb
from pipelines.pictures.lit import fresh_light
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import ScatteredCells
from pipelines.world.world import World, view_of

Colours = NDArray[np.float32]
Cut = Callable[[NDArray[np.float32]], NDArray[np.float64]]
"""Says for each direction how far from the eye the world begins."""

TO_SUN = np.array([-0.75, 0.6, 0.28], np.float32)
_SUNLIGHT, _SKYLIGHT = np.array([[0.8, 0.68, 0.5], [0.4, 0.47, 0.62]], np.float32)
_ZENITH, _HORIZON = np.array([[0.42, 0.58, 0.86], [0.1, 0.14, 0.26]], np.float32)
_LAMP_STRENGTH, _DARKEST = 2.2, 0.012
_CUT_FACE_LIGHT = 0xB000  # for faces towards unloaded space, which hold no light
_WATER_CLARITY = 5.0  # blocks, over which what lies behind fades by a factor of e
_DIVERS_CLARITY = 40.0  # the same from within
_INNER_LIGHT = 0.2  # where a ray begins inside a block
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
    """`daylight` goes from 0 at night to 1 at noon."""
    pixels, distance = np.empty((*camera.shape, 3), np.uint8), np.empty(camera.shape, np.float32)
    with view_of(world).lock:  # an edit would move the sections that the painter reads
        painter = _Painter(world, daylight, backend)
        for rows in camera.bands():
            directions = camera.directions(rows).reshape(-1, 3)
            skipped = cut(directions) if cut else np.zeros(1)
            origins = camera.eye + skipped[:, None] * directions if cut else camera.eye
            colours, distances = painter.paint(origins, directions)
            pixels[rows] = to_srgb(colours).reshape(pixels[rows].shape)
            distance[rows] = (skipped + distances).reshape(distance[rows].shape)
            progress(rows.stop, len(pixels))
    return Rendering(pixels, distance)


def empty_sky(camera: Camera) -> Rendering:
    pixels = to_srgb(_backdrop(camera.directions(), 1.0))
    return Rendering(pixels, np.full(camera.shape, np.inf, np.float32))


def _backdrop(directions: NDArray[np.float32], daylight: float) -> Colours:
    height = np.clip(1 + 1.2 * directions[..., 1:2], 0, 1)
    return (_HORIZON + height * (_ZENITH - _HORIZON)) * np.float32(0.02 + 0.98 * daylight**2)


class _Surroundings(NamedTuple):
    """The light in front of each hit, smoothed over the four nearest cells."""

    lamps: Colours
    sky: Colours  # with a last axis of one


class _Painter:
    def __init__(self, world: World, daylight: float, backend: str | None) -> None:
        self._world, self._daylight, self._backend = world, daylight, backend
        self._lit = fresh_light(world, backend)
        self._colours = block_colours(world.blocks)
        self._glow = np.array([max(block.light) / 15 for block in world.blocks], np.float32) ** 2
        self._visible, self._glass = world.stop_mask(is_visible), world.stop_mask(is_glass)
        self._clear = world.stop_mask(is_clear)
        # Solid cells lend no light to the faces beside them, which darkens nooks.
        self._openness = np.ones(UNLOADED + 1, np.float32)
        self._openness[: len(world.blocks)] = [b.opacity != Opacity.SOLID for b in world.blocks]
        levels = np.stack(unpack_light(np.arange(1 << 16)), axis=-1)
        self._brightness = ((levels / 15) ** 2.4).astype(np.float32)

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
        colours = _backdrop(directions, self._daylight)
        found = np.flatnonzero(all_hits.hit)
        hits = Hits(*(field.take(found, axis=0) for field in all_hits))
        lamps, sky = self._surroundings(hits)
        in_shadow = self._cast(hits.point, TO_SUN, self._visible & ~self._clear).hit
        sun: np.ndarray = (np.maximum(hits.normal @ TO_SUN, 0) * ~in_shadow)[:, None]
        dome = 0.8 + hits.normal @ np.array([[0.06], [0.2], [-0.06]], np.float32)
        light: np.ndarray = self._daylight * sky * (dome * _SKYLIGHT + sun * _SUNLIGHT)
        light += _LAMP_STRENGTH * dome * lamps + (_DARKEST + 1.5 * self._glow[hits.block, None])
        light[~hits.normal.any(axis=1)] = _INNER_LIGHT
        colours[found] = self._colours[hits.block] * _speckle(np.asarray(hits.cell)) * light
        return colours

    def _surroundings(self, hits: Hits) -> _Surroundings:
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
            light = np.where(ids == UNLOADED, _CUT_FACE_LIGHT, cells.read(self._lit.light))
            weight = self._openness[ids]
            for step, share in zip(steps, shares, strict=True):
                weight *= share if step else 1 - share
            total += weight[:, None] * self._brightness.take(light, axis=0)
        return _Surroundings(total[:, :3], total[:, 3:])


def _speckle(cells: NDArray[np.int32]) -> Colours:
    """Returns a slightly different brightness for each cell, so that blocks stand apart."""
    x, y, z = cells.view(np.uint32).T
    mixed = (
        x * np.uint32(73856093) ^ y * np.uint32(19349663) ^ z * np.uint32(83492791)
    ) * np.uint32(2654435761)
    return (0.88 + (mixed >> 24).astype(np.float32) * (0.24 / 255))[:, None]
