"""Sums the light of sky or sun that reaches points of a scene, past solids and through foliage."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.rays.types import MarchOptions
from pipelines.device.executor import executor_for
from pipelines.device.inputs import one_number, require, require_vectors
from pipelines.rays import sky
from pipelines.scenes import receivers
from pipelines.scenes.frame import Floats, Frame
from pipelines.scenes.materials import is_foliage
from pipelines.scenes.receivers import UP, Patches
from pipelines.scenes.voxelising import Voxelised
from pipelines.world.world import view_of

_LEAF_PROJECTION = 0.5  # the share of their area that randomly turned leaves show to a ray


class SkyLight(NamedTuple):
    """Directions in the world's axes, and what comes from each.

    With `follows_normals`, they lie around y and are turned to lie around each point's normal.
    """

    directions: Floats
    weights: Floats
    follows_normals: bool = False


def exposure(
    scene: Voxelised,
    light: SkyLight,
    points: ArrayLike | None,
    normals: ArrayLike | None,
    leaf_density: float,
    backend: str | None,
) -> NDArray[np.float32]:
    """Returns what each point receives, or each pixel. One that is not finite gets NaN."""
    world, frame = scene.world, scene.frame
    density = one_number(leaf_density, "leaf_density", 0, math.inf)
    is_leaf = np.array(list(map(is_foliage, world.blocks)))
    is_solid = world.stop_mask("blocks") & ~is_leaf
    per_block = _LEAF_PROJECTION * density * frame.voxel_size * frame.metres_per_unit
    extinction = np.where(is_leaf, per_block, 0).astype(np.float32)
    exists, patches = _patches(scene, points, normals, is_solid)
    options = MarchOptions(through_unloaded=True, backend=backend)
    found = np.full(exists.shape, np.nan, np.float32)
    found[exists] = sky.exposure(
        view_of(world).caster(executor_for(backend), options, is_solid),
        patches.receivers(face_their_normals=light.follows_normals and normals is not None),
        light.directions,
        light.weights,
        extinction if extinction.any() else None,
    )
    return found


def _patches(
    scene: Voxelised,
    points: ArrayLike | None,
    normals: ArrayLike | None,
    is_solid: NDArray[np.bool_],
) -> tuple[NDArray[np.bool_], Patches]:
    """Returns which points are finite, and where the rays from those start."""
    world, frame, raster = scene.world, scene.frame, scene.raster
    if points is not None:
        places = frame.to_blocks(points)
    elif raster is not None:
        places = raster.centres()
    else:  # the stairs of a slope that is not known would shade the pixels
        places = scene.pixels().centres() + UP
    places, facing = np.broadcast_arrays(places, _unit_normals(frame, normals))
    exists = np.asarray(np.isfinite(places).all(axis=-1))
    given = Patches(np.asarray(require_vectors(places[exists], "points")), facing[exists])
    patches = receivers.lifted(world, is_solid, given, has_stairs=raster is None)
    if raster is not None and normals is None:
        patches = receivers.on_surface(raster, patches.points)
    return exists, patches


def _unit_normals(frame: Frame, normals: ArrayLike | None) -> Floats:
    if normals is None:
        return UP
    facing = frame.turned(require(normals, "normals"), "normals")
    lengths = np.linalg.norm(facing, axis=-1, keepdims=True)
    if not lengths.all():
        raise ValueError("a normal must not be zero; a ray that missed has such a one")
    return facing / lengths
