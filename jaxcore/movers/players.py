"""A player's movement, a tick at a time: walking, ramps, jumps and ladders."""

from __future__ import annotations

import functools
import math
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_cells,
    as_floats,
    as_vectors,
    count_rows,
    flatten,
    leading_axes,
    merging_batches,
    namespace_of,
    narrowed,
    select,
    spread,
)
from jaxcore.grid.types import Grid, check_grid, id_at, of_state
from jaxcore.kernel import Kernel
from jaxcore.movers.collide import Collider, is_minecrafts, size_in
from jaxcore.movers.overlap import Overlap, whole_below
from jaxcore.movers.ticks import check_physics, check_ticks, run_ticks
from jaxcore.native.declarations import RECORDS
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import split_point

_X, _UP, _Z = np.eye(3, dtype=np.float32)
_GRAIN = 1 / 64  # of the heights that a player settles at
_RUNG_TOLERANCE = 1e-4  # feet this little below a cell are in it


class PlayerPhysics(NamedTuple):
    """LegacyShell's constants, in blocks and ticks of 1/60 s. They may be traced."""

    acceleration: float = 0.007
    drag: float = 0.8
    """The share of horizontal velocity that a tick leaves."""
    gravity: float = 0.003
    terminal_speed: float = 0.2
    jump_speed: float = 0.06
    jump_reach: float = 0.2
    """How far above a block a player can still jump off it."""
    ramp_lift: float = 0.01
    """A step that collides is tried again this much, and its own length, higher."""
    ramp_drag: float = 0.92
    impact_drag: float = 0.5
    """The share of velocity that is left on the axis of a step that was undone."""
    climb_acceleration: float = 0.014
    climb_drag: float = 0.5
    climb_jump_speed: float = 0.03
    ladder_angle: float = 0.75
    """How far, in radians, a player may look past a ladder, or past straight away from it."""
    ladder_reach: float = 0.2
    """How far a player may be from a ladder's middle, sideways."""
    deadly_depth: float = 3.0
    """How far below the world's bottom a player dies."""
    step_height: float = 0.0
    """How high a ledge a standing player walks up. Above 0 this takes the place of `ramp_lift`, and
    a player who lands comes to rest at once, to a 64th of a block."""

    def __repr__(self) -> str:
        """Leaves out the defaults."""
        fields = (f"{name}={value!r}" for name, value in self._asdict().items())
        usual = {f"{name}={value!r}" for name, value in self._field_defaults.items()}
        return f"PlayerPhysics({', '.join(field for field in fields if field not in usual)})"


MINECRAFT_PHYSICS = PlayerPhysics(
    acceleration=0.1268,
    drag=0.546,
    gravity=0.08,
    terminal_speed=3.92,
    jump_speed=0.4487,
    jump_reach=1 / 64,
    ramp_drag=1.0,
    impact_drag=0.0,
    climb_acceleration=0.0784,
    climb_jump_speed=0.1,
    ladder_reach=0.5,
    deadly_depth=64.0,
    step_height=0.6,
)
"""Constants for ticks of 1/20 s that give Minecraft's walk of 4.317 blocks a second, its jump of
1.252 blocks and its step of 0.6."""


@readable()
@by_rows
class Players(NamedTuple):
    """The state of each player. Make the first with `Players.at`.

    Attributes:
        position: `[..., 3]`, of the feet.
        velocity: `[..., 3]`, in blocks per tick.
        climbing: `[...]`, whether it is on a ladder.
        ladder: `[..., 3]`, the cell of the ladder that it is on, or was on last.
        dead: `[...]`, whether it fell out of the world. It then stays as it is.
    """

    position: Float[AnyArray, "*batch 3"]
    velocity: Float[AnyArray, "*batch 3"]
    climbing: Bool[AnyArray, "*batch"]
    ladder: Int32[AnyArray, "*batch 3"]
    dead: Bool[AnyArray, "*batch"]

    @classmethod
    def at(cls, feet: Numbers, velocity: Numbers = (0, 0, 0)) -> Players:
        """Makes the first state of some players, with fields of the full shape, as `scan` needs.

        Args:
            feet: `[..., 3]`, the middle of each body's bottom. The leading axes of all per-body
                arguments broadcast.
            velocity: `[..., 3]`, in blocks per tick.

        Returns:
            Players who are alive and on no ladder.
        """
        xp = namespace_of(feet, velocity)
        position, speeds = as_floats(xp, feet, "feet"), as_floats(xp, velocity, "velocity")
        if xp is jnp:  # a step gives float32, and the carry of a scan must keep its type
            position, speeds = narrowed(position), narrowed(speeds)
        batch = leading_axes((position, speeds))
        position, speeds = (
            xp.broadcast_to(part, (*batch, 3)).copy() for part in (position, speeds)
        )
        flags = xp.zeros(batch, bool)
        return cls(position, speeds, flags, xp.zeros((*batch, 3), np.int32), flags.copy())


class Controls(NamedTuple):
    """What each player does in a tick. The fields are `[...]`.

    Attributes:
        yaw: Where it looks, in radians. 0 faces -z, and a quarter turn faces -x.
        forward: From -1 to 1. On a ladder it climbs up or down.
        right: From -1 to 1. Both together are no faster than one.
        jump: Whether it tries to jump.
    """

    yaw: AnyArray | float = 0.0
    forward: AnyArray | float = 0.0
    right: AnyArray | float = 0.0
    jump: AnyArray | bool = False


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
    (grid, physics), count = world, count_rows(rows)

    def tick(row: _Rows) -> Players:
        body = Collider(grid, row.sizes, row.origin_cells, backend)
        return _Tick(body, row.controls, physics).run(row.players)

    return jax.vmap(tick)(jax.tree.map(lambda f: jnp.broadcast_to(f, (count, *f.shape[1:])), rows))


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


class _Tick(NamedTuple):
    """One tick of one player. `native/src/movers/players.h` is its twin."""

    body: Collider
    controls: Controls
    physics: PlayerPhysics

    def run(self, before: Players) -> Players:
        player = self._jump(before)
        climbs = player.climbing
        velocity = self._accelerate(player)
        step = (jnp.where(climbs, _UP, 1) * player.velocity + velocity) / 2
        step = jnp.where(player.dead, 0, step)
        player = player._replace(velocity=velocity)
        for along in (_X, _Z):
            player = self._walk(player, along, step * along)
        drags = jnp.where(_UP, jnp.where(climbs, self.physics.climb_drag, 1), self.physics.drag)
        player = self._rise(player._replace(velocity=player.velocity * drags), step[1], climbs)
        player = self._hold_on(player, climbs & ~player.dead)

        bottom = (self.body.grid.bounds[0, 1] - self.body.origin_cell[1]).astype(jnp.float32)
        dead = player.position[1] < bottom - self.physics.deadly_depth
        return select(before.dead, before, player._replace(dead=dead))

    def _jump(self, player: Players) -> Players:
        tries = self.controls.jump & ~player.climbing & (player.velocity[1] <= 0)
        lowered = player.position - _UP * self.physics.jump_reach
        takes_off = self.body.after(player.position, lowered, tries).exists
        lets_go = self.controls.jump & player.climbing
        speed = jnp.where(takes_off, self.physics.jump_speed, player.velocity[1])
        speed = jnp.where(lets_go, self.physics.climb_jump_speed, speed)
        velocity = jnp.where(_UP, speed, player.velocity)
        return player._replace(velocity=velocity, climbing=player.climbing & ~lets_go)

    def _accelerate(self, player: Players) -> Float[AnyArray, "3"]:
        (yaw, forward, right, _), physics = self.controls, self.physics
        wish = forward * _facing(yaw) + right * (jnp.cos(yaw) * _X - jnp.sin(yaw) * _Z)
        wish /= jnp.sqrt(jnp.maximum(forward**2 + right**2, 1))
        rising, limit = player.velocity[1], physics.terminal_speed
        falling = jnp.clip(rising - physics.gravity, -limit, limit)
        walking = jnp.where(_UP, falling, player.velocity + physics.acceleration * wish)
        climbing = rising + physics.climb_acceleration * jnp.clip(forward, -1, 1)
        return jnp.where(player.climbing, _UP * climbing, walking)

    def _walk(self, player: Players, along: AnyArray, step: Float[AnyArray, "3"]) -> Players:
        """Takes the step along one level axis, or else the same step up a ramp or a ledge."""
        start, length = player.position, jnp.abs(step[0] + step[2])
        obstacle, steps = (
            self.body.after(start, start + step, length != 0),
            self.physics.step_height > 0,
        )
        on_ledge = self._onto_ledge(start, start + step, obstacle.exists & steps)
        raised = jnp.where(steps, on_ledge, start + step + _UP * (length + self.physics.ramp_lift))
        is_blocked = self.body.after(start, raised, obstacle.exists).exists
        position = jnp.where(is_blocked, start, jnp.where(obstacle.exists, raised, start + step))
        drag = jnp.where(is_blocked, self.physics.impact_drag, self.physics.ramp_drag)
        grabs = self._grabs(position, obstacle)
        return player._replace(
            position=position,
            velocity=player.velocity * jnp.where(obstacle.exists & (along != 0), drag, 1),
            climbing=player.climbing | grabs,
            ladder=jnp.where(grabs, obstacle.cell, player.ladder),
        )

    def _onto_ledge(self, start: AnyArray, level: AnyArray, wanted: AnyArray) -> Array:
        """Returns the place that a player reaches by stepping up onto a ledge.

        Only a player who stands can step up. Any other gets the place that was blocked.
        """
        stands = self.body.after(start, start - _UP * (2 * _GRAIN), wanted).exists
        top = level + _UP * self.physics.step_height
        return jnp.where(stands, self._settled(top, level[1], stands), level)

    def _settled(self, top: AnyArray, blocked: AnyArray, wanted: AnyArray) -> Array:
        """Lowers the soles from `top` until they rest on what lies above `blocked`."""
        soles = self.body._replace(size=jnp.where(_UP, 0, self.body.size))

        def halve(grains: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = grains
            middle = low + (high - low >> 1)
            end = jnp.where(_UP, middle.astype(jnp.float32) * _GRAIN, top)
            is_blocked = soles.after(top, end, high - low > 1).exists
            return jnp.where(is_blocked, middle, low), jnp.where(is_blocked, high, middle)

        low, high = whole_below(jnp.stack([blocked, -top[1]]) / _GRAIN) * np.array(
            [1, -1], np.int32
        )
        first = jnp.where(wanted, low, high), high
        _, high = jax.lax.while_loop(lambda grains: grains[1] - grains[0] > 1, halve, first)
        return jnp.where(_UP, jnp.minimum(high.astype(jnp.float32) * _GRAIN, top[1]), top)

    def _grabs(self, position: Float[AnyArray, "3"], obstacle: Overlap) -> Bool[AnyArray, ""]:
        ladder = of_state(self.body.grid.shapes.ladders, obstacle.block).astype(jnp.float32)
        look = _facing(self.controls.yaw)
        off_middle = position - (obstacle.cell - self.body.origin_cell).astype(jnp.float32) - 0.5
        alignment = ladder[0] * look[0] + ladder[1] * look[2]
        sideways = ladder[1] * off_middle[0] + ladder[0] * off_middle[2]
        is_aligned = jnp.abs(alignment) >= jnp.cos(self.physics.ladder_angle)
        is_in_reach = (ladder[0] != ladder[1]) & (jnp.abs(sideways) <= self.physics.ladder_reach)
        return (self.controls.forward > 0) & is_aligned & is_in_reach

    def _rise(
        self, player: Players, step: Float[AnyArray, ""], climbs: Bool[AnyArray, ""]
    ) -> Players:
        end = player.position + _UP * step
        is_blocked = self.body.after(player.position, end, step != 0).exists
        lands = is_blocked & (step < 0) & (self.physics.step_height > 0)
        rest = jnp.where(lands, self._settled(player.position, end[1], lands), player.position)
        drag = jnp.where(is_blocked & (_UP != 0), self.physics.impact_drag, 1)
        return player._replace(
            position=jnp.where(is_blocked, rest, end),
            velocity=player.velocity * drag,
            climbing=player.climbing & ~(climbs & is_blocked & (step < 0)),
        )

    def _hold_on(self, player: Players, climbs: Bool[AnyArray, ""]) -> Players:
        """Ends a climb where the ladder does, with the feet level with that end."""
        feet = split_point(player.position + _UP * _RUNG_TOLERANCE, self.body.origin_cell)[0]
        rung = jnp.where(_UP, feet, player.ladder)
        held, reached = self._ladder_at(player.ladder), self._ladder_at(rung)
        runs_out = climbs & (jnp.any(reached != held) | jnp.all(held == 0))
        level = jnp.where(_UP, jnp.round(player.position), player.position)
        steps_off = runs_out & ~self.body.after(player.position, level, runs_out).exists
        return player._replace(
            position=jnp.where(steps_off, level, player.position),
            climbing=player.climbing & ~runs_out,
            ladder=jnp.where(climbs & ~runs_out, rung, player.ladder),
        )

    def _ladder_at(self, cell: Int32[AnyArray, "3"]) -> Int32[AnyArray, "2"]:
        return of_state(self.body.grid.shapes.ladders, id_at(self.body.grid, cell))


def _facing(yaw: AnyArray | float) -> Float[AnyArray, "3"]:
    return -jnp.sin(yaw) * _X - jnp.cos(yaw) * _Z
