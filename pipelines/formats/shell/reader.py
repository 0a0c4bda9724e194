"""Reads a LegacyShell map into a world's contents."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.formats.shell import blocks
from pipelines.formats.shell.models import Models
from pipelines.formats.trees import field, parse_json, whole_number
from pipelines.formats.whole import CellList, WholeSource, check_extent
from pipelines.support.errors import FormatError, UnknownBlocksWarning, reading
from pipelines.voxels.block import AIR, Block
from pipelines.voxels.boxes import Cell, CellBox
from pipelines.voxels.contents import Contents, StateTable
from pipelines.voxels.format import Format, Game
from pipelines.voxels.materials import BARRIER
from pipelines.voxels.rules import HYTALE_RULES
from pipelines.voxels.store import BlockStore

_MOST_QUARTERS = 8  # more are likely to be degrees


def open_map(path: Path, model_paths: Sequence[Path]) -> WholeSource:
    with reading(path):
        tree = parse_json(path.read_bytes())
        if "data" not in tree:
            raise FormatError("not a LegacyShell map: it has no data")
        bounds = _bounds_of(tree)
        placed = _read_entries(field(tree, "data", dict), bounds)
    models = list(map(_read_models, model_paths))
    definitions = {name: blocks.define(name, models) for name in dict(placed.values())}
    _warn_of_absent(path, definitions, models)

    def define(state: tuple[str, int]) -> tuple[Block, str | None]:
        name, rotation = state
        block, lack = definitions[name]
        return dataclasses.replace(block, rotation=rotation), name if lack else None

    table = StateTable(AIR, define)
    ids = np.array(list(map(table.id_of, placed.values())), np.uint16)
    contents = Contents(
        BlockStore(), table.blocks, HYTALE_RULES, Format("shell", Game.OTHER), unknown=table.unknown
    )
    contents.lacks = {name: lack for name, (_, lack) in definitions.items() if lack}
    cells = np.array(list(placed), np.int32).reshape(-1, 3)
    return WholeSource(path, contents, bounds, [CellList(cells, ids)])


def _read_models(path: Path) -> Models:
    if not path.is_file():
        raise FormatError(f"{path}: a LegacyShell map takes its blocks from a .babylon file")
    return Models(path)


def _bounds_of(tree: dict[str, Any]) -> CellBox:
    """Returns the cells of a map.

    The game adds an empty layer on top.
    """
    width, height, depth = (whole_number(tree, key) for key in ("width", "height", "depth"))
    check_extent(CellBox((0, 0, 0), (width, height, depth)))
    return CellBox((0, 0, 0), (width, height + 1, depth))


def _read_entries(data: dict[str, Any], bounds: CellBox) -> dict[Cell, tuple[str, int]]:
    """Returns the name and the rotation in each cell. A later entry replaces an earlier one."""
    placed: dict[Cell, tuple[str, int]] = {}
    for name in data:
        for entry in field(data, name, list) if not blocks.is_marker(name) else ():
            with reading(name):
                cell = tuple(whole_number(entry, axis) for axis in "xyz")
                if not all(0 <= at < end for at, end in zip(cell, bounds.high, strict=True)):
                    size = " x ".join(map(str, bounds.high))
                    raise FormatError(f"the cell {cell} is outside the map's {size} cells")
                turns = [whole_number(entry, f"r{axis}", 0) for axis in "xyz"]
                if max(map(abs, turns)) > _MOST_QUARTERS:
                    raise FormatError(f"the cell {cell} must turn by quarters, not by {turns}")
                placed[cell] = name, blocks.rotation_of(*(turn % 4 for turn in turns))
    return placed


def _warn_of_absent(
    path: Path, definitions: dict[str, blocks.MeshDefinition], models: Sequence[Models]
) -> None:
    """Warns of the meshes that a map places, and no model file has.

    The game would leave such cells empty, though their names tell their shapes.
    """
    absent = [
        name
        for name, (_, lack) in definitions.items()
        if not (lack or name.startswith(BARRIER) or any(name in file for file in models))
    ]
    if models and absent:
        message = f"{path}: no model file has {', '.join(absent)}; their names give their shapes"
        warnings.warn(message, UnknownBlocksWarning, stacklevel=6)
