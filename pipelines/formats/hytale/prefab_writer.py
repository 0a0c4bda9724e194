"""Writes a Hytale prefab as JSON."""

import json
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import UNLOADED
from pipelines.formats.build import Build, check_size, refuse_blocks
from pipelines.formats.hytale.chunk import EMPTY
from pipelines.formats.hytale.states import pack_filler
from pipelines.voxels.block import Block
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Game

_HEAD = {"version": 8, "blockIdVersion": 11, "anchorX": 0, "anchorY": 0, "anchorZ": 0}
_MOST_CELLS = 1 << 25  # each takes a line of some 50 bytes
_SOURCE_LEVEL, _FLOWING_LEVEL = 1, 8  # the most that each kind of fluid has


def write_prefab(file: BinaryIO, build: Build) -> None:
    check_size(build.box, _MOST_CELLS)
    blocks = build.blocks
    foreign = {str(block) for block in blocks.values() if _is_foreign(block, build.source)}
    refuse_blocks(foreign, "a prefab takes the blocks of Hytale, under that game's names")
    is_listed = _listed_cells(build)
    # A prefab keeps its anchor. Any other build gets one at its low corner.
    first = build.box.low if build.source.listed_air is not None else (0, 0, 0)
    rows: dict[str, Mapping[int, Mapping[str, object]]] = {
        "blocks": {0: {"name": EMPTY}} | {n: _block_row(block) for n, block in blocks.items()},
        "fluids": {n: _fluid_row(block.fluid) for n, block in blocks.items() if block.fluid},
    }
    file.write(json.dumps(_HEAD)[:-1].encode())
    for key, by_id in rows.items():
        file.write(f', "{key}": ['.encode())
        for number, line in enumerate(_lines(build.ids, is_listed, by_id, first)):
            file.write(f"{',' if number else ''}\n{line}".encode())
        file.write(b"\n]")
    file.write(b"}\n")


def _is_foreign(block: Block, source: Contents) -> bool:
    is_others = source.rules.reads_block_states or source.format.game is Game.OTHER
    return bool(block.properties) or (is_others and block.name[:1].islower()) or ":" in block.name


def _listed_cells(build: Build) -> NDArray[np.bool_]:
    """Air that is listed clears its cell, and a prefab has only such air as its own file listed."""
    if build.source.listed_air is None:
        return build.ids != UNLOADED
    is_listed, air = (build.ids != UNLOADED) & (build.ids != 0), build.source.listed_air
    inside = air[np.all((air >= build.box.low) & (air < build.box.high), axis=1)] - build.box.low
    is_listed[tuple(inside.T)] |= build.ids[tuple(inside.T)] == 0
    return is_listed


def _block_row(block: Block) -> dict[str, object]:
    if block.empty:
        return {"name": EMPTY}
    placing = {"rotation": int(block.rotation), "filler": pack_filler(block.filler)}
    return {"name": block.name} | {key: value for key, value in placing.items() if value}


def _fluid_row(name: str) -> dict[str, object]:
    return {"name": name, "level": _SOURCE_LEVEL if "source" in name.lower() else _FLOWING_LEVEL}


def _lines(
    ids: NDArray[np.uint16],
    is_listed: NDArray[np.bool_],
    rows: Mapping[int, Mapping[str, object]],
    first: tuple[int, ...],
) -> Iterator[str]:
    """Yields an object for each listed cell whose id has a row, by x, then z, then y."""
    tails = {block_id: json.dumps(row)[1:] for block_id, row in rows.items()}
    for x, (sheet, flags) in enumerate(zip(ids, is_listed, strict=True), first[0]):
        zs, ys = np.nonzero((flags & np.isin(sheet, list(tails))).T)
        cells = (ys + first[1]).tolist(), (zs + first[2]).tolist(), sheet[ys, zs].tolist()
        for y, z, block_id in zip(*cells, strict=True):
            yield f'{{"x": {x}, "y": {y}, "z": {z}, {tails[block_id]}'
