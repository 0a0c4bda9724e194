"""Which block states the game has, and from which release on."""

import functools

from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.facts import Facts, known_blocks
from pipelines.formats.minecraft.spelling import State, make_state
from pipelines.formats.minecraft.upgrades import downgraded, modernised, upgraded
from pipelines.support.typos import nearest

_TYPO_LIKENESS = 0.75
_OF_UNLISTED_STATES = ("potent_sulfur",)  # it has a property that no table tells of


@functools.lru_cache(maxsize=1 << 15)
def in_full(state: State) -> State:
    """Returns the one spelling that all of a state's have in common: today's, with the defaults."""
    name, properties = modernised(state)
    facts = known_blocks().get(name)
    return make_state(name, {**(facts.defaults if facts else {}), **dict(properties)})


def check_state(state: State) -> None:
    """Refuses a state of one of the game's blocks that no game has, and names the nearest real one.

    A property that is like none of the game's is let through, since mods add such to its blocks.
    """
    name, properties = today = modernised(state)
    if name not in known_blocks() or name in _OF_UNLISTED_STATES:
        return
    values, foreign = known_blocks()[name].values, foreign_keys(today)
    faults = [
        f"{key} is one of {', '.join(values[key])}" if key in values else f"it has no {key}"
        for key, value in properties
        if key not in foreign and value not in values.get(key, ())
    ]
    if faults:
        raise ValueError(
            f"the game has no {state.short}: {'; '.join(faults)}; did you mean "
            f"{_nearest(today).short}?"
        )


def foreign_keys(state: State) -> set[str]:
    """Returns the properties of one of the game's blocks that can only be a mod's."""
    facts = known_blocks().get(state.name)
    if facts is None or state.name in _OF_UNLISTED_STATES:
        return set()
    others = {key for key, _ in state.properties if key not in _every_key()}
    return {key for key in others if _nearest_key(key, facts) is None}


def first_version_of(state: State, *, with_defaults: bool = True) -> int:
    """Returns the oldest release from 1.14 on that has one of today's states.

    Args:
        state: As it is spelled today.
        with_defaults: Whether a property counts that is listed with its default value.
    """
    facts = known_blocks().get(state.name)
    if facts is None:
        return versions.OLDEST_WRITTEN
    listed = [pair for pair in state.properties if with_defaults or not _is_default(pair, facts)]
    parts = ["", *(key for key, _ in listed), *map("=".join, listed)]
    return max(facts.since.get(part, versions.OLDEST_WRITTEN) for part in parts)


def spelled_for(state: State, version: int, game_version: int) -> State:
    """Spells one of today's states for data of a version, less the defaults that a game lacks."""
    if facts := known_blocks().get(state.name):
        kept = (
            pair
            for pair in state.properties
            if facts.since.get(pair[0], 0) <= game_version or not _is_default(pair, facts)
        )
        state = state._replace(properties=tuple(kept))
    return downgraded(state, version)


def survives_upgrade(state: State, version: int, game_version: float) -> bool:
    """Returns whether a game loads one of today's states as itself from older data."""
    loaded = upgraded(downgraded(state, version), version, game_version)
    return in_full(loaded) == in_full(downgraded(state, game_version))


def _is_default(pair: tuple[str, str], facts: Facts) -> bool:
    return facts.defaults.get(pair[0]) == pair[1]


@functools.cache
def _every_key() -> frozenset[str]:
    return frozenset(key for facts in known_blocks().values() for key in facts.values)


def _nearest(state: State) -> State:
    facts, properties = known_blocks()[state.name], {}
    for key, value in state.properties:
        if (legal_key := _nearest_key(key, facts)) is not None:
            properties[legal_key] = _nearest_value(value, legal_key, facts)
    return make_state(state.name, properties)


def _nearest_key(key: str, facts: Facts) -> str | None:
    close = nearest(key, facts.values, _TYPO_LIKENESS)
    return None if close and key.startswith(f"{close}_") else close  # as a mod's `north_east`


def _nearest_value(value: str, key: str, facts: Facts) -> str:
    values = facts.values[key]
    if value.isdecimal() and values[0].isdecimal():
        return min(values, key=lambda legal: abs(int(legal) - int(value)))
    return nearest(value, values, likeness=0.6) or facts.defaults[key]
