"""Places the points of a survey of sky or sun, so that the cells they lie on do not shade them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.device.inputs import split_origins
from pipelines.rays.sky import Receivers
from pipelines.scenes.frame import Floats
from pipelines.scenes.rasters import HeightField
from pipelines.world.world import World

UP = np.array([0.0, 1.0, 0.0])

CLEARANCE = 1e-3  # cells
_NEAR_THE_SURFACE = 0.5  # cells
_THICKEST_SKIN = 2  # cells, of a mesh's surface


class Patches(NamedTuple):
    """Points in a world's blocks, each on a surface that has a normal."""

    points: Floats
    normals: Floats

    def receivers(self, face_their_normals: bool = False) -> Receivers:
        """Returns them for `exposure`. By default its directions stay as they are."""
        offsets, cells = split_origins(self.points)
        is_level = bool(np.all(self.normals == UP))
        turns = _turns_to(self.normals) if face_their_normals and not is_level else None
        return Receivers(
            offsets, cells, None if is_level else self.normals.astype(np.float32), turns
        )


def on_surface(field: HeightField, points: Floats) -> Patches:
    """Gives points on a raster's surface its true normal, and all others a level one."""
    heights, (along_x, along_z) = field.surface_at(points[:, 0], points[:, 2])
    is_on = abs(points[:, 1] - heights) <= _NEAR_THE_SURFACE
    normals = np.stack([-along_x, np.ones(len(points)), -along_z], axis=1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return Patches(points, np.where(is_on[:, None], normals, UP))


def lifted(
    world: World, is_solid: NDArray[np.bool_], patches: Patches, has_stairs: bool
) -> Patches:
    """Moves points along their normals, out of the cells of the surface that they lie on.

    With `has_stairs`, a slope's cells jut out of its true plane by up to the sum of the normal's
    parts. A point that lies on those cells is moved beyond that.
    """
    points, normals = patches

    def is_in_solid(lift: Floats | float) -> NDArray[np.bool_]:
        places = points + normals * np.reshape(lift, (-1, 1))
        return is_solid[world.blocks_at(np.floor(places).astype(np.int64))]

    lift, jut = np.full(len(points), CLEARANCE), abs(normals).sum(axis=1)
    if has_stairs:
        is_on_cells = is_in_solid(lift) | is_in_solid(-0.5) | is_in_solid(-1.0)
        lift += jut * (is_on_cells & (jut > 1 + CLEARANCE))
    for _ in range(_THICKEST_SKIN):
        way_out = _to_next_face(points + normals * lift[:, None], normals)
        lift += (way_out + CLEARANCE) * is_in_solid(lift)
    return Patches(points + normals * lift[:, None], normals)


def _to_next_face(points: Floats, directions: Floats) -> Floats:
    """Returns how far points go along unit vectors before they leave their cells."""
    within = points - np.floor(points)
    with np.errstate(divide="ignore"):
        return (np.where(directions < 0, within, 1 - within) / abs(directions)).min(axis=1)


def _turns_to(normals: Floats) -> NDArray[np.float32]:
    """Returns rotations that take y to each normal."""
    helpers = np.where(abs(normals[:, 2:]) < 0.9, (0.0, 0, 1), (1.0, 0, 0))
    across = np.cross(normals, helpers)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([across, normals, np.cross(across, normals)], axis=-1).astype(np.float32)
