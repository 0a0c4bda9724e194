"""The steps for the hotbar and for cooldowns."""

from collections.abc import Sequence

from pipelines.combat.interactions.chain import Chain, Press
from pipelines.combat.interactions.cooldowns import Cooldown, Timer
from pipelines.combat.interactions.keys import Keys, Reference
from pipelines.combat.interactions.roots import SWAP_TO
from pipelines.combat.interactions.steps.base import Step

SLOTS = 9


class ChangeActiveSlot(Step):
    def read(self, keys: Keys) -> None:
        self._slot = int(keys.number("TargetSlot", least=0)) if "TargetSlot" in keys else None
        if self._slot is not None and self._slot >= SLOTS:
            raise keys.error(f"TargetSlot must be from 0 to {SLOTS - 1}, not {self._slot}")
        self.cancels_on_item_change = False

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return ()

    def act(self, chain: Chain) -> bool:
        slot, now = chain.context.press.slot if self._slot is None else self._slot, chain.arena.time
        if slot is not None:
            chain.simulation.take_slot(chain.user, slot)
            item = chain.user.activity.item
            chain.emit("swap", item.name if item else "", slot=slot)
            if item and (root := item.roots.get(SWAP_TO)):
                chain.fork(root.follow(), item=item, press=Press(SWAP_TO, now, now))
        return True


class TriggerCooldown(Step):
    def read(self, keys: Keys) -> None:
        self._cooldown = Cooldown.read(keys)

    def act(self, chain: Chain) -> bool:
        root = chain.origin.root
        timer = chain.user.activity.cooldowns[self._cooldown.id or root.cooldown_id]
        timer.follow(self._cooldown)
        self._restart(timer, chain.arena.time)
        chain.emit("cooldown", self._cooldown.id or root.cooldown_name, ready_at=timer.ready_at)
        return True

    def _restart(self, timer: Timer, now: float) -> None:
        timer.spend(now)


class ResetCooldown(TriggerCooldown):
    def _restart(self, timer: Timer, now: float) -> None:
        timer.reset(now)
