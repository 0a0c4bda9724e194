"""Reads the list of blocks in a structure file, which has a compound for every cell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft import outline
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Cell, CellBox

_NAMES = ("blocks", "pos", "state")
_BLOCKS, _POSITION, _STATE, _ENTITY = range(4)
_MOST_TAGS = 1 << 25  # six to a cell; the game's own limit is 48 cells each way


class ListedBlocks(NamedTuple):
    cells: NDArray[np.int32]  # [N, 3]
    indices: NDArray[np.int32]  # into the palette
    entities: dict[Cell, bytes]  # unparsed compounds


def read_listed_blocks(data: bytes, box: CellBox) -> ListedBlocks:
    rows = outline.find_tags(data, _NAMES, opaque=("nbt",), most=_MOST_TAGS)
    parents, names, kinds, _, starts, ends = rows.T
    lists = np.flatnonzero((names == _BLOCKS) & (parents == 0) & (kinds == outline.LIST))
    if len(lists) != 1:
        raise FormatError("it must have one list of blocks")
    entries = np.flatnonzero(parents == lists[0])
    positions, states = (
        np.flatnonzero((names == name) & np.isin(parents, entries)) for name in (_POSITION, _STATE)
    )
    parts = np.flatnonzero(np.isin(parents, positions))
    is_sound = (
        np.array_equal(parents[states], entries)
        and np.array_equal(parents[positions], entries)
        and np.array_equal(parents[parts], np.repeat(positions, 3))
        and (kinds[np.concatenate([parts, states])] == outline.INT).all()
    )
    if not is_sound:
        raise FormatError("each of its blocks must have a state and a pos of three whole numbers")
    cells = _ints_at(data, starts[parts]).reshape(-1, 3)
    if len(outside := cells[np.any((cells < box.low) | (cells >= box.high), axis=1)]):
        raise FormatError(f"it has a block at {tuple(outside[0].tolist())}, outside its size")
    held = np.flatnonzero(
        (names == _ENTITY) & (kinds == outline.COMPOUND) & np.isin(parents, entries)
    )
    holders = map(tuple, cells[np.searchsorted(entries, parents[held])].tolist())
    entities = {
        cell: data[starts[row] : ends[row]] for cell, row in zip(holders, held, strict=True)
    }
    return ListedBlocks(cells, _ints_at(data, starts[states]), entities)


def _ints_at(data: bytes, starts: NDArray[np.int32]) -> NDArray[np.int32]:
    at_every_byte = np.ndarray(max(len(data) - 3, 0), ">i4", data, strides=(1,))
    return at_every_byte[starts].astype(np.int32)
