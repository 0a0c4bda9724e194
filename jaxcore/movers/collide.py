"""Whether players and points are clear of the blocks."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.batching import as_cells, as_vectors, leading_axes, over_rows, spread
from jaxcore.movers.overlap import Body, Overlap, first_overlap
from jaxcore.rays.grid import Grid
from jaxcore.sections import UNLOADED, split_point
from jaxcore.shapes import Trait

PLAYER_SIZE = (0.5, 0.6, 0.5)
"""A LegacyShell player's width, height and depth."""

# Touching counts, so the soles are raised by more than the rounding of a height below 512.
_SOLE_LIFT = 2.0**-16


class Collisions(NamedTuple):
    """What each body overlaps. Of several blocks, it is one in the lowest layer.

    Attributes:
        hit: Whether it collides.
        cell: The block's cell. Zero without one, as at the world's sides and in unloaded space.
        block: The block's id. Zero without one.
    """

    hit: Any
    cell: Any
    block: Any


class Collider(NamedTuple):
    """One player's body in a world, which can be tried at any place."""

    grid: Grid
    size: Float[Array, "3"]
    origin_cell: Int32[Array, "3"]
    backend: str | None

    def at(self, feet: Float[Array, "3"], wanted: Any = True, gap: Any = 0.0) -> Overlap:
        """Tests the body if that is `wanted`, stretched by a signed `gap` along each axis."""
        base, within, is_valid = split_point(feet, self.origin_cell)
        is_valid &= jnp.all((self.size >= 0) & jnp.isfinite(gap))
        below = self.size * np.array([0.5, 0, 0.5], np.float32)
        low = (within - below).at[1].add(_SOLE_LIFT)
        high = jnp.maximum(within + (self.size - below), low)
        traits = jnp.where(wanted & is_valid, np.int32(Trait.PLAYERS | Trait.WALL), np.int32(0))
        body = Body(base, low + jnp.minimum(gap, 0), high + jnp.maximum(gap, 0), traits)
        found = first_overlap(self.grid, body, self.backend)
        return found._replace(block=jnp.where(wanted & ~is_valid, UNLOADED, found.block))

    def after(self, start: Float[Array, "3"], end: Float[Array, "3"], wanted: Any) -> Overlap:
        """Tests the body at the end of a step, and all that a long step would leap over."""
        leapt = jnp.maximum(jnp.abs(end - start) - (self.size - 2 * _SOLE_LIFT), 0)
        return self.at(end, wanted, jnp.copysign(leapt, start - end))


def collide_players(
    grid: Grid,
    feet: ArrayLike,
    scale: ArrayLike = 1.0,
    *,
    size: Any = PLAYER_SIZE,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Collisions:
    """Tests upright boxes against every cell that they overlap.

    The world's sides and unloaded space are walls, while above and below it all is free. Feet that
    rest exactly on a floor do not collide. A position that is not finite does.

    Args:
        grid: The world, from `World.grid`.
        feet: `[..., 3]`, the middle of each box's bottom. The leading axes of all per-player
            arguments broadcast.
        scale: `[...]`, by which the size is multiplied.
        size: `[..., 3]`, the width, height and depth at scale 1.
        origin_cell: `[..., 3]` integers to which the positions are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.
    """
    vectors = as_vectors(feet, "feet"), scaled_size(size, scale), as_cells(origin_cell)
    return _collide_players(grid, vectors, backend)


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
    `ignore_soft`, which may be `[...]`, frees soft and verysoft blocks too. See `collide_players`.
    """
    vectors = as_vectors(points, "points"), as_cells(origin_cell)
    return _collide_points(grid, vectors, jnp.asarray(ignore_soft, bool), backend)


def scaled_size(size: Any, scale: ArrayLike) -> Float[Array, "*batch 3"]:
    sizes, scales = as_vectors(size, "size"), jnp.asarray(scale, jnp.float32)
    batch = leading_axes(sizes, scales)
    return spread(sizes, (*batch, 3)) * spread(scales, batch)[..., None]


@functools.partial(jax.jit, static_argnames="backend")
def _collide_players(grid: Grid, vectors: tuple[Array, ...], backend: str | None) -> Collisions:
    def collide(feet: Array, size: Array, origin_cell: Array) -> Collisions:
        return _as_collision(Collider(grid, size, origin_cell, backend).at(feet))

    batch = leading_axes(vectors)
    return over_rows(collide, batch, *spread(vectors, (*batch, 3)))


@functools.partial(jax.jit, static_argnames="backend")
def _collide_points(
    grid: Grid, vectors: tuple[Array, ...], ignore_soft: Array, backend: str | None
) -> Collisions:
    def collide(point: Array, origin_cell: Array, ignores_soft: Bool[Array, ""]) -> Collisions:
        base, within, is_valid = split_point(point, origin_cell)
        traits = jnp.where(ignores_soft, np.int32(Trait.HARD_POINTS), np.int32(Trait.POINTS))
        body = Body(base, within, within, jnp.where(is_valid, traits, 0))
        return _as_collision(first_overlap(grid, body, backend, is_point=True))

    batch = leading_axes(vectors, ignore_soft)
    return over_rows(collide, batch, *spread(vectors, (*batch, 3)), spread(ignore_soft, batch))


def _as_collision(found: Overlap) -> Collisions:
    return Collisions(found.exists, found.cell, jnp.where(found.block == UNLOADED, 0, found.block))
