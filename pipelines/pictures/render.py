"""Draws a world by its own light, with a sun for shadows and clear water."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits, Opacity
from jaxcore.sections import UNLOADED
from pipelines.formats.shell.blocks import BARRIER
from pipelines.pictures.camera import Camera
from pipelines.pictures.colours import block_colours
from pipelines.progress import Progress, silent
from pipelines.world.block import Block
from pipelines.world.boxes import ScatteredCells
from pipelines.world.world import World

Colours = NDArray[np.float32]

_PIXELS_AT_ONCE = 1 << 16
_INVISIBLE = {"barrier", "light", "structure_void"}
_TO_SUN = np.array([-0.75, 0.6, 0.28], np.float32)
_SUNLIGHT, _SKYLIGHT = np.array([[0.8, 0.68, 0.5], [0.4, 0.47, 0.62]], np.float32)
_ZENITH, _HORIZON = np.array([[0.42, 0.58, 0.86], [0.1, 0.14, 0.26]], np.float32)
_LAMP_STRENGTH, _DARKEST = 2.2, 0.012
_CUT_FACE_LIGHT = 0xB000  # for faces towards unloaded space, which hold no light
_WATER_CLARITY = 5.0  # blocks, over which what lies behind fades by a factor of e


def render(
    world: World,
    camera: Camera,
    size: tuple[int, int],
    daylight: float = 1.0,
    backend: str | None = None,
    progress: Progress = silent,
) -> NDArray[np.uint8]:
    """Returns `[row, column, 3]` sRGB pixels. `daylight` goes from 0 at night to 1 at noon."""
    width, height = size
    painter = _Painter(world, daylight, backend)
    pixels = np.empty((height, width, 3), np.uint8)
    step = max(_PIXELS_AT_ONCE // width, 1)
    for top in range(0, height, step):
        rows = slice(top, top + step)
        directions = camera.directions(width, height, rows).reshape(-1, 3)
        colours = painter.paint(np.asarray(camera.eye, np.float64), directions)
        pixels[rows] = _to_srgb(colours).reshape(-1, width, 3)
        progress(min(top + step, height), height)
    return pixels


def _to_srgb(colours: Colours) -> NDArray[np.uint8]:
    softened = colours / np.sqrt(1 + 0.6 * colours**2)  # so that lamps do not burn out
    return (np.minimum(softened, 1) ** np.float32(1 / 2.2) * 255 + 0.5).astype(np.uint8)


def _is_visible(block: Block) -> bool:
    is_barrier = block.name in _INVISIBLE or block.name.startswith(BARRIER)
    return not is_barrier and block.shape.kind != "none"


class _Surroundings(NamedTuple):
    """The light in front of each hit, smoothed over the four nearest cells."""

    lamps: Colours
    sky: Colours  # with a last axis of one


class _Painter:
    def __init__(self, world: World, daylight: float, backend: str | None) -> None:
        self._world, self._daylight, self._backend = world, np.float32(daylight), backend
        self._colours = block_colours(world.blocks)
        self._glow = np.array([max(block.light) / 15 for block in world.blocks], np.float32) ** 2
        self._visible = world.stop_mask(_is_visible)
        self._clear = world.stop_mask(lambda block: block.empty and not any(block.light))
        # Solid cells lend no light to the faces beside them, which darkens nooks.
        self._openness = np.ones(UNLOADED + 1, np.float32)
        self._openness[: len(world.blocks)] = [b.opacity != Opacity.SOLID for b in world.blocks]
        levels = np.arange(1 << 16)[:, None] >> (0, 4, 8, 12) & 15
        self._brightness = ((levels / 15) ** 2.4).astype(np.float32)

    def paint(self, eye: NDArray[np.float64], directions: NDArray[np.float32]) -> Colours:
        colours = self._backdrop(directions)
        hits = self._cast(eye, directions, self._visible)
        self._shade(hits, colours)

        wet = np.flatnonzero(self._clear[hits.block])
        if len(wet):
            behind = self._cast(hits.point[wet], directions[wet], self._visible & ~self._clear)
            beds = colours[wet]
            self._shade(behind, beds)
            showing = 0.7 * np.exp(-behind.distance / _WATER_CLARITY)[:, None]
            colours[wet] += showing * (beds - colours[wet])
        return colours

    def _cast(
        self, origins: NDArray[np.float64], directions: Colours, stops: NDArray[np.bool_]
    ) -> Hits:
        return self._world.raycast(
            origins, directions, stops=stops, through_unloaded=True, backend=self._backend
        )

    def _backdrop(self, directions: NDArray[np.float32]) -> Colours:
        height = np.clip(1 + 1.2 * directions[:, 1:2], 0, 1)
        return (_HORIZON + height * (_ZENITH - _HORIZON)) * (0.02 + 0.98 * self._daylight**2)

    def _shade(self, all_hits: Hits, colours: Colours) -> None:
        """Overwrites the colours of the rays that hit."""
        found = np.flatnonzero(all_hits.hit)
        hits = Hits(*(field.take(found, axis=0) for field in all_hits))
        lamps, sky = self._surroundings(hits)
        in_shadow = self._cast(hits.point, _TO_SUN, self._visible & ~self._clear).hit
        sun = (np.maximum(hits.normal @ _TO_SUN, 0) * ~in_shadow)[:, None]
        dome = 0.8 + hits.normal @ np.array([[0.06], [0.2], [-0.06]], np.float32)
        light = self._daylight * sky * (dome * _SKYLIGHT + sun * _SUNLIGHT)
        light += _LAMP_STRENGTH * dome * lamps + (_DARKEST + 1.5 * self._glow[hits.block, None])
        colours[found] = self._colours[hits.block] * _speckle(hits.cell) * light

    def _surroundings(self, hits: Hits) -> _Surroundings:
        within = (hits.point - hits.cell - 0.5).astype(np.float32)
        facing = np.eye(3, dtype=np.int32)[abs(hits.normal).argmax(axis=1)]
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
            ids = cells.read(self._world._store.section)
            light = np.where(
                ids == UNLOADED, _CUT_FACE_LIGHT, cells.read(self._world._state.light_section)
            )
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
