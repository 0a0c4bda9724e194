"""The steps that last while a button is held: charging and wielding."""

import collections
import re
from collections.abc import Sequence
from typing import Any

from jaxcore import ChargeDelay, ChargeState, Guard
from jaxcore.melee.charge import CHARGE_CANCELLED
from pipelines.combat.interactions.chain import Chain, Steps
from pipelines.combat.interactions.charging import (
    ChargeInput,
    ChargeRules,
    ChargeServer,
    SyncData,
    as_float32,
)
from pipelines.combat.interactions.keys import ROOT, Keys, Reference
from pipelines.combat.interactions.steps.base import Outcome, Step

STAMINA_BROKEN = "Stamina_Broken"

_SECONDS = re.compile(r"\+?(\d{1,20}\.?\d*|\.\d+)([eE](-\d+|\+?\d))?", re.ASCII)
_DELAY_KEYS = ("MinDelay", "MaxDelay", "MaxTotalDelay", "MinHealth", "MaxHealth")


class Charging(Step):
    """Its labels are the tiers in ascending order, and then `Failed`."""

    def read(self, keys: Keys) -> None:
        tiers, delay = keys.within("Next"), keys.within("Delay")
        for key in tiers.tree:
            if not _SECONDS.fullmatch(key.strip()):
                raise tiers.error(f"the tier {key!r} is not a number of seconds")
        by_seconds = {as_float32(float(key)): step for key, step in tiers.references().items()}
        self._read_charge(
            keys,
            by_seconds,
            allow_indefinite_hold=keys.flag("AllowIndefiniteHold"),
            delay=ChargeDelay(*(delay.number(key, least=0) for key in _DELAY_KEYS)),
            sensitivity_target=keys.number("MouseSensitivityAdjustmentTarget", 1, least=0),
            sensitivity_duration=keys.number("MouseSensitivityAdjustmentDuration", 1, least=0),
            display_progress=keys.flag("DisplayProgress", True),
        )

    def _read_charge(self, keys: Keys, tiers: dict[float, Any], **settings: Any) -> None:
        self._tiers, self._forks = tiers, keys.within("Forks").references(ROOT)
        self.charge_rules = ChargeRules(
            tuple(tiers),
            fail_on_damage=keys.flag("FailOnDamage"),
            cancel_on_other_click=keys.flag("CancelOnOtherClick", True),
            forks=frozenset(self._forks),
            **settings,
        )

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return *(self._tiers[tier] for tier in self.charge_rules.tiers), keys.reference("Failed")

    def run(self, chain: Chain) -> Steps:
        source, server = ChargeInput(self.charge_rules), ChargeServer(self.charge_rules)
        chain.user.activity.charges.append(source)
        try:
            yield from self._hold(chain, source, server)
        finally:
            chain.user.activity.charges.remove(source)
        # What follows began when the input side ended, however late the server heard of that.
        chain.spend(chain.elapsed - chain.user.latency / chain.arena.tick_rate)
        if server.state != ChargeState.FINISHED:
            chain.emit("charge_failed", self.name)
            return Outcome(len(self._tiers), False)
        if server.charge == CHARGE_CANCELLED:
            chain.emit("charge_cancelled", self.name)
            return Outcome(None, True)
        if self._tiers:
            chain.user.last_charge = server.charge
        tiers = self.charge_rules.tiers
        tier = None if server.tier is None else tiers[server.tier]
        chain.emit("released", self.name, charge=server.charge, tier=tier)
        if tiers and tier is None:
            chain.emit("undercharged", self.name, needed=tiers[0])
        return Outcome(server.tier, True)

    def _hold(self, chain: Chain, source: ChargeInput, server: ChargeServer) -> Steps:
        """Runs a charge from its start until its release.

        The server reads each report as many ticks late as the user's latency.
        """
        reports, fork = collections.deque([SyncData()] * round(chain.user.latency)), None
        while True:
            reports.append(self._read_buttons(chain, source))
            if button := server.tick(reports.popleft(), fork is not None and fork.is_running):
                press = chain.user.activity.presses[button]
                fork = chain.fork(self._forks[button].follow(), press=press, is_click=True)
            if server.state != ChargeState.NOT_FINISHED:
                return
            yield
            if self._is_broken(chain):
                return

    def _read_buttons(self, chain: Chain, source: ChargeInput) -> SyncData:
        own, now = chain.context.press, chain.arena.time
        others = [press for press in chain.user.activity.new_presses if press.button != own.button]
        for press in others:
            press.is_fresh &= press.button not in self._forks
        # A release between two ticks counts from when it was.
        elapsed = chain.elapsed - max(now - own.release_time, 0)
        return source.tick(elapsed, own.is_held(now), [press.button for press in others])

    def _is_broken(self, chain: Chain) -> bool:
        return False


class Wielding(Charging):
    """A charge without end, which guards for as long as it lasts."""

    def read(self, keys: Keys) -> None:
        on_release = keys.reference("Next")
        self._read_charge(keys, {0.0: on_release} if on_release else {}, allow_indefinite_hold=True)
        arc, cost = keys.within("AngledWielding"), keys.within("StaminaCost")
        self._damage, self._knockback = map(keys.amounts, ("DamageModifiers", "KnockbackModifiers"))
        self._arc_damage, self._arc_knockback = map(
            arc.amounts, ("DamageModifiers", "KnockbackModifiers")
        )
        self._arc = arc.angle("Angle"), arc.angle("AngleDistance")
        self._damage_per_stamina = (
            cost.number("Value", 0.04, least=0) if "StaminaCost" in keys else 0
        )
        self._is_by_health = cost.choice("CostType", ("MaxHealthPercentage", "Damage")) != "Damage"
        self.blocked_effects = keys.within("BlockedEffects").tree
        self.blocked_interactions = keys.reference("BlockedInteractions", ROOT)

    def guard(self, cause: str, full_health: float) -> Guard:
        per_stamina = self._damage_per_stamina * (full_health if self._is_by_health else 1)
        return Guard(
            bool(self._damage),
            self._damage.get(cause, 1.0),
            self._knockback.get(cause, 1.0),
            *self._arc,
            cause in self._arc_damage,
            self._arc_damage.get(cause, 1.0),
            self._arc_knockback.get(cause, 1.0),
            1 / per_stamina if per_stamina else 0.0,
        )

    def run(self, chain: Chain) -> Steps:
        if chain.context.press.is_held(chain.arena.time):
            chain.user.activity.guards[chain] = self
        try:
            return (yield from super().run(chain))
        finally:
            chain.user.activity.guards.pop(chain, None)

    def _is_broken(self, chain: Chain) -> bool:
        return STAMINA_BROKEN in chain.user.effects
