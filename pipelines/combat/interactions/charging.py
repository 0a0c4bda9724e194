"""The two sides of a charge, and the data that joins them.

The input side sees the buttons and measures the time. The server side sees only what that reports.
`jaxcore.charge_tick` and `jaxcore.select_tier` are the same rules for batches.
"""

from __future__ import annotations

import bisect
import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxcore import ChargeDelay, ChargeState
from jaxcore.melee.charge import CHARGE_CANCELLED, CHARGE_HELD


@dataclasses.dataclass(frozen=True)
class ChargeRules:
    """What both sides know of a charge.

    Attributes:
        tiers: The seconds of each tier. They are sorted, and rounded to float32.
        allow_indefinite_hold: Otherwise it releases by itself at the highest tier.
        fail_on_damage: Whether damage fails it.
        cancel_on_other_click: Whether another button cancels it.
        forks: The buttons whose presses are counted, to start forks.
        delay: How damage sets it back.
        sensitivity_target: The factor that the mouse's sensitivity goes to.
        sensitivity_duration: The seconds which that takes.
        display_progress: Whether a game would show a bar.
    """

    tiers: Sequence[float] = ()
    allow_indefinite_hold: bool = False
    fail_on_damage: bool = False
    cancel_on_other_click: bool = True
    forks: Collection[str] = ()
    delay: ChargeDelay | None = None
    sensitivity_target: float = 1.0
    sensitivity_duration: float = 1.0
    display_progress: bool = True

    def __post_init__(self) -> None:
        if not all(0 <= tier < math.inf for tier in self.tiers):
            raise ValueError(f"tiers must be seconds from 0 up, not {self.tiers!r}")
        object.__setattr__(self, "tiers", tuple(sorted(set(map(as_float32, self.tiers)))))

    @property
    def highest_tier(self) -> float:
        """The seconds of the last tier, or 0 without tiers."""
        return self.tiers[-1] if self.tiers else 0.0


class SyncData(NamedTuple):
    """What the input side reports. Each says all there is, so it may come late or twice.

    Attributes:
        state: A `ChargeState`.
        charge: The seconds at release; otherwise `CHARGE_HELD` or `CHARGE_CANCELLED`.
        fork_counts: How often each fork's button has been pressed.
    """

    state: ChargeState = ChargeState.NOT_FINISHED
    charge: float = CHARGE_HELD
    fork_counts: Mapping[str, int] = {}


class ChargeInput:
    """The side that holds the button.

    Attributes:
        sync: Its latest report. Once the charge has ended, that no longer changes.
        elapsed: The seconds since it began.
        delay: The seconds that damage has taken from it.
    """

    def __init__(self, rules: ChargeRules) -> None:
        self.rules, self.sync = rules, SyncData()
        self.elapsed = self.delay = 0.0
        self._is_damaged = False

    @property
    def charge(self) -> float:
        """The seconds that count towards the tiers."""
        return as_float32(max(self.elapsed - self.delay, 0))

    @property
    def progress(self) -> float:
        """How full the charge is, from 0 to 1 at the highest tier."""
        return _share(self.charge, self.rules.highest_tier)

    @property
    def mouse_sensitivity(self) -> float:
        """The factor on the mouse's sensitivity at this point of the charge."""
        rules = self.rules
        return 1 + (rules.sensitivity_target - 1) * _share(self.elapsed, rules.sensitivity_duration)

    def hurt(self, share_of_health: float) -> None:
        """Notes damage, which counts from the next tick.

        Args:
            share_of_health: The damage, divided by full health.
        """
        if share_of_health > 0 and self.sync.state == ChargeState.NOT_FINISHED:
            self._is_damaged = True
            if self.rules.delay:
                self.delay = float(self.rules.delay.after(self.delay, share_of_health))

    def tick(self, elapsed: float, held: bool, presses: Iterable[str] = ()) -> SyncData:
        """Runs one tick of the input side.

        Args:
            elapsed: The seconds since the charge began.
            held: Whether its button is down.
            presses: The other buttons that were just pressed.

        Returns:
            The report for the server side.
        """
        if self.sync.state != ChargeState.NOT_FINISHED:
            return self.sync
        self.elapsed, rules, counts, was_clicked = elapsed, self.rules, self.sync.fork_counts, False
        for button in presses:
            was_clicked = True
            if button in rules.forks:
                counts = {**counts, button: counts.get(button, 0) + 1}
        if not held or not (rules.allow_indefinite_hold or self.charge < rules.highest_tier):
            self.sync = SyncData(ChargeState.FINISHED, self.charge, counts)
        elif self._is_damaged and rules.fail_on_damage:
            self.sync = SyncData(ChargeState.FAILED, CHARGE_HELD, counts)
        elif was_clicked and rules.cancel_on_other_click:
            self.sync = SyncData(ChargeState.FINISHED, CHARGE_CANCELLED, counts)
        else:
            self.sync = SyncData(ChargeState.NOT_FINISHED, CHARGE_HELD, counts)
        return self.sync


class ChargeServer:
    """The side that decides what runs.

    Attributes:
        state: A `ChargeState`. Once the charge has ended, nothing here changes.
        charge: The seconds at release; otherwise `CHARGE_HELD` or `CHARGE_CANCELLED`.
        tier: The place of the tier to run, or None.
        fork_counts: How many forks of each button it has started.
    """

    def __init__(self, rules: ChargeRules) -> None:
        self.rules, self.state, self.charge = rules, ChargeState.NOT_FINISHED, CHARGE_HELD
        self.tier: int | None = None
        self.fork_counts: dict[str, int] = {}

    def tick(self, sync: SyncData, is_forking: bool = False) -> str | None:
        """Runs one tick of the server side.

        Args:
            sync: The latest report of the input side.
            is_forking: Whether a fork is running, in which case no other starts.

        Returns:
            The button of a fork to start, if any.
        """
        if self.state != ChargeState.NOT_FINISHED:
            return None
        if sync.state == ChargeState.FAILED:
            self.state = ChargeState.FAILED
            return None
        fork = None if is_forking else self._owed_fork(sync)
        if fork is not None:
            self.fork_counts[fork] = self.fork_counts.get(fork, 0) + 1
        if sync.charge != CHARGE_HELD and self._owed_fork(sync) is None:
            self.state, self.charge = ChargeState.FINISHED, sync.charge
            reached = bisect.bisect_right(self.rules.tiers, as_float32(sync.charge))
            self.tier = reached - 1 if reached else None
        return fork

    def _owed_fork(self, sync: SyncData) -> str | None:
        for button, count in sync.fork_counts.items():
            if button in self.rules.forks and count > self.fork_counts.get(button, 0):
                return button
        return None


def as_float32(seconds: float) -> float:
    return float(np.float32(seconds))


def _share(part: float, whole: float) -> float:
    return min(part / whole, 1.0) if whole else 1.0
