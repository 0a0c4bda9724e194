"""An entity's stats."""

from __future__ import annotations

import math
from typing import NamedTuple

HEALTH, STAMINA = "Health", "Stamina"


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
    """A number is a stat that is full."""
    stat = given if isinstance(given, Stat) else Stat(float(given), float(given))
    if not stat.minimum <= stat.value <= stat.maximum:
        raise ValueError(f"the stat {name} must lie between its bounds: {stat}")
    if name == HEALTH and not 0 < stat.maximum < math.inf:
        raise ValueError(
            f"{HEALTH} needs a finite maximum above 0, of which hits take shares: {stat}"
        )
    return stat
