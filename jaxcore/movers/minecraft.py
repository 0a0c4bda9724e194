"""What Minecraft's player does to its velocity before and after a move.

`native/src/movers/minecraft.h` is its twin.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxcore.arrays import AnyArray
from jaxcore.grid.types import Grid, id_at, of_state
from jaxcore.movers.player_types import Controls, PlayerPhysics
from jaxcore.shapes import Trait

X, UP, Z = np.eye(3, dtype=np.float32)


class MinecraftMotion(NamedTuple):
    """The game's constants beyond `PlayerPhysics`, in blocks and ticks. A drag is what is kept."""

    air_acceleration: float = 0.0196
    air_drag: float = 0.91
    fall_drag: float = 0.98
    sprint_factor: float = 1.3
    sprint_leap: float = 0.2
    swim_acceleration: float = 0.02
    swim_rise: float = 0.04
    water_drag: float = 0.8
    water_sprint_drag: float = 0.9
    water_gravity: float = 0.005
    lava_drag: float = 0.5
    lava_gravity: float = 0.02
    shore_height: float = 0.6
    shore_speed: float = 0.3
    climb_limit: float = 0.15
    climb_speed: float = 0.2


MOTION = MinecraftMotion()


def facing(yaw: AnyArray | float) -> Float[AnyArray, "3"]:
    return -jnp.sin(yaw) * X - jnp.cos(yaw) * Z


def wish_of(controls: Controls) -> Float[AnyArray, "3"]:
    """Returns the level direction that a player asks for, of length 1 at the most."""
    yaw, forward, right = controls.yaw, controls.forward, controls.right
    wish = forward * facing(yaw) + right * (jnp.cos(yaw) * X - jnp.sin(yaw) * Z)
    return wish / jnp.sqrt(jnp.maximum(forward**2 + right**2, 1))


class Immersion(NamedTuple):
    """What a player is in."""

    cell: Int32[AnyArray, "3"]  # of the feet
    fluid: Int32[Array, ""]  # the id of a block with fluid, or 0
    is_lava: Bool[Array, ""]
    is_climbed: Bool[Array, ""]

    @classmethod
    def of(cls, grid: Grid, feet: AnyArray, head: AnyArray) -> "Immersion":
        """Finds the fluid and the ladder that a player is in, from its feet's and head's cells."""
        ids = id_at(grid, jnp.stack([feet, head, feet - UP.astype(np.int32)]))
        own, above, below = of_state(grid.shapes.traits, ids)

        def has(traits: Array, trait: Trait) -> Array:
            return traits & trait.value != 0

        wet, fluid = jnp.where(
            has(own, Trait.FLUID), jnp.stack([own, ids[0]]), jnp.stack([above, ids[1]])
        )
        tops_a_ladder = has(below, Trait.CLIMBED) & has(own, Trait.FACING)
        tops_a_ladder &= has(own, Trait.OPEN_TRAPDOOR) & ~has(own ^ below, Trait.FACING)
        return cls(
            cell=feet,
            fluid=jnp.where(has(wet, Trait.FLUID), fluid, 0),
            is_lava=has(wet, Trait.LAVA),
            is_climbed=has(own, Trait.CLIMBED) | tops_a_ladder,
        )


class MinecraftRules(NamedTuple):
    """The game's rules for one player in one tick."""

    physics: PlayerPhysics
    controls: Controls
    around: Immersion  # as the tick began
    stands: Bool[AnyArray, ""]

    @property
    def sprints(self) -> Array:
        return jnp.logical_and(self.controls.sprint, self.controls.forward > 0)

    def before_move(self, velocity: Float[AnyArray, "3"]) -> Array:
        controls, wish = self.controls, wish_of(self.controls)
        stroke = MOTION.swim_acceleration * wish + jnp.where(
            controls.jump, MOTION.swim_rise * UP, 0
        )
        leap = jnp.where(self.sprints, MOTION.sprint_leap * facing(controls.yaw), 0)
        jumping = jnp.where(UP, self.physics.jump_speed, velocity + leap)
        acceleration = jnp.where(self.stands, self.physics.acceleration, MOTION.air_acceleration)
        acceleration = jnp.where(self.sprints, acceleration * MOTION.sprint_factor, acceleration)
        walking = jnp.where(controls.jump & self.stands, jumping, velocity) + acceleration * wish
        limit = np.float32(MOTION.climb_limit)
        held = jnp.clip(walking, -limit, np.array([limit, np.inf, limit], np.float32))
        on_land = jnp.where(self.around.is_climbed, held, walking)
        return jnp.where(self.around.fluid != 0, velocity + stroke, on_land)

    def after_move(self, velocity: Float[AnyArray, "3"], climbs_up: Bool[AnyArray, ""]) -> Array:
        physics = self.physics
        velocity = jnp.where(climbs_up & (UP != 0), MOTION.climb_speed, velocity)
        in_lava = velocity * MOTION.lava_drag - MOTION.lava_gravity * UP
        in_water = jnp.where(
            self.sprints,
            velocity * np.where(UP, MOTION.water_drag, MOTION.water_sprint_drag).astype("f4"),
            velocity * MOTION.water_drag - MOTION.water_gravity * UP,
        )
        rise = jnp.maximum(
            (velocity[1] - physics.gravity) * MOTION.fall_drag, -physics.terminal_speed
        )
        on_land = jnp.where(
            UP, rise, velocity * jnp.where(self.stands, physics.drag, MOTION.air_drag)
        )
        return jnp.select(
            [self.around.is_lava, self.around.fluid != 0], [in_lava, in_water], on_land
        )
