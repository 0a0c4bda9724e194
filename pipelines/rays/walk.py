"""The voxel walk from the host, with room for just the cells that are visited."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import Walk
from jaxcore.rays.types import Rays
from pipelines.device.arrays import capacity
from pipelines.device.batches import Batcher
from pipelines.rays.inputs import host_rays

_VISITS_AT_ONCE = 1 << 20
_LONGEST_WALK = 1 << 20


def walk_cells(origins: ArrayLike, directions: ArrayLike, max_distance: ArrayLike) -> Walk:
    """Lists the cells that each ray enters, as NumPy arrays.

    This is `kernels.walk_cells` for float64 rays, with as many rows as the longest walk needs. A
    ray that is not valid raises.

    Args:
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A cell entered at just this distance is listed.

    Returns:
        Each ray's cells, with the distances and points at which it enters and leaves them.

    Examples:
        >>> vx.walk_cells((0.5, 0.5, 0.5), (1, 0, 0), 2).cell[:, 0].tolist()
        [0, 1, 2]
    """
    rays = host_rays(origins, directions, max_distance)
    longest = float(np.nanmax(rays.ranges, initial=0))
    if longest > _LONGEST_WALK:
        raise ValueError(f"a walk needs a max_distance of at most {_LONGEST_WALK:,}, not {longest}")
    # A unit of length crosses at most the square root of 3 planes.
    room = capacity(math.ceil(math.sqrt(3) * longest) + 4)
    batcher = Batcher(min(capacity(rays.size, least=1), max(_VISITS_AT_ONCE // room, 1)))

    def walk(some: Rays) -> Walk:
        offsets, cells, steps, ranges = some
        return jaxcore.walk_cells(offsets, steps, ranges, max_cells=room, origin_cell=cells)

    fields = batcher.map(walk, lambda chunk: rays.chunk(chunk.start, chunk.stop), rays.size)
    if not fields.count.all():
        raise rays.explain(int(fields.count.argmin()))
    most_visits = np.max(fields[0], initial=0)
    used = (field[:, :most_visits] if field.ndim > 1 else field for field in fields)
    return Walk(*(field.reshape(rays.batch + field.shape[1:]) for field in used))
