"""Makes, edits and reads grids, as pure functions.

A grid from `make_grid` has a dense map whose corner is its origin. Each section has the slot of its
own number and two pages of its own, so no edit has to find room. On an axis along which the grid is
shorter than a section, so are its sections.
"""

from __future__ import annotations

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt16

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_array, as_cells, as_int32
from jaxcore.grid.pages import BUILD_PAGES, LAYERS, OCTANTS, portable_pages
from jaxcore.grid.section_map import (
    CHILDREN,
    MapForm,
    SectionMap,
    index_in_section,
)
from jaxcore.grid.types import BlockTable, Grid, check_grid, id_at
from jaxcore.kernel import Kernel
from jaxcore.sections import BRICK, COORDINATE_LIMIT, SIDE, UNLOADED, Sections

NO_BLOCK = -1
_MOST_SECTIONS = 1 << 17  # whose pages a 32-bit index can still reach


def make_grid(
    ids: Numbers, table: BlockTable, origin: Numbers = (0, 0, 0), *, backend: str | None = None
) -> Grid:
    """Makes a world that `set_blocks` can edit, and that every kernel takes.

    A cell takes 2.5 bytes. Each side is rounded up to a multiple of 4, or of 32 if it is longer.

    Args:
        ids: `[x, y, z]` integers of any type. -1 makes an unloaded cell. So does any other
            id that is not in the table if it is traced, and otherwise that raises.
        table: From `block_table` or `World.table`.
        origin: The cell of `ids[0, 0, 0]`, as three integers. It may be traced.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        The grid. Under `vmap` it is a batch of worlds.

    Examples:
        >>> table = vx.block_table(["air", "stone"])
        >>> grid = vx.kernels.make_grid([[[0, 0, 1]]], table)
        >>> float(vx.kernels.cast_rays(grid, (0.5, 0.5, 0.5), (0, 0, 1)).distance)
        1.5
    """
    if not isinstance(table, BlockTable):
        kind = type(table).__name__
        raise TypeError(f"table must be a BlockTable, not {kind}; see block_table and World.table")
    given, corner = _as_ids(ids, table), as_cells(origin, "origin")
    if given.ndim != 3 or given.size == 0:
        raise ValueError(
            f"ids must be an [x, y, z] array with cells in it, not shape {given.shape}; "
            "use vmap for many worlds"
        )
    if math.prod(sections_along(given.shape)) > _MOST_SECTIONS:
        raise ValueError(f"ids of shape {given.shape} have over {_MOST_SECTIONS:,} sections")
    _check_origin(corner, given.shape)
    return _make_grid(given, table, corner, backend)


def set_blocks(grid: Grid, cells: Numbers, ids: Numbers, *, backend: str | None = None) -> Grid:
    """Returns a grid in which some cells hold other blocks.

    Within `jit` or `scan` it changes the grid in place if the former one is not used again, and
    then costs only the cells that it touches.

    Args:
        grid: From `make_grid`.
        cells: `[..., 3]` integers. Those outside the grid are skipped. Of two equal cells the later
            holds.
        ids: `[...]`, or one for all. -1 is skipped. So is any other id that is not in the table
            if it is traced, and otherwise that raises.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        The new grid.

    Examples:
        >>> grid = vx.kernels.make_grid(np.zeros((4, 4, 4), int), floor.table)
        >>> grid = vx.kernels.set_blocks(grid, [(1, 2, 3), (9, 9, 9)], 1)
        >>> vx.kernels.blocks_at(grid, [(1, 2, 3), (9, 9, 9)]).tolist()
        [1, 0]
    """
    check_grid(grid)
    if grid.map.form.shape is None:
        raise ValueError(
            "a World's own grid has no room for edits; edit the World, or make a grid with "
            "make_grid(world.block_ids(low, high), world.table, origin=low)"
        )
    places, new = as_cells(cells, "cells"), _as_ids(ids, grid.table)
    batch = places.shape[:-1]
    if new.ndim > len(batch) or any(
        own not in (1, size) for own, size in zip(new.shape[::-1], batch[::-1], strict=False)
    ):
        raise ValueError(f"ids of shape {new.shape} do not fit cells of shape {places.shape}")
    if 0 in batch:
        return grid
    stored, bricks = _set_blocks(grid, places, new, backend)
    return grid._replace(blocks=grid.blocks._replace(cells=stored), bricks=bricks)


def blocks_at(grid: Grid, cells: Numbers) -> Int32[Array, "*batch"]:
    """Reads the ids of single cells.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        cells: `[..., 3]` integers.

    Returns:
        `[...]` ids; 0, which is air, where nothing is loaded.
    """
    check_grid(grid)
    return _blocks_at(grid, as_cells(cells, "cells"))


def sections_along(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-size // SIDE) for size in shape)


def _as_ids(given: Numbers, table: BlockTable) -> Int32[AnyArray, "*batch"]:
    ids = as_array(given)
    if ids.dtype != bool and not jnp.issubdtype(ids.dtype, jnp.integer):
        raise TypeError(f"ids must be integers, not {ids.dtype}")
    if not any(isinstance(array, jax.core.Tracer) for array in (ids, table.stored_ids)):
        known, states = np.asarray(ids), np.count_nonzero(np.asarray(table.stored_ids) != UNLOADED)
        if (outside := known[(known < NO_BLOCK) | (known >= states)]).size:
            raise ValueError(f"id {outside[0]} is outside the table of {states} blocks")
    return as_int32(ids)


def _check_origin(corner: AnyArray, shape: tuple[int, ...]) -> None:
    if corner.shape != (3,):
        raise ValueError(f"origin must be one cell, not shape {corner.shape}")
    if not isinstance(corner, jax.core.Tracer):
        low = np.asarray(corner, np.int64)
        if np.abs([low, low + shape]).max() > COORDINATE_LIMIT:
            raise ValueError(f"the grid would reach more than {COORDINATE_LIMIT:,} blocks from 0")


def _stored(ids: Int32[Array, "*batch"], stored_ids: AnyArray) -> UInt16[Array, "*batch"]:
    return (
        jnp.asarray(stored_ids)
        .at[ids]
        .get(mode="fill", fill_value=UNLOADED, wrap_negative_indices=False)
    )


def _insides(shape: tuple[int, ...]) -> np.ndarray:
    """Returns the part of each section that lies within a grid of this shape."""
    keys = np.indices(sections_along(shape)).reshape(3, -1).T
    highs = np.minimum(shape - keys * SIDE, SIDE)
    return np.stack([np.zeros_like(highs), highs], axis=1, dtype=np.int32)


@functools.partial(jax.jit, static_argnames="backend")
def _make_grid(ids: Array, table: BlockTable, corner: Array, backend: str | None) -> Grid:
    x, y, z = counts = sections_along(ids.shape)
    sides = [min(size + -size % BRICK, SIDE) for size in ids.shape]
    margins = [(0, -size % side) for size, side in zip(ids.shape, sides, strict=True)]
    whole = jnp.pad(_stored(ids, table.stored_ids), margins, constant_values=UNLOADED)
    cells = whole.reshape(x, sides[0], y, sides[1], z, sides[2]).transpose(0, 2, 4, 1, 3, 5)
    blocks = Sections(jnp.arange(x * y * z, dtype=jnp.int32), cells.reshape(-1, *sides))
    insides = jnp.asarray(_insides(ids.shape))
    pages = BUILD_PAGES(
        backend, sections=blocks, insides=insides, candidates=table.candidates
    ).pages
    own_pages = jnp.arange(x * y * z * LAYERS, dtype=jnp.int32).reshape(-1, LAYERS, 1)
    section_map = SectionMap(
        frame=jnp.stack([corner, jnp.int32(counts)]),
        bounds=jnp.stack([corner, corner + jnp.int32(ids.shape)]),
        tree=jnp.zeros((0, CHILDREN), jnp.int32),
        tree_keys=jnp.zeros((0, 3), jnp.int32),
        form=MapForm(shape=ids.shape),
    )
    directory = own_pages.repeat(OCTANTS, axis=2)
    return Grid(
        map=section_map,
        blocks=blocks,
        directory=directory,
        bricks=pages.reshape(-1, *pages.shape[2:]),
        table=table,
    )


@functools.partial(jax.jit, static_argnames="backend")
def _set_blocks(grid: Grid, cells: Array, ids: Array, backend: str | None) -> tuple[Array, Array]:
    """Returns the grid's new cells and bricks."""
    new = _stored(jnp.broadcast_to(ids, cells.shape[:-1]).ravel(), grid.table.stored_ids)
    cell = grid.map.from_corner(cells.reshape(-1, 3))
    sections = jnp.where(grid.map.contains(cell) & (new != UNLOADED), grid.map.entry_of(cell), -1)
    return _SET_BLOCKS(
        backend,
        cells=grid.blocks.cells,
        sides=grid.blocks.sides,
        bricks=grid.bricks,
        candidates=grid.table.candidates,
        insides=jnp.asarray(_insides(grid.map.form.shape or ())),
        sections=sections,
        places=jnp.stack(cell, axis=1),
        ids=new,
    )


def _portable_edit(
    cells: Array,
    sides: tuple[int, ...],
    bricks: Array,
    candidates: Array,
    insides: Array,
    sections: Int32[Array, " edit"],
    places: Int32[Array, "edit 3"],
    ids: UInt16[Array, " edit"],
) -> tuple[Array, Array]:
    nowhere = len(cells)  # as an index, this is dropped
    sections = jnp.where(sections < 0, nowhere, sections)
    indices = index_in_section([*places.T], sides)
    # A scatter writes in any order, so only the last edit of each cell may take part.
    sections, indices, ids = jax.lax.sort((sections, indices, ids), num_keys=2, is_stable=True)
    holds = _is_last_of_run(sections) | _is_last_of_run(indices)
    place = jnp.where(holds, sections, nowhere), *jnp.unravel_index(indices, sides)
    cells = cells.at[place].set(ids, mode="drop")

    touched = jnp.unique(sections, size=min(len(ids), len(cells)), fill_value=nowhere)
    pages = portable_pages(Sections(touched, cells), insides[touched], candidates).pages
    by_section = bricks.reshape(-1, *pages.shape[1:]).at[touched].set(pages, mode="drop")
    return cells, by_section.reshape(bricks.shape)


_SET_BLOCKS = Kernel("set_blocks", _portable_edit, lambda cells, bricks: (cells, bricks))


def _is_last_of_run(values: Int32[Array, " edit"]) -> Bool[Array, " edit"]:
    return jnp.append(values[1:] != values[:-1], True)


@jax.jit
def _blocks_at(grid: Grid, cells: Array) -> Array:
    ids = id_at(grid, cells)
    return jnp.where(ids == UNLOADED, 0, ids)
