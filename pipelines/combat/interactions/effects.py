"""The assets of effects, such as a poison or a moment of invulnerability."""

import math

from pipelines.combat.interactions.calculator import Calculator
from pipelines.combat.interactions.keys import Keys
from pipelines.combat.interactions.stats import read_modifiers


class Effect:
    """What an effect does to the entity that has it.

    Attributes:
        name: Its id, or its parent's. An inline one without a parent has none.
        overlap: What applying it again does: `Ignore`, `Extend` or `Overwrite`.
        interval: The seconds between its pulses. With 0 it pulses once, as it begins.
        gains: What a pulse adds to each stat, for good.
        modifiers: How it moves the limits of stats while it lasts.
    """

    def __init__(self, name: str, keys: Keys) -> None:
        self.name = name
        self.duration = math.inf if keys.flag("Infinite") else keys.number("Duration", least=0)
        self.overlap = keys.choice("OverlapBehavior", ("Ignore", "Extend", "Overwrite"))
        self.interval = keys.number("DamageCalculatorCooldown", least=0)
        self.gains = keys.amounts("StatModifiers")
        self.gains_percent = keys.choice("ValueType", ("Absolute", "Percent")) == "Percent"
        seconds = self.interval or keys.number("Duration", least=0)
        self.calculator = Calculator.read(keys.within("DamageCalculator"), seconds)
        self.modifiers = read_modifiers(keys.within("RawStatModifiers"))
        self.protects: bool = keys.flag("Invulnerable")
        self.knockback = keys.within("ApplicationEffects").number("KnockbackMultiplier", 1)
