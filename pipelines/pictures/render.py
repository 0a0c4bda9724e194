"""Draws a world with the cameras' renderer, with a sun for shadows and with thin plants."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.painting import NO_SKIPS, RENDER, Scenery, Shots, Style
from jaxcore.rays.poses import Beams, FlatPoses
from jaxcore.sensors import beams_of
from jaxcore.shading import backdrop, to_pixels
from pipelines.device.executor import executor_for
from pipelines.device.inputs import split_origins
from pipelines.pictures.camera import Camera
from pipelines.pictures.lit import fresh_light
from pipelines.pictures.plants import with_thin_plants
from pipelines.support.work import Progress, silent
from pipelines.world.world import World, view_of

Cut = Callable[[NDArray[np.float32]], NDArray[np.float64]]
"""Says for each direction how far from the eye the world begins."""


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

    `daylight` goes from 0 at night to 1 at noon. A world that is cut open is lit evenly, since the
    rooms that it shows may be dark.
    """
    pixels, distance = np.empty((*camera.shape, 3), np.uint8), np.empty(camera.shape, np.float32)
    executor, view, shots = executor_for(backend), view_of(world), _shots_of(camera)
    with view.lock:  # so that the blocks and the light are of one moment
        caster = with_thin_plants(view.camera_caster(executor, backend), world.blocks)
        light = None if cut else fresh_light(world, backend).grid()
    style = Style(has_light=not cut, has_shadows=not cut, has_bytes=True, is_picture=True)
    scenery = Scenery.of(caster.search, light, np.array(daylight, np.float32))
    all_beams = beams_of(camera.lens)
    for rows in camera.bands():
        beams = Beams.of(all_beams[rows], np.inf)
        skips = np.float32(cut(camera.directions(rows).reshape(-1, 3))) if cut else NO_SKIPS
        painting = executor.fill(
            RENDER,
            {"shots": shots},
            beams.size,
            scenery=scenery,
            beams=beams,
            skips=skips,
            style=style,
        )
        pixels[rows], distance[rows] = (
            painting.bytes[0],
            painting.depth[0] / -beams.directions[..., 2],
        )
        progress(rows.stop, len(pixels))
    return Rendering(pixels, distance)


def empty_sky(camera: Camera) -> Rendering:
    pixels = to_pixels(backdrop(camera.directions(), 1.0))
    return Rendering(pixels, np.full(camera.shape, np.inf, np.float32))


def _shots_of(camera: Camera) -> Shots:
    origins, origin_cells = split_origins(camera.eye[None])
    poses = FlatPoses(
        origins=origins, origin_cells=origin_cells, axes=camera.axes.T[None].astype("f4")
    )
    no_corners = np.zeros((1, 0, 3), np.float32)
    return Shots(poses, box_lows=no_corners, box_highs=no_corners, box_looks=np.zeros((1, 0), "i4"))
