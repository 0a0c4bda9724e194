"""An entity's stats, and the assets that give them their limits and their regeneration."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

from pipelines.combat.interactions.keys import ROOT, Keys

HEALTH, STAMINA = "Health", "Stamina"


_COMPARISONS = {
    "Gte": operator.ge,
    "Gt": operator.gt,
    "Lte": operator.le,
    "Lt": operator.lt,
    "Equal": operator.eq,
}


class Stat(NamedTuple):
    """A value that stays between two bounds."""

    value: float
    maximum: float = math.inf
    minimum: float = 0.0

    @property
    def percent(self) -> float:
        """How far the value is from its minimum to its maximum, from 0 to 100."""
        span = self.maximum - self.minimum
        return 100 * (self.value - self.minimum) / span if 0 < span < math.inf else 0.0


UNSET = Stat(0.0, math.inf, -math.inf)
USUAL_STATS = {
    HEALTH: Stat(100.0, 100.0),
    STAMINA: Stat(10.0, 10.0),
    "SignatureEnergy": Stat(0.0, 100.0),
    "SignatureCharges": Stat(0.0),
}


def as_stat(name: str, given: Stat | float) -> Stat:
    """Checks a stat that a user gave. A number is a stat that is full."""
    stat = given if isinstance(given, Stat) else Stat(float(given), float(given))
    if not stat.minimum <= stat.value <= stat.maximum:
        raise ValueError(f"the stat {name} must lie between its bounds: {stat}")
    if name == HEALTH and not 0 < stat.maximum < math.inf:
        raise ValueError(
            f"{HEALTH} needs a finite maximum above 0, of which hits take shares: {stat}"
        )
    return stat


class Modifier(NamedTuple):
    """Moves a limit of a stat, for as long as its item is held or its effect lasts."""

    stat: str
    amount: float
    multiplies: bool
    moves_minimum: bool


def read_modifiers(by_stat: Keys) -> list[Modifier]:
    return [
        Modifier(
            stat,
            keys.number("Amount"),
            keys.choice("CalculationType", ("Additive", "Multiplicative")) != "Additive",
            keys.choice("Target", ("Max", "Min")) == "Min",
        )
        for stat in by_stat.tree
        for keys in by_stat.objects(stat)
    ]


def moved_limit(limit: float, modifiers: Iterable[Modifier]) -> float:
    """Factors add up before they multiply, as in the game."""
    listed = list(modifiers)
    factors = [modifier.amount for modifier in listed if modifier.multiplies]
    limit += sum(modifier.amount for modifier in listed if not modifier.multiplies)
    return limit * sum(factors) if factors and math.isfinite(limit) else limit


class RegenCondition:
    """Something that must hold, or must not, for a stat to regenerate."""

    def __init__(self, keys: Keys) -> None:
        self.kind: str = keys.text("Id", "")
        self.is_inverse: bool = keys.flag("Inverse")
        self.delay, self.game_mode = keys.number("Delay"), keys.text("GameMode")
        self.stat, self.amount = keys.text("Stat", ""), keys.number("Amount")
        self.compare = _COMPARISONS[keys.choice("Comparison", tuple(_COMPARISONS))]


class Regeneration:
    """Adds to a stat, or takes from it, at intervals."""

    def __init__(self, stat: str, keys: Keys) -> None:
        self.stat, self.amount = stat, keys.number("Amount")
        self.interval = keys.number("Interval", least=0)
        self.is_share = keys.choice("RegenType", ("Additive", "Percentage")) != "Additive"
        self.stops_at_zero: bool = keys.flag("ClampAtZero")
        self.conditions = list(map(RegenCondition, keys.objects("Conditions")))

    def has_room(self, stat: Stat) -> bool:
        """Returns whether a stat is short of the limit that this moves it towards."""
        return stat.value > stat.minimum if self.amount < 0 else stat.value < stat.maximum

    def applied_to(self, stat: Stat) -> float:
        """Returns the new value. It is rounded, so that ten times 0.1 is 1."""
        span = stat.maximum - stat.minimum
        if self.is_share and math.isinf(span):
            return stat.value
        value = round(stat.value + self.amount * (span if self.is_share else 1), 9)
        return max(value, min(stat.value, 0)) if self.stops_at_zero else value


class StatType:
    """The asset of a stat.

    Attributes:
        first: What an entity starts with.
        at_minimum: The root that starts when the stat arrives there, and likewise `at_maximum`.
        breaks_at_zero: Whether `at_minimum` starts on going below 0 instead, if it can.
    """

    def __init__(self, name: str, keys: Keys) -> None:
        low, high = keys.number("Min"), keys.number("Max")
        if low > high or (name == HEALTH and high <= 0):
            raise keys.error(f"its Max of {high:g} is too low")
        self.name = name
        self.first = Stat(min(max(keys.number("InitialValue"), low), high), high, low)
        self.regenerations = [Regeneration(name, each) for each in keys.objects("Regenerating")]
        self.at_minimum = keys.within("MinValueEffects").reference("Interactions", ROOT)
        self.at_maximum = keys.within("MaxValueEffects").reference("Interactions", ROOT)
        self.breaks_at_zero: bool = keys.within("MinValueEffects").flag("TriggerAtZero")
