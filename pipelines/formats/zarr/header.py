"""What a store keeps in its group's attributes: all but the cells."""

import dataclasses
import json
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore import LightRules, Opacity, Sky
from pipelines.formats.trees import Tree, field, parse_json
from pipelines.formats.zarr.blocks import decode_table, encode_table
from pipelines.formats.zarr.documents import decode_build, encode_build
from pipelines.formats.zarr.layout import DOCUMENTS, METADATA, shard_box, shard_of
from pipelines.formats.zarr.upgrades import TRUE_SHAPES, with_minecraft_shapes
from pipelines.support.errors import FormatError, reading
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, CellBox, Column, Key, as_box, as_numbers
from pipelines.voxels.build_record import BuildRecord
from pipelines.voxels.contents import MOST_STATES, LightRecord
from pipelines.voxels.rules import check_calculation

FORMAT_VERSION = 4

_ATTRIBUTE = "voxjax"


class Header(NamedTuple):
    bounds: CellBox
    blocks: list[Block]
    unknown: dict[int, str]
    rules: LightRules
    calculation: str
    shards: list[Key]
    light: LightRecord | None = None
    documents: Mapping[str, Set[Key]] = {}  # for each array of text, the shards that have any
    build: BuildRecord | None = None
    states_read: int = 0
    roof: Mapping[Column, str] = {}  # as `encode_heights` gives each chunk

    @property
    def origin(self) -> Cell:
        """The cell at `[0, 0, 0]` of the arrays."""
        return shard_box(shard_of(self.bounds.low)).low

    @property
    def array_box(self) -> CellBox:
        return CellBox(self.origin, self.bounds.high)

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
        **encode_table(header.blocks, header.unknown),
        "states_read": header.states_read,
        "shards": [header.index_of(shard) for shard in header.shards],
        **{
            name: sorted(map(header.index_of, header.documents.get(name, ()))) for name in DOCUMENTS
        },
        "build": header.build and encode_build(header.build),
        "roof": [{"chunk": chunk, "heights": text} for chunk, text in sorted(header.roof.items())],
    }
    group = {"zarr_format": 3, "node_type": "group", "attributes": {_ATTRIBUTE: attributes}}
    return json.dumps(group, default=int).encode()  # users' numbers may be NumPy's


def read_header(store: Path) -> Header:
    with reading(store / METADATA):
        attributes = field(parse_json((store / METADATA).read_bytes()), "attributes", dict, {})
        if _ATTRIBUTE not in attributes:
            raise FormatError("it is zarr, but not a world that voxjax saved")
        version = field(attributes[_ATTRIBUTE], "format_version", int)
        if not 1 <= version <= FORMAT_VERSION:
            raise FormatError(
                f"its format version is {version}, and this voxjax reads 1 to {FORMAT_VERSION}; "
                "upgrade voxjax"
            )
        try:
            return _decode_header(attributes[_ATTRIBUTE])
        except (ValueError, TypeError) as error:
            raise FormatError(str(error)) from error


def _decode_header(tree: dict[str, Any]) -> Header:
    blocks, unknown = decode_table(tree)
    if not 0 < len(blocks) <= MOST_STATES or blocks[0].opacity != Opacity.TRANSPARENT:
        raise FormatError(f"blocks must list 1 to {MOST_STATES:,} blocks, with air first")
    rules, calculation = _decode_rules(field(tree, "rules", dict)), field(tree, "calculation", str)
    check_calculation(calculation, rules)
    if (version := tree["format_version"]) < TRUE_SHAPES and rules.reads_block_states:
        blocks = [
            block if block_id in unknown else with_minecraft_shapes(block, version)
            for block_id, block in enumerate(blocks)
        ]

    bounds = as_box(*field(tree, "bounds", list))
    x, y, z = shard_of(bounds.low)

    def listed(key: str, *default: list[Key]) -> list[Key]:
        return [(x + i, y + j, z + k) for i, j, k in field(tree, key, list, *default)]

    shards, documents = listed("shards"), {name: set(listed(name, [])) for name in DOCUMENTS}
    for shard in shards:
        if not all(isinstance(part, int) for part in shard) or not shard_box(shard).meets(bounds):
            raise FormatError("it lists a shard outside its bounds")
    build = field(tree, "build", dict, None)
    light, record = _decode_light(tree, rules), None if build is None else decode_build(build)
    header = Header(bounds, blocks, unknown, rules, calculation, shards, light, documents, record)
    if field(tree, "origin", list) != list(header.origin):
        raise FormatError(f"its origin must be {list(header.origin)}, where its first shard starts")
    roof = {_chunk_of(row): field(row, "heights", str) for row in field(tree, "roof", list, [])}
    return header._replace(states_read=field(tree, "states_read", int, 0), roof=roof)


def _chunk_of(row: Tree) -> Column:
    x, z = as_numbers(field(row, "chunk", list), "chunk", 2)
    return x, z


def _decode_light(tree: dict[str, Any], rules: LightRules) -> LightRecord | None:
    record = field(tree, "light", dict, None)
    if record is None:
        return None
    check_calculation(field(record, "calculation", str), rules)
    outdated = [as_numbers(key, "section", 3) for key in field(record, "outdated", list)]
    return LightRecord(record["calculation"], outdated)


def _decode_rules(tree: dict[str, Any]) -> LightRules:
    sky = field(tree, "sky", str)
    if sky.upper() not in Sky.__members__:
        raise FormatError(f"the sky {sky!r} is not known")
    costs = field(tree, "leave", list), field(tree, "enter", list)
    is_minecrafts = field(tree, "name", str) == "minecraft"  # all that early stores say
    return LightRules(
        *costs,
        Sky[sky.upper()],
        field(tree, "name", str),
        reads_block_states=field(tree, "reads_block_states", bool, is_minecrafts),
        allows_flood=field(tree, "allows_flood", bool, not is_minecrafts),
    )
