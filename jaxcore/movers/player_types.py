"""A player's state, its input and the constants of its movement."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import (
    as_floats,
    leading_axes,
    namespace_of,
    narrowed,
)
from jaxcore.reprs import readable
from jaxcore.results import by_rows


class PlayerPhysics(NamedTuple):
    """Constants in blocks and ticks, by default LegacyShell's at 1/60 s. They may be traced."""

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
    follows_minecraft: bool = False
    """Takes that game's tick, with its sprinting, swimming and climbing. That has no use for the
    constants of ramps, climbing and ladders. Its `acceleration` and `drag` are the ground's."""

    def __repr__(self) -> str:
        """Leaves out the defaults."""
        fields = (f"{name}={value!r}" for name, value in self._asdict().items())
        usual = {f"{name}={value!r}" for name, value in self._field_defaults.items()}
        return f"PlayerPhysics({', '.join(field for field in fields if field not in usual)})"


MINECRAFT_PHYSICS = PlayerPhysics(
    acceleration=0.098,
    drag=0.546,
    gravity=0.08,
    terminal_speed=3.92,
    jump_speed=0.42,
    jump_reach=1 / 64,
    ramp_drag=1.0,
    impact_drag=0.0,
    deadly_depth=64.0,
    step_height=0.6,
    follows_minecraft=True,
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
        climbing: `[...]`, whether it is on a ladder, or in Minecraft's vines and the like.
        ladder: `[..., 3]`, the cell of the ladder that it is on, or was on last.
        dead: `[...]`, whether it fell out of the world. It then stays as it is.
        on_ground: `[...]`, whether it stands on a block.
        impact_speed: `[...]`, in blocks per tick, at which it landed in this tick. Otherwise 0.
        fluid: `[...]`, the id of the block with fluid that its feet are in, or else its head, or 0.
    """

    position: Float[AnyArray, "*batch 3"]
    velocity: Float[AnyArray, "*batch 3"]
    climbing: Bool[AnyArray, "*batch"]
    ladder: Int32[AnyArray, "*batch 3"]
    dead: Bool[AnyArray, "*batch"]
    on_ground: Bool[AnyArray, "*batch"] | bool = False
    impact_speed: Float[AnyArray, "*batch"] | float = 0.0
    fluid: Int32[AnyArray, "*batch"] | int = 0

    @classmethod
    def at(cls, feet: Numbers, velocity: Numbers = (0, 0, 0)) -> Players:
        """Makes the first state of some players, with fields of the full shape, as `scan` needs.

        Args:
            feet: `[..., 3]`, the middle of each body's bottom. The leading axes of all per-body
                arguments broadcast.
            velocity: `[..., 3]`, in blocks per tick.

        Returns:
            Players who are alive and on no ladder. Their first tick finds the ground and fluids.
        """
        xp = namespace_of(feet, velocity)
        position, speeds = as_floats(xp, feet, "feet"), as_floats(xp, velocity, "velocity")
        if xp is jnp:  # a step gives float32, and the carry of a scan must keep its type
            position, speeds = narrowed(position), narrowed(speeds)
        batch = leading_axes((position, speeds))
        position, speeds = (
            xp.broadcast_to(part, (*batch, 3)).copy() for part in (position, speeds)
        )
        return cls(
            position=position,
            velocity=speeds,
            climbing=xp.zeros(batch, bool),
            ladder=xp.zeros((*batch, 3), np.int32),
            dead=xp.zeros(batch, bool),
            on_ground=xp.zeros(batch, bool),
            impact_speed=xp.zeros(batch, np.float32),
            fluid=xp.zeros(batch, np.int32),
        )


class Controls(NamedTuple):
    """What each player does in a tick. The fields are `[...]`.

    Attributes:
        yaw: Where it looks, in radians. 0 faces -z, and a quarter turn faces -x.
        forward: From -1 to 1. On LegacyShell's ladders it climbs up or down.
        right: From -1 to 1. Both together are no faster than one.
        jump: Whether it tries to jump. Minecraft's player also swims up and climbs by it.
        sprint: Whether Minecraft's player sprints, which it does only forwards.
    """

    yaw: AnyArray | float = 0.0
    forward: AnyArray | float = 0.0
    right: AnyArray | float = 0.0
    jump: AnyArray | bool = False
    sprint: AnyArray | bool = False
