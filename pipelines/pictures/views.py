"""A world in perspective: lit, by depth, or by its normals."""

from typing import Any, Unpack

import numpy as np

from pipelines.pictures.camera import Camera, View, place_camera
from pipelines.pictures.colours import is_visible
from pipelines.pictures.picture import Picture
from pipelines.pictures.render import render
from pipelines.pictures.subject import outline
from pipelines.world.world import World


def scene(world: World, *, daylight: float = 1.0, **view: Unpack[View]) -> Picture:
    """Draws a world by its light, from 0 for night to 1 for noon. It changes nothing in it.

    Unless all its light is fresh, it is lit anew for the picture.
    """
    if not 0 <= daylight <= 1:
        raise ValueError(f"daylight must be from 0 to 1, not {daylight!r}")
    return Picture(render(world, camera_for(world, view), daylight).pixels)


def depth(world: World, **view: Unpack[View]) -> Picture:
    """Draws the nearest block white, the farthest dark grey and the sky black."""
    camera = camera_for(world, view)
    depths = camera.lens.depth(_field(world, camera, "distance"))
    is_hit = np.isfinite(depths)
    nearest, farthest = depths.min(), depths.max(where=is_hit, initial=0)
    greys = np.zeros(camera.shape, np.uint8)
    greys[is_hit] = 255 - 215 * (depths[is_hit] - nearest) / max(farthest - nearest, 1)
    return Picture(np.stack([greys] * 3, axis=-1))


def normals(world: World, **view: Unpack[View]) -> Picture:
    """Draws x, y and z from -1 to 1 as red, green and blue from 0 to 255, and the sky black."""
    found = _field(world, camera_for(world, view), "normal")
    return Picture(((found * 127.5 + 128) * found.any(axis=-1, keepdims=True)).astype(np.uint8))


def camera_for(world: World, view: View) -> Camera:
    return place_camera(view, lambda: outline(world))


def _field(world: World, camera: Camera, name: str) -> Any:
    stops = world.stop_mask(is_visible)
    bands = (
        world.raycast(camera.eye, camera.directions(rows), stops=stops, through_unloaded=True)
        for rows in camera.bands()
    )
    return np.concatenate([getattr(hits, name) for hits in bands])
