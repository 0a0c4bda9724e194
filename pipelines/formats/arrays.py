"""Makes a world's contents from a dense array of ids."""

import dataclasses
import re
from collections.abc import Sequence

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Grid, LightRules, Opacity
from jaxcore.grid.storing import CUT_SECTIONS
from jaxcore.grid.types import check_grid
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.legal import check_state
from pipelines.formats.minecraft.spelling import parse_state
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, as_cell, box_at
from pipelines.voxels.contents import MOST_STATES, Contents
from pipelines.voxels.format import ARRAY
from pipelines.voxels.palette import stored_ids
from pipelines.voxels.store import BlockStore

_MINECRAFT_STATE = re.compile(r"minecraft:.+|[a-z0-9_:]+\[[a-z_]+=.+\]")


def contents_of_array(
    ids: ArrayLike, blocks: Sequence[Block | str], origin: ArrayLike, rules: LightRules
) -> Contents:
    table, unknown = define_blocks(blocks, rules)
    low, cells = _placed_array(ids, origin)
    return Contents(_store_of(low, cells, stored_ids(table)), table, rules, ARRAY, unknown=unknown)


def _store_of(low: Cell, cells: np.ndarray, plain: NDArray[np.uint16]) -> BlockStore:
    store, is_as_kept = BlockStore(), cells.dtype == np.uint16 and plain[1:].all()
    if is_as_kept and cells.flags.c_contiguous and cells.flags.aligned and CUT_SECTIONS.is_built:
        if store.write_first(low, cells) >= len(plain):
            checked_ids(cells, plain)  # which names the place
    else:
        store.pool.reserve(box_at(low, cells.shape).section_count)
        store.write(low, checked_ids(cells, plain))
    return store


def contents_of_grid(grid: Grid, blocks: Sequence[Block | str]) -> Contents:
    check_grid(grid)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(grid)):
        raise TypeError("a World is made on the host: return the grid from jit, and make it then")
    rules, states = grid.table.light.rules, np.count_nonzero(grid.table.stored_ids != UNLOADED)
    table, unknown = define_blocks(blocks, rules)
    if len(table) < states:
        raise ValueError(f"the grid's table has {states} blocks, and only {len(table)} are given")
    slots, cells = map(np.asarray, grid.blocks)
    lows = np.asarray(grid.map.keys(len(slots))) * SIDE + np.asarray(grid.map.corner)
    store = BlockStore()
    for low, slot in zip(lows.tolist(), slots.tolist(), strict=True):
        if slot >= 0:
            store.write_sparse(tuple(low), cells[slot])
        elif slot != ~UNLOADED:
            store.fill(box_at(tuple(low), SECTION_SHAPE), ~slot)
    return Contents(store, table, rules, ARRAY, unknown=unknown)


def define_blocks(
    blocks: Sequence[Block | str], rules: LightRules
) -> tuple[list[Block], dict[int, str]]:
    """Checks a user's table. Returns it, and the names in it that have no definition, by id."""
    if isinstance(blocks, str) or not 0 < len(blocks) <= MOST_STATES:
        raise ValueError(f"blocks must be a list of 1 to {MOST_STATES:,} blocks, with air first")
    defined = [define_block(block, rules) for block in blocks]
    table = [_as_air(block) if block.is_air else block for block, _ in defined]
    if (table[0].opacity, table[0].light, table[0].fluid) != (Opacity.TRANSPARENT, (0, 0, 0), None):
        raise ValueError(f"id 0 is empty space, so blocks[0] must be air, not {table[0]}")
    table[0] = _as_air(table[0])
    unknown = {place: name for place, (_, name) in enumerate(defined) if name is not None}
    return table, unknown


def checked_array(
    ids: ArrayLike, origin: ArrayLike, plain: NDArray[np.uint16]
) -> tuple[Cell, np.ndarray]:
    low, cells = _placed_array(ids, origin)
    return low, checked_ids(cells, plain)


def _placed_array(ids: ArrayLike, origin: ArrayLike) -> tuple[Cell, np.ndarray]:
    low, cells = as_cell(origin, "origin"), np.asarray(ids)
    if cells.ndim != 3 or cells.size == 0:
        raise ValueError(
            f"ids must be an [x, y, z] array with cells in it, not shape {cells.shape}"
        )
    as_cell(box_at(low, cells.shape).high, "the array's far corner")
    return low, cells


def define_block(block: Block | str, rules: LightRules) -> tuple[Block, str | None]:
    if isinstance(block, Block):
        return block, None
    if not isinstance(block, str):
        raise TypeError(f"blocks must hold Block objects or names, not {block!r}")
    if rules.reads_block_states:
        check_state(state := parse_state(block))
        return states.define(state)
    if _MINECRAFT_STATE.fullmatch(block) and not Block(block).is_air:
        raise ValueError(
            f"{block} is a state of Minecraft's, and would be a plain cube under these rules; pass "
            f'rules="minecraft", or Block({block!r}) for the cube'
        )
    return Block(block), None


def _as_air(block: Block) -> Block:
    return dataclasses.replace(
        block, opacity=Opacity.TRANSPARENT, light=(0, 0, 0), occlusion=(), empty=True
    )


def checked_ids(ids: ArrayLike, plain: NDArray[np.uint16]) -> np.ndarray:
    cells, states = np.asarray(ids), len(plain)
    if cells.dtype.kind not in "biu":
        advice = "; world.id_of gives a block's or a name's" if cells.dtype.kind in "UO" else ""
        raise TypeError(f"ids must be integers, not {cells.dtype}{advice}")
    if cells.dtype.kind == "b":
        cells = cells.view(np.uint8)
    if cells.ndim == 0 and 0 <= (block_id := cells.item()) < states:
        return np.asarray(plain[block_id])
    if cells.max(initial=0) >= states or (cells.dtype.kind == "i" and cells.min(initial=0) < 0):
        place = np.unravel_index(np.argmax((cells < 0) | (cells >= states)), cells.shape)
        at = f" at {list(map(int, place))}" if place else ""
        raise ValueError(f"id {cells[place]}{at} is outside the table of {states} blocks")
    return cells if plain[1:].all() else plain[cells]


def spellings_of(name: str, rules: LightRules) -> list[str]:
    """Returns the names under which a table may hold a block: as given, and as it is today."""
    if not rules.reads_block_states:
        return [name]
    state = parse_state(name)
    return [state.short, modernised(state).short]
