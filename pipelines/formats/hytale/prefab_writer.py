"""Writes a Hytale prefab as JSON."""

import functools
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import BinaryIO

import numpy as np

from jaxcore.sections import UNLOADED
from pipelines.formats.build import Build, check_size, refuse_blocks
from pipelines.formats.hytale.chunk import EMPTY, NEWEST_MIGRATION
from pipelines.formats.hytale.payloads import CHANCE, COMPONENTS, KEEPS_BLOCK, LEVEL, SUPPORT
from pipelines.formats.hytale.states import pack_filler
from pipelines.formats.losses import Losses
from pipelines.formats.trees import Tree
from pipelines.voxels.block import AIR, Block
from pipelines.voxels.boxes import Cell
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Game

_VERSION = 8
_MOST_CELLS = 1 << 25  # each takes two lines of some 50 bytes
_SOURCE_LEVEL, _FLOWING_LEVEL = 1, 8  # the most that each kind of fluid has

RowOf = Callable[[Block, Tree], Tree | None]
"""Takes a cell's block and its payload's parts, and returns its row less the position, if any."""


def write_prefab(file: BinaryIO, build: Build, losses: Losses) -> None:
    check_size(build.box, _MOST_CELLS)
    foreign = {str(block) for block in build.blocks.values() if _is_foreign(block, build.source)}
    refuse_blocks(foreign, "a prefab takes the blocks of Hytale, under that game's names")
    record, parts = build.record_for(Game.HYTALE, losses), _parts_of(build, losses)
    # A prefab keeps its anchor. Any other build gets one at its low corner.
    low = build.box.low if record is build.source.build else (0, 0, 0)
    build.check_sections(low)
    first = tuple(map(operator.add, low, record.offset))
    head = {
        "version": _VERSION,
        "blockIdVersion": NEWEST_MIGRATION if record.version is None else record.version,
        **dict(zip(("anchorX", "anchorY", "anchorZ"), record.offset, strict=True)),
        **json.loads(record.metadata or b"{}"),
    }
    if not (parts or build.ids.min() < UNLOADED):
        raise ValueError("there is nothing to export: the box holds only gaps")
    file.write(json.dumps(head)[:-1].encode())
    _write_list(file, "blocks", _lines(build, parts, _block_row, first))
    # Without a row for each cell, a house that is pasted into a lake is flooded.
    _write_list(file, "fluids", _lines(build, parts, _fluid_row, first))
    if entities := build.entities_of(record):
        _write_list(file, "entities", (entity.encoded.decode() for entity in entities))
    file.write(b"}\n")


def _is_foreign(block: Block, source: Contents) -> bool:
    is_others = source.rules.reads_block_states or source.format.game is Game.OTHER
    return bool(block.properties) or (is_others and block.name[:1].islower()) or ":" in block.name


def _parts_of(build: Build, losses: Losses) -> dict[Cell, Tree]:
    """Returns the payloads' parts, by their cells from the low corner."""
    parts = {}
    for cell, payload in build.payloads.items():
        if payload.game is Game.HYTALE:
            parts[tuple(map(operator.sub, cell, build.box.low))] = payload.decode()
        else:
            losses.add(f"the contents of {build.block_at(cell).name}", cell, "it is another game's")
    return parts


def _block_row(block: Block, parts: Tree) -> Tree | None:
    if parts.get(KEEPS_BLOCK) and block.empty:
        return None
    name = EMPTY if block.empty else block.name
    row: Tree = {"name": f"{100 * parts[CHANCE]:.6g}%{name}" if CHANCE in parts else name}
    placing = {"rotation": int(block.rotation), "filler": pack_filler(block.filler)}
    row |= {key: value for key, value in placing.items() if value and not block.empty}
    return row | {key: parts[key] for key in (SUPPORT, COMPONENTS) if key in parts}


def _fluid_row(block: Block, parts: Tree) -> Tree:
    if block.fluid is None:
        return {"name": EMPTY, "level": 0}
    full = _SOURCE_LEVEL if "source" in block.fluid.lower() else _FLOWING_LEVEL
    return {"name": block.fluid, "level": parts.get(LEVEL, full)}


def _write_list(file: BinaryIO, key: str, lines: Iterable[str]) -> None:
    file.write(f', "{key}": ['.encode())
    for number, line in enumerate(lines):
        file.write(f"{',' if number else ''}\n{line}".encode())
    file.write(b"\n]")


def _lines(build: Build, parts: Mapping[Cell, Tree], row_of: RowOf, first: Cell) -> Iterator[str]:
    """Yields an object for each cell that the build covers, by x, then z, then y."""

    def tail_of(block_id: int, own: Tree) -> str:
        row = row_of(build.blocks.get(block_id, AIR), own)
        return "" if row is None else json.dumps(row)[1:]

    plain_tail = functools.cache(lambda block_id: tail_of(block_id, {}))
    is_listed = build.ids != UNLOADED
    for cell in parts:
        is_listed[cell] = True
    for x, (sheet, flags) in enumerate(zip(build.ids, is_listed, strict=True)):
        zs, ys = np.nonzero(flags.T)
        for y, z, block_id in zip(ys.tolist(), zs.tolist(), sheet[ys, zs].tolist(), strict=True):
            own = parts.get((x, y, z))
            if tail := plain_tail(block_id) if own is None else tail_of(block_id, own):
                yield f'{{"x": {x + first[0]}, "y": {y + first[1]}, "z": {z + first[2]}, {tail}'
