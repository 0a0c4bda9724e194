"""A player's movement, a tick at a time: walking, ramps, jumps and ladders."""

from __future__ import annotations

import functools
import math
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxcore.arrays import Numbers
from jaxcore.batching import (
    as_cells,
    as_vectors,
    flatten,
    leading_axes,
    merging_batches,
    narrowed,
    spread,
    with_all_rows,
)
from jaxcore.grid.types import Grid, check_grid
from jaxcore.kernel import Kernel
from jaxcore.movers.collide import Collider, is_minecrafts, size_in
from jaxcore.movers.player_tick import PlayerTick
from jaxcore.movers.player_types import MINECRAFT_PHYSICS, Controls, PlayerPhysics, Players
from jaxcore.movers.ticks import check_physics, check_ticks, run_ticks
from jaxcore.native.declarations import RECORDS


def step_players(
    grid: Grid,
    players: Players,
    controls: Controls = Controls(),
    scale: ArrayLike = 1.0,
    *,
    size: Numbers | None = None,
    physics: PlayerPhysics | None = None,
    ticks: int | None = None,
    origin_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> Players:
    """Moves players by one tick. However fast one is, it passes through no block.

    Args:
        grid: The world, from `World.grid` or `make_grid`.
        players: Their state. The leading axes of all per-player arguments broadcast.
        controls: Their input.
        scale: `[...]`, by which the size is multiplied.
        size: `[..., 3]`, the width, height and depth at scale 1. The default is as for
            `collide_players`.
        physics: The constants of the movement. The default is `MINECRAFT_PHYSICS` under that
            game's rules, and otherwise LegacyShell's.
        ticks: Runs so many ticks in one `scan`, and returns the state after each along a new first
            axis. The controls then broadcast to `[ticks, ...]`.
        origin_cell: `[..., 3]` integers to which the positions are relative.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Their next state.
    """
    check_grid(grid)
    physics = _physics_in(grid, physics)
    check_physics(physics, PlayerPhysics)
    position, velocity, climbing, ladder, dead = players
    state = Players(
        as_vectors(position, "position"),
        as_vectors(velocity, "velocity"),
        narrowed(climbing, bool),
        as_cells(ladder, "ladder"),
        narrowed(dead, bool),
    )
    given = Controls(
        yaw=narrowed(controls.yaw),
        forward=narrowed(controls.forward),
        right=narrowed(controls.right),
        jump=narrowed(controls.jump, bool),
    )
    bodies = size_in(grid, size), as_cells(origin_cell), narrowed(scale)
    return _step_players(grid, state, given, bodies, physics, check_ticks(ticks), backend)


def _physics_in(grid: Grid, given: PlayerPhysics | None) -> PlayerPhysics:
    """Returns the constants that were given, or else those of the grid's game."""
    usual = MINECRAFT_PHYSICS if is_minecrafts(grid) else PlayerPhysics()
    return usual if given is None else given


@functools.partial(jax.jit, static_argnames=("ticks", "backend"))
def _step_players(
    grid: Grid,
    players: Players,
    controls: Controls,
    bodies: tuple[Array, Array, Array],
    physics: PlayerPhysics,
    ticks: int | None,
    backend: str | None,
) -> Players:
    vectors = players.position, players.velocity, players.ladder, *bodies[:2]
    scalars = players.climbing, players.dead, bodies[2]
    batch = leading_axes(vectors, (scalars, () if ticks is not None else controls))
    spread_controls(jnp, controls, ticks, batch)  # it says so if they do not fit

    def rows_of(field: Array, row_axes: int = 0) -> Array:
        return flatten(jax.lax.broadcast_to_rank(field, len(batch) + row_axes), batch)

    size, origin_cell, scale = bodies
    sizes = jnp.multiply(*jnp.broadcast_arrays(size, scale[..., None]))
    world = grid, jax.tree.map(jnp.float32, physics)

    def step(players: Players, given: Controls) -> Players:
        state = jax.tree.map(lambda field: flatten(field, batch), players)
        rows = _Rows(
            state, jax.tree.map(rows_of, given), rows_of(sizes, 1), rows_of(origin_cell, 1)
        )
        after = _tick(backend, world, rows)
        return Players(*(f[: math.prod(batch)].reshape(batch + f.shape[1:]) for f in after))

    position, velocity, ladder = spread(
        (players.position, players.velocity, players.ladder), (*batch, 3)
    )
    climbing, dead = spread((players.climbing, players.dead), batch)
    if ticks is not None:  # what all players share stays single
        timed = (jax.lax.broadcast_to_rank(field, len(batch) + 1) for field in controls)
        controls = Controls(*(jnp.broadcast_to(f, (ticks, *f.shape[1:])) for f in timed))
    return run_ticks(step, Players(position, velocity, climbing, ladder, dead), controls, ticks)


class _Rows(NamedTuple):
    """A flat batch of players. A field with a single row serves all of them."""

    players: Players
    controls: Controls
    sizes: Float[Array, "#player 3"]
    origin_cells: Int32[Array, "#player 3"]


_World = tuple[Grid, PlayerPhysics]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _tick(backend: str | None, world: _World, rows: _Rows) -> Players:
    def kernel(world: _World, rows: _Rows) -> Players:
        return _STEP_PLAYERS(backend, world=world, rows=rows)

    return merging_batches(kernel)(world, rows)


@_tick.defjvp
def _tick_with_tangents(
    backend: str | None, primals: tuple[_World, _Rows], tangents: tuple[_World, _Rows]
) -> tuple[Players, Players]:
    return jax.jvp(functools.partial(_tick_in_jax, backend), primals, tangents)


def _tick_in_jax(backend: str | None, world: _World, rows: _Rows) -> Players:
    """Runs a tick in JAX. Only its tests of boxes against blocks are the back end's."""
    grid, physics = world

    def tick(row: _Rows) -> Players:
        body = Collider(grid, row.sizes, row.origin_cells, backend)
        return PlayerTick(body, row.controls, physics).run(row.players)

    return jax.vmap(tick)(with_all_rows(rows))


def _declared_tick(world: _World, rows: _Rows) -> dict[str, object]:
    (grid, physics), controls = world, rows.controls
    constants = physics._asdict() | {"ladder_alignment": jnp.cos(physics.ladder_angle)}
    return {
        "grid": grid,
        "ladders": grid.shapes.ladders,
        "physics": jnp.stack([constants[name] for name in RECORDS["PlayerPhysics"]]),
        "players": rows.players,
        "sines": jnp.sin(controls.yaw),
        "cosines": jnp.cos(controls.yaw),
        "forward": controls.forward,
        "right": controls.right,
        "jump": controls.jump,
        "sizes": rows.sizes,
        "origin_cells": rows.origin_cells,
    }


_STEP_PLAYERS = Kernel(
    "step_players", functools.partial(_tick_in_jax, "portable"), Players, prepare=_declared_tick
)


def spread_controls(
    xp: ModuleType, controls: Controls, ticks: int | None, batch: tuple[int, ...]
) -> Controls:
    shape = batch if ticks is None else (ticks, *batch)
    try:
        return Controls(*(xp.broadcast_to(field, shape) for field in controls))
    except ValueError:
        given = ", ".join(str(np.shape(field)) for field in controls)
        raise ValueError(f"controls of the shapes {given} do not broadcast to {shape}") from None
