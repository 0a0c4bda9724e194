"""What a hit does to an entity, through its guard."""

from collections.abc import Mapping
from typing import NamedTuple

from jaxcore import guard_hits
from pipelines.combat.interactions.chain import Actor, Chain
from pipelines.combat.interactions.stats import HEALTH, STAMINA
from pipelines.combat.interactions.steps.holding import STAMINA_BROKEN, Wielding


class Harm(NamedTuple):
    amount: float  # after the guard
    was_blocked: bool


def take_damage(
    target: Actor,
    amounts: Mapping[str, float],
    source: Actor | None,
    knockback: float,
    stamina_drain: float = 1.0,
    dealer: Chain | None = None,
    meets_guard: bool = True,
) -> Harm:
    """Takes amounts by cause. The first carries the knockback."""
    full_health, total, was_blocked = target.stats[HEALTH].maximum, 0.0, False
    guarding = next(iter(target.activity.guards.items()), None) if meets_guard else None
    knockback *= target.activity.simulation.note_hit(target)
    for cause, amount in amounts.items():
        blocked, factor, stamina = False, 1.0, 0.0
        if source and guarding:
            guard = guarding[1].guard(cause, full_health)
            hit = guard_hits(guard, amount, source.position, target.position, target.facing)
            blocked, amount, factor, stamina = (field.item() for field in hit)
        details = {"amount": amount, "knockback": knockback * factor, "blocked": blocked}
        target.activity.runner.emit("damage", source, cause, target, **details)
        if blocked:
            _spend_stamina(target, stamina * stamina_drain)
        for charge in target.activity.charges if target.kind == "Player" else ():
            charge.hurt(amount / full_health)
        target.set_stat(HEALTH, target.health - amount)
        knockback, total, was_blocked = 0.0, total + amount, was_blocked or blocked
    if was_blocked and guarding and source and target.is_alive:
        _answer(*guarding, source, dealer)
    return Harm(total, was_blocked)


def _spend_stamina(defender: Actor, cost: float) -> None:
    """Takes the cost of a guarded hit from a defender's stamina.

    Stamina breaks below 0, or at its minimum if it cannot go so low.
    """
    defender.set_stat(STAMINA, defender.stat(STAMINA).value - cost)
    value, _, minimum = defender.stat(STAMINA)
    is_spent = value < 0 or value == minimum
    if cost and is_spent and not defender.activity.simulation.breaks_stamina_itself():
        defender.effects.add(STAMINA_BROKEN)


def _answer(guarding: Chain, step: Wielding, attacker: Actor, dealer: Chain | None) -> None:
    guarding.emit("blocked", step.name, attacker, effects=step.blocked_effects)
    if step.blocked_interactions:
        point = tuple(guarding.user.position.tolist())
        answer = guarding.fork(step.blocked_interactions.follow(), target=attacker, point=point)
        answer.follow_from(dealer)
