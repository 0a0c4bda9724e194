"""Finds the part of a world that is worth a picture."""

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits
from jaxcore.sections import SIDE, UNLOADED
from pipelines.voxels.boxes import CellBox, Section
from pipelines.voxels.materials import is_visible
from pipelines.world.world import World, view_of

_FRAMED_COLUMNS = 5  # on each side of the middle; in a wider view, single blocks vanish
_FRAMED_DEPTH = 12  # cells of a landscape's ground
_WIDEST_WHOLE = 1024  # cells
_MOST_CANDIDATES = 512
_HEIGHT_OF_A_GAME = 256  # cells, or more


def outline(world: World) -> NDArray[np.float64]:
    """Returns the middles of the blocks that bound a build, or the busiest part of a landscape."""
    width, height, length = world.bounds.shape
    is_deep = height >= _HEIGHT_OF_A_GAME and not view_of(world).format.is_build
    is_landscape = is_deep or max(width, length) > _WIDEST_WHOLE
    box = _main_box(world) if is_landscape else world.bounds
    sides = (look_through(world, box, up=up) for up in (False, True))
    tops, bottoms = (hits.cell[hits.hit] for hits in sides)
    if not len(tops):
        return np.array(box, np.float64)
    if is_landscape:
        bottoms[:, 1] = np.maximum(bottoms[:, 1], tops[:, 1].min() - _FRAMED_DEPTH)
    return np.concatenate([tops, bottoms]) + np.float64(0.5)


def look_through(world: World, box: CellBox, step: int = 1, up: bool = False) -> Hits:
    """Returns `[x, z]` hits on the first visible block in every `step`th column of a box."""
    xs, zs = (np.arange(box.low[axis], box.high[axis], step) + 0.5 for axis in (0, 2))
    height = box.low[1] if up else box.high[1]
    starts = np.stack(np.broadcast_arrays(xs[:, None], height, zs), axis=-1)
    direction, reach = (0, 1 if up else -1, 0), max(box.shape[1] - 0.01, 0)
    return world.raycast(starts, direction, reach, is_visible, through_unloaded=True)


def _main_box(world: World) -> CellBox:
    """Returns the box around the column that has the most mixed sections near it."""
    mixed = _sections_with_detail(world)
    if not len(mixed):
        return world.bounds
    columns, counts = np.unique(mixed[:, ::2], axis=0, return_counts=True)
    candidates = columns[:: len(columns) // _MOST_CANDIDATES + 1]
    closeness = (
        np.maximum(2 * _FRAMED_COLUMNS - abs(columns - one).max(axis=1), 0) for one in candidates
    )
    best = candidates[np.argmax([weights @ counts**2 for weights in closeness])].tolist()
    low_x, low_z = ((part - _FRAMED_COLUMNS) * SIDE for part in best)
    high_x, high_z = ((part + _FRAMED_COLUMNS + 1) * SIDE for part in best)
    low, high = world.bounds
    return CellBox((low_x, low[1], low_z), (high_x, high[1], high_z)).overlap(world.bounds)


def _sections_with_detail(world: World) -> NDArray[np.int32]:
    """Returns the mixed sections that hold a block, or else the uniform ones that do."""
    view = view_of(world)
    with view.lock:
        filled = {key: ids for key in view.sections() if _has_block(ids := view.ids(key))}
    mixed = [key for key, ids in filled.items() if not isinstance(ids, int)]
    return np.array(mixed or list(filled), np.int32).reshape(-1, 3)


def _has_block(ids: Section) -> bool:
    return bool(np.any((ids != 0) & (ids != UNLOADED)))


def check_world(world: World) -> None:
    if not isinstance(world, World):
        kind = type(world).__name__
        raise TypeError(f"a picture needs a World, not {kind}; see World.open and Scene.world")
