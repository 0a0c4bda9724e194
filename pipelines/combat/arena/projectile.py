"""One projectile of an arena, as the user of its own chains."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from jaxcore import Box
from pipelines.combat.interactions.chain import Activity, Actor, Clock
from pipelines.combat.interactions.projectiles import ProjectileType
from pipelines.combat.interactions.stats import UNSET, Stat


class Projectile:
    """A projectile in an arena, to read.

    Attributes:
        id: Names it in events. No entity of its arena ever has it.
        name: The id of its asset.
        owner: The entity that launched it.
        position: `[3]`.
        velocity: `[3]`, in blocks per second.
        box: Relative to its position.
        is_moving: Whether it has neither hit nor come to rest yet.
        ends_at: The arena's time at which it is removed.
    """

    # What steps may ask of any user, and means nothing for this one.
    kind, game_mode, latency, last_charge, health = "Projectile", "", 0, 0.0, 0.0
    is_alive, is_vulnerable, invulnerable = False, False, True
    heading: str | None = None
    on_ground: bool | None = None
    has_collided: bool | None = None
    stats: Mapping[str, Stat] = {}

    def __init__(
        self,
        number: int,
        asset: ProjectileType,
        owner: Actor,
        start: np.ndarray,
        activity: Activity,
    ) -> None:
        self.id, self.name, self.owner, self.activity = number, asset.name, owner, activity
        self.arena: Clock = owner.arena
        self.effects, self.movement = set[str](), set[str]()
        self.position, self.velocity = start
        self.box: Box = asset.physics.box
        self.is_moving = True
        x, y, z = self.velocity.tolist()
        self.facing = math.atan2(-x, -z)
        self.yaw, self.pitch = np.array(self.facing), np.array(math.atan2(y, math.hypot(x, z)))
        self.eye_height = np.array(0.0)
        self.asset, self.ends_at = asset, self.arena.time + asset.lifetime

    def __repr__(self) -> str:
        return f"<Projectile {self.id}, {self.name} at {self.position.round(2).tolist()}>"

    def stat(self, name: str) -> Stat:
        """Returns 0 without bounds, as a projectile has no stats."""
        return UNSET

    def set_stat(self, name: str, value: float) -> None:
        """Does nothing, as a projectile has no stats."""

    def change_inventory(self, changes: Iterable[tuple[str, int]]) -> bool:
        """Returns False, as a projectile has no inventory."""
        return False
