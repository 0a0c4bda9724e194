"""What a store keeps in its group's attributes: all but the cells."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore import LightRules, Opacity, Sky
from pipelines.errors import FormatError, reading
from pipelines.formats.block_table import parse_opacity
from pipelines.formats.trees import field, parse_json
from pipelines.formats.zarr.layout import METADATA, shard_box, shard_of
from pipelines.lighting.calculations import check_calculation
from pipelines.world.block import Block
from pipelines.world.boxes import Box, Cell, Key, as_box, as_numbers
from pipelines.world.contents import MOST_STATES, LightRecord

FORMAT_VERSION = 1

_ATTRIBUTE = "voxjax"
_PLAIN_BLOCK = dataclasses.asdict(Block(""))
_BLOCK_FIELDS = {
    "light": list,
    "colour": list,
    "fluid": str,
    "empty": bool,
    "rotation": int,
    "filler": list,
    "properties": dict,
    "occlusion": list,
}


class Header(NamedTuple):
    bounds: Box
    blocks: list[Block]
    unknown: dict[int, str]
    rules: LightRules
    calculation: str
    shards: list[Key]
    light: LightRecord | None = None

    @property
    def origin(self) -> Cell:
        """The cell at `[0, 0, 0]` of the arrays."""
        return shard_box(shard_of(self.bounds.low)).low

    @property
    def array_box(self) -> Box:
        return Box(self.origin, self.bounds.high)

    def index_of(self, shard: Key) -> Key:
        return tuple(a - b for a, b in zip(shard, shard_of(self.bounds.low), strict=True))


def encode_header(header: Header) -> bytes:
    rules = header.rules
    attributes = {
        "format_version": FORMAT_VERSION,
        "origin": header.origin,
        "bounds": header.bounds,
        "calculation": header.calculation,
        "light": header.light and header.light._asdict(),
        "rules": dataclasses.asdict(rules) | {"sky": rules.sky.name.lower()},
        "blocks": [_encode_block(*row, header.unknown) for row in enumerate(header.blocks)],
        "shards": [header.index_of(shard) for shard in header.shards],
    }
    group = {"zarr_format": 3, "node_type": "group", "attributes": {_ATTRIBUTE: attributes}}
    return json.dumps(group, default=int).encode()  # users' numbers may be NumPy's


def read_header(store: Path) -> Header:
    with reading(store / METADATA):
        attributes = field(parse_json((store / METADATA).read_bytes()), "attributes", dict, {})
        if _ATTRIBUTE not in attributes:
            raise FormatError("it is zarr, but not a world that voxjax saved")
        version = field(attributes[_ATTRIBUTE], "format_version", int)
        if version != FORMAT_VERSION:
            raise FormatError(
                f"its format version is {version}, and this voxjax reads only {FORMAT_VERSION}; "
                "upgrade voxjax"
            )
        try:
            return _decode_header(attributes[_ATTRIBUTE])
        except (ValueError, TypeError) as error:
            raise FormatError(str(error)) from error


def _encode_block(block_id: int, block: Block, unknown: dict[int, str]) -> dict[str, Any]:
    """Fields that have their default are left out."""
    fields = {name: getattr(block, name) for name in _BLOCK_FIELDS}
    fields |= {"properties": dict(block.properties), "empty": bool(block.empty)}
    fields["filler"] = tuple(block.filler)
    row = {"name": block.name, "opacity": block.opacity.name.lower()}
    row |= {name: value for name, value in fields.items() if value != _PLAIN_BLOCK[name]}
    return row | ({"undefined": unknown[block_id]} if block_id in unknown else {})


def _decode_header(tree: dict[str, Any]) -> Header:
    rows = field(tree, "blocks", list)
    blocks = [_decode_block(row) for row in rows]
    if not 0 < len(blocks) <= MOST_STATES or blocks[0].opacity != Opacity.TRANSPARENT:
        raise FormatError(f"blocks must list 1 to {MOST_STATES:,} blocks, with air first")
    names = enumerate(field(row, "undefined", str, None) for row in rows)
    unknown = {block_id: name for block_id, name in names if name is not None}
    rules, calculation = _decode_rules(field(tree, "rules", dict)), field(tree, "calculation", str)
    check_calculation(calculation, rules)

    bounds = as_box(*field(tree, "bounds", list))
    x, y, z = shard_of(bounds.low)
    shards: list[Key] = [(x + i, y + j, z + k) for i, j, k in field(tree, "shards", list)]
    for shard in shards:
        if not all(isinstance(part, int) for part in shard) or not shard_box(shard).meets(bounds):
            raise FormatError("it lists a shard outside its bounds")
    header = Header(bounds, blocks, unknown, rules, calculation, shards, _decode_light(tree, rules))
    if field(tree, "origin", list) != list(header.origin):
        raise FormatError(f"its origin must be {list(header.origin)}, where its first shard starts")
    return header


def _decode_light(tree: dict[str, Any], rules: LightRules) -> LightRecord | None:
    record = field(tree, "light", dict, None)
    if record is None:
        return None
    check_calculation(field(record, "calculation", str), rules)
    outdated = [as_numbers(key, "section", 3) for key in field(record, "outdated", list)]
    return LightRecord(record["calculation"], outdated)


def _decode_block(row: Any) -> Block:
    fields = {
        name: field(row, name, kind, _PLAIN_BLOCK[name]) for name, kind in _BLOCK_FIELDS.items()
    }
    fields |= {"filler": tuple(fields["filler"]), "properties": dict(fields["properties"])}
    return Block(field(row, "name", str), parse_opacity(field(row, "opacity", str)), **fields)


def _decode_rules(tree: dict[str, Any]) -> LightRules:
    sky = field(tree, "sky", str)
    if sky.upper() not in Sky.__members__:
        raise FormatError(f"the sky {sky!r} is not known")
    costs = field(tree, "leave", list), field(tree, "enter", list)
    return LightRules(*costs, Sky[sky.upper()], field(tree, "name", str))
