"""A pinhole camera, and a place for it that shows a world well."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.sections import SIDE
from pipelines.world.boxes import Box
from pipelines.world.world import World

_VIEW = np.array([0.62, -0.52, 0.59])  # of the default camera: from a corner, looking down
_FRAMED_COLUMNS = 5  # on each side of the middle; in a wider view, single blocks vanish
_FILLED_SHARE = 0.92  # of the picture
_MOST_CANDIDATES = 512


@dataclasses.dataclass(frozen=True)
class Camera:
    """Looks from `eye` at `target`, with `field_of_view` degrees from top to bottom."""

    eye: ArrayLike
    target: ArrayLike
    field_of_view: float = 35.0

    def __post_init__(self) -> None:
        forward = np.subtract(self.target, self.eye)
        if not np.isfinite(forward).all() or not forward.any():
            raise ValueError("the camera's eye and target must be two different, finite points")
        if not 0 < self.field_of_view < 180:
            raise ValueError(
                f"the field of view must lie between 0 and 180, not {self.field_of_view}"
            )

    def directions(self, width: int, height: int, rows: slice = slice(None)) -> NDArray[np.float32]:
        """Returns `[row, column, 3]` unit directions, top row first."""
        pixel = 2 * math.tan(math.radians(self.field_of_view) / 2) / height
        across = ((np.arange(width, dtype=np.float32) - (width - 1) / 2) * pixel)[:, None]
        up = (((height - 1) / 2 - np.arange(height, dtype=np.float32)[rows]) * pixel)[:, None, None]
        right, upward, forward = _basis(np.subtract(self.target, self.eye)).astype(np.float32)
        return (across * right + (up * upward + forward)) / np.sqrt(1 + across**2 + up**2)


def _basis(forward: NDArray[np.float64]) -> NDArray[np.float64]:
    right = np.cross(forward, (0, 1, 0)) if forward[::2].any() else np.array([1, 0, 0])
    basis = np.array([right, np.cross(right, forward), forward], np.float64)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def overview(world: World, aspect: float, field_of_view: float = Camera.field_of_view) -> Camera:
    """Returns a camera that frames the busiest part of the world from above a corner."""
    points = _surface_points(world, _busiest_box(world))
    basis = _basis(_VIEW)
    seen = points @ basis.T
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
    across, up, depth = (seen - middle).T
    slope = _FILLED_SHARE * math.tan(math.radians(field_of_view) / 2)
    distance = np.max(np.maximum(abs(across) / aspect, abs(up)) / slope - depth) + 3
    target = middle @ basis
    return Camera(target - distance * basis[2], target, field_of_view)


def _busiest_box(world: World) -> Box:
    """Returns the box around the column that has the most mixed sections near it."""
    index = world._store.index
    mixed = index.keys[index.slots >= 0] if (index.slots >= 0).any() else index.keys
    columns, counts = np.unique(mixed[:, ::2], axis=0, return_counts=True)
    candidates = columns[:: len(columns) // _MOST_CANDIDATES + 1]
    closeness = (
        np.maximum(2 * _FRAMED_COLUMNS - abs(columns - one).max(axis=1), 0) for one in candidates
    )
    best = candidates[np.argmax([weights @ counts**2 for weights in closeness])].tolist()
    low_x, low_z = ((part - _FRAMED_COLUMNS) * SIDE for part in best)
    high_x, high_z = ((part + _FRAMED_COLUMNS + 1) * SIDE for part in best)
    low, high = world.bounds
    return Box((low_x, low[1], low_z), (high_x, high[1], high_z)).overlap(world.bounds)


def _surface_points(world: World, box: Box) -> NDArray[np.float64]:
    """Returns the corners of the highest blocks in the box, or the box's own if it has none."""
    x, z = np.meshgrid(*(np.arange(box.low[axis], box.high[axis]) + 0.5 for axis in (0, 2)))
    above = np.stack([x, np.full_like(x, box.high[1]), z], axis=-1)
    hits = world.raycast(above, (0, -1, 0), stops=("blocks", "fluids"), through_unloaded=True)
    if not hits.hit.any():
        return np.array(box, np.float64)
    cells = hits.cell[hits.hit].astype(np.float64)
    return np.concatenate([cells, cells + 1])
