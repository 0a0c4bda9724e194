"""Reads a MagicaVoxel file into a world's contents."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.block_table import read_block_table
from pipelines.formats.vox.chunks import VoxFile
from pipelines.formats.vox.palette import block_of
from pipelines.formats.vox.scene import Instance, place_models
from pipelines.formats.whole import CellList, WholeSource
from pipelines.support.errors import FormatError, reading
from pipelines.voxels.block import AIR, Block
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Format, Game
from pipelines.voxels.rules import HYTALE_RULES
from pipelines.voxels.store import BlockStore

_COLOURS = 256
_FORMAT = Format("vox", Game.OTHER, is_build=True, front=math.pi)


class _PlacedModel(NamedTuple):
    instance: Instance
    ids: NDArray[np.uint16]  # by the colour's number

    def write(self, store: BlockStore, within: CellBox) -> None:
        ids = self.ids[self.instance.model.voxels[:, 3]]
        CellList(self.instance.cells(), ids).write(store, within)


def open_vox(path: Path, tables: Sequence[Path]) -> WholeSource:
    with reading(path):
        file = VoxFile(path.read_bytes())
        instances = [each for each in place_models(file) if each.model.size.all()]
        if not instances:
            raise FormatError("it has no model that is shown")
        used = _colours_in(instances)
        blocks = [block_of(file, number) for number in used.tolist()]
    for table in tables:
        blocks = _overridden(blocks, table)
    ids = np.zeros(_COLOURS, np.uint16)
    ids[used] = 1 + np.arange(len(used))
    contents = Contents(BlockStore(), [AIR, *blocks], HYTALE_RULES, _FORMAT)
    bounds = functools.reduce(CellBox.hull, (each.box for each in instances))
    return WholeSource(path, contents, bounds, [_PlacedModel(each, ids) for each in instances])


def _colours_in(instances: Sequence[Instance]) -> NDArray[np.intp]:
    is_used = np.zeros(_COLOURS, bool)
    for model in {id(each.model): each.model for each in instances}.values():
        is_used[model.voxels[:, 3]] = True
    return np.flatnonzero(is_used[1:]) + 1  # 0 is no colour


def _overridden(blocks: Sequence[Block], table: Path) -> list[Block]:
    if table.suffix.lower() != ".json":
        raise FormatError(f"{table}: a .vox file takes its blocks from a .json table")
    rows = read_block_table(table).blocks
    if modelled := [name for name, row in rows.items() if row.like]:
        raise FormatError(f"{table}: {modelled[0]}: a .vox file has no known blocks to be like")
    found = ((block, rows[block.name].block if block.name in rows else block) for block in blocks)
    return [dataclasses.replace(row, colour=row.colour or block.colour) for block, row in found]
