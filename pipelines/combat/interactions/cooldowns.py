"""Cooldowns, and the charges that some of them have."""

import math
from typing import NamedTuple

from pipelines.combat.interactions.keys import Keys

TIME_SLACK = 1e-6
"""Seconds. The server's float32 times end a step of 0.1 s on its third tick."""


class Cooldown(NamedTuple):
    """The `Cooldown` of a root or a step. What it leaves open is None.

    Attributes:
        charges: For each use that can be in hand, the seconds that it takes to return.
        interrupts_recharge: Whether each use starts that time afresh.
    """

    id: str | None
    seconds: float | None
    charges: tuple[float, ...] | None
    interrupts_recharge: bool
    click_bypasses: bool

    @classmethod
    def read(cls, owner: Keys) -> "Cooldown":
        keys = owner.within("Cooldown")
        times = keys.listed("Charges")
        return cls(
            keys.text("Id"),
            keys.number("Cooldown", least=0) if "Cooldown" in keys else None,
            tuple(times.number(key, least=0) for key in times.tree) if "Charges" in keys else None,
            keys.flag("InterruptRecharge"),
            keys.flag("ClickBypass"),
        )


class Timer:
    """One entity's state of one cooldown."""

    def __init__(self) -> None:
        self._seconds, self._ends_at, self._recharging_since = 0.0, -math.inf, 0.0
        self._charges: tuple[float, ...] = ()
        self._in_hand, self._interrupts_recharge = 0, False

    def follow(self, cooldown: Cooldown) -> None:
        """Takes on all that a cooldown does not leave open."""
        if cooldown.seconds is not None:
            self._seconds = cooldown.seconds
        if cooldown.charges is not None and cooldown.charges != self._charges:
            spent = len(self._charges) - self._in_hand
            self._charges, self._in_hand = cooldown.charges, max(len(cooldown.charges) - spent, 0)
            self._interrupts_recharge = cooldown.interrupts_recharge

    @property
    def ready_at(self) -> float:
        return max(self._ends_at, self.charged_at)

    @property
    def charged_at(self) -> float:
        """From when it has a charge in hand, if it has charges at all."""
        is_out = self._charges and self._in_hand == 0
        return self._recharging_since + self._charges[0] if is_out else -math.inf

    def spend(self, now: float) -> None:
        """Starts it at its full length, and takes a charge."""
        self._ends_at = now + self._seconds
        while self._in_hand < len(self._charges):
            returns_at = self._recharging_since + self._charges[self._in_hand]
            if now < returns_at - TIME_SLACK:
                break
            self._in_hand, self._recharging_since = self._in_hand + 1, returns_at
        if self._in_hand == len(self._charges) or self._interrupts_recharge:
            self._recharging_since = now
        self._in_hand = max(self._in_hand - 1, 0)

    def reset(self, now: float) -> None:
        """Starts it at its full length, with all its charges."""
        self._ends_at, self._in_hand = now + self._seconds, len(self._charges)
