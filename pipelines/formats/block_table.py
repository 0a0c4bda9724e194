"""Reads tables that give blocks and fluids their opacity, light and colour by name."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from jaxcore import Opacity
from pipelines.formats.trees import Tree, field, parse_json, refuse_misspelt
from pipelines.support.errors import FormatError, reading
from pipelines.voxels.block import Block

_KEYS = ("opacity", "light", "colour")


class Row(NamedTuple):
    """A row of a table.

    Attributes:
        block: What the row says, with a solid, dark cube for all that it does not.
        given: Which of the block's fields the row has.
        like: The name of a known block that gives the other fields instead.
    """

    block: Block
    given: tuple[str, ...]
    like: str | None

    def applied_to(self, model: Block) -> Block:
        """Returns a block with the fields that this row has in place of its own."""
        return dataclasses.replace(model, **{key: getattr(self.block, key) for key in self.given})


class DefinitionTable(NamedTuple):
    blocks: dict[str, Row]
    fluids: dict[str, Row]


def read_block_table(path: Path) -> DefinitionTable:
    with reading(path):
        tree = _with_our_keys(parse_json(path.read_bytes()), ("blocks", "fluids"))
        kinds = (field(tree, "blocks", dict), field(tree, "fluids", dict, {}))
        return DefinitionTable(
            *({name: _row(name, row) for name, row in rows.items()} for rows in kinds)
        )


def parse_opacity(name: str) -> Opacity:
    if name.upper() not in Opacity.__members__:
        choices = ", ".join(opacity.name.title() for opacity in Opacity)
        raise FormatError(f"the opacity {name!r} is not one of {choices}")
    return Opacity[name.upper()]


def _with_our_keys(tree: Tree, known: tuple[str, ...]) -> Tree:
    """Reads keys in any case and `color` as `colour`, and refuses those that are misspelt."""
    if isinstance(tree, dict):
        spelled = {key: key.strip().lower().replace("color", "colour") for key in tree}
        tree = {spelled[key] if spelled[key] in known else key: tree[key] for key in tree}
    refuse_misspelt(tree, known)
    return tree


def _row(name: str, row: Tree) -> Row:
    with reading(name):
        row = _with_our_keys(row, (*_KEYS, "like"))
        opacity = parse_opacity(field(row, "opacity", str, "Solid"))
        light, colour = field(row, "light", list, [0, 0, 0]), field(row, "colour", list, None)
        like = field(row, "like", str, None)
    try:
        block = Block(name, opacity, light, colour=colour)
    except ValueError as error:
        raise FormatError(str(error)) from error
    return Row(block, tuple(key for key in _KEYS if row.get(key) is not None), like)
