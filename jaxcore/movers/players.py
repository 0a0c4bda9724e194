"""Moves players, a tick at a time: walking, ramps, jumps, ladders and swimming."""

from __future__ import annotations

import functools
import math
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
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
from jaxcore.movers.minecraft import MOTION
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
    state = Players(
        position=as_vectors(players.position, "position"),
        velocity=as_vectors(players.velocity, "velocity"),
        climbing=narrowed(players.climbing, bool),
        ladder=as_cells(players.ladder, "ladder"),
        dead=narrowed(players.dead, bool),
        on_ground=narrowed(players.on_ground, bool),
        impact_speed=narrowed(players.impact_speed),
        fluid=narrowed(players.fluid, np.int32),
    )
    given = Controls(
        yaw=narrowed(controls.yaw),
        forward=narrowed(controls.forward),
        right=narrowed(controls.right),
        jump=narrowed(controls.jump, bool),
        sprint=narrowed(controls.sprint, bool),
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
    vectors, scalars = by_rank(players)
    untimed = controls if ticks is None else ()
    batch = leading_axes((vectors, bodies[:2]), (scalars, bodies[2], untimed))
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
        return jax.tree.map(lambda f: f[: math.prod(batch)].reshape(batch + f.shape[1:]), after)

    first = Players(**spread(vectors, (*batch, 3)), **spread(scalars, batch))
    if ticks is not None:  # what all players share stays single
        timed = (jax.lax.broadcast_to_rank(field, len(batch) + 1) for field in controls)
        controls = Controls(*(jnp.broadcast_to(f, (ticks, *f.shape[1:])) for f in timed))
    return run_ticks(step, first, controls, ticks)


def by_rank(players: Players) -> tuple[dict[str, AnyArray], dict[str, AnyArray]]:
    """Returns the fields that have three numbers for each player, and those that have one."""
    scalars = players._asdict()
    return {name: scalars.pop(name) for name in ("position", "velocity", "ladder")}, scalars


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
        "motion": np.array([getattr(MOTION, name) for name in RECORDS["MinecraftMotion"]], "f4"),
        "players": rows.players,
        "sines": jnp.sin(controls.yaw),
        "cosines": jnp.cos(controls.yaw),
        "forward": controls.forward,
        "right": controls.right,
        "jump": controls.jump,
        "sprint": controls.sprint,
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
