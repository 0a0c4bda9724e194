"""Finds the step for each `Type`."""

from collections.abc import Callable, Mapping
from typing import Any

from pipelines.combat.interactions.chain import Chain
from pipelines.combat.interactions.keys import Keys
from pipelines.combat.interactions.steps import flow, state
from pipelines.combat.interactions.steps.base import Step
from pipelines.combat.interactions.steps.damaging import DamageEntity
from pipelines.combat.interactions.steps.holding import Charging, Wielding
from pipelines.combat.interactions.steps.selecting import Selecting

Action = Callable[[Chain, dict[str, Any]], bool | None]

_BUILT_IN: dict[str, type[Step]] = {
    "ApplyEffect": state.ApplyEffect,
    "ApplyForce": state.Reported,
    "BreakBlock": state.Reported,
    "Chaining": flow.Chaining,
    "ChangeStat": state.ChangeStat,
    "Charging": Charging,
    "ClearEntityEffect": state.ClearEntityEffect,
    "Condition": state.Condition,
    "DamageEntity": DamageEntity,
    "EffectCondition": state.EffectCondition,
    "FirstClick": flow.FirstClick,
    "ModifyInventory": state.ModifyInventory,
    "Parallel": flow.Parallel,
    "Projectile": state.Projectile,
    "Repeat": flow.Repeat,
    "Replace": flow.Replace,
    "Selector": Selecting,
    "Serial": flow.Serial,
    "Simple": Step,
    "StatsCondition": state.StatsCondition,
    "Wielding": Wielding,
}


class _Foreign(Step):
    def read_branches(self, keys: Keys) -> Any:
        """Its `Next` may be a list or a map, as some known types' are, which cannot be followed."""
        return [
            keys.reference(key) if _is_step(keys.tree.get(key)) else None
            for key in ("Next", "Failed")
        ]


def _is_step(given: Any) -> bool:
    return isinstance(given, str) or (
        isinstance(given, dict) and ("Type" in given or "Parent" in given)
    )


class _Custom(_Foreign):
    def __init__(self, name: str, keys: Keys, action: Action) -> None:
        super().__init__(name, keys)
        self._tree, self._action = keys.tree, action

    def act(self, chain: Chain) -> bool:
        verdict = self._action(chain, self._tree)
        return verdict is None or bool(verdict)


class _Unknown(_Foreign, state.Reported):
    def read(self, keys: Keys) -> None:
        self.unknown = [f"the type {self.type}"]


def make_step(name: str, keys: Keys, own_types: Mapping[str, Action]) -> Step:
    kind = keys.text("Type")
    if kind is None:
        raise keys.error("Type is missing, and there is no Parent to give it")
    if kind in own_types:
        return _Custom(name, keys, own_types[kind])
    return _BUILT_IN.get(kind, _Unknown)(name, keys)
