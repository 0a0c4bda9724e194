"""The voxel walk from the host, with room for just the cells that are visited."""

import math

import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import Walk
from pipelines.device import capacity, padded
from pipelines.rays.inputs import host_rays

_VISITS_AT_ONCE = 1 << 20
_LONGEST_WALK = 1 << 20


def walk_cells(origins: ArrayLike, directions: ArrayLike, max_distance: ArrayLike) -> Walk:
    """Lists the cells that each ray enters within `max_distance`, as NumPy arrays.

    This is `jaxcore.walk_cells` for float64 rays, with as many rows as the longest walk needs. A
    ray that is not valid raises.
    """
    rays = host_rays(origins, directions, max_distance)
    longest = float(np.nanmax(rays.ranges, initial=0))
    if longest > _LONGEST_WALK:
        raise ValueError(f"a walk needs a max_distance of at most {_LONGEST_WALK:,}, not {longest}")
    # A unit of length crosses at most the square root of 3 planes.
    room = capacity(math.ceil(math.sqrt(3) * longest) + 4)
    step = min(capacity(rays.size, 1), max(_VISITS_AT_ONCE // room, 1))

    parts = []
    for start in range(0, max(rays.size, 1), step):
        count = min(step, rays.size - start)
        chunk = rays.chunk(start, start + count)
        offsets, cells, steps, ranges = (
            padded(np.broadcast_to(field, (count, *field.shape[1:])), step) for field in chunk
        )
        walk = jaxcore.walk_cells(offsets, steps, ranges, max_cells=room, origin_cell=cells)
        parts.append(Walk(*(np.asarray(field)[:count] for field in walk)))
        if not parts[-1].count.all():
            raise rays.explain(start + int(parts[-1].count.argmin()))

    fields = [np.concatenate(field) for field in zip(*parts, strict=True)]
    most_visits = np.max(fields[0], initial=0)
    used = (field[:, :most_visits] if field.ndim > 1 else field for field in fields)
    return Walk(*(field.reshape(rays.batch + field.shape[1:]) for field in used))
