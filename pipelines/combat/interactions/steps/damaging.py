"""The step that damages a chain's target."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxcore.melee.charge import is_in_arc
from pipelines.combat.interactions.calculator import Calculator
from pipelines.combat.interactions.chain import Actor, Chain, Steps
from pipelines.combat.interactions.damage import take_damage
from pipelines.combat.interactions.keys import Keys, Reference
from pipelines.combat.interactions.steps.base import FAILED, NO_BRANCH, Outcome, Step

_BLOCKED = Outcome(2, True)
_SHARES_BY_TARGET, _SHARE_OF_OTHERS = (1, 0.6, 0.4, 0.2, 0.1), 0.05


class _Blow(NamedTuple):
    """An angle or a part of the body has None for what it leaves as it is."""

    calculator: Calculator | None
    effects: tuple[float, float] | None  # the knockback, and the factor on a guard's stamina
    label: int | None

    def over(self, usual: "_Blow") -> "_Blow":
        return _Blow._make(b if a is None else a for a, b in zip(self, usual, strict=True))


class _Gain(NamedTuple):
    """What the attacker gets of a stat for a hit. Each further target of a swing gives less."""

    stat: str
    amount: float
    shares: Sequence[float]
    share_of_others: float

    @classmethod
    def read(cls, keys: Keys) -> "_Gain":
        if not (stat := keys.text("EntityStatId")):
            raise keys.error("each of EntityStatsOnHit needs an EntityStatId")
        listed = keys.listed("MultipliersPerEntitiesHit")
        shares = list(map(listed.number, listed.tree)) or _SHARES_BY_TARGET
        others = keys.number("MultiplierPerExtraEntityHit", _SHARE_OF_OTHERS)
        return cls(stat, keys.number("Amount"), shares, others)

    def after(self, earlier_hits: int) -> float:
        is_listed = earlier_hits < len(self.shares)
        return self.amount * (self.shares[earlier_hits] if is_listed else self.share_of_others)


class DamageEntity(Step):
    """Its labels are `Next`, `Failed`, `Blocked`, and the `Next` of each angle and then part."""

    def read(self, keys: Keys) -> None:
        angles, parts = keys.objects("AngledDamage"), keys.within("TargetedDamage")
        self._variants = [*angles, *(parts.within(name) for name in parts.tree)]
        blows = [
            self._read_blow(each, label if "Next" in each else None)
            for label, each in enumerate(self._variants, 3)
        ]
        harmless = _Blow(Calculator.read(keys.within("DamageCalculator"), 0), (0.0, 1.0), 0)
        self._blow = self._read_blow(keys, 0).over(harmless)
        self._angled = [
            (each.angle("Angle"), each.angle("AngleDistance"), blow)
            for each, blow in zip(angles, blows, strict=False)
        ]
        self._targeted = dict(zip(parts.tree, blows[len(angles) :], strict=True))
        self._gains = list(map(_Gain.read, keys.objects("EntityStatsOnHit")))

    def _read_blow(self, keys: Keys, label: int | None) -> _Blow:
        calculator = Calculator.read(keys.within("DamageCalculator"), self.run_time)
        given = keys.within("DamageEffects")
        effects = (
            given.within("Knockback").number("Force"),
            given.number("StaminaDrainMultiplier", 1),
        )
        return _Blow(
            calculator if "DamageCalculator" in keys else None,
            effects if "DamageEffects" in keys else None,
            label,
        )

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        variants = (each.reference("Next") for each in self._variants)
        return *map(keys.reference, ("Next", "Failed", "Blocked")), *variants

    def run(self, chain: Chain) -> Steps:
        owner, target, earlier_hits = chain.owner, chain.context.target, chain.context.earlier_hits
        if target is None or not target.is_vulnerable:
            return FAILED
        calculator, effects, label = self._blow_on(target, chain)
        assert calculator and effects
        amounts = calculator.damage(earlier_hits, chain.runner.random)
        if not amounts:
            return NO_BRANCH
        harm = take_damage(target, amounts, owner, *effects, chain)
        for gain in self._gains if harm.amount > 0 and owner.is_alive else ():
            owner.set_stat(gain.stat, owner.stat(gain.stat).value + gain.after(earlier_hits))
        if self.run_time:
            yield from chain.wait(self.run_time)
        return _BLOCKED if harm.was_blocked else Outcome(label, True)

    def _blow_on(self, target: Actor, chain: Chain) -> _Blow:
        blow = self._blow
        for angle, width, angled in self._angled:
            if is_in_arc(chain.user.position, target.position, target.facing, angle, width):
                blow = angled.over(blow)
                break
        targeted = self._targeted.get(chain.context.detail or "")
        return targeted.over(blow) if targeted else blow
