"""Block states, and their spelling as text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

Properties = Mapping[str, str]


class State(NamedTuple):
    name: str
    properties: tuple[tuple[str, str], ...]

    @property
    def full_name(self) -> str:
        return self.name if ":" in self.name else f"minecraft:{self.name}"

    @property
    def short(self) -> str:
        """As for a message: without the game's own namespace."""
        return str(self).removeprefix("minecraft:")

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


AIR_STATE, VOID_STATE = State("air", ()), State("structure_void", ())
