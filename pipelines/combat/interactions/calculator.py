"""How much a blow, or the pulse of an effect, deals."""

from typing import NamedTuple

import numpy as np

from pipelines.combat.interactions.keys import Keys


class Calculator(NamedTuple):
    amounts: dict[str, float]  # by cause
    spread: float
    sequential_step: float
    sequential_minimum: float

    @classmethod
    def read(cls, keys: Keys, run_time: float) -> "Calculator":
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
