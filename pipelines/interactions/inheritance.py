"""Applies an asset's keys to those of its `Parent`."""

from typing import Any

Tree = dict[str, Any]

_FIXED_SHAPE = {
    "AngledWielding",
    "Cooldown",
    "DamageCalculator",
    "DamageEffects",
    "Delay",
    "Effects",
    "Selector",
}
_FREE_KEYS = {"BaseDamage", "DamageModifiers", "KnockbackModifiers"}


def inherit(parent: Tree, own: Tree) -> Tree:
    """Lists, references and maps of free keys replace the parent's whole. A null clears a key."""
    merged = parent | own
    for key in _FIXED_SHAPE & own.keys():
        merged[key] = _merge(parent.get(key), own[key])
    variables = parent.get("InteractionVars"), own.get("InteractionVars")
    if all(isinstance(each, dict) for each in variables):
        merged["InteractionVars"] = parent["InteractionVars"] | own["InteractionVars"]
    return merged


def _merge(inherited: Any, own: Any) -> Any:
    if not (isinstance(inherited, dict) and isinstance(own, dict)):
        return own
    fixed = own.keys() - _FREE_KEYS
    return inherited | own | {key: _merge(inherited.get(key), own[key]) for key in fixed}
