"""The step that pushes its user, and branches on where that ends."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipelines.combat.interactions.chain import Chain, Steps, Sweep
from pipelines.combat.interactions.keys import Keys, Reference
from pipelines.combat.interactions.projectiles import Vector, from_look
from pipelines.combat.interactions.steps.base import NEXT, Outcome, Step
from pipelines.combat.melee.areas import AOECircle

_GRAVITY = 32  # blocks per second squared
_BUMPING = Sweep(AOECircle(1.5), 0.0, 1.0, wants_blocks=False)
_GROUND, _COLLISION = 1, 2


class _Force(NamedTuple):
    velocity: Vector  # right, up and back
    follows_pitch: bool

    @classmethod
    def read(cls, keys: Keys) -> "_Force":
        direction = keys.vector("Direction") if "Direction" in keys else (0.0, 1.0, 0.0)
        scale = keys.number("Force", 1) / (math.hypot(*direction) or 1)
        x, y, z = (part * scale for part in direction)
        return cls((x, y, z), keys.flag("AdjustVertical"))


class ApplyForce(Step):
    """It only reports the push. Its labels are `Next`, `GroundNext` and `CollisionNext`."""

    def read(self, keys: Keys) -> None:
        self._forces = list(map(_Force.read, keys.objects("Forces") or [keys]))
        self._change = keys.choice("ChangeVelocityType", ("Set", "Add"))
        clamp = keys.listed("VerticalClamp")
        if len(clamp.tree) not in (0, 2):
            raise keys.error("VerticalClamp must be a least and a greatest pitch")
        self._pitches = list(map(clamp.angle, clamp.tree)) or [-math.inf, math.inf]
        self._duration = keys.number("Duration", least=0)
        self._waits_for_ground: bool = keys.flag("WaitForGround", True)
        self._waits_for_collision: bool = keys.flag("WaitForCollision")
        self._ground_delay = keys.number("GroundCheckDelay", 0.1)
        self._collision_delay = keys.number("CollisionCheckDelay")

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return [keys.reference(key) for key in ("Next", "GroundNext", "CollisionNext")]

    def run(self, chain: Chain) -> Steps:
        landing = self._push(chain)
        yield
        while not chain.has_lasted(self._duration):
            landing = chain.elapsed + self._push(chain)
            yield
        has_limit = self.run_time > 0 or not (self._waits_for_ground or self._waits_for_collision)
        while True:
            if self._has_landed(chain, landing):
                return self._end(chain, _GROUND)
            if (yield from self._has_collided(chain)):
                return self._end(chain, _COLLISION)
            if has_limit and chain.has_lasted(self.run_time):
                chain.spend(self.run_time or chain.elapsed)
                return NEXT
            yield

    def _push(self, chain: Chain) -> float:
        """Returns the seconds after which the user would be back at its height."""
        lowest, highest = self._pitches
        yaw, pitch = float(chain.user.yaw), min(max(float(chain.user.pitch), lowest), highest)
        pushes = [
            from_look(force.velocity, yaw, pitch * force.follows_pitch) for force in self._forces
        ]
        velocity = tuple(np.sum(pushes, axis=0).tolist())
        chain.emit(
            "action", self.type, chain.context.target, velocity=velocity, change=self._change
        )
        return 2 * velocity[1] / _GRAVITY

    def _has_landed(self, chain: Chain, landing: float) -> bool:
        if not (self._waits_for_ground and chain.has_lasted(self._ground_delay)):
            return False
        is_held_up = not chain.user.movement.isdisjoint(("Swimming", "Climbing"))
        on_ground = chain.user.on_ground
        return is_held_up or (chain.has_lasted(landing) if on_ground is None else on_ground)

    def _has_collided(self, chain: Chain) -> Steps:
        if not (self._waits_for_collision and chain.has_lasted(self._collision_delay)):
            return False
        if chain.user.has_collided is not None:
            return chain.user.has_collided
        others, _ = yield _BUMPING
        return bool(others)

    def _end(self, chain: Chain, label: int) -> Outcome:
        chain.spend(chain.elapsed)
        return Outcome(label if self.branches[label] else 0, True)
