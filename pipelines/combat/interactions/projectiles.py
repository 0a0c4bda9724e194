"""The assets of both kinds of projectile, and of explosions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Box, ProjectilePhysics, look_direction
from jaxcore.movers.projectiles import FASTEST
from pipelines.combat.interactions.keys import ROOT, Keys, Reference
from pipelines.support.errors import FormatError

Vector = tuple[float, float, float]

_CONFIG_LIFETIME, _OLDER_LIFETIME = 300.0, 60.0  # seconds


class Explosion(NamedTuple):
    damage: float
    radius: float
    falloff: float
    knockback: float

    @classmethod
    def read(cls, keys: Keys) -> "Explosion":
        return cls(
            keys.number("EntityDamage", 50, least=0) * keys.flag("DamageEntities", True),
            keys.number("EntityDamageRadius", 5, least=0),
            keys.number("EntityDamageFalloff", 1, least=0),
            keys.within("Knockback").number("Force"),
        )


class ProjectileType(NamedTuple):
    """A projectile config, or a projectile of the older kind.

    Attributes:
        model: Whose hitbox takes the place of the box in `physics`, if a pack has it.
        turn: The yaw and the pitch that are added to the look.
        offset: Where it starts from the eye: to the right, up and back.
        tilts_offset: Whether that follows the pitch as well as the yaw.
        roots: By event. The older kind has none, and has the fields that follow instead.
        dead_times: For how long it stays after a hit, and after a miss.
        explosion: What it sets off after that.
    """

    name: str
    model: str
    physics: ProjectilePhysics
    speed: float
    turn: tuple[float, float]
    offset: Vector
    tilts_offset: bool
    lifetime: float
    roots: Mapping[str, Reference]
    damage: float | None = None
    dead_times: tuple[float, float] | None = None
    explosion: Explosion | None = None

    def launch(self, eye: NDArray[np.float64], yaw: float, pitch: float) -> NDArray[np.float64]:
        """Returns its first position and its velocity."""
        yaw, pitch = yaw + self.turn[0], pitch + self.turn[1]
        start = eye + from_look(self.offset, yaw, pitch if self.tilts_offset else 0.0)
        return np.array([start, self.speed * look_direction(yaw, pitch)])


def _speed(keys: Keys, key: str, default: float = 0) -> float:
    if abs(speed := keys.number(key, default)) > FASTEST:
        raise FormatError(f"{key} is {speed:g}, and the limit is {FASTEST:,} blocks a second")
    return speed


def from_look(vector: Vector, yaw: float, pitch: float) -> NDArray[np.float64]:
    """Turns a vector that goes right, up and back into the world's axes."""
    axes = look_direction(np.array([yaw - np.pi / 2, yaw, yaw]), [0, pitch + np.pi / 2, pitch])
    return np.multiply(vector, (1, 1, -1)) @ np.asarray(axes)


def read_config(name: str, keys: Keys) -> ProjectileType:
    given, turn = keys.within("Physics"), keys.within("SpawnRotationOffset")
    is_damped = given.text("RotationMode", "VelocityDamped") == "VelocityDamped"
    physics = _common_physics(given)._replace(
        terminal_speed=given.number("TerminalVelocityAir", 1, least=0),
        terminal_speed_in_water=given.number("TerminalVelocityWater", 1, least=0),
        turning_drag=given.number("RotationForce", 3) * is_damped,
        bounce_limit=given.number("BounceLimit", 0.4),
        bounce_count=given.number("BounceCount", -1),
        rolls=given.flag("AllowRolling"),
        rolling_friction=given.number("RollingFrictionFactor", 0.99),
    )
    return ProjectileType(
        name,
        keys.text("Model", ""),
        physics,
        speed=_speed(keys, "LaunchForce", 1),
        turn=(turn.angle("Yaw"), turn.angle("Pitch")),
        offset=keys.vector("SpawnOffset"),
        tilts_offset=True,
        lifetime=_CONFIG_LIFETIME,
        roots=keys.within("Interactions").references(ROOT),
    )


def read_older_projectile(name: str, keys: Keys) -> ProjectileType:
    radius, height = keys.number("Radius", least=0), keys.number("Height", least=0)
    terminal = keys.number("TerminalVelocity", least=0)
    physics = _common_physics(keys)._replace(
        box=Box((-radius, 0.0, -radius), (radius, height, radius)),
        terminal_speed=terminal,
        terminal_speed_in_water=terminal,
        bounciness=keys.number("Bounciness") * (1 - keys.number("ImpactSlowdown")),
    )
    right, down, ahead = map(
        keys.number, ("HorizontalCenterShot", "VerticalCenterShot", "DepthShot")
    )
    blast = Explosion.read(keys.within("ExplosionConfig")) if "ExplosionConfig" in keys else None
    return ProjectileType(
        name,
        keys.text("Appearance", ""),
        physics,
        speed=_speed(keys, "MuzzleVelocity"),
        turn=(0.0, 0.0),
        offset=(right, -down, -ahead),
        tilts_offset=keys.flag("PitchAdjustShot"),
        lifetime=_OLDER_LIFETIME,
        roots={},
        damage=keys.number("Damage", least=0),
        dead_times=(keys.number("DeadTime", least=0), keys.number("DeadTimeMiss", 10, least=0)),
        explosion=blast,
    )


def _common_physics(keys: Keys) -> ProjectilePhysics:
    return ProjectilePhysics(
        gravity=keys.number("Gravity"),
        density=keys.number("Density", 700, least=0),
        water_entry_loss=keys.number("HitWaterImpulseLoss", 0.2),
        bounciness=keys.number("Bounciness"),
        sticks=keys.flag("SticksVertically"),
    )


def read_hitbox(name: str, model: Keys) -> Box | None:
    """Reads a model's hitbox, which is all that matters of it here."""
    corners = [model.within("HitBox").vector(key) for key in ("Min", "Max")]
    return Box(*np.sort(corners, axis=0)) if "HitBox" in model else None
