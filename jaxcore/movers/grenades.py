"""Grenades: their throw, their flight and their blast."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.aiming.look import look_direction
from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_cells,
    as_floats,
    as_vectors,
    leading_axes,
    namespace_of,
    narrowed,
    over_rows,
    spread,
)
from jaxcore.grid.types import Grid, check_grid
from jaxcore.movers.ticks import check_physics, check_ticks, run_ticks
from jaxcore.rays.cast import Stops, as_segments, as_stops, clear_lines
from jaxcore.rays.march import march
from jaxcore.rays.types import Hits, MarchOptions, Rays
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.shapes import along_normals

_UP = np.array([0, 1, 0], np.float32)
# A step looks a little further than it goes, so that rounding never leaves it inside a block.
_LOOKAHEAD = np.array([1 + 2.0**-14], np.float32)
_BLAST_REACH, _CHEST_HEIGHT = 2.0, 0.5
_WEAKEST_THROW, _THROW_PER_POWER, _THROW_LIFT = 0.08, 0.13, 0.1


class GrenadePhysics(NamedTuple):
    """LegacyShell's constants, in blocks and ticks of 1/60 s. They may be traced."""

    gravity: float = 0.003
    restitution: float = 0.6
    drag: float = 0.98
    """The share of horizontal velocity that a tick leaves."""
    bounce_drag: float = 0.98
    """The same, once more for a bounce."""
    radius: float = 0.07
    """How far below its position a grenade meets blocks."""


@readable()
@by_rows
class Grenades(NamedTuple):
    """Each grenade after a tick.

    Attributes:
        hit: Whether it bounced. It has then not moved.
        normal: Of the surface. Zero without a hit, and inside a block, where it stays.
        position: `[..., 3]`.
        velocity: `[..., 3]`, in blocks per tick.
        point: Where it met the surface. Without a hit, where its step began.
        cell: The cell that it bounced off. Zero without a hit.
    """

    hit: Bool[AnyArray, "*batch"]
    normal: Float[AnyArray, "*batch 3"]
    position: Float[AnyArray, "*batch 3"]
    velocity: Float[AnyArray, "*batch 3"]
    point: Float[AnyArray, "*batch 3"]
    cell: Int32[AnyArray, "*batch 3"]


@readable()
@by_rows
class Blasts(NamedTuple):
    """What each blast does to each player.

    Attributes:
        damaged: Whether the player is in range and not sheltered.
        sheltered: Whether a block or unloaded space lies between them, at any distance.
        distance: From the blast to the player's chest.
    """

    damaged: Bool[AnyArray, "*batch"]
    sheltered: Bool[AnyArray, "*batch"]
    distance: Float[AnyArray, "*batch"]


def throw_velocity(yaw: Numbers, pitch: Numbers, power: Numbers = 1.0) -> AnyArray:
    """Computes the velocity of a grenade that is thrown along a look.

    Args:
        yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
        pitch: `[...]`, in radians above the horizon.
        power: `[...]`, from 0 to 1.

    Returns:
        `[..., 3]`, in blocks per tick.
    """
    xp = namespace_of(yaw, pitch, power)
    yaw, pitch, power = xp.broadcast_arrays(*(as_floats(xp, part) for part in (yaw, pitch, power)))
    aim = look_direction(yaw, pitch) + _THROW_LIFT * look_direction(yaw, pitch + np.pi / 2)
    return aim * (_WEAKEST_THROW + _THROW_PER_POWER * power)[..., None]


def step_grenades(
    grid: Grid,
    positions: ArrayLike,
    velocities: ArrayLike,
    *,
    physics: GrenadePhysics = GrenadePhysics(),
    ticks: int | None = None,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Grenades:
    """Moves grenades by one tick, or bounces them. None passes between blocks that meet.

    Grenades pass whatever rays pass, blocks that do not collide, and unloaded space.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        positions: `[..., 3]`. The leading axes of all per-grenade arguments broadcast.
        velocities: `[..., 3]`, in blocks per tick.
        physics: The constants of the flight.
        ticks: Runs so many ticks in one `scan`, and returns each along a new first axis.
        origin_cell: `[..., 3]` integers to which positions and points are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Each one's position and velocity, and where it bounced if it did.
    """
    check_grid(grid)
    check_physics(physics, GrenadePhysics)
    motion = as_vectors(positions, "positions"), as_vectors(velocities, "velocities")
    vectors = *motion, as_cells(origin_cell)
    return _step_grenades(grid, vectors, physics, check_ticks(ticks), backend)


def blast_players(
    grid: Grid,
    origins: ArrayLike,
    feet: ArrayLike,
    scale: ArrayLike = 1.0,
    *,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Blasts:
    """Finds which players a blast damages.

    Those are the ones whose chest, 0.5 above the feet, is in its `line_of_sight` and nearer than
    `2 + max(1, scale)`. The leading axes of all arguments broadcast.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        origins: `[..., 3]`, the centres of the blasts.
        feet: `[..., 3]`, the middle of each body's bottom. The leading axes of all per-body
            arguments broadcast.
        scale: `[...]`, by which a player's size is multiplied.
        stops: What gives shelter, as for `cast_rays`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the positions are relative, for precision far from
            0.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Whether each player is damaged or sheltered, and how far away it is.
    """
    grid, codes = as_stops(grid, stops, shapes)
    vectors = as_vectors(origins, "origins"), as_vectors(feet, "feet"), as_cells(origin_cell)
    return _blast_players(grid, codes, vectors, narrowed(scale), backend)


@functools.partial(jax.jit, static_argnames=("ticks", "backend"))
def _step_grenades(
    grid: Grid,
    vectors: tuple[Array, ...],
    physics: GrenadePhysics,
    ticks: int | None,
    backend: str | None,
) -> Grenades:
    batch = leading_axes(vectors)
    positions, velocities, origin_cells = spread(vectors, (*batch, 3))
    grid, stops = as_stops(grid, "colliders")
    options = MarchOptions(True, seal_diagonals=True, range_is_fraction=True, backend=backend)
    physics = jax.tree.map(jnp.float32, physics)

    def step_one(position: Array, velocity: Array, origin_cell: Array) -> Grenades:
        # The step is cast to just where the next one will start, as that is rounded.
        start, end = (place - _UP * physics.radius for place in (position, position + velocity))
        ray = Rays(start[None], origin_cell[None], (end - start)[None], jnp.asarray(_LOOKAHEAD))
        hit = Hits(*(field[0] for field in march(grid, stops, ray, options)))
        return _fly_or_bounce(position, velocity, hit, physics)

    def step(grenades: Grenades, _: None) -> Grenades:
        return over_rows(step_one, batch, grenades.position, grenades.velocity, origin_cells)

    unused = jnp.zeros(batch, bool), positions, positions, origin_cells
    first = Grenades(unused[0], unused[1], positions, velocities, *unused[2:])
    return run_ticks(step, first, None, ticks)


def _fly_or_bounce(
    position: Array, velocity: Array, hit: Hits, physics: GrenadePhysics
) -> Grenades:
    bounced = (
        velocity - (1 + physics.restitution) * along_normals(hit.normal, velocity) * hit.normal
    )
    bounced *= jnp.where(_UP, 1, physics.bounce_drag)
    following = jnp.where(hit.hit, bounced, velocity - _UP * physics.gravity)
    return Grenades(
        hit=hit.hit,
        normal=hit.normal,
        position=jnp.where(hit.hit, position, position + velocity),
        velocity=following * jnp.where(_UP, 1, physics.drag),
        point=hit.point,
        cell=hit.cell,
    )


@functools.partial(jax.jit, static_argnames="backend")
def _blast_players(
    grid: Grid, stops: Array, vectors: tuple[Array, ...], scale: Array, backend: str | None
) -> Blasts:
    batch = leading_axes(vectors, scale)
    origins, feet, origin_cells = spread(vectors, (*batch, 3))
    chests = feet.at[..., 1].add(_CHEST_HEIGHT)
    sheltered = ~clear_lines(
        grid, stops, as_segments(origins, chests, origin_cells), MarchOptions(backend=backend)
    )
    distance = jnp.linalg.norm(chests - origins, axis=-1)
    in_range = distance < _BLAST_REACH + jnp.maximum(spread(scale, batch), 1)
    return Blasts(in_range & ~sheltered, sheltered, distance)
