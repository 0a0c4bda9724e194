"""A world, and its table of blocks, as the kernels see them."""

from __future__ import annotations

import functools
import hashlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32, UInt8, UInt16

from jaxcore.arrays import AnyArray
from jaxcore.grid.section_map import SectionMap
from jaxcore.light.types import LightRules, LightTable
from jaxcore.reprs import readable
from jaxcore.sections import UNLOADED, Sections
from jaxcore.shapes import ShapeTable


@readable()
class BlockTable(NamedTuple):
    """What each block id does to rays, movers, light and cameras. `block_table` makes one.

    Jitted functions can take it as an argument or close over it. Its fields are not part of the
    public interface.
    """

    stored_ids: UInt16[AnyArray, " state"]  # 0 for every kind of air, and `UNLOADED` for padding
    stops: UInt8[AnyArray, " state"]  # its `Stop` by default
    candidates: UInt8[AnyArray, " state"]  # a bit for each layer in which it is one
    seen_stops: UInt8[AnyArray, " state"]  # its `Stop` for cameras
    looks: Int32[AnyArray, " state"]  # as `jaxcore.shading` sets out
    shapes: ShapeTable
    light: LightTable


@jax.tree_util.register_static
class SharedTable(BlockTable):
    """A table that JAX takes for a constant, so that a batch of grids holds it only once.

    A function is compiled for each table that it is given. Tables with equal rows count as one.
    """

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SharedTable) and self._digest == other._digest

    def __ne__(self, other: object) -> bool:
        return not self == other

    def _replace(self, **fields: object) -> BlockTable:  # type: ignore[override]
        return BlockTable(*self)._replace(**fields)  # type: ignore[arg-type]

    @functools.cached_property
    def _digest(self) -> tuple[LightRules, bytes]:
        digest = hashlib.sha256()
        for column in map(np.asarray, jax.tree.leaves(tuple(self))):
            digest.update(repr(column.shape).encode() + column.tobytes())
        return self.light.rules, digest.digest()


@readable()
class Grid(NamedTuple):
    """An immutable world on the device, from `World.grid` or `make_grid`.

    Pass it to jitted functions as an argument. Its fields are not part of the public interface.
    """

    map: SectionMap
    blocks: Sections  # a section per entry
    directory: Int32[
        AnyArray, "entry 2 8"
    ]  # per layer and octant, a page, or ~reach if it is clear
    bricks: UInt8[AnyArray, "page brick 16"]
    table: BlockTable

    @property
    def bounds(self) -> Int32[AnyArray, "2 3"]:
        """The world's lowest cell, and the corner opposite, which is just outside it."""
        return self.map.bounds

    @property
    def shapes(self) -> ShapeTable:
        """The shapes of its table."""
        return self.table.shapes


def check_grid(grid: object) -> None:
    """Raises an error that says where to get a grid, unless this is a single one."""
    if isinstance(grid, Grid):
        if grid.bounds.ndim > 2:
            raise ValueError(
                "this is a batch of grids; map over it with vmap, or take one with "
                "jax.tree.map(lambda field: field[n], grids)"
            )
        return
    advice = "give world.grid" if hasattr(type(grid), "grid") else "see make_grid and World.grid"
    raise TypeError(f"a kernel takes a Grid, not {type(grid).__name__}; {advice}")


def with_colliders(grid: Grid) -> Grid:
    """Returns the same world, in which rays meet the blocks' colliders in place of outlines."""
    return grid._replace(table=grid.table._replace(shapes=grid.shapes.as_colliders()))


def id_at(grid: Grid, cells: Int32[AnyArray, "*cell 3"]) -> Int32[Array, "*cell"]:
    """Returns what any cells hold, which may be `UNLOADED`."""
    return grid.map.read(grid.blocks, grid.map.from_corner(jnp.asarray(cells)), outside=UNLOADED)


def of_state(table: AnyArray, block: Int32[AnyArray, "*cell"]) -> Array:
    """Returns a block's row of a table; zero if it has none, or is `UNLOADED`."""
    row = jnp.asarray(table).at[block].get(mode="fill", fill_value=0)
    return jnp.where(block == UNLOADED, jnp.zeros_like(row), row)
