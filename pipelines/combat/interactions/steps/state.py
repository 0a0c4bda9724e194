"""The steps that test or change an entity's state, or only report what a game would do."""

import math
from typing import Any

from jaxcore import look_ray
from pipelines.combat.interactions.chain import Actor, Chain
from pipelines.combat.interactions.keys import Keys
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
        return all(
            self._passes(chain.user.stats.get(name), cost) for name, cost in self._costs.items()
        )

    def _passes(self, stat: Any, cost: float) -> bool:
        if stat is None:
            return False
        value = stat.percent if self._is_percent else stat.value
        if self._wants_less:
            return value < cost
        return value >= cost or (self._is_lenient and stat.minimum < 0 < stat.value)


class ChangeStat(Step):
    def read(self, keys: Keys) -> None:
        self._amounts, self._is_percent = keys.amounts("StatModifiers"), _is_percent(keys)
        self._adds = keys.choice("Behaviour", ("Add", "Set")) == "Add"

    def act(self, chain: Chain) -> bool:
        for name, amount in self._amounts.items():
            stat, start = chain.user.stat(name), 0.0
            if self._is_percent:
                if math.isinf(span := stat.maximum - stat.minimum):
                    continue
                amount, start = amount * span / 100, stat.minimum
            chain.user.set_stat(name, amount + (stat.value if self._adds else start))
        return True


class _OnEntity(Step):
    def read(self, keys: Keys) -> None:
        self._is_on_target = keys.choice("Entity", ("User", "Owner", "Target")) == "Target"

    def _entity(self, chain: Chain) -> Actor | None:
        return chain.context.target if self._is_on_target else chain.user


class EffectCondition(_OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._effects = keys.strings("EntityEffectIds")
        self._wants_them = keys.choice("Match", ("All", "None")) == "All"

    def act(self, chain: Chain) -> bool:
        entity = self._entity(chain)
        return bool(
            entity and all((name in entity.effects) == self._wants_them for name in self._effects)
        )


class ApplyEffect(_OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._effect = _id_of(keys, "EffectId")

    def act(self, chain: Chain) -> bool:
        if entity := self._entity(chain):
            entity.effects.add(self._effect)
            chain.emit("effect", self._effect, entity)
        return True


class ClearEntityEffect(_OnEntity):
    def read(self, keys: Keys) -> None:
        super().read(keys)
        self._effect = _id_of(keys, "EntityEffectId")

    def act(self, chain: Chain) -> bool:
        if (entity := self._entity(chain)) and self._effect in entity.effects:
            entity.effects.remove(self._effect)
            chain.emit("effect_cleared", self._effect, entity)
        return True


class ModifyInventory(Step):
    def read(self, keys: Keys) -> None:
        self._held_change = int(keys.number("AdjustHeldItemQuantity"))
        self._changes = [
            (stack.text("Id", ""), sign * int(stack.number("Quantity", 1, least=0)))
            for key, sign in (("ItemToRemove", -1), ("ItemToAdd", 1))
            if key in keys and (stack := keys.within(key))
        ]

    def act(self, chain: Chain) -> bool:
        user, item, changes = chain.user, chain.context.item, self._changes
        if self._held_change and item:
            changes = [*changes, (item.name, self._held_change)]
        if user.kind != "Player" or not user.change_inventory(changes):
            return False
        for name, change in changes:
            chain.emit("inventory", name, change=change)
        return True


class Projectile(Step):
    def read(self, keys: Keys) -> None:
        self._config = _id_of(keys, "Config")

    def act(self, chain: Chain) -> bool:
        user = chain.user
        eye, look = look_ray(user.position, user.eye_height, user.yaw, user.pitch)
        chain.emit("projectile", self._config, origin=eye.tolist(), direction=look.tolist())
        return True


class Reported(Step):
    """A step that is left to whoever reads the events."""

    def act(self, chain: Chain) -> bool:
        block = chain.context.block
        chain.emit("action", self.type, chain.context.target, **({"cell": block} if block else {}))
        return True


def _is_percent(keys: Keys) -> bool:
    return keys.choice("ValueType", ("Absolute", "Percent")) == "Percent"


def _id_of(keys: Keys, key: str) -> str:
    """An effect or a projectile may be inline, and then goes by its parent's id."""
    is_inline = isinstance(keys.tree.get(key), dict)
    return keys.within(key).text("Parent", "") if is_inline else keys.text(key, "")
