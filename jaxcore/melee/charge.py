"""Charging and guarding for whole batches. NumPy in gives NumPy out, and leading axes broadcast."""

from __future__ import annotations

import enum
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int32

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_floats, namespace_of
from jaxcore.reprs import readable
from jaxcore.results import by_rows

CHARGE_HELD = -1.0
"""The charge that is reported while the button is down."""

CHARGE_CANCELLED = -2.0
"""The charge that is reported once another button has cancelled it."""


class ChargeState(enum.IntEnum):
    """How far a charge has come."""

    NOT_FINISHED = 0
    FINISHED = 1
    FAILED = 2


@readable(state=ChargeState)
@by_rows
class ChargeTick(NamedTuple):
    """What the input side of each charge reports.

    Attributes:
        state: A `ChargeState`.
        charge: The seconds at release; otherwise `CHARGE_HELD` or `CHARGE_CANCELLED`.
    """

    state: Int32[AnyArray, "*batch"]
    charge: Float[AnyArray, "*batch"]


class ChargeDelay(NamedTuple):
    """How far damage sets a charge back, in seconds and in shares of full health."""

    min_delay: Numbers = 0.0
    max_delay: Numbers = 0.0
    max_total_delay: Numbers = 0.0
    min_health: Numbers = 0.0
    max_health: Numbers = 0.0

    def after(self, total: Numbers, damage_share: Numbers) -> AnyArray:
        """Adds the delay of one more hit.

        Args:
            total: The seconds of delay so far.
            damage_share: The hit's damage, divided by full health.

        Returns:
            The new total.
        """
        xp = namespace_of(self, total, damage_share)
        parts = xp.broadcast_arrays(*(as_floats(xp, v) for v in (*self, total, damage_share)))
        least, most, cap, mild, severe, total, share = parts
        severity = (share - mild) / xp.where(severe > mild, severe - mild, 1)
        delay = xp.where(share >= severe, most, least + (most - least) * severity)
        return xp.minimum(total + xp.where((share < mild) | (share <= 0), 0, delay), cap)


class Guard(NamedTuple):
    """A guard, as it applies to the cause of each hit.

    Attributes:
        all_round: Whether it has any damage modifier for every direction, whatever its cause.
        damage: That modifier for this cause.
        knockback: Likewise.
        angle: The middle of its arc, in radians to the defender's left.
        half_arc: Half of the arc's width.
        in_arc: Whether it has a damage modifier for this cause within the arc.
        arc_damage: That modifier, which applies on top of the other.
        arc_knockback: Likewise.
        stamina_per_damage: What a blocked hit costs, by its damage before the modifiers.
    """

    all_round: Numbers = False
    damage: Numbers = 1.0
    knockback: Numbers = 1.0
    angle: Numbers = 0.0
    half_arc: Numbers = 0.0
    in_arc: Numbers = False
    arc_damage: Numbers = 1.0
    arc_knockback: Numbers = 1.0
    stamina_per_damage: Numbers = 0.0


@readable()
@by_rows
class GuardedHits(NamedTuple):
    """What is left of each hit.

    Attributes:
        blocked: Whether it counts as blocked.
        damage: What gets through.
        knockback: The factor on its knockback.
        stamina: What it costs the defender.
    """

    blocked: Bool[AnyArray, "*batch"]
    damage: Float[AnyArray, "*batch"]
    knockback: Float[AnyArray, "*batch"]
    stamina: Float[AnyArray, "*batch"]


def select_tier(tiers: Numbers, charge: Numbers) -> AnyArray:
    """Finds the highest tier that each charge reaches, comparing in float32.

    Args:
        tiers: `[..., tier]`, in ascending seconds. Pad shorter lists with `inf`.
        charge: `[...]`, in seconds.

    Returns:
        The tier's index, or -1.
    """
    xp = namespace_of(tiers, charge)
    tiers, charge = xp.asarray(tiers, np.float32), xp.asarray(charge, np.float32)
    tiers, charge = xp.broadcast_arrays(tiers, charge[..., None])
    return xp.sum((tiers <= charge) & (tiers < math.inf), axis=-1, dtype=np.int32) - 1


def charge_tick(
    elapsed: Numbers,
    held: Numbers,
    limit: Numbers = math.inf,
    damaged: Numbers = False,
    interrupted: Numbers = False,
) -> ChargeTick:
    """Runs one tick of the input side. A release wins over damage, and that over another click.

    Args:
        elapsed: The seconds charged, less any delay.
        held: Whether the button is down.
        limit: The seconds at which it releases by itself.
        damaged: Whether it took damage that fails it.
        interrupted: Whether another button was pressed that cancels it.

    Returns:
        Each charge's state and seconds.
    """
    xp = namespace_of(elapsed, held, limit, damaged, interrupted)
    seconds = (xp.asarray(value, np.float32) for value in (elapsed, limit))
    flags = (xp.asarray(flag, bool) for flag in (held, damaged, interrupted))
    elapsed, limit, held, damaged, interrupted = xp.broadcast_arrays(*seconds, *flags)
    is_charging = held & (elapsed < limit)
    fails, goes_on = is_charging & damaged, is_charging & ~damaged & ~interrupted
    ended = xp.where(fails, np.int32(ChargeState.FAILED), np.int32(ChargeState.FINISHED))
    unreleased = xp.where(goes_on | fails, np.float32(CHARGE_HELD), np.float32(CHARGE_CANCELLED))
    return ChargeTick(
        xp.where(goes_on, np.int32(ChargeState.NOT_FINISHED), ended),
        xp.where(is_charging, unreleased, xp.maximum(elapsed, 0)),
    )


def is_in_arc(
    attackers: Numbers, defenders: Numbers, yaw: Numbers, angle: Numbers, half_arc: Numbers
) -> AnyArray:
    """Returns whether each attacker's bearing is strictly within an arc about a defender."""
    xp = namespace_of(attackers, defenders, yaw, angle, half_arc)
    vectors = as_floats(xp, attackers, "attackers"), as_floats(xp, defenders, "defenders")
    gaps = xp.subtract(*xp.broadcast_arrays(*vectors))
    scalars = (as_floats(xp, value) for value in (yaw, angle, half_arc))
    x, z, yaw, angle, half_arc = xp.broadcast_arrays(gaps[..., 0], gaps[..., 2], *scalars)
    off_middle = xp.arctan2(-x, -z) - yaw - angle
    return xp.abs(off_middle - math.tau * xp.round(off_middle / math.tau)) < half_arc


def guard_hits(
    guard: Guard, damage: Numbers, attackers: Numbers, defenders: Numbers, yaw: Numbers
) -> GuardedHits:
    """Applies a guard to hits from entities.

    Args:
        guard: Its fields are `[...]`.
        damage: `[...]`, before the guard.
        attackers: `[..., 3]`, their positions.
        defenders: `[..., 3]`, their positions.
        yaw: `[...]`, of each defender's body.

    Returns:
        Whether each hit is blocked, what gets through, and what it costs.
    """
    xp = namespace_of(guard, damage, attackers, defenders, yaw)
    is_covered = is_in_arc(attackers, defenders, yaw, guard.angle, guard.half_arc)
    is_covered, damage, *fields = xp.broadcast_arrays(
        *map(xp.asarray, (is_covered, damage, *guard))
    )
    guard = Guard(*fields)
    blocked = xp.asarray(guard.all_round, bool) | (is_covered & xp.asarray(guard.in_arc, bool))
    return GuardedHits(
        blocked,
        damage * guard.damage * xp.where(is_covered, guard.arc_damage, 1.0),
        guard.knockback * xp.where(is_covered, guard.arc_knockback, 1.0),
        xp.where(blocked, damage * guard.stamina_per_damage, 0.0),
    )
