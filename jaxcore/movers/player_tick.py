"""One tick of one player. `native/src/movers/players.h` is its twin."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import (
    select,
)
from jaxcore.grid.types import id_at, of_state
from jaxcore.movers.collide import Collider
from jaxcore.movers.minecraft import MOTION, UP, Immersion, MinecraftRules, X, Z, facing, wish_of
from jaxcore.movers.overlap import Overlap, whole_below
from jaxcore.movers.player_types import Controls, PlayerPhysics, Players
from jaxcore.sections import split_point

_GRAIN = 1 / 64  # of the heights that a player settles at
_RUNG_TOLERANCE = 1e-4  # feet this little below a cell are in it


class PlayerTick(NamedTuple):
    """A body, and what it does in this tick."""

    body: Collider
    controls: Controls
    physics: PlayerPhysics

    def run(self, before: Players) -> Players:
        """Moves a player by either game's rules. They share the tests, which compile slowly."""
        is_minecrafts = jnp.asarray(self.physics.follows_minecraft > 0)
        wants_ground = (self.controls.jump | is_minecrafts) & (before.velocity[1] <= 0)
        stands = self._is_near_ground(before.position, wants_ground)
        rules = MinecraftRules(self.physics, self.controls, self._around(before.position), stands)
        pushed = rules.before_move(before.velocity)
        player, step = select(
            is_minecrafts,
            (before._replace(velocity=pushed, climbing=jnp.bool_(False)), pushed),
            self._start_as_in_legacy_shell(before, stands),
        )
        climbs, step, pushes = player.climbing, jnp.where(player.dead, 0, step), jnp.bool_(False)
        for along in (X, Z):
            player, is_blocked = self._walk(player, along, step * along)
            pushes |= is_blocked
        drags = jnp.where(UP, jnp.where(climbs, self.physics.climb_drag, 1), self.physics.drag)
        player = player._replace(velocity=player.velocity * jnp.where(is_minecrafts, 1, drags))
        player = self._hold_on(self._rise(player, step[1], climbs), climbs & ~player.dead)
        around = self._around(player.position)
        ended = self._end_as_in_minecraft(player, rules, around, step, pushes & is_minecrafts)
        player = select(is_minecrafts, ended, player)

        bottom = (self.body.grid.bounds[0, 1] - self.body.origin_cell[1]).astype(jnp.float32)
        dead = player.position[1] < bottom - self.physics.deadly_depth
        return select(before.dead, before, player._replace(dead=dead, fluid=around.fluid))

    def _is_near_ground(self, position: Float[AnyArray, "3"], wanted: AnyArray) -> AnyArray:
        return self.body.after(position, position - UP * self.physics.jump_reach, wanted).exists

    def _around(self, position: Float[AnyArray, "3"]) -> Immersion:
        feet, head = (
            split_point(position + UP * height, self.body.origin_cell)[0]
            for height in (_RUNG_TOLERANCE, self.body.size[1] - _RUNG_TOLERANCE)
        )
        return Immersion.of(self.body.grid, feet, head)

    def _start_as_in_legacy_shell(self, player: Players, stands: AnyArray) -> tuple[Players, Array]:
        """Returns the player with its new velocity, and its step."""
        lets_go = self.controls.jump & player.climbing
        speed = jnp.where(self.controls.jump & stands, self.physics.jump_speed, player.velocity[1])
        speed = jnp.where(lets_go, self.physics.climb_jump_speed, speed)
        velocity = jnp.where(UP, speed, player.velocity)
        player = player._replace(velocity=velocity, climbing=player.climbing & ~lets_go)
        accelerated = self._accelerate(player)
        step = (jnp.where(player.climbing, UP, 1) * velocity + accelerated) / 2
        return player._replace(velocity=accelerated), step

    def _end_as_in_minecraft(
        self,
        player: Players,
        rules: MinecraftRules,
        around: Immersion,
        step: Float[AnyArray, "3"],
        pushes: Bool[AnyArray, ""],
    ) -> Players:
        velocity = rules.after_move(
            player.velocity, around.is_climbed & (pushes | self.controls.jump)
        )
        shore = player.position + jnp.where(UP, MOTION.shore_height, step)
        seeks_shore = pushes & (rules.around.fluid != 0)
        hops = seeks_shore & ~self.body.after(player.position, shore, seeks_shore).exists
        rise = jnp.where(hops, MOTION.shore_speed, velocity[1])
        return player._replace(
            velocity=jnp.where(
                UP, jnp.where(player.on_ground, jnp.maximum(rise, 0), rise), velocity
            ),
            climbing=around.is_climbed,
            ladder=jnp.where(around.is_climbed, around.cell, player.ladder),
        )

    def _accelerate(self, player: Players) -> Float[AnyArray, "3"]:
        forward, physics, wish = self.controls.forward, self.physics, wish_of(self.controls)
        rising, limit = player.velocity[1], physics.terminal_speed
        falling = jnp.clip(rising - physics.gravity, -limit, limit)
        walking = jnp.where(UP, falling, player.velocity + physics.acceleration * wish)
        climbing = rising + physics.climb_acceleration * jnp.clip(forward, -1, 1)
        return jnp.where(player.climbing, UP * climbing, walking)

    def _walk(
        self, player: Players, along: AnyArray, step: Float[AnyArray, "3"]
    ) -> tuple[Players, AnyArray]:
        """Takes the step along one level axis, or else the same step up a ramp or a ledge.

        Returns the player, and whether it was blocked.
        """
        start, length = player.position, jnp.abs(step[0] + step[2])
        obstacle, steps = (
            self.body.after(start, start + step, length != 0),
            self.physics.step_height > 0,
        )
        on_ledge = self._onto_ledge(start, start + step, obstacle.exists & steps)
        raised = jnp.where(steps, on_ledge, start + step + UP * (length + self.physics.ramp_lift))
        is_blocked = self.body.after(start, raised, obstacle.exists).exists
        position = jnp.where(is_blocked, start, jnp.where(obstacle.exists, raised, start + step))
        drag = jnp.where(is_blocked, self.physics.impact_drag, self.physics.ramp_drag)
        grabs = self._grabs(position, obstacle)
        moved = player._replace(
            position=position,
            velocity=player.velocity * jnp.where(obstacle.exists & (along != 0), drag, 1),
            climbing=player.climbing | grabs,
            ladder=jnp.where(grabs, obstacle.cell, player.ladder),
        )
        return moved, is_blocked

    def _onto_ledge(self, start: AnyArray, level: AnyArray, wanted: AnyArray) -> Array:
        """Returns the place that a player reaches by stepping up onto a ledge.

        Only a player who stands can step up. Any other gets the place that was blocked.
        """
        stands = self.body.after(start, start - UP * (2 * _GRAIN), wanted).exists
        top = level + UP * self.physics.step_height
        return jnp.where(stands, self._settled(top, level[1], stands), level)

    def _settled(self, top: AnyArray, blocked: AnyArray, wanted: AnyArray) -> Array:
        """Lowers the soles from `top` until they rest on what lies above `blocked`."""
        soles = self.body._replace(size=jnp.where(UP, 0, self.body.size))

        def halve(grains: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = grains
            middle = low + (high - low >> 1)
            end = jnp.where(UP, middle.astype(jnp.float32) * _GRAIN, top)
            is_blocked = soles.after(top, end, high - low > 1).exists
            return jnp.where(is_blocked, middle, low), jnp.where(is_blocked, high, middle)

        low, high = whole_below(jnp.stack([blocked, -top[1]]) / _GRAIN) * np.array(
            [1, -1], np.int32
        )
        first = jnp.where(wanted, low, high), high
        _, high = jax.lax.while_loop(lambda grains: grains[1] - grains[0] > 1, halve, first)
        return jnp.where(UP, jnp.minimum(high.astype(jnp.float32) * _GRAIN, top[1]), top)

    def _grabs(self, position: Float[AnyArray, "3"], obstacle: Overlap) -> Bool[AnyArray, ""]:
        ladder = of_state(self.body.grid.shapes.ladders, obstacle.block).astype(jnp.float32)
        look = facing(self.controls.yaw)
        off_middle = position - (obstacle.cell - self.body.origin_cell).astype(jnp.float32) - 0.5
        alignment = ladder[0] * look[0] + ladder[1] * look[2]
        sideways = ladder[1] * off_middle[0] + ladder[0] * off_middle[2]
        is_aligned = jnp.abs(alignment) >= jnp.cos(self.physics.ladder_angle)
        is_in_reach = (ladder[0] != ladder[1]) & (jnp.abs(sideways) <= self.physics.ladder_reach)
        reaches_out = (self.controls.forward > 0) & (self.physics.follows_minecraft == 0)
        return reaches_out & is_aligned & is_in_reach

    def _rise(
        self, player: Players, step: Float[AnyArray, ""], climbs: Bool[AnyArray, ""]
    ) -> Players:
        end = player.position + UP * step
        is_blocked = self.body.after(player.position, end, step != 0).exists
        lands = is_blocked & (step < 0)
        settles = lands & (self.physics.step_height > 0)
        rest = jnp.where(settles, self._settled(player.position, end[1], settles), player.position)
        may_rest = ~is_blocked & ((step == 0) | ((step < 0) & player.on_ground))
        drag = jnp.where(is_blocked & (UP != 0), self.physics.impact_drag, 1)
        return player._replace(
            position=jnp.where(is_blocked, rest, end),
            velocity=player.velocity * drag,
            climbing=player.climbing & ~(climbs & lands),
            on_ground=lands | self._is_near_ground(end, may_rest),
            impact_speed=jnp.where(lands & ~player.on_ground, -step, 0),
        )

    def _hold_on(self, player: Players, climbs: Bool[AnyArray, ""]) -> Players:
        """Ends a climb where the ladder does, with the feet level with that end."""
        feet = split_point(player.position + UP * _RUNG_TOLERANCE, self.body.origin_cell)[0]
        rung = jnp.where(UP, feet, player.ladder)
        held, reached = self._ladder_at(player.ladder), self._ladder_at(rung)
        runs_out = climbs & (jnp.any(reached != held) | jnp.all(held == 0))
        level = jnp.where(UP, jnp.round(player.position), player.position)
        steps_off = runs_out & ~self.body.after(player.position, level, runs_out).exists
        return player._replace(
            position=jnp.where(steps_off, level, player.position),
            climbing=player.climbing & ~runs_out,
            ladder=jnp.where(climbs & ~runs_out, rung, player.ladder),
        )

    def _ladder_at(self, cell: Int32[AnyArray, "3"]) -> Int32[AnyArray, "2"]:
        return of_state(self.body.grid.shapes.ladders, id_at(self.body.grid, cell))
