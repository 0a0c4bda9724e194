"""A short trial of a back end's ray kernel against the portable one."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from jaxcore.grid.editing import make_grid
from jaxcore.grid.pages import IN_BOTH_LAYERS
from jaxcore.grid.types import BlockTable
from jaxcore.rays.cast import cast_rays
from jaxcore.rays.types import Hits, Stop
from jaxcore.shapes import ROW, ShapeTable, Trait

_SHAPE, _RAYS = (40, 24, 40), 4096
_GRAZING = 2e-3  # the share of rays that rounding may take past the other side of a shape's edge


def fault_of(backend: str) -> str | None:
    """Returns what is wrong with a back end, as the end of a sentence, or None."""
    try:
        # The caller may be in the middle of a trace, of which another thread knows nothing.
        with ThreadPoolExecutor(1) as thread:
            found, expected = thread.map(_cast, (backend, "portable"))
    except jax.errors.JaxRuntimeError as error:
        return f"does not run here: {error}"
    is_same = (found.status == expected.status) & np.all(found.cell == expected.cell, axis=1)
    is_same &= np.isclose(found.distance, expected.distance, rtol=1e-4, atol=1e-4)
    differing = np.count_nonzero(~is_same)
    return (
        f"ends {differing:,} of {_RAYS:,} rays elsewhere" if differing > _GRAZING * _RAYS else None
    )


def _cast(backend: str) -> Hits:
    """Casts the trial's rays with one back end.

    Half of the rays go from centre to centre, and so through edges and corners.
    """
    random = np.random.default_rng(0)
    ids = random.choice(3, _SHAPE, p=(0.96, 0.03, 0.01))
    starts, ends = random.uniform(-2, np.add(_SHAPE, 2), (2, _RAYS, 3))
    starts[::2], ends[::2] = np.floor(starts[::2]) + 0.5, np.floor(ends[::2]) + 0.5
    grid = make_grid(ids, _air_cube_and_slab(), backend="portable")
    return jax.device_get(cast_rays(grid, starts, ends - starts, backend=backend))


def _air_cube_and_slab() -> BlockTable:
    spans = np.zeros((3, 2, 2), np.int32)
    spans[2, :, 1] = 1
    top = np.tile(np.array([[0], [1], [0], [0.3]], np.float32), (1, 1, ROW))
    traits = np.array([0, Trait.BLOCK, Trait.BLOCK | Trait.SHAPED], np.int32)
    shapes = ShapeTable(
        traits=traits,
        spans=spans,
        planes=top,
        closes=np.ones(1, bool),
        ladders=np.zeros((3, 2), np.int32),
        overhang=np.zeros((2, 3), np.int32),
        collider_traits=traits,
        collider_spans=spans,
        extents=np.zeros((3, 2, 3), np.float32),
    )
    return BlockTable(
        stored_ids=np.arange(3, dtype=np.uint16),
        stops=np.array([Stop.NOTHING, Stop.CUBE, Stop.SHAPE], np.uint8),
        candidates=np.array([0, IN_BOTH_LAYERS, IN_BOTH_LAYERS], np.uint8),
        seen_stops=np.zeros(3, np.uint8),
        looks=np.zeros(3, np.int32),
        shapes=shapes,
        light=None,  # type: ignore[arg-type]  # rays read none
    )
