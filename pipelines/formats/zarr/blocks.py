"""The table of blocks and their shapes, as a store's attributes have it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from pipelines.formats.block_table import parse_opacity
from pipelines.formats.trees import field
from pipelines.support.errors import FormatError
from pipelines.voxels.block import Block
from pipelines.voxels.shape import FULL, Part, Shape

_PLAIN_BLOCK = dataclasses.asdict(Block(""))
_BLOCK_FIELDS = {
    "light": list,
    "colour": list,
    "fluid": str,
    "empty": bool,
    "collides": bool,
    "rotation": int,
    "filler": list,
    "properties": dict,
    "occlusion": list,
    "is_corner": bool,
}


def encode_table(blocks: Sequence[Block], unknown: dict[int, str]) -> dict[str, Any]:
    """Lists each shape but the plain cube once, for the blocks to name by its place."""
    places: dict[Shape, int] = {}
    rows = list(map(_encode_block, blocks))
    for block_id, (block, row) in enumerate(zip(blocks, rows, strict=True)):
        if block.shape != FULL:
            row["shape"] = places.setdefault(block.shape, len(places))
        if block.collider is not None:
            row["collider"] = places.setdefault(block.collider, len(places))
        if block_id in unknown:
            row["undefined"] = unknown[block_id]
    return {"blocks": rows, "shapes": list(map(dataclasses.asdict, places))}


def decode_table(tree: dict[str, Any]) -> tuple[list[Block], dict[int, str]]:
    """Returns the blocks, and by id the names that have no definition."""
    shapes = list(map(_decode_shape, field(tree, "shapes", list, [])))
    rows = field(tree, "blocks", list)
    names = enumerate(field(row, "undefined", str, None) for row in rows)
    unknown = {block_id: name for block_id, name in names if name is not None}
    return [_decode_block(row, shapes) for row in rows], unknown


def _encode_block(block: Block) -> dict[str, Any]:
    """Returns a block as a row of the store's table.

    Fields that have their default are left out.
    """
    fields = {name: getattr(block, name) for name in _BLOCK_FIELDS}
    fields |= {"empty": bool(block.empty), "collides": bool(block.collides)}
    fields["is_corner"] = bool(block.is_corner)
    fields |= {"properties": dict(block.properties), "filler": tuple(block.filler)}
    row = {"name": block.name, "opacity": block.opacity.name.lower()}
    return row | {name: value for name, value in fields.items() if value != _PLAIN_BLOCK[name]}


def _decode_block(row: Any, shapes: list[Shape]) -> Block:
    fields = {
        name: field(row, name, kind, _PLAIN_BLOCK[name]) for name, kind in _BLOCK_FIELDS.items()
    }
    fields |= {"filler": tuple(fields["filler"]), "properties": dict(fields["properties"])}
    name = field(row, "name", str)
    for key in ("shape", "collider"):
        if (place := field(row, key, int, None)) is None:
            continue
        if place not in range(len(shapes)):
            raise FormatError(f"the block {name} has the {key} {place}, of only {len(shapes)}")
        fields[key] = shapes[place]
    return Block(name, parse_opacity(field(row, "opacity", str)), **fields)


def _decode_shape(row: Any) -> Shape:
    keys = [known.name for known in dataclasses.fields(Part)]
    parts = [Part(*(field(part, key, list) for key in keys)) for part in field(row, "parts", list)]
    return Shape(field(row, "kind", str), parts, field(row, "softness", str, None))
