"""Reads Sponge and Litematica schematics, which are gzipped NBT with cells in y, z, x order."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import FormatError, reading
from pipelines.formats.binary import unpack_bit_fields
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.chunk import state_of
from pipelines.formats.minecraft.compression import GZIP, decompress
from pipelines.formats.minecraft.definitions import definer
from pipelines.formats.minecraft.nbt import read_tree
from pipelines.formats.minecraft.states import State
from pipelines.formats.trees import field
from pipelines.formats.whole import CellArray, WholeSource, check_extent
from pipelines.lighting.rules import MINECRAFT_RULES
from pipelines.world.block import AIR
from pipelines.world.boxes import Box, box_at
from pipelines.world.contents import Contents, StateTable
from pipelines.world.store import BlockStore

Table = StateTable[State]
Ids = NDArray[np.uint16]

_MOST_BYTES = _MOST_CELLS = 1 << 28
_AT_ONCE = 1 << 18  # cells or bytes, so that working memory stays small
_LONGEST_VARINT = 5
_NEWEST_SPONGE = 3


def open_sponge(path: Path, tables: Sequence[Path]) -> WholeSource:
    return _open(path, tables, "schem", _read_sponge)


def open_litematic(path: Path, tables: Sequence[Path]) -> WholeSource:
    return _open(path, tables, "litematic", _read_litematic)


def _open(
    path: Path, tables: Sequence[Path], name: str, read: Callable[[Any, Table], list[CellArray]]
) -> WholeSource:
    table = StateTable(AIR, definer(tables))
    with reading(path):
        arrays = read(read_tree(decompress(path.read_bytes(), GZIP, _MOST_BYTES)), table)
    contents = Contents(BlockStore(), table.blocks, MINECRAFT_RULES, name, unknown=table.unknown)
    return WholeSource(path, contents, functools.reduce(Box.hull, (a.box for a in arrays)), arrays)


def _read_sponge(root: Any, table: Table) -> list[CellArray]:
    tree = field(root, "Schematic", dict, root)
    if (version := field(tree, "Version", int, 1)) > _NEWEST_SPONGE:
        raise FormatError(f"its version is {version}, and voxjax reads 1 to {_NEWEST_SPONGE}")
    if "Materials" in tree:
        raise FormatError("it is an MCEdit schematic, with numbers for blocks; save it as Sponge")
    size = tuple(field(tree, key, int) & 0xFFFF for key in ("Width", "Height", "Length"))
    box = box_at((0, 0, 0), size)
    _check_boxes([box])
    blocks, key = (field(tree, "Blocks", dict), "Data") if version == 3 else (tree, "BlockData")
    palette = field(blocks, "Palette", dict)
    ids = {field(palette, text, int): table.id_of(_parse_state(text)) for text in palette}
    data = _array(blocks, key, np.uint8)
    return [_as_array(box, (_look_up(ids, indices) for indices in _varints(data)))]


def _parse_state(text: str) -> State:
    try:
        return states.parse_state(text)
    except ValueError as error:
        raise FormatError(str(error)) from error


def _varints(data: NDArray[np.uint8]) -> Iterator[NDArray[np.int64]]:
    """Yields runs of numbers that have 7 bits a byte, lowest first, and bit 7 set for more."""
    while len(data):
        ends = np.flatnonzero(data[:_AT_ONCE] < 128) + 1
        lengths = np.diff(ends, prepend=0)
        if not 0 < lengths.max(initial=0) <= _LONGEST_VARINT:
            raise FormatError("its cells hold a number that does not end")
        starts = ends - lengths
        places = np.arange(ends[-1]) - np.repeat(starts, lengths)
        yield np.add.reduceat((data[: ends[-1]] & 127) << 7 * places, starts)
        data = data[ends[-1] :]


def _read_litematic(root: Any, table: Table) -> list[CellArray]:
    regions, boxes, arrays = field(root, "Regions", dict), {}, []
    for name, region in regions.items():
        with reading(f"the region {name}"):
            boxes[name] = _box_of(region)
    _check_boxes(list(boxes.values()))
    for name, box in boxes.items():
        with reading(f"the region {name}"):
            arrays.append(_as_array(box, _unpack_region(regions[name], box, table)))
    return arrays


def _box_of(region: Any) -> Box:
    """A negative size counts down from the position, but the cells always run upwards."""
    position, size = (
        [field(field(region, key, dict), axis, int) for axis in "xyz"]
        for key in ("Position", "Size")
    )
    low = tuple(at + min(count + 1, 0) for at, count in zip(position, size, strict=True))
    return box_at(low, tuple(map(abs, size)))


def _unpack_region(region: Any, box: Box, table: Table) -> Iterator[Ids]:
    palette = field(region, "BlockStatePalette", list)
    ids = dict(enumerate(table.id_of(state_of(entry)) for entry in palette))
    bits, count = max(2, (len(palette) - 1).bit_length()), math.prod(box.shape)
    words, expected = _array(region, "BlockStates", ">u8"), -(-count * bits // 64)
    if bits > 16 or len(words) < expected:
        raise FormatError(f"it has {len(words):,} words of cells, not {expected:,} of {bits} bits")
    packed = words.astype("<u8").view(np.uint8)
    for start in range(0, count, _AT_ONCE):
        run = packed[start * bits // 8 :][: _AT_ONCE * bits // 8]
        yield _look_up(ids, unpack_bit_fields(run, bits, min(_AT_ONCE, count - start)))


def _check_boxes(boxes: Sequence[Box]) -> None:
    if not boxes:
        raise FormatError("it has no regions")
    for box in boxes:
        check_extent(box)
    if (count := sum(math.prod(box.shape) for box in boxes)) > _MOST_CELLS:
        raise FormatError(f"it has {count:,} cells, over the limit of {_MOST_CELLS:,}")


def _array(tree: Any, key: str, kind: Any) -> NDArray[Any]:
    values: NDArray[Any] = field(tree, key, np.ndarray)
    if values.dtype != kind:
        raise FormatError(f"{key} must be an array of {np.dtype(kind).itemsize}-byte numbers")
    return values


def _look_up(ids: dict[int, int], indices: NDArray[Any]) -> Ids:
    """A Sponge palette may leave any gaps between its indices."""
    known = np.array(sorted(ids), np.int64)
    if len(strays := indices[~np.isin(indices, known)]):
        raise FormatError(f"a cell holds the index {strays[0]}, which is not in its palette")
    in_order = np.array([ids[index] for index in known.tolist()], np.uint16)
    return in_order[np.searchsorted(known, indices)]


def _as_array(box: Box, runs: Iterator[Ids]) -> CellArray:
    (width, height, length), taken, left = box.shape, [], math.prod(box.shape)
    for run in runs:
        taken.append(run)
        if (left := left - len(run)) < 0:  # a small file can inflate to very many more
            raise FormatError(f"it has more cells than {width} x {height} x {length}")
    if left:
        count = sum(map(len, taken))
        raise FormatError(f"it has {count:,} cells, not {width} x {height} x {length}")
    cells = np.concatenate(taken).reshape(height, length, width)
    return CellArray(box.low, cells.transpose(2, 0, 1))
