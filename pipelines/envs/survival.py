"""A small survival game in one `jit`. It uses only public calls, so copy it and change it."""

from __future__ import annotations

import dataclasses
import enum
import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxcore as kernels
import pipelines

if TYPE_CHECKING:
    from gymnax.environments import spaces

BLOCKS = ("air", "stone", "grass_block", "gold_block", "water", "lava", "torch", "bedrock")
AIR, STONE, GRASS, GOLD, WATER, LAVA, TORCH, BEDROCK = range(len(BLOCKS))

TICKS, SECONDS = 4, 0.2  # of the game, in one step
EYES, REACH, TURN = np.array([0, 1.62, 0], np.float32), 4.5, np.pi / 8
SEA_LEVEL, FULL_HEALTH, MOB_HEALTH = 5, 20.0, 10.0
BLOW_TIERS, BLOW_DAMAGE = (SECONDS / 2, 0.9), (4.0, 10.0)  # by the seconds of charging
SHIELD = kernels.Guard(half_arc=np.pi / 3, in_arc=True, arc_damage=0.0)


class Action(enum.IntEnum):
    """What the player does in a step. A charge strikes as soon as it does something else."""

    FORWARD, JUMP, LEFT, RIGHT, UP, DOWN, MINE, TORCH, CHARGE, SHIELD = range(10)


class SurvivalParams(NamedTuple):
    """The rules that may be traced, and so may differ between worlds."""

    max_steps_in_episode: int = 200
    gold_share: float = 0.05  # of the stone, and of the columns
    spawn_chance: float = 0.2  # of a mob in each step, at a place that is dark
    mob_damage: float = 2.0

    def replace(self, **changes: float) -> SurvivalParams:
        """Returns these with some fields changed, as gymnax's parameters do."""
        return self._replace(**changes)  # type: ignore[arg-type]


class SurvivalState(NamedTuple):
    """One world. The first of the `bodies` and of the `health` is the player's, then the mobs'."""

    grid: kernels.Grid
    light: kernels.LightGrid
    bodies: kernels.Players
    health: Array
    yaw: Array
    pitch: Array
    charge: Array  # in seconds
    time: Array  # in steps


Start = tuple[Array, SurvivalState]


@dataclasses.dataclass(frozen=True)
class Survival:
    """Mine gold and fight off the mobs that come at dusk, with gymnax's interface.

    Gold and a kill each give 1, and all of the player's health is worth 1. An episode ends with its
    death. The observation is a lit picture, whose top row shows the health and the charge.

    Attributes:
        shape: Of the world, in cells.
        camera: The player's eyes.
        mobs: The most that live at once.
    """

    shape: tuple[int, int, int] = (24, 16, 24)
    camera: kernels.DepthCamera = dataclasses.field(default=kernels.DepthCamera(32, 24, 24.0, 1.2))
    mobs: int = 3

    name, num_actions, default_params = "Survival", len(Action), SurvivalParams()

    def action_space(self, params: SurvivalParams | None = None) -> spaces.Discrete:
        """Returns the space of the `Action`s. It needs gymnax."""
        from gymnax.environments import spaces

        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: SurvivalParams | None = None) -> spaces.Box:
        """Returns the space of the pictures. It needs gymnax."""
        from gymnax.environments import spaces

        return spaces.Box(0.0, 1.0, (self.camera.rows, self.camera.columns, 3), jnp.float32)

    @functools.partial(jax.jit, static_argnames="self")
    def reset(self, key: Array, params: SurvivalParams = default_params) -> Start:
        """Generates a world from a key, and returns the first observation and the state."""
        params, (land, turn) = params or self.default_params, jax.random.split(key)
        ids, feet = _terrain(land, self.shape, params.gold_share)
        grid, zero = kernels.make_grid(ids, _table()), jnp.float32(0)
        bodies = kernels.Players.at(jnp.tile(feet, (1 + self.mobs, 1)))
        health = jnp.zeros(1 + self.mobs, jnp.float32).at[0].set(FULL_HEALTH)
        yaw, light = jax.random.uniform(turn, (), jnp.float32, 0, 2 * np.pi), kernels.relight(grid)
        state = SurvivalState(grid, light, bodies, health, yaw, zero - TURN, zero, jnp.int32(0))
        return self.look(state, params), state

    @functools.partial(jax.jit, static_argnames="self")
    def step(
        self,
        key: Array,
        state: SurvivalState,
        action: Array,
        params: SurvivalParams = default_params,
    ) -> tuple[Array, SurvivalState, Array, Array, Array, dict[str, Array]]:
        """Returns the observation, the state, the reward, `terminated`, `truncated` and an info.

        An episode that ends starts anew, and its last picture is `info["final_observation"]`.
        """
        params, (spawning, starting) = params or self.default_params, jax.random.split(key)
        health = state.health[0]
        state, gold = _build(_move(state, action), action)
        state, kills = _fight(state, action, params.mob_damage)
        state = _spawn(spawning, state, params)._replace(time=state.time + 1)
        reward = gold + kills + (state.health[0] - health) / FULL_HEALTH
        ends = state.health[0] <= 0, state.time >= params.max_steps_in_episode
        last = self.look(state, params)
        info = {"terminated": ends[0], "truncated": ends[1], "final_observation": last}
        picture, state = _restarter(self)(ends[0] | ends[1], starting, params, (last, state))
        return picture, state, reward, *ends, info

    def look(self, state: SurvivalState, params: SurvivalParams = default_params) -> Array:
        """Returns what the player sees. Another camera can look at the same state."""
        colour = kernels.render(
            state.grid,
            self.camera,
            state.bodies.position[0] + EYES,
            state.yaw,
            state.pitch,
            light=state.light,
            boxes=_mob_boxes(state),
            box_colours=(220, 40, 200),
            daylight=_daylight(state, params),
        ).colour
        shares = jnp.stack([state.health[0] / FULL_HEALTH, state.charge / BLOW_TIERS[-1], 0.0])
        along = jnp.arange(self.camera.columns, dtype=jnp.float32)[:, None] / self.camera.columns
        return jnp.asarray(colour).at[0].set((along < shares[None]).astype(jnp.float32))


@functools.cache
def _table() -> kernels.BlockTable:
    return pipelines.block_table(BLOCKS, rules="minecraft")


def _terrain(key: Array, shape: tuple[int, int, int], gold_share: float) -> tuple[Array, Array]:
    """Returns the ids of hills with ponds, gold and lava, and a safe place to stand."""
    (width, height, length), (hills, lots) = shape, jax.random.split(key)
    noise = jax.random.normal(hills, (width // 8 + 1, 1, length // 8 + 1), jnp.float32)
    noise = jax.image.resize(noise, (width, 1, length), "linear")
    top = jnp.clip(SEA_LEVEL + 1.5 + 1.5 * noise, 2, height - 5).astype(jnp.int32)
    y = jnp.arange(height, dtype=jnp.int32)[None, :, None]
    # One lot for each column spares a random number for each cell.
    lot = jax.random.uniform(lots, top.shape, jnp.float32).at[width // 2, 0, length // 2].set(0.5)
    is_vein = (lot * (97 + 31 * y).astype(jnp.float32)) % 1 < gold_share
    layers: list[tuple[Array, Array | int]] = [
        (y == 0, BEDROCK),
        (y < top, jnp.where(is_vein, GOLD, STONE)),
        (y == top, jnp.where((lot > 0.99) & (top >= SEA_LEVEL), LAVA, GRASS)),
        ((y == top + 1) & (lot < gold_share), GOLD),
        (y <= SEA_LEVEL, WATER),
    ]
    ids = jnp.select([where for where, _ in layers], [block for _, block in layers], AIR)
    ground = top[width // 2, 0, length // 2].astype(jnp.float32)
    return ids, jnp.array([width // 2 + 0.5, ground + 2, length // 2 + 0.5], jnp.float32)


def _daylight(state: SurvivalState, params: SurvivalParams) -> Array:
    lateness = jnp.float32(state.time) / jnp.float32(params.max_steps_in_episode)
    return jnp.clip(1.5 - 2 * lateness, 0.2, 1)


def _mob_boxes(state: SurvivalState) -> kernels.Box:
    """Returns the mobs' hitboxes. A dead one's is NaN, and so is neither seen nor hit."""
    feet = jnp.where(state.health[1:, None] > 0, state.bodies.position[1:], jnp.nan)
    return kernels.Box(feet - jnp.float32([[0.3, 0, 0.3]]), feet + jnp.float32([[0.3, 1.8, 0.3]]))


def _move(state: SurvivalState, action: Array) -> SurvivalState:
    """Moves the player and the mobs in one call. Falls and lava hurt them all."""

    def does(*wanted: Action) -> Array:
        return jnp.isin(action, jnp.array(list(map(int, wanted)))).astype(jnp.float32)

    yaw = state.yaw + TURN * (does(Action.LEFT) - does(Action.RIGHT))
    pitch = jnp.clip(state.pitch + TURN * (does(Action.UP) - does(Action.DOWN)), -3 * TURN, TURN)
    gaps = state.bodies.position[:1] - state.bodies.position
    is_far = jnp.linalg.norm(gaps, axis=1) > 1
    is_stuck = is_far & (state.bodies.velocity[:, ::2] == 0).any(axis=1)
    controls = kernels.Controls(
        yaw=jnp.arctan2(-gaps[:, 0], -gaps[:, 2]).at[0].set(yaw),
        forward=(0.5 * is_far.astype(jnp.float32)).at[0].set(does(Action.FORWARD, Action.JUMP)),
        jump=is_stuck.at[0].set(does(Action.JUMP) > 0),
    )
    path = kernels.step_players(state.grid, state.bodies, controls, ticks=TICKS)
    falls = jnp.maximum(10 * (path.impact_speed - 0.7), 0).sum(axis=0)
    health = state.health - falls - jnp.sum(path.fluid == LAVA, axis=0, dtype=jnp.float32)
    bodies = jax.tree.map(lambda ticks: ticks[-1], path)
    return state._replace(bodies=bodies, health=health, yaw=yaw, pitch=pitch)


def _build(state: SurvivalState, action: Array) -> tuple[SurvivalState, Array]:
    """Mines the block under the crosshair, or sets a torch before it. Returns the gold found."""
    eye, look = state.bodies.position[0] + EYES, kernels.look_direction(state.yaw, state.pitch)
    aim = kernels.cast_rays(state.grid, eye, look, REACH)
    mines = (action == Action.MINE.value) & aim.hit & (aim.block != BEDROCK)
    before = aim.cell + aim.normal.astype(jnp.int32)
    has_room = aim.hit & (kernels.blocks_at(state.grid, before) == AIR)
    lights = (action == Action.TORCH.value) & has_room
    # A cell outside the world is skipped, and then costs no light either.
    cell = jnp.where(mines, aim.cell, jnp.where(lights, before, -1))
    grid = kernels.set_blocks(state.grid, cell, jnp.where(mines, AIR, TORCH))
    state = state._replace(grid=grid, light=kernels.update_light(state.light, grid, cell))
    return state, (mines & (aim.block == GOLD)).astype(jnp.float32)


def _fight(state: SurvivalState, action: Array, mob_damage: float) -> tuple[SurvivalState, Array]:
    """Lands the player's blow, and then the mobs' bites. Returns the kills."""
    feet, is_held = state.bodies.position, action == Action.CHARGE.value
    tier = kernels.select_tier(BLOW_TIERS, kernels.charge_tick(state.charge, is_held).charge)
    wedge = kernels.perspective(0.05, 0.05, 0.05, 0.05, near=0.1, far=3.0)
    sight, boxes = kernels.solid_sight(state.grid), _mob_boxes(state)
    swing = kernels.hit_boxes(wedge, feet[0] + EYES, state.yaw, state.pitch, boxes, sight=sight)
    hit = swing.hit & (tier >= 0)
    mobs = state.health[1:] - jnp.where(hit, jnp.float32(BLOW_DAMAGE)[tier], 0)

    is_close = (mobs > 0) & (jnp.linalg.norm(feet[1:] - feet[:1], axis=1) < 1.3)
    damage = jnp.where(is_close & (state.time % 4 == 0), jnp.float32(mob_damage), 0)
    shielded = kernels.guard_hits(SHIELD, damage, feet[1:], feet[:1], state.yaw).damage
    damage = jnp.where(action == Action.SHIELD.value, jnp.float32(shielded), damage).sum()
    health = jnp.maximum(jnp.append(state.health[0] - damage, mobs), 0)
    state = state._replace(health=health, charge=jnp.where(is_held, state.charge + SECONDS, 0))
    return state, jnp.sum(hit & (mobs <= 0), dtype=jnp.float32)


def _spawn(key: Array, state: SurvivalState, params: SurvivalParams) -> SurvivalState:
    """Tries one place for a mob: on the ground, in the dark, and not right by the player."""
    x, z, lot = jax.random.uniform(key, (3,), jnp.float32)
    sky = jnp.stack([x, 0.999, z]) * state.grid.bounds[1].astype(jnp.float32)
    ground = kernels.cast_rays(state.grid, sky, jnp.float32([0, -1, 0]), stops="colliders")
    cell = ground.cell + jnp.int32([0, 1, 0])
    lamps, _, _, skylight = kernels.unpack_light(kernels.light_at(state.light, cell))
    is_dark = (lamps == 0) & (jnp.float32(skylight) * _daylight(state, params) <= 7)
    feet, mob = jnp.float32(cell) + jnp.float32([0.5, 0, 0.5]), 1 + state.health[1:].argmin()
    is_far = jnp.linalg.norm(feet - state.bodies.position[0]) > 5
    spawns = (lot < params.spawn_chance) & (state.health[mob] <= 0) & is_dark & is_far
    bodies, health = jax.tree.map(
        lambda field, new: field.at[mob].set(jnp.where(spawns, new, field[mob])),
        (state.bodies, state.health),
        (kernels.Players.at(feet), MOB_HEALTH),
    )
    return state._replace(bodies=bodies, health=health)


def _restarter(env: Survival) -> jax.custom_batching.custom_vmap:
    """Returns a function that resets a world if it is done, and under `vmap` only those that are.

    A plain `cond` would there generate and light a new world for all of them in every step.
    """

    @jax.custom_batching.custom_vmap
    def restart(done: Array, key: Array, params: SurvivalParams, current: Start) -> Start:
        return jax.lax.cond(done, lambda: env.reset(key, params), lambda: current)

    @restart.def_vmap
    def restart_some(size: int, mapped: list[object], *given: object) -> tuple[Start, object]:
        def with_axis(leaf: Array, has_axis: bool) -> Array:
            return leaf if has_axis else jax.lax.broadcast(leaf, (size,))

        done, keys, params, current = jax.tree.map(with_axis, [*given], mapped)

        def restart_group(carry: tuple[Array, Start]) -> tuple[Array, Start]:
            chosen = jnp.flatnonzero(carry[0], size=size // 32 + 1, fill_value=size)
            own = jax.tree.map(lambda leaf: leaf[chosen % size], (keys, params))
            fresh = False, jax.vmap(env.reset)(*own)
            return jax.tree.map(lambda old, new: old.at[chosen].set(new, mode="drop"), carry, fresh)

        _, current = jax.lax.while_loop(lambda left: left[0].any(), restart_group, (done, current))
        return current, jax.tree.map(lambda _: True, current)

    return restart
