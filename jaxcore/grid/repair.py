"""Brings a grid's light up to date after edits. `native/src/light/repair.h` tells how."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt16

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import any_in_batches, as_cells
from jaxcore.grid.light import LightGrid, check_light_grid, relight, relight_sections
from jaxcore.grid.section_map import SectionMap
from jaxcore.grid.types import Grid, check_grid
from jaxcore.kernel import Kernel
from jaxcore.light.types import NO_HEIGHT, LightTable
from jaxcore.sections import Sections


class ChangedCells(NamedTuple):
    """Cells that have changed, and for each the height of what shades it from above the map."""

    cells: Int32[AnyArray, "edit 3"]
    roofs: Int32[AnyArray, " #edit"]


class Repaired(NamedTuple):
    """Light whose sections are in the slots of their own numbers, and which may have changed."""

    slots: Int32[AnyArray, " section"]
    cells: UInt16[AnyArray, "section x y z"]
    changed: Bool[AnyArray, " section"]


def update_light(
    light: LightGrid, grid: Grid, cells: Numbers, *, backend: str | None = None
) -> LightGrid:
    """Returns what `relight` would, given the light from before some cells changed.

    A native back end changes the light in place within `jit` or `scan`, and takes time only for the
    cells whose light changes. A GPU floods the sections near them again. The portable one, and any
    for a `World`'s own grid, relights it all.

    Args:
        light: From `relight` or `update_light`, for the grid before its edits.
        grid: The grid after them.
        cells: `[..., 3]` integers: every cell that has changed. Naming others does no harm, and
            those outside the grid are skipped.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        The new light.

    Examples:
        >>> grid = vx.kernels.make_grid(np.zeros((8, 1, 1), int), floor.table)
        >>> light = vx.kernels.relight(grid)
        >>> grid = vx.kernels.set_blocks(grid, (0, 0, 0), floor.id_of("lamp"))
        >>> light = vx.kernels.update_light(light, grid, (0, 0, 0))
        >>> int(vx.kernels.light_at(light, (5, 0, 0)) & 15)
        10
    """
    check_light_grid(light)
    check_grid(grid)
    edited = as_cells(cells, "cells").reshape(-1, 3)
    if (shape := grid.map.form.shape) is None:  # its sections have no room for other light
        return relight(grid, backend=backend)
    if light.map.form != grid.map.form or light.map.bounds.ndim > 2:
        raise ValueError(f"this light is not that of one grid of the shape {shape}; see relight")
    return _update_light(light, grid, edited, backend) if len(edited) else light


@functools.partial(jax.jit, static_argnames="backend")
def _update_light(light: LightGrid, grid: Grid, cells: Array, backend: str | None) -> LightGrid:
    repaired = UPDATE_LIGHT(
        backend,
        slots=light.light.slots,
        cells=light.light.cells,
        map=grid.map,
        blocks=grid.blocks,
        table=grid.table.light,
        edits=ChangedCells(cells=cells, roofs=jnp.full(1, NO_HEIGHT, np.int32)),
    )
    return light._replace(light=Sections(slots=repaired.slots, cells=repaired.cells))


def _relight_if_edited(
    slots: Array,
    cells: Array,
    map: SectionMap,
    blocks: Sections,
    table: LightTable,
    edits: ChangedCells,
) -> Repaired:
    is_edited = any_in_batches(map.contains(map.from_corner(jnp.asarray(edits.cells))))
    former = Sections(slots=slots, cells=cells)
    light = jax.lax.cond(
        is_edited, lambda: relight_sections(map, blocks, table, "portable"), lambda: former
    )
    return Repaired(light.slots, light.cells, changed=jnp.full(len(slots), is_edited))


UPDATE_LIGHT = Kernel("update_light", _relight_if_edited, Repaired)
