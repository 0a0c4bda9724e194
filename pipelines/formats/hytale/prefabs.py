"""Reads Hytale's prefabs: the JSON files, and the server's binary cache of them."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pipelines.formats.binary import Cursor
from pipelines.formats.hytale.chunk import EMPTY
from pipelines.formats.hytale.states import Assets, HytaleTable
from pipelines.formats.trees import field, parse_json, whole_number
from pipelines.formats.whole import CellList, WholeSource, check_extent
from pipelines.support.errors import FormatError, placed, reading
from pipelines.voxels.boxes import Box, Cell
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Format, Game
from pipelines.voxels.rules import HYTALE_RULES
from pipelines.voxels.store import BlockStore

_FORMAT = Format("prefab", Game.HYTALE, is_build=True)
_JSON_VERSIONS, _BINARY_VERSION = range(1, 9), 21
_USUAL_MIGRATION = 8
_CHANCE = re.compile(r"^[0-9.]+%")
_HAS_CHANCE, _HAS_COMPONENTS, _HAS_FLUID, _HAS_SUPPORT, _HAS_FILLER, _HAS_ROTATION = (
    1 << bit for bit in range(6)
)


class _Entry(NamedTuple):
    name: str = EMPTY
    fluid: str = EMPTY
    rotation: int = 0
    filler: int = 0


class _Prefab(NamedTuple):
    migration: int
    entries: dict[Cell, _Entry]  # from the anchor


def open_json_prefab(path: Path, definitions: Sequence[Path]) -> WholeSource:
    return _open(path, definitions, _read_json)


def open_binary_prefab(path: Path, definitions: Sequence[Path]) -> WholeSource:
    return _open(path, definitions, _read_binary)


def _open(path: Path, definitions: Sequence[Path], read: Callable[[bytes], _Prefab]) -> WholeSource:
    with reading(path):
        migration, entries = read(path.read_bytes())
        if not entries:
            raise FormatError("it lists no blocks")
        axes = list(zip(*entries, strict=True))
        bounds = Box(tuple(map(min, axes)), tuple(max(along) + 1 for along in axes))
        check_extent(bounds)
    table = HytaleTable(Assets(definitions))
    id_of = functools.cache(lambda entry: table.id_of_stored(migration, *entry))
    cells, ids = np.array(list(entries), np.int32), np.array([*map(id_of, entries.values())], "u2")
    contents = Contents(BlockStore(), table.blocks, HYTALE_RULES, _FORMAT, unknown=table.unknown)
    contents.listed_air = cells[ids == 0]
    return WholeSource(path, contents, bounds, [CellList(cells, ids)])


def _add(entries: dict[Cell, _Entry], cell: Cell, entry: _Entry) -> None:
    if cell in entries:
        raise FormatError(f"it has two blocks at {cell}")
    entries[cell] = entry


def _read_json(data: bytes) -> _Prefab:
    tree = parse_json(data)
    if (version := whole_number(tree, "version", _JSON_VERSIONS[-1])) not in _JSON_VERSIONS:
        raise FormatError(f"its version is {version}, and voxjax reads 1 to {_JSON_VERSIONS[-1]}")
    anchor = {axis: whole_number(tree, f"anchor{axis.upper()}", 0) for axis in "xyz"}
    entries: dict[Cell, _Entry] = {}
    for key, add, default in (("blocks", _add_block, ()), ("fluids", _add_fluid, ([],))):
        for place, row in enumerate(field(tree, key, list, *default)):
            try:
                add(entries, tuple(whole_number(row, axis) - anchor[axis] for axis in "xyz"), row)
            except FormatError as error:
                raise placed(f"{key}[{place}]", error) from None
    return _Prefab(whole_number(tree, "blockIdVersion", _USUAL_MIGRATION), entries)


def _add_block(entries: dict[Cell, _Entry], cell: Cell, row: Any) -> None:
    name = _CHANCE.sub("", field(row, "name", str))
    rotation, filler = whole_number(row, "rotation", 0), whole_number(row, "filler", 0)
    _add(entries, cell, _Entry(name, EMPTY, rotation, filler))


def _add_fluid(entries: dict[Cell, _Entry], cell: Cell, row: Any) -> None:
    fluid = field(row, "name", str)
    if fluid != EMPTY:
        entries[cell] = entries.get(cell, _Entry())._replace(fluid=fluid)


def _read_binary(data: bytes) -> _Prefab:
    cursor = Cursor(data)
    if (version := cursor.number(">H")) != _BINARY_VERSION:
        raise FormatError(f"its version is {version}, and voxjax reads {_BINARY_VERSION}")
    prefab = _Prefab(cursor.number(">h"), {})
    cursor.take(8)  # the anchor, which the positions are measured from already
    blocks, fluids = _take_names(cursor), _take_names(cursor)
    for _ in range(cursor.number(">I")):
        x, z = cursor.number(">h"), cursor.number(">h")
        for _ in range(cursor.number(">I")):
            _add(prefab.entries, (x, cursor.number(">h"), z), _take_entry(cursor, blocks, fluids))
        for _ in range(cursor.number(">H")):  # entities
            cursor.take(cursor.number(">H"))
    if not cursor.is_at_end:
        raise FormatError(f"it goes on after its last column, at byte {cursor.place:,}")
    return prefab


def _take_names(cursor: Cursor) -> dict[int, str]:
    return {cursor.number(">i"): cursor.text() for _ in range(cursor.number(">I"))}


def _take_entry(cursor: Cursor, blocks: dict[int, str], fluids: dict[int, str]) -> _Entry:
    name, flags, fluid = _take_name(cursor, blocks), cursor.number("B"), EMPTY
    cursor.take(4 if flags & _HAS_CHANCE else 0)
    cursor.take(cursor.number(">H") if flags & _HAS_COMPONENTS else 0)
    cursor.take(1 if flags & _HAS_SUPPORT else 0)
    filler = cursor.number(">H") if flags & _HAS_FILLER else 0
    rotation = cursor.number("B") if flags & _HAS_ROTATION else 0
    if flags & _HAS_FLUID:
        fluid, _level = _take_name(cursor, fluids), cursor.take(1)
    return _Entry(name, fluid, rotation, filler)


def _take_name(cursor: Cursor, names: dict[int, str]) -> str:
    if (number := cursor.number(">i")) not in names:
        raise FormatError(f"a cell holds id {number}, which has no name")
    return names[number]
