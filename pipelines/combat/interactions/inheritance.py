"""Applies an asset's keys to those of its `Parent`."""

from typing import Any

from pipelines.combat.interactions.keys import Keys

_FIXED_SHAPE = {
    "AngledWielding",
    "Config",
    "Cooldown",
    "DamageCalculator",
    "DamageEffects",
    "Delay",
    "Effects",
    "Physics",
    "Selector",
    "SpawnOffset",
    "SpawnRotationOffset",
}
_FREE_KEYS = {"BaseDamage", "DamageModifiers", "KnockbackModifiers"}


def inherit(parent: Keys, own: Keys, is_item: bool) -> Keys:
    """Lists, references and maps of free keys replace the parent's whole. A null clears a key."""
    merged = parent.tree | own.tree
    for key in _FIXED_SHAPE & own.tree.keys():
        merged[key] = _merge(parent.tree.get(key), own.tree[key])
    for key in ("Interactions", "InteractionVars") if is_item else ():
        inherited, roots = (keys.tree.get(key) for keys in (parent, own))
        if isinstance(inherited, dict) and isinstance(roots, dict):
            merged[key] = inherited | roots
    places = {key: parent.place_of(key) for key in parent.tree.keys() - own.tree.keys()}
    return Keys(merged, own.place, own.refer, places, own.spelling)


def _merge(inherited: Any, own: Any) -> Any:
    if not (isinstance(inherited, dict) and isinstance(own, dict)):
        return own
    fixed = own.keys() - _FREE_KEYS
    return inherited | own | {key: _merge(inherited.get(key), own[key]) for key in fixed}
