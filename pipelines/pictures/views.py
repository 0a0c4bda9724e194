"""A world in perspective: lit, by depth, or by its normals."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from pipelines.pictures.camera import Camera, Points, View, place_camera
from pipelines.pictures.picture import Picture
from pipelines.pictures.render import render
from pipelines.pictures.subject import check_world, outline
from pipelines.pictures.surveys import as_survey, draped, view_in_world
from pipelines.rays.surface import Survey
from pipelines.scenes.scene import Scene
from pipelines.voxels.materials import is_clear, is_visible
from pipelines.world.world import World, view_of

_GLANCE = (96, 96)
_PREFERENCES = (1.5, 1, 1, 1)  # another corner must be clearly better than the usual one


def scene(
    world: World | Scene,
    survey: Survey | ArrayLike | None = None,
    *,
    label: str = "",
    daylight: float = 1.0,
    **view: Unpack[View],
) -> Picture:
    """Draws a world in perspective, by its own light.

    Unless all its light is fresh, it is lit anew for the picture.

    Args:
        world: It is not changed. For a scene, `eye` and `target` are in its own coordinates.
        survey: Values to drape over it, as for `top_down`. They colour the faces that look up.
        label: Says what those values are.
        daylight: From 0 for night to 1 for noon.
        **view: `eye`, `target`, `turn`, `size` and `field_of_view`. See `View`.

    Returns:
        The picture.

    Examples:
        >>> vx.draw.scene(floor, size=(64, 40)).save(folder / "floor.png")
    """
    if not 0 <= daylight <= 1:
        raise ValueError(f"daylight must be from 0 to 1, not {daylight!r}")
    survey = None if survey is None else as_survey(world, survey)
    if isinstance(world, Scene):
        view, world = view_in_world(world, view), world.world
    camera = camera_for(world, view)
    pixels = render(world, camera, daylight).pixels
    return Picture(pixels) if survey is None else draped(pixels, world, camera, survey, label)


def depth(world: World, **view: Unpack[View]) -> Picture:
    """Draws the nearest block white, the farthest dark grey and the sky black.

    Args:
        world: It is not changed.
        **view: `eye`, `target`, `turn`, `size` and `field_of_view`. See `View`.

    Returns:
        The picture.
    """
    camera = camera_for(world, view)
    depths = camera.lens.depth(_field(world, camera, "distance"))
    is_hit = np.isfinite(depths)
    nearest, farthest = depths.min(), depths.max(where=is_hit, initial=0)
    greys = np.zeros(camera.shape, np.uint8)
    greys[is_hit] = 255 - 215 * (depths[is_hit] - nearest) / max(farthest - nearest, 1)
    return Picture(np.stack([greys] * 3, axis=-1))


def normals(world: World, **view: Unpack[View]) -> Picture:
    """Draws x, y and z from -1 to 1 as red, green and blue from 0 to 255, and the sky black.

    Args:
        world: It is not changed.
        **view: `eye`, `target`, `turn`, `size` and `field_of_view`. See `View`.

    Returns:
        The picture.
    """
    found = _field(world, camera_for(world, view), "normal")
    return Picture(((found * 127.5 + 128) * found.any(axis=-1, keepdims=True)).astype(np.uint8))


def camera_for(world: World, view: View) -> Camera:
    check_world(world)
    subject = functools.cache(lambda: outline(world))
    if view_of(world).format.is_build and view.get("eye") is None:
        view = view | {"turn": view.get("turn", 0) + _best_turn(world, subject)}
    return place_camera(view, subject)


def _best_turn(world: World, subject: Callable[[], Points]) -> float:
    """Returns the yaw from which a build is best seen.

    A file does not say which way a build faces. Its front is taken to have the most variety.
    """

    def variety(turn: float) -> Any:
        ids = _field(world, place_camera({"turn": turn, "size": _GLANCE}, subject), "block")
        return np.count_nonzero((ids[:, 1:] != ids[:, :-1]) & (ids[:, 1:] > 0) & (ids[:, :-1] > 0))

    turns = view_of(world).format.front + np.arange(4) * math.pi / 2
    return float(turns[np.argmax(np.multiply(list(map(variety, turns)), _PREFERENCES))])


def _field(world: World, camera: Camera, name: str) -> Any:
    with view_of(world).lock:
        stops, cell = world.stop_mask(is_visible), np.floor(camera.eye)
        if is_clear(world.blocks[world.block_ids(cell, cell + 1).item()]):  # as under water
            stops &= ~world.stop_mask(is_clear)
        bands = (
            world.raycast(camera.eye, camera.directions(rows), stops=stops, through_unloaded=True)
            for rows in camera.bands()
        )
        return np.concatenate([getattr(hits, name) for hits in bands])
