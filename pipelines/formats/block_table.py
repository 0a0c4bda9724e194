"""Reads tables that give blocks and fluids their opacity, light and colour by name."""

from pathlib import Path
from typing import Any, NamedTuple

from jaxcore import Opacity
from pipelines.errors import FormatError, reading
from pipelines.formats.trees import field, parse_json
from pipelines.world.block import Block


class BlockTable(NamedTuple):
    blocks: dict[str, Block]
    fluids: dict[str, Block]


def read_block_table(path: Path) -> BlockTable:
    with reading(path):
        tree = parse_json(path.read_bytes())
        kinds = (field(tree, "blocks", dict), field(tree, "fluids", dict, {}))
        return BlockTable(
            *({name: _row(name, row) for name, row in rows.items()} for rows in kinds)
        )


def parse_opacity(name: str) -> Opacity:
    if name.upper() not in Opacity.__members__:
        choices = ", ".join(opacity.name.title() for opacity in Opacity)
        raise FormatError(f"the opacity {name!r} is not one of {choices}")
    return Opacity[name.upper()]


def _row(name: str, row: Any) -> Block:
    with reading(name):
        opacity = parse_opacity(field(row, "opacity", str, "Solid"))
        light, colour = field(row, "light", list, [0, 0, 0]), field(row, "colour", list, None)
    try:
        return Block(name, opacity, light, colour=colour)
    except ValueError as error:
        raise FormatError(str(error)) from error
