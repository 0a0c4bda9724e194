"""Lights a whole grid, and reads that light."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32, UInt16

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_array, as_cells
from jaxcore.grid.editing import sections_along
from jaxcore.grid.section_map import SectionMap
from jaxcore.grid.types import Grid, check_grid
from jaxcore.kernel import Kernel
from jaxcore.light import heights, portable
from jaxcore.light.kernels import column_heights, seamless_light
from jaxcore.light.types import NO_HEIGHT, LightTable, SectionBatch, Skyline
from jaxcore.reprs import readable
from jaxcore.sections import SIDE, UNLOADED, Sections, lengthened


@readable()
class LightGrid(NamedTuple):
    """A world's immutable light on the device, from `World.light_grid` or `relight`.

    Pass it to jitted functions as an argument. Its fields are not part of the public interface.
    """

    map: SectionMap
    light: Sections  # a section per entry


def relight(grid: Grid, *, backend: str | None = None) -> LightGrid:
    """Lights a whole grid from its blocks, by its table's rules, in one seamless flood.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Its light, for `light_at` and `render`.

    Examples:
        >>> grid = vx.kernels.make_grid(np.zeros((8, 1, 1), int), floor.table)
        >>> grid = vx.kernels.set_blocks(grid, (0, 0, 0), floor.id_of("lamp"))
        >>> int(vx.kernels.light_at(vx.kernels.relight(grid), (5, 0, 0)) & 15)
        10
    """
    check_grid(grid)
    return _relight(grid, backend)


def light_at(grid: LightGrid, cells: Numbers) -> UInt16[Array, "*batch"]:
    """Reads the light of single cells.

    Args:
        grid: From `World.light_grid` or `relight`.
        cells: `[..., 3]` integers.

    Returns:
        `[...]` packed light; 0 where nothing is loaded.
    """
    check_light_grid(grid)
    given = as_array(cells)
    if not jnp.issubdtype(given.dtype, jnp.integer):
        raise TypeError(f"cells must be integers, not {given.dtype}; floor positions first")
    return _light_at(grid, as_cells(given, "cells"))


def check_light_grid(light: object) -> None:
    if not isinstance(light, LightGrid):
        kind = type(light).__name__
        raise TypeError(f"this takes a LightGrid, not {kind}; see relight and World.light_grid")


@jax.jit
def _light_at(grid: LightGrid, cells: Array) -> Array:
    return jnp.reshape(_READ_LIGHT(None, grid=grid, cells=cells.reshape(-1, 3)), cells.shape[:-1])


def portable_light_at(grid: LightGrid, cells: AnyArray) -> Array:
    places = grid.map.from_corner(jnp.asarray(cells))
    return grid.map.read(grid.light, places, outside=0).astype(jnp.uint16)


# On a CPU, XLA fuses this gather into what follows, and then runs it with branches on one thread.
_READ_LIGHT = Kernel("read_light", portable_light_at)


@functools.partial(jax.jit, static_argnames="backend")
def _relight(grid: Grid, backend: str | None) -> LightGrid:
    light = relight_sections(grid.map, grid.blocks, grid.table.light, backend)
    return LightGrid(jax.tree.map(jnp.copy, grid.map), light)  # so that either may be donated


def relight_sections(
    section_map: SectionMap, blocks: Sections, table: LightTable, backend: str | None
) -> Sections:
    """Returns the light of each entry of a map."""
    keys = section_map.keys(len(blocks.slots))
    batch = SectionBatch(keys, _neighbours(section_map, blocks, keys), blocks)
    if section_map.form.shape is None:
        return seamless_light(batch, table, _skyline(batch, table, backend), backend)
    x, y, z = sections_along(section_map.form.shape)
    top_first = np.arange(len(keys), dtype=np.int32).reshape(x, y, z)[:, ::-1]
    stacks = jnp.asarray(top_first.swapaxes(1, 2).reshape(-1, y))
    return _RELIGHT_GRID(backend, batch=batch, table=table, stacks=stacks, columns=x * z)


def _portable_relight(
    batch: SectionBatch, table: LightTable, stacks: Int32[Array, "column depth"], columns: int
) -> Sections:
    """Lights a grid from `make_grid`. Each section's light is in the slot of its own number."""
    (x, y, z), entries = batch.blocks.sides, jnp.arange(stacks.size, dtype=jnp.int32)
    whole = batch._replace(blocks=lengthened(batch.blocks))
    own_columns = (
        jnp.zeros_like(entries).at[stacks.ravel()].set(entries // (stacks.size // columns))
    )
    skyline = Skyline(heights.column_heights(whole, table, stacks), own_columns)
    light = portable.seamless_light(whole, table, skyline)
    return light._replace(cells=light.cells[:, :x, :y, :z])


_RELIGHT_GRID = Kernel("relight_grid", _portable_relight, Sections)


def _neighbours(
    section_map: SectionMap, blocks: Sections, keys: Int32[Array, "entry 3"]
) -> Int32[Array, "entry 3 3 3"]:
    around = (
        keys[:, None, None, None] + np.moveaxis(np.indices((3, 3, 3), np.int32) - 1, 0, -1)[None]
    )
    low, high = section_map.box[:, None, None, None, None]
    is_inside = jnp.all((around >= low // SIDE) & (around * SIDE < high), axis=-1)
    entries = section_map.entry_of(list(jnp.moveaxis(around * SIDE, -1, 0)))
    is_loaded = blocks.slots != ~UNLOADED
    return jnp.where(is_inside & is_loaded[entries] & is_loaded[:, None, None, None], entries, -1)


def _skyline(batch: SectionBatch, table: LightTable, backend: str | None) -> Skyline:
    entries = jnp.arange(len(batch.keys), dtype=jnp.int32)
    # A World's columns have any depth. So each section is taken with just the one above it, whose
    # lowest blocks may seal its top, and the columns' heights are the greatest of those.
    pairs = jnp.stack([batch.neighbours[:, 1, 2, 1], entries], axis=1)
    _, columns = jnp.unique(batch.keys[:, ::2], return_inverse=True, axis=0, size=len(entries))
    columns = columns.ravel().astype(jnp.int32)
    own = column_heights(batch, table, pairs, backend)
    return Skyline(jnp.full_like(own, NO_HEIGHT).at[columns].max(own), columns)
