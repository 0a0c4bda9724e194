"""Finds the step for each `Type`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipelines.combat.interactions.chain import Chain, Steps
from pipelines.combat.interactions.keys import Keys, Reference
from pipelines.combat.interactions.steps import flow, handling, launching, state
from pipelines.combat.interactions.steps.base import FAILED, NEXT, Outcome, Step
from pipelines.combat.interactions.steps.damaging import DamageEntity
from pipelines.combat.interactions.steps.holding import Charging, Wielding
from pipelines.combat.interactions.steps.pushing import ApplyForce
from pipelines.combat.interactions.steps.selecting import Selecting


class Branch:
    """What a type of your own returns to run one of its step's branches.

    Args:
        *path: The key that holds the branch, such as `"Blocked"`. For a list or a map of branches,
            the place or the key within it follows. If there is none such, nothing runs.
    """

    def __init__(self, *path: str | int) -> None:
        if not path or not isinstance(path[0], str):
            raise ValueError(f"a Branch begins with a key of its step, such as 'Next', not {path}")
        self._path = path


Action = Callable[[Chain, dict[str, Any]], bool | Branch | None]

_BUILT_IN: dict[str, type[Step]] = {
    "ApplyEffect": state.ApplyEffect,
    "ApplyForce": ApplyForce,
    "BreakBlock": state.Reported,
    "Chaining": flow.Chaining,
    "ChangeActiveSlot": handling.ChangeActiveSlot,
    "ChangeStat": state.ChangeStat,
    "Charging": Charging,
    "ClearEntityEffect": state.ClearEntityEffect,
    "Condition": state.Condition,
    "DamageEntity": DamageEntity,
    "EffectCondition": state.EffectCondition,
    "Explode": launching.Explode,
    "FirstClick": flow.FirstClick,
    "LaunchProjectile": launching.LaunchProjectile,
    "ModifyInventory": state.ModifyInventory,
    "MovementCondition": flow.MovementCondition,
    "Parallel": flow.Parallel,
    "Projectile": launching.LaunchByConfig,
    "RemoveEntity": launching.RemoveEntity,
    "Repeat": flow.Repeat,
    "Replace": flow.Replace,
    "ResetCooldown": handling.ResetCooldown,
    "RunRootInteraction": flow.RunRootInteraction,
    "Selector": Selecting,
    "SendMessage": state.Reported,
    "Serial": flow.Serial,
    "Simple": Step,
    "StatsCondition": state.StatsCondition,
    "TriggerCooldown": handling.TriggerCooldown,
    "UseBlock": state.UseBlock,
    "Wielding": Wielding,
}


class _Foreign(Step):
    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        """Reads the branches of a step of an unknown type.

        Its `Next` may be a list or a map, as some known types' are, which cannot be followed.
        """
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
        self._keys, self._action = keys, action

    def run(self, chain: Chain) -> Steps:
        verdict = self._action(chain, self._keys.tree)
        if verdict is not None and not verdict:
            return FAILED
        yield from chain.wait(self.run_time)
        if not isinstance(verdict, Branch):
            return NEXT
        branch = _branch_at(self._keys, *verdict._path)
        return Outcome(None, branch is None or (yield branch.follow()))


def _branch_at(keys: Keys, step: str | int, *further: str | int) -> Reference | None:
    key = f"[{step}]" if isinstance(step, int) else step
    if not further:
        return keys.reference(key)
    return _branch_at(
        keys.listed(key) if isinstance(further[0], int) else keys.within(key), *further
    )


class _Unknown(_Foreign, state.Reported):
    def read(self, keys: Keys) -> None:
        self.unknown, self.details = [f"the type {self.type}"], {}


def make_step(name: str, keys: Keys, own_types: Mapping[str, Action]) -> Step:
    kind = keys.text("Type")
    if kind is None:
        raise keys.error("Type is missing, and there is no Parent to give it")
    if kind in own_types:
        return _Custom(name, keys, own_types[kind])
    return _BUILT_IN.get(kind, _Unknown)(name, keys)
