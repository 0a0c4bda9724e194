"""Whether players and points are clear of the blocks."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_cells, as_vectors, narrowed, over_vectors
from jaxcore.grid.types import Grid, check_grid
from jaxcore.movers.overlap import Body, Overlap, first_overlap
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import UNLOADED
from jaxcore.shapes import Trait

PLAYER_SIZE = (0.5, 0.6, 0.5)
"""A LegacyShell player's width, height and depth."""

MINECRAFT_PLAYER_SIZE = (0.6, 1.8, 0.6)
"""A Minecraft player's width, height and depth. Its eyes are 1.62 above its feet."""


@readable()
@by_rows
class Collisions(NamedTuple):
    """What each body overlaps. Of several blocks, it is one in the lowest layer.

    Attributes:
        hit: Whether it collides.
        cell: The block's cell. Zero without one, as at the world's sides and in unloaded space.
        block: The block's id. Zero without one.
    """

    hit: Bool[AnyArray, "*batch"]
    cell: Int32[AnyArray, "*batch 3"]
    block: Int32[AnyArray, "*batch"]


class Collider(NamedTuple):
    """One player's body in a world, which can be tried at any place."""

    grid: Grid
    size: Float[Array, "3"]
    origin_cell: Int32[Array, "3"]
    backend: str | None

    def after(
        self, start: Float[AnyArray, "3"], end: Float[AnyArray, "3"], wanted: AnyArray | bool
    ) -> Overlap:
        """Tests the body at the end of a step, if that is `wanted`."""
        traits = jnp.where(wanted, np.int32(Trait.PLAYERS | Trait.WALL), np.int32(0))
        body = Body(
            origin_cell=self.origin_cell, start=start, end=end, size=self.size, stopped_by=traits
        )
        return first_overlap(self.grid, body, self.backend)


def collide_players(
    grid: Grid,
    feet: ArrayLike,
    scale: ArrayLike = 1.0,
    *,
    size: Numbers | None = None,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Collisions:
    """Tests upright boxes against every cell that they overlap.

    The world's sides and unloaded space are walls, while above and below it all is free. Feet that
    rest exactly on a floor do not collide. A position that is not finite does.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        feet: `[..., 3]`, the middle of each box's bottom. The leading axes of all per-player
            arguments broadcast.
        scale: `[...]`, by which the size is multiplied.
        size: `[..., 3]`, the width, height and depth at scale 1. The default is a Minecraft
            player's under that game's rules, and otherwise `PLAYER_SIZE`.
        origin_cell: `[..., 3]` integers to which the positions are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Whether each one collides, and with which cell and block.
    """
    check_grid(grid)
    vectors = as_vectors(feet, "feet"), size_in(grid, size), as_cells(origin_cell)
    return _collide_players(grid, vectors, narrowed(scale), backend)


def is_minecrafts(grid: Grid) -> bool:
    return grid.table.light.rules.reads_block_states


def size_in(grid: Grid, given: Numbers | None) -> AnyArray:
    """Returns the size that was given, or else that of a player of the grid's game."""
    usual = MINECRAFT_PLAYER_SIZE if is_minecrafts(grid) else PLAYER_SIZE
    return as_vectors(usual if given is None else given, "size")


def collide_points(
    grid: Grid,
    points: ArrayLike,
    ignore_soft: ArrayLike = False,
    *,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Collisions:
    """Tests each point, as a cube of side 0.01, against the block in the cell that holds it.

    Ladders and all that is not loaded are free, and so is a point that is not finite.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        points: `[..., 3]`.
        ignore_soft: `[...]`, whether soft and verysoft blocks are free too.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Whether each one collides, and with which cell and block.
    """
    check_grid(grid)
    vectors = as_vectors(points, "points"), as_cells(origin_cell)
    return _collide_points(grid, vectors, narrowed(ignore_soft, bool), backend)


@functools.partial(jax.jit, static_argnames="backend")
def _collide_players(
    grid: Grid, vectors: tuple[Array, ...], scale: Array, backend: str | None
) -> Collisions:
    def collide(feet: Array, size: Array, origin_cell: Array, scale: Array) -> Collisions:
        body = Collider(grid, size * scale, origin_cell, backend)
        return _as_collision(body.after(feet, feet, wanted=True))

    return over_vectors(collide, vectors, scale)


@functools.partial(jax.jit, static_argnames="backend")
def _collide_points(
    grid: Grid, vectors: tuple[Array, ...], ignore_soft: Array, backend: str | None
) -> Collisions:
    def collide(point: Array, origin_cell: Array, ignores_soft: Bool[Array, ""]) -> Collisions:
        traits = jnp.where(ignores_soft, np.int32(Trait.HARD_POINTS), np.int32(Trait.POINTS))
        body = Body(
            origin_cell=origin_cell,
            start=point,
            end=point,
            size=jnp.zeros_like(point),
            stopped_by=traits,
        )
        return _as_collision(first_overlap(grid, body, backend, is_point=True))

    return over_vectors(collide, vectors, ignore_soft)


def _as_collision(found: Overlap) -> Collisions:
    return Collisions(found.exists, found.cell, jnp.where(found.block == UNLOADED, 0, found.block))
