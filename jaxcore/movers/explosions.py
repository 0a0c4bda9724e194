"""What an explosion does to the entities around it, by the Hytale server's rules."""

from __future__ import annotations

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxcore.batching import as_cells, as_vectors, leading_axes, narrowed, spread
from jaxcore.grid.types import Grid, check_grid
from jaxcore.rays.cast import line_of_sight
from jaxcore.solids import Box

# Where rays look for a hitbox, as shares of its size: its middle, and near its corners and sides.
_AIMS = np.array(list(itertools.product((0.5, 0.02, 0.98), repeat=3)), np.float32)


def explosion_damage(
    grid: Grid | None,
    centres: ArrayLike,
    positions: ArrayLike,
    hitboxes: Box,
    damage: ArrayLike = 50.0,
    radius: ArrayLike = 5.0,
    falloff: ArrayLike = 1.0,
    *,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Float[Array, "*batch"]:
    """Finds the damage that each explosion deals to an entity.

    At the distance d it is `damage * (1 - d / radius) ** falloff`. Colliders shield an entity if
    they hide all of 27 points that are spread over its hitbox.

    Args:
        grid: The world, from `World.grid` or `make_grid`, or None for no blocks.
        centres: `[..., 3]`. The leading axes of all per-pair arguments broadcast.
        positions: `[..., 3]`, of the entities, to which the distance is measured.
        hitboxes: Relative to the positions, as `[..., 3]` corners.
        damage: `[...]`, at the centre.
        radius: `[...]`, from which on there is none.
        falloff: `[...]`, the exponent.
        origin_cell: `[..., 3]` integers to which the centres and positions are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        `[...]` amounts.

    Examples:
        >>> body = vx.Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3))
        >>> float(vx.kernels.explosion_damage(floor.grid, (1, 1, 1), (1, 1, 3), body, 20, 4))
        10.0
    """
    if grid is not None:
        check_grid(grid)
    places = as_vectors(centres, "centres"), as_vectors(positions, "positions")
    vectors = *places, *(as_vectors(c, "hitboxes") for c in hitboxes), as_cells(origin_cell)
    return _explosion_damage(
        grid, vectors, tuple(map(narrowed, (damage, radius, falloff))), backend
    )


@functools.partial(jax.jit, static_argnames="backend")
def _explosion_damage(
    grid: Grid | None, vectors: tuple[Array, ...], scalars: tuple[Array, ...], backend: str | None
) -> Array:
    batch = leading_axes(vectors, scalars)
    centres, positions, low, high, cells = spread(vectors, (*batch, 3))
    damage, radius, falloff = spread(scalars, batch)
    distance = jnp.linalg.norm(positions - centres, axis=-1)
    is_hurt = distance < radius
    if grid is not None:
        shares = jnp.expand_dims(_AIMS, range(1, 1 + len(batch)))
        aims = (positions + low)[None] + shares * (high - low)[None]
        ends = jnp.where(is_hurt[None, ..., None], aims, centres[None])
        is_seen = line_of_sight(
            grid,
            centres,
            ends,
            stops="colliders",
            origin_cell=cells,
            through_unloaded=True,
            backend=backend,
        )
        is_hurt &= is_seen.any(axis=0)
    return jnp.where(is_hurt, damage * jnp.where(is_hurt, 1 - distance / radius, 1) ** falloff, 0)
