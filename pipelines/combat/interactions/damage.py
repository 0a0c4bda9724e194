"""What a hit does to an entity, through its guard."""

from collections.abc import Mapping

from jaxcore import guard_hits
from pipelines.combat.interactions.chain import Actor, Chain
from pipelines.combat.interactions.stats import HEALTH, STAMINA
from pipelines.combat.interactions.steps.holding import STAMINA_BROKEN, Wielding


def take_damage(
    target: Actor,
    amounts: Mapping[str, float],
    source: Actor | None,
    knockback: float,
    stamina_drain: float = 1.0,
    dealer: Chain | None = None,
) -> bool:
    """Takes amounts by cause; the first carries the knockback. Returns whether any is blocked."""
    full_health, was_blocked = target.stats[HEALTH].maximum, False
    guarding = next(iter(target.activity.guards.items()), None)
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
        knockback, was_blocked = 0.0, was_blocked or blocked
    if was_blocked and guarding and source and target.is_alive:
        _answer(*guarding, source, dealer)
    return was_blocked


def _spend_stamina(defender: Actor, cost: float) -> None:
    defender.set_stat(STAMINA, defender.stat(STAMINA).value - cost)
    if cost and defender.stat(STAMINA).value <= 0:
        defender.effects.add(STAMINA_BROKEN)


def _answer(guarding: Chain, step: Wielding, attacker: Actor, dealer: Chain | None) -> None:
    guarding.emit("blocked", step.name, attacker, effects=step.blocked_effects)
    if step.blocked_interactions:
        point = tuple(guarding.user.position.tolist())
        answer = guarding.fork(step.blocked_interactions.follow(), target=attacker, point=point)
        answer.follow_from(dealer)
