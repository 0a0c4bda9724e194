"""The steps by which the game upgrades block states and items, from 1.13 on, and their reverses."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipelines.formats.minecraft.boxes import COMPASS
from pipelines.formats.minecraft.spelling import State, make_state

Change = Callable[[State], State]


def _unchanged(state: State) -> State:
    return state


class UpgradeStep(NamedTuple):
    """Data from before `version` goes through `up` when a game from that version on reads it.

    Attributes:
        down: Spells a newer state for older data. It is needed only where `up` would change the
            newer spelling, or a release from 1.14 on has the older one.
        is_ambiguous: Whether some of its old spellings mean another state today.
    """

    version: int
    up: Change
    down: Change = _unchanged
    is_ambiguous: bool = False


def _renaming(patterns: Mapping[str, str]) -> Change:
    """Replaces a name by the first pattern that matches all of it."""

    def rename(state: State) -> State:
        for pattern, replacement in patterns.items():
            if match := re.fullmatch(pattern, state.name):
                return state._replace(name=match.expand(replacement))
        return state

    return rename


def _renamed(version: int, old: str, new: str) -> UpgradeStep:
    return UpgradeStep(version, _renaming({old: new}), _renaming({new: old}))


def _wall_sides(words: Mapping[str, str]) -> Change:
    def respell(state: State) -> State:
        if not state.name.endswith("_wall"):
            return state
        sides = {key: words.get(value, value) for key, value in state.properties if key in COMPASS}
        return make_state(state.name, dict(state.properties) | sides)

    return respell


def _moving(name: str, old_key: str, new_key: str, convert: Callable[[str], str]) -> Change:
    """Gives one block's property another key, and converts its value."""

    def move(state: State) -> State:
        properties = dict(state.properties)
        if state.name != name or old_key not in properties:
            return state
        properties[new_key] = convert(properties.pop(old_key))
        return make_state(name, properties)

    return move


def _orientation(facing: str) -> str:
    return {"up": "up_north", "down": "down_south"}.get(facing, f"{facing}_up")


def _connect_wire(state: State) -> State:
    """Upgrades the connections of redstone wire.

    Wire with nothing at right angles to a side reached that side, though it did not say so.
    """
    if state.name != "redstone_wire":
        return state
    properties = dict(state.properties)
    is_free = {side: properties.get(side, "none") == "none" for side in COMPASS}
    for along, across in ((COMPASS[::2], COMPASS[1::2]), (COMPASS[1::2], COMPASS[::2])):
        if all(is_free[side] for side in across):
            properties |= {side: "side" for side in along if is_free[side]}
    return make_state(state.name, properties)


def _split_cauldron(state: State) -> State:
    if state.name != "cauldron":
        return state
    properties = dict(state.properties)
    if properties.get("level", "0") != "0":
        return state._replace(name="water_cauldron")
    properties.pop("level", None)
    return make_state("cauldron", properties)


def _join_cauldron(state: State) -> State:
    if state.name != "water_cauldron":
        return state
    return make_state("cauldron", {"level": "1"} | dict(state.properties))


_COPPER = r"(copper_block|cut_copper(?:_slab|_stairs)?)"
_HEART_STATES = {"true": "awake", "false": "uprooted"}

STEPS = (
    UpgradeStep(1802, _renaming({"stone_slab": "smooth_stone_slab"}), is_ambiguous=True),
    UpgradeStep(1802, _renaming({"(wall_)?sign": r"oak_\g<0>"})),
    UpgradeStep(2209, _renaming({"bee_hive": "beehive"})),
    UpgradeStep(
        2503,
        _wall_sides({"true": "low", "false": "none"}),
        _wall_sides({"none": "false", "low": "true", "tall": "true"}),
    ),
    UpgradeStep(2508, _renaming({"(crimson|warped)_fungi": r"\1_fungus"})),
    UpgradeStep(
        2518,
        _moving("jigsaw", "facing", "orientation", _orientation),
        _moving("jigsaw", "orientation", "facing", lambda words: words.partition("_")[0]),
    ),
    UpgradeStep(2528, _renaming({"soul_fire_(torch|wall_torch|lantern)": r"soul_\1"})),
    UpgradeStep(2531, _connect_wire, is_ambiguous=True),
    UpgradeStep(2679, _split_cauldron, _join_cauldron),
    _renamed(2680, "grass_path", "dirt_path"),
    UpgradeStep(
        2690,
        _renaming(
            {
                f"(waxed_)?lightly_weathered_{_COPPER}": r"\1exposed_\2",
                f"(waxed_)?semi_weathered_{_COPPER}": r"\1weathered_\2",
                f"weathered_{_COPPER}": r"oxidized_\1",
            }
        ),
        _renaming({f"weathered_{_COPPER}": r"semi_weathered_\1"}),
        is_ambiguous=True,
    ),
    UpgradeStep(
        2691,
        _renaming(
            {
                "((?:exposed|weathered|oxidized)_copper)_block": r"\1",
                "waxed_copper": "waxed_copper_block",
            }
        ),
    ),
    UpgradeStep(
        2696,
        _renaming(
            {
                "grimstone_(slab|stairs|wall)": r"cobbled_deepslate_\1",
                r"(\w*)grimstone(\w*)": r"\1deepslate\2",
            }
        ),
    ),
    UpgradeStep(
        2700, _renaming({"cave_vines_head": "cave_vines", "cave_vines_body": "cave_vines_plant"})
    ),
    UpgradeStep(2717, _renaming({"azalea_leaves_flowers": "flowering_azalea_leaves"})),
    _renamed(3692, "grass", "short_grass"),
    UpgradeStep(
        4294,
        _moving(
            "creaking_heart", "active", "creaking_heart_state", lambda on: _HEART_STATES.get(on, on)
        ),
        _moving(
            "creaking_heart",
            "creaking_heart_state",
            "active",
            lambda state: "false" if state == "uprooted" else "true",
        ),
    ),
    UpgradeStep(4305, _moving("test_block", "test_block_mode", "mode", str)),
    _renamed(4541, "chain", "iron_chain"),
)

_DYES = {"rose_red": "red_dye", "cactus_green": "green_dye", "dandelion_yellow": "yellow_dye"}
ITEM_STEPS = sorted(
    (
        *STEPS,  # an item has no properties, so only the renames touch it
        UpgradeStep(1800, _renaming(_DYES)),
        UpgradeStep(1928, _renaming({"illager_beast_spawn_egg": "ravager_spawn_egg"})),
        UpgradeStep(2509, _renaming({"zombie_pigman_spawn_egg": "zombified_piglin_spawn_egg"})),
        UpgradeStep(3438, _renaming({r"pottery_shard_(\w+)": r"\1_pottery_shard"})),
        UpgradeStep(3447, _renaming({r"(\w+)_pottery_shard": r"\1_pottery_sherd"})),
        UpgradeStep(3800, _renaming({"scute": "turtle_scute"})),
    ),
    key=lambda step: step.version,
)


@functools.lru_cache(maxsize=1 << 16)
def upgraded(state: State, version: int | None, game_version: float = math.inf) -> State:
    """Returns what a game makes of a state in data of some version. Without one, it stays."""
    if version is None or ":" in state.name:
        return state
    for step in STEPS:
        if version < step.version <= game_version:
            state = step.up(state)
    return state


def downgraded(state: State, version: float) -> State:
    """Spells one of today's states for data of an older version, as nearly as can be."""
    if ":" in state.name:
        return state
    for step in reversed(STEPS):
        if version < step.version:
            state = step.down(state)
    return state


@functools.lru_cache(maxsize=1 << 16)
def modernised(state: State) -> State:
    """Returns today's spelling of a state of no stated version, where just one can be meant."""
    if ":" in state.name:
        return state
    for step in STEPS:
        if not step.is_ambiguous:
            state = step.up(state)
    return state


@functools.lru_cache(maxsize=1 << 12)
def upgraded_item(name: str, version: int, game_version: int) -> str:
    """Returns what a game calls an item from data of some version. Both names are bare."""
    if ":" in name:
        return name
    for step in ITEM_STEPS:
        if version < step.version <= game_version:
            name = step.up(State(name, ())).name
    return name
