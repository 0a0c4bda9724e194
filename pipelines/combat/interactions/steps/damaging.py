"""The step that damages a chain's target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxcore.melee.charge import is_in_arc
from pipelines.combat.interactions.chain import Chain, Steps
from pipelines.combat.interactions.damage import take_damage
from pipelines.combat.interactions.keys import Keys, Reference
from pipelines.combat.interactions.steps.base import FAILED, NO_BRANCH, Outcome, Step

_BLOCKED = Outcome(2, True)


class _Calculator(NamedTuple):
    amounts: dict[str, float]  # by cause
    spread: float
    sequential_step: float
    sequential_minimum: float

    @classmethod
    def read(cls, keys: Keys, run_time: float) -> "_Calculator":
        scale = run_time if keys.choice("Type", ("Absolute", "Dps")) == "Dps" else 1
        return cls(
            {cause: amount * scale for cause, amount in keys.amounts("BaseDamage").items()},
            keys.number("RandomPercentageModifier"),
            keys.number("SequentialModifierStep"),
            keys.number("SequentialModifierMinimum"),
        )

    def damage(self, earlier_hits: int, random: np.random.Generator | None) -> dict[str, float]:
        scale = 1 + random.uniform(-1, 1) * self.spread if random and self.spread else 1
        if earlier_hits:
            scale *= max(1 - earlier_hits * self.sequential_step, self.sequential_minimum)
        return {cause: amount * scale for cause, amount in self.amounts.items()}


class _Blow(NamedTuple):
    calculator: _Calculator
    knockback: float
    stamina_drain: float
    label: int


class DamageEntity(Step):
    """Its labels are `Next`, `Failed`, `Blocked`, and the `Next` of each angled damage."""

    def read(self, keys: Keys) -> None:
        self._blow, self._angled = self._read_blow(keys, keys, 0), []
        for label, angled in enumerate(keys.objects("AngledDamage"), 3):
            blow = self._read_blow(angled, keys, label if "Next" in angled else 0)
            self._angled.append((angled.angle("Angle"), angled.angle("AngleDistance"), blow))
        gains = keys.objects("EntityStatsOnHit")
        self._gains = [(gain.text("EntityStatId"), gain.number("Amount")) for gain in gains]
        if not all(name for name, _ in self._gains):
            raise keys.error("each of EntityStatsOnHit needs an EntityStatId")

    def _read_blow(self, own: Keys, usual: Keys, label: int) -> _Blow:
        calculator, effects = (
            (own if key in own else usual).within(key)
            for key in ("DamageCalculator", "DamageEffects")
        )
        return _Blow(
            _Calculator.read(calculator, self.run_time),
            effects.within("Knockback").number("Force"),
            effects.number("StaminaDrainMultiplier", 1),
            label,
        )

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        angled = (each.reference("Next") for each in keys.objects("AngledDamage"))
        return *map(keys.reference, ("Next", "Failed", "Blocked")), *angled

    def run(self, chain: Chain) -> Steps:
        user, target = chain.user, chain.context.target
        if target is None or not target.is_vulnerable:
            return FAILED
        blow = next(
            (
                blow
                for *arc, blow in self._angled
                if is_in_arc(user.position, target.position, target.facing, *arc)
            ),
            self._blow,
        )
        amounts = blow.calculator.damage(chain.context.earlier_hits, chain.runner.random)
        if not amounts:
            return NO_BRANCH
        was_blocked = take_damage(target, amounts, user, blow.knockback, blow.stamina_drain, chain)
        for name, gain in self._gains:
            user.set_stat(name, user.stat(name).value + gain)
        if self.run_time:
            yield from chain.wait(self.run_time)
        return _BLOCKED if was_blocked else Outcome(blow.label, True)
