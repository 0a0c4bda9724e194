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
from jaxcore.movers.overlap import Overlap, whole_below
from jaxcore.movers.player_types import Controls, PlayerPhysics, Players
from jaxcore.sections import split_point

_X, _UP, _Z = np.eye(3, dtype=np.float32)
_GRAIN = 1 / 64  # of the heights that a player settles at
_RUNG_TOLERANCE = 1e-4  # feet this little below a cell are in it


class PlayerTick(NamedTuple):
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
