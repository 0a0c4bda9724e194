"""The voxel walk from the host, with room for just the cells that are visited."""

from __future__ import annotations

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from jaxcore import Walk
from jaxcore.rays.walk import check_walk, walk
from pipelines.device.arrays import capacity
from pipelines.device.batches import Batcher
from pipelines.rays.inputs import HostRays, host_rays

_VISITS_AT_ONCE = 1 << 20
_LONGEST_WALK = 1 << 20


def walk_cells(
    origins: ArrayLike,
    directions: ArrayLike | None = None,
    max_distance: ArrayLike = math.inf,
    *,
    ends: ArrayLike | None = None,
) -> Walk:
    """Lists the cells that each ray enters, as NumPy arrays.

    This is `kernels.walk_cells` for float64 rays, with as many rows as the longest walk needs. A
    ray that is not valid raises.

    Args:
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A cell entered at just this distance is listed.
        ends: `[..., 3]`, in place of directions and a range. The walk goes from each origin to its
            end, both included.

    Returns:
        Each ray's cells, with the distances and points at which it enters and leaves them.

    Examples:
        >>> vx.walk_cells((0.5, 0.5, 0.5), (1, 0, 0), 2).cell[:, 0].tolist()
        [0, 1, 2]
        >>> vx.walk_cells((0.5, 0.5, 0.5), ends=(1.5, 1.5, 0.5)).cell.tolist()
        [[0, 0, 0], [1, 1, 0]]
    """
    targets, are_segments = check_walk(directions, max_distance, ends), ends is not None
    rays = host_rays(origins, targets, 1 if are_segments else max_distance, are_segments)
    longest = float(np.nanmax(_lengths(rays), initial=0))
    if longest > _LONGEST_WALK:
        raise ValueError(f"a walk needs a max_distance of at most {_LONGEST_WALK:,}, not {longest}")
    # A unit of length crosses at most the square root of 3 planes.
    room = capacity(math.ceil(math.sqrt(3) * longest) + 4)
    batcher = Batcher(min(capacity(rays.size, least=1), max(_VISITS_AT_ONCE // room, 1)))

    kernel = functools.partial(walk, max_cells=room, are_segments=are_segments)
    fields = batcher.map(kernel, rays.chunk, rays.size)
    if not fields.count.all():
        raise rays.explain(int(fields.count.argmin()))
    most_visits = np.max(fields.count, initial=0)
    used = (field[:, :most_visits] if field.ndim > 1 else field for field in fields)
    return Walk(*(field.reshape(rays.batch + field.shape[1:]) for field in used))


def _lengths(rays: HostRays) -> np.ndarray:
    """Returns the length of each ray or segment.

    A segment that is not finite gets none here, and is explained later.
    """
    if not rays.are_segments:
        return rays.ranges
    with np.errstate(invalid="ignore", over="ignore"):
        lengths = np.linalg.norm(rays.targets - rays.origins.astype(float), axis=-1)
    return np.where(np.isfinite(lengths), lengths, 0)
