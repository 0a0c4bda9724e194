"""The steps that test or change an entity's state, or only report what a game would do."""

import math
from collections.abc import Mapping

from pipelines.combat.interactions.chain import Actor, Chain
from pipelines.combat.interactions.keys import Keys, name_of
from pipelines.combat.interactions.stats import Stat
from pipelines.combat.interactions.steps.base import Step

_MOVEMENTS = ("Jumping", "Swimming", "Crouching", "Running", "Flying")


class Condition(Step):
    def read(self, keys: Keys) -> None:
        self._game_mode, self.run_time = keys.text("RequiredGameMode"), 0
        self._movements = {name: keys.flag(name) for name in _MOVEMENTS if name in keys}

    def act(self, chain: Chain) -> bool:
        user = chain.user
        moves_so = all((name in user.movement) == on for name, on in self._movements.items())
        return moves_so and self._game_mode in (None, user.game_mode)


class StatsCondition(Step):
    def read(self, keys: Keys) -> None:
        self._costs, self._is_percent = keys.amounts("Costs"), _is_percent(keys)
        self._wants_less, self._is_lenient = keys.flag("LessThan"), keys.flag("Lenient")

    def act(self, chain: Chain) -> bool:
        for name, cost in self._costs.items():
            if not self._passes(chain.user.stats.get(name), cost):
                chain.emit("unmet", name, value=chain.user.stat(name).value, cost=cost)
                return False
        return True

    def _passes(self, stat: Stat | None, cost: float) -> bool:
        if stat is None:
            return False
        value = stat.percent if self._is_percent else stat.value
        if self._wants_less:
            return value < cost
        return value >= cost or (self._is_lenient and stat.minimum < 0 < stat.value)


class OnEntity(Step):
    """A step whose `Entity` says whom it is about."""

    def read(self, keys: Keys) -> None:
        self._whom = keys.choice("Entity", ("User", "Owner", "Target"))

    def _entity(self, chain: Chain) -> Actor | None:
        return {"User": chain.user, "Owner": chain.owner, "Target": chain.context.target}[
            self._whom
        ]


class ChangeStat(OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._amounts, self._is_percent = keys.amounts("StatModifiers"), _is_percent(keys)
        self._adds = keys.choice("Behaviour", ("Add", "Set")) == "Add"

    def act(self, chain: Chain) -> bool:
        if (entity := self._entity(chain)) and entity.is_alive:
            change_stats(entity, self._amounts, self._is_percent, self._adds)
        return True


def change_stats(entity: Actor, amounts: Mapping[str, float], is_percent: bool, adds: bool) -> None:
    for name, amount in amounts.items():
        stat, start = entity.stat(name), 0.0
        if is_percent:
            if math.isinf(span := stat.maximum - stat.minimum):
                continue
            amount, start = amount * span / 100, stat.minimum
        entity.set_stat(name, amount + (stat.value if adds else start))


class EffectCondition(OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._effects = [name.lower() for name in keys.strings("EntityEffectIds")]
        self._wants_them = keys.choice("Match", ("All", "None")) == "All"

    def act(self, chain: Chain) -> bool:
        entity = self._entity(chain)
        active = {name.lower() for name in entity.effects} if entity else ()
        return bool(entity) and all((name in active) == self._wants_them for name in self._effects)


class ApplyEffect(OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._effect = keys.id_or_keys("EffectId")

    def act(self, chain: Chain) -> bool:
        if entity := self._entity(chain):
            chain.emit("effect", name_of(self._effect), entity)
            chain.simulation.apply_effect(entity, self._effect, chain.owner)
        return True


class ClearEntityEffect(OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._effect = name_of(keys.id_or_keys("EntityEffectId"))

    def act(self, chain: Chain) -> bool:
        if (entity := self._entity(chain)) and chain.simulation.clear_effect(entity, self._effect):
            chain.emit("effect_cleared", self._effect, entity)
        return True


class ModifyInventory(Step):
    def read(self, keys: Keys) -> None:
        self._game_mode = keys.text("RequiredGameMode")
        self._held_change = int(keys.number("AdjustHeldItemQuantity"))
        self._changes = [
            (stack.text("Id", ""), sign * int(stack.number("Quantity", 1, least=0)))
            for key, sign in (("ItemToRemove", -1), ("ItemToAdd", 1))
            if key in keys and (stack := keys.within(key))
        ]

    def act(self, chain: Chain) -> bool:
        user, item, changes = chain.user, chain.context.item, self._changes
        if user.kind == "Player" and self._game_mode not in (None, user.game_mode):
            return True
        if self._held_change and item:
            changes = [*changes, (item.name, self._held_change)]
        if user.kind != "Player" or not user.change_inventory(changes):
            return False
        for name, change in changes:
            chain.emit("inventory", name, change=change)
        return True


class UseBlock(Step):
    """No block has interactions here, so it fails, and a punch goes on to break the block."""

    def act(self, chain: Chain) -> bool:
        return False


class Reported(Step):
    """A step that is left to whoever reads the events."""

    def read(self, keys: Keys) -> None:
        self.details = {"message": keys.tree["Message"]} if "Message" in keys else {}

    def act(self, chain: Chain) -> bool:
        cell = {"cell": chain.context.block} if chain.context.block else {}
        chain.emit("action", self.type, chain.context.target, **cell, **self.details)
        return True


def _is_percent(keys: Keys) -> bool:
    return keys.choice("ValueType", ("Absolute", "Percent")) == "Percent"
