"""Reads Hytale's prefabs: the JSON files, and the server's binary cache of them."""

import functools
import json
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipelines.formats.binary import Cursor
from pipelines.formats.hytale.chunk import EMPTY
from pipelines.formats.hytale.payloads import (
    CHANCE,
    COMPONENTS,
    KEEPS_BLOCK,
    LEVEL,
    SUPPORT,
    any_block,
    from_bson,
    parse_parts,
)
from pipelines.formats.hytale.states import Assets, HytaleTable
from pipelines.formats.trees import Tree, field, parse_json, vector, whole_number
from pipelines.formats.whole import CellList, WholeSource, check_extent
from pipelines.support.errors import FormatError, placed, reading
from pipelines.voxels.boxes import Cell, CellBox
from pipelines.voxels.build_record import BuildRecord, FreeEntity
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Format, Game
from pipelines.voxels.payloads import Unparsed
from pipelines.voxels.rules import HYTALE_RULES
from pipelines.voxels.store import BlockStore

_FORMAT = Format("prefab", Game.HYTALE, is_build=True)
_JSON_VERSIONS, _BINARY_VERSION = range(1, 9), 21
_USUAL_MIGRATION = 8
_CHANCE = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)%")
_JSON_KEYS = {
    *("version", "blockIdVersion", "anchorX", "anchorY", "anchorZ"),
    *("blocks", "fluids", "entities"),
}
_HAS_CHANCE, _HAS_COMPONENTS, _HAS_FLUID, _HAS_SUPPORT, _HAS_FILLER, _HAS_ROTATION = (
    1 << bit for bit in range(6)
)


class _PrefabEntry(NamedTuple):
    name: str = EMPTY
    fluid: str = EMPTY
    rotation: int = 0
    filler: int = 0


class _Prefab(NamedTuple):
    """What a file lists. Its cells are measured from the anchor.

    Attributes:
        parts: What each cell has beside its state, as `parse_parts` takes it.
        entities: As JSON, or still as BSON.
        others: The file's keys that we do not know.
    """

    migration: int
    entries: dict[Cell, _PrefabEntry]
    parts: dict[Cell, Tree]
    entities: list[Tree | bytes]
    anchor: Cell = (0, 0, 0)
    others: Mapping[str, object] = {}


def open_json_prefab(path: Path, definitions: Sequence[Path]) -> WholeSource:
    return _open(path, definitions, _read_json)


def open_binary_prefab(path: Path, definitions: Sequence[Path]) -> WholeSource:
    return _open(path, definitions, _read_binary)


def _open(path: Path, definitions: Sequence[Path], read: Callable[[bytes], _Prefab]) -> WholeSource:
    with reading(path):
        prefab = read(path.read_bytes())
        if not prefab.entries:
            raise FormatError("it lists no blocks")
        axes = list(zip(*prefab.entries, *prefab.parts, strict=True))
        bounds = CellBox(tuple(map(min, axes)), tuple(max(along) + 1 for along in axes))
        check_extent(bounds)
    assets = Assets(definitions)
    table, version = HytaleTable(assets), assets.version_after(prefab.migration)
    id_of = functools.cache(lambda entry: table.id_of_stored(prefab.migration, *entry))
    cells = np.array(list(prefab.entries), np.int32)
    ids = np.array([*map(id_of, prefab.entries.values())], np.uint16)
    contents = Contents(BlockStore(), table.blocks, HYTALE_RULES, _FORMAT, unknown=table.unknown)
    contents.build = BuildRecord(
        Game.HYTALE,
        version,
        offset=prefab.anchor,
        entities=functools.partial(_parse_entities, prefab.entities, prefab.anchor),
        metadata=json.dumps(prefab.others).encode(),
        box=bounds,
    )
    parse = functools.partial(parse_parts, prefab.parts, version)
    payloads = Unparsed(parse, any_block) if prefab.parts else None
    patches = [CellList(cells, ids)]
    return WholeSource(path, contents, bounds, patches, has_gaps=True, payloads=payloads)


def _parse_entities(listed: Sequence[Tree | bytes], anchor: Cell) -> list[FreeEntity]:
    entities = []
    for entity in (from_bson(each) if isinstance(each, bytes) else each for each in listed):
        transform = field(field(entity, "Components", dict, {}), "Transform", dict, {})
        position = tuple(map(operator.sub, vector(transform, "Position"), anchor))
        entities.append(FreeEntity(position, json.dumps(entity).encode()))
    return entities


def _add(entries: dict[Cell, _PrefabEntry], cell: Cell, entry: _PrefabEntry) -> None:
    if cell in entries:
        raise FormatError(f"it has two blocks at {cell}")
    entries[cell] = entry


def _read_json(data: bytes) -> _Prefab:
    tree = parse_json(data)
    if (version := whole_number(tree, "version", _JSON_VERSIONS[-1])) not in _JSON_VERSIONS:
        raise FormatError(f"its version is {version}, and voxjax reads 1 to {_JSON_VERSIONS[-1]}")
    anchor = tuple(whole_number(tree, f"anchor{axis}", 0) for axis in "XYZ")
    migration = whole_number(tree, "blockIdVersion", _USUAL_MIGRATION)
    others = {key: value for key, value in tree.items() if key not in _JSON_KEYS}
    prefab = _Prefab(migration, {}, {}, field(tree, "entities", list, []), anchor, others)
    for key, add, default in (("blocks", _add_block, ()), ("fluids", _add_fluid, ([],))):
        for place, row in enumerate(field(tree, key, list, *default)):
            try:
                x, y, z = (whole_number(row, axis) for axis in "xyz")
                add(prefab, (x - anchor[0], y - anchor[1], z - anchor[2]), row)
            except FormatError as error:
                raise placed(f"{key}[{place}]", error) from None
    return prefab


def _add_block(prefab: _Prefab, cell: Cell, row: Tree) -> None:
    name = field(row, "name", str)
    parts = {key: row[key] for key in (SUPPORT, COMPONENTS) if row.get(key) is not None}
    if chance := _CHANCE.match(name):
        name, parts[CHANCE] = name[chance.end() :], float(chance[1]) / 100
    rotation, filler = whole_number(row, "rotation", 0), whole_number(row, "filler", 0)
    _add(prefab.entries, cell, _PrefabEntry(name, EMPTY, rotation, filler))
    if parts:
        prefab.parts[cell] = parts


def _add_fluid(prefab: _Prefab, cell: Cell, row: Tree) -> None:
    if cell not in prefab.entries:
        prefab.parts[cell] = {KEEPS_BLOCK: True}
    if (fluid := field(row, "name", str)) != EMPTY:
        prefab.entries[cell] = prefab.entries.get(cell, _PrefabEntry())._replace(fluid=fluid)
        if row.get(LEVEL) is not None:
            prefab.parts.setdefault(cell, {})[LEVEL] = row[LEVEL]


def _read_binary(data: bytes) -> _Prefab:
    cursor = Cursor(data)
    if (version := cursor.number(">H")) != _BINARY_VERSION:
        raise FormatError(f"its version is {version}, and voxjax reads {_BINARY_VERSION}")
    prefab = _Prefab(cursor.number(">h"), {}, {}, [])
    cursor.take(8)  # the anchor, which the positions are measured from already
    blocks, fluids = _take_names(cursor), _take_names(cursor)
    for _ in range(cursor.number(">I")):
        x, z = cursor.number(">h"), cursor.number(">h")
        for _ in range(cursor.number(">I")):
            cell = (x, cursor.number(">h"), z)
            entry, parts = _take_entry(cursor, blocks, fluids)
            _add(prefab.entries, cell, entry)
            if parts:
                prefab.parts[cell] = parts
        prefab.entities.extend(cursor.take(cursor.number(">H")) for _ in range(cursor.number(">H")))
    if not cursor.is_at_end:
        raise FormatError(f"it goes on after its last column, at byte {cursor.place:,}")
    return prefab


def _take_names(cursor: Cursor) -> dict[int, str]:
    return {cursor.number(">i"): cursor.text() for _ in range(cursor.number(">I"))}


def _take_entry(
    cursor: Cursor, blocks: dict[int, str], fluids: dict[int, str]
) -> tuple[_PrefabEntry, Tree]:
    name, flags, fluid = _take_name(cursor, blocks), cursor.number("B"), EMPTY
    parts: Tree = {}
    if flags & _HAS_CHANCE:
        parts[CHANCE] = float(f"{cursor.number('>f'):.6g}")  # less the noise of its float32
    if flags & _HAS_COMPONENTS:
        parts[COMPONENTS] = cursor.take(cursor.number(">H"))
    if flags & _HAS_SUPPORT:
        parts[SUPPORT] = cursor.number("B")
    filler = cursor.number(">H") if flags & _HAS_FILLER else 0
    rotation = cursor.number("B") if flags & _HAS_ROTATION else 0
    if flags & _HAS_FLUID:
        fluid, level = _take_name(cursor, fluids), cursor.number("B")
        parts |= {} if fluid == EMPTY else {LEVEL: level}
    return _PrefabEntry(name, fluid, rotation, filler), parts


def _take_name(cursor: Cursor, names: dict[int, str]) -> str:
    if (number := cursor.number(">i")) not in names:
        raise FormatError(f"a cell holds id {number}, which has no name")
    return names[number]
