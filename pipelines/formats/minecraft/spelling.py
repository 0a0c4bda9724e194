"""Block states as text, and as each version of the game spells them."""

import math
import re
from typing import NamedTuple

from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.boxes import COMPASS
from pipelines.formats.minecraft.facts import Properties, known_blocks

# Each former name, with today's and the version that renamed it.
_RENAMED = {
    "chain": ("iron_chain", 4541),
    "grass": ("short_grass", 3692),
    "grass_path": ("dirt_path", 2680),
    "sign": ("oak_sign", 1802),
    "wall_sign": ("oak_wall_sign", 1802),
}
_FIRST_NAMES = {new: old for old, (new, _) in _RENAMED.items()}
_NETHER_UPDATE = 2566  # 1.16, the first release with chains and with tall sides on walls
_SIDES_AS_HEIGHTS = {"true": "low", "false": "none"}
_SIDES_AS_FLAGS = {"none": "false", "low": "true", "tall": "true"}


class State(NamedTuple):
    name: str
    properties: tuple[tuple[str, str], ...]

    @property
    def full_name(self) -> str:
        return self.name if ":" in self.name else f"minecraft:{self.name}"

    def __str__(self) -> str:
        """Spells it as commands and schematics do."""
        listed = ",".join(map("=".join, self.properties))
        return f"{self.full_name}[{listed}]" if listed else self.full_name


def make_state(name: str, properties: Properties) -> State:
    return State(name.removeprefix("minecraft:"), tuple(sorted(properties.items())))


def parse_state(text: str) -> State:
    """Reads a state as commands spell it, such as `minecraft:oak_slab[type=top]`."""
    match = re.fullmatch(r"([^\[\]]+)(?:\[((?:\w+=\w+,?)*)\])?", text.replace(" ", ""))
    if not match:
        raise ValueError(f"{text!r} is not a block state like oak_slab[type=top]")
    return make_state(match[1], dict(re.findall(r"(\w+)=(\w+)", match[2] or "")))


def respelled(state: State, version: float = math.inf) -> State:
    """Returns a state as one version spells it, by default today's, whichever spelled it before."""
    name, properties = state.name, dict(state.properties)
    if (first_name := _FIRST_NAMES.get(name, name)) in _RENAMED:
        new_name, renamed_in = _RENAMED[first_name]
        name = new_name if version >= renamed_in else first_name
    elif _is_wall(name):
        words = _SIDES_AS_HEIGHTS if version >= versions.WALL_HEIGHTS else _SIDES_AS_FLAGS
        properties |= {key: words.get(v, v) for key, v in state.properties if key in COMPASS}
    elif name == "water_cauldron" and version < versions.FILLED_CAULDRONS:
        name, properties = "cauldron", {"level": "1"} | properties
    elif name == "cauldron" and version >= versions.FILLED_CAULDRONS:
        is_empty = properties.get("level", "0") == "0"
        name, properties = ("cauldron", {}) if is_empty else ("water_cauldron", properties)
    return make_state(name, properties)


def in_full(state: State) -> State:
    """Returns the one spelling that all of a state's have in common: today's, with the defaults."""
    name, properties = respelled(state)
    facts = known_blocks().get(name)
    return make_state(name, {**(facts.defaults if facts else {}), **dict(properties)})


def first_version_of_name(name: str) -> int:
    """Returns the oldest release that has a name as it is spelled, or 0 if that is not known."""
    if name in _RENAMED:
        return _NETHER_UPDATE if name == "chain" else 0
    return facts.since[""] if (facts := known_blocks().get(name)) else 0


def first_version_of(state: State) -> int:
    """Returns the oldest release that has a state as it is spelled, and 1.14 at least."""
    firsts = [versions.OLDEST_WRITTEN, first_version_of_name(state.name)]
    if facts := known_blocks().get(state.name):
        firsts += [facts.since.get(key, 0) for key, _ in state.properties]
    if _is_wall(state.name) and any(value in _SIDES_AS_FLAGS for _, value in state.properties):
        firsts.append(_NETHER_UPDATE)
    return max(firsts)


def _is_wall(name: str) -> bool:
    return name.endswith("_wall") and name in known_blocks()
