"""A world as a widget that can be turned and zoomed."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import UNLOADED
from pipelines.pictures.camera import place_camera
from pipelines.pictures.maps import Corners, part_of
from pipelines.voxels.colours import srgb_colours
from pipelines.voxels.materials import is_visible
from pipelines.world.world import World

if TYPE_CHECKING:
    import k3d

_MOST_CELLS = 1 << 25  # a browser meshes them, and stalls on many more
_MOST_COLOURS = 255
_MOST_OUTLINED = 1 << 18  # cells


def interactive(world: World, *, box: Corners | None = None) -> k3d.Plot:
    """Shows the blocks as cubes in a 3D view that can be turned, in the world's coordinates.

    Args:
        world: It is not changed.
        box: `(low, high)`, to show only these cells. At most 2^25 can be shown.

    Returns:
        A k3d plot.
    """
    try:
        import k3d
    except ModuleNotFoundError:
        raise ModuleNotFoundError("the 3D view needs k3d: pip install 'voxjax[k3d]'") from None
    within = part_of(world, box)
    if math.prod(within.shape) > _MOST_CELLS:
        raise ValueError(f"a view may have {_MOST_CELLS:,} cells, not {within.shape}; give a box")
    ids = world.block_ids(*within)
    numbers, palette = _palette(world, np.bincount(ids.ravel(), minlength=len(world.blocks)))
    plot = k3d.plot(grid_visible=False, camera_auto_fit=False, camera_up_axis="y")
    plot += k3d.voxels(
        np.ascontiguousarray(numbers[ids].T),
        color_map=(palette @ (1 << 16, 1 << 8, 1)).astype(np.uint32),
        bounds=np.transpose(within).ravel().tolist(),
        outlines=ids.size <= _MOST_OUTLINED,
        compression_level=1,
    )
    corners = np.array(list(itertools.product(*zip(*within, strict=True))), float)
    camera = place_camera({"field_of_view": math.radians(plot.camera_fov)}, lambda: corners)
    plot.camera = [*camera.eye.tolist(), *camera.target.tolist(), 0, 1, 0]
    return plot


def _palette(world: World, counts: np.ndarray) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Gives the commonest colours numbers from 1, and every other block the nearest one."""
    colours = srgb_colours(world.blocks).astype(np.int64)
    counts = counts * world.stop_mask(is_visible)
    distinct, places = np.unique(colours, axis=0, return_inverse=True)
    palette = distinct[np.argsort(-np.bincount(places, counts), kind="stable")[:_MOST_COLOURS]]
    numbers = np.zeros(UNLOADED, np.uint8)
    for block_id in np.flatnonzero(counts):
        numbers[block_id] = 1 + np.square(palette - colours[block_id]).sum(axis=1).argmin()
    return numbers, palette
