"""Reads Minecraft's builds: Sponge, MCEdit and Litematica schematics, and structure files.

All are gzipped NBT, and are told apart by their tags. Only the tags that hold blocks are decoded.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.binary import split_nibbles, unpack_bit_fields
from pipelines.formats.minecraft import numbered, versions
from pipelines.formats.minecraft.chunk import decode_palette
from pipelines.formats.minecraft.compression import GZIP, decompress
from pipelines.formats.minecraft.definitions import definer
from pipelines.formats.minecraft.nbt import Tag, read_tags
from pipelines.formats.minecraft.outline import COMPOUND
from pipelines.formats.minecraft.spelling import State, parse_state
from pipelines.formats.minecraft.structures import read_listed_blocks
from pipelines.formats.whole import CellArray, WholeSource, check_extent
from pipelines.support.errors import FormatError, UnsupportedError, reading
from pipelines.voxels.block import AIR
from pipelines.voxels.boxes import Box, box_at
from pipelines.voxels.contents import Contents, StateTable
from pipelines.voxels.format import Format, Game
from pipelines.voxels.rules import MINECRAFT_RULES
from pipelines.voxels.store import BlockStore

Table = StateTable[State]
Ids = NDArray[np.uint16]

_MOST_BYTES = _MOST_CELLS = 1 << 28
_AT_ONCE = 1 << 18  # cells or bytes, so that working memory stays small
_LONGEST_VARINT = 5
_NEWEST_SPONGE = 3

_SIZE_TAGS = ("Width", "Height", "Length")
_ROOT_TAGS = (
    *("Schematic", "Version", *_SIZE_TAGS, "Palette", "BlockData", "Blocks", "Data"),
    *("Materials", "AddBlocks", "Regions", "size", "palette", "palettes", "DataVersion"),
)
_LITEMATIC_TAGS = ("Position", "Size", "x", "y", "z", "BlockStatePalette", "BlockStates")


class _Build(NamedTuple):
    format: str
    arrays: list[CellArray]
    listed_air: NDArray[np.int32] | None = None


def open_schematic(path: Path, tables: Sequence[Path]) -> WholeSource:
    """Reads a schematic or a structure, whatever its name ends in."""
    table = StateTable(AIR, definer(tables))
    with reading(path):
        build = _read_build(_read_root(path.read_bytes()), table)
    contents = Contents(
        BlockStore(),
        table.blocks,
        MINECRAFT_RULES,
        Format(build.format, Game.MINECRAFT, is_build=True),
        unknown=table.unknown,
        listed_air=build.listed_air,
    )
    bounds = functools.reduce(Box.hull, (array.box for array in build.arrays))
    return WholeSource(path, contents, bounds, build.arrays)


def _read_root(stored: bytes) -> Tag:
    """Browsers and archive tools sometimes save these files inflated."""
    is_plain = stored[:1] == bytes([COMPOUND])
    data = stored if is_plain else decompress(stored, GZIP, _MOST_BYTES)
    return read_tags(data, _ROOT_TAGS, undecoded=("palette", "palettes"))


def _read_build(root: Tag, table: Table) -> _Build:
    root = root.find("Schematic", dict) or root
    if "Regions" in root.children:
        return _Build("litematic", _read_litematic(root, table))
    if "size" in root.children:
        return _read_structure(root, table)
    if "Width" not in root.children:
        raise FormatError("it is NBT, but neither a schematic nor a structure")
    size = tuple(root.field(key, int) & 0xFFFF for key in _SIZE_TAGS)
    box = box_at((0, 0, 0), size)
    _check_boxes([box])
    if "Materials" in root.children and "Palette" not in root.children:
        return _Build("schematic", [_read_mcedit(root, box, table)])
    return _Build("schem", [_read_sponge(root, box, table)])


def _read_sponge(root: Tag, box: Box, table: Table) -> CellArray:
    if (version := root.field("Version", int, 1)) > _NEWEST_SPONGE:
        raise FormatError(f"its version is {version}, and voxjax reads 1 to {_NEWEST_SPONGE}")
    blocks, key = (root.child("Blocks", dict), "Data") if version == 3 else (root, "BlockData")
    palette = blocks.child("Palette", dict).with_every_child()
    ids = {palette.field(text, int): table.id_of(_parse_state(text)) for text in palette.children}
    return _as_array(box, (_look_up(ids, run) for run in _varints(blocks.byte_array(key))))


def _parse_state(text: str) -> State:
    try:
        return parse_state(text)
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


def _read_mcedit(root: Tag, box: Box, table: Table) -> CellArray:
    if (materials := root.field("Materials", str)) != "Alpha":
        raise UnsupportedError(
            f"its blocks are those of the {materials} edition, and voxjax reads Java's (Alpha)"
        )
    count, high_bits = math.prod(box.shape), None
    numbers, data = root.byte_array("Blocks", count), root.byte_array("Data", count)
    if "AddBlocks" in root.children:  # it may end with the last block that needs it
        nibbles = split_nibbles(root.byte_array("AddBlocks"), high_first=False)[:count]
        high_bits = np.pad(nibbles, (0, count - len(nibbles)))
    codes = _as_array(box, iter([numbered.block_codes(numbers, data, high_bits)]))
    return codes._replace(ids=numbered.ids_of_codes(codes.ids, table.id_of))


def _read_structure(root: Tag, table: Table) -> _Build:
    if root.field("DataVersion", int, 0) < versions.FLATTENED_STRUCTURES:
        raise UnsupportedError(
            "it is a structure from before 1.13, whose blocks had other names; load it with a "
            "structure block in a newer game, and save it again"
        )
    size = root.field("size", list)
    if len(size) != 3 or not all(isinstance(part, int) for part in size):
        raise FormatError("size must be a list of three whole numbers")
    box = box_at((0, 0, 0), tuple(size))
    _check_boxes([box])
    ids = dict(enumerate(map(table.id_of, decode_palette(_first_palette(root)))))
    cells, indices = read_listed_blocks(root.data, box)
    listed_ids, array = _look_up(ids, indices), np.zeros(box.shape, np.uint16)
    array[tuple(cells.T)] = listed_ids
    return _Build("structure", [CellArray(box.low, array)], listed_air=cells[listed_ids == 0])


def _first_palette(root: Tag) -> Tag:
    """Shipwrecks have several palettes for the same blocks."""
    variants = root.find("palettes", list)
    if variants is None or not variants.undecoded_items:
        return root.child("palette", list)
    return variants.undecoded_list_at(0)


def _read_litematic(root: Tag, table: Table) -> list[CellArray]:
    listed = root.child("Regions", dict)
    regions = listed.with_every_child(_LITEMATIC_TAGS, undecoded=("BlockStatePalette",)).children
    boxes, arrays = {}, []
    for name, region in regions.items():
        with reading(f"the region {name}"):
            boxes[name] = _box_of(region)
    _check_boxes(list(boxes.values()))
    for name, box in boxes.items():
        with reading(f"the region {name}"):
            arrays.append(_as_array(box, _unpack_region(regions[name], box, table)))
    return arrays


def _box_of(region: Tag) -> Box:
    """A negative size counts down from the position, but the cells always run upwards."""
    position, size = (
        [region.child(key, dict).field(axis, int) for axis in "xyz"] for key in ("Position", "Size")
    )
    low = tuple(at + min(count + 1, 0) for at, count in zip(position, size, strict=True))
    return box_at(low, tuple(map(abs, size)))


def _unpack_region(region: Tag, box: Box, table: Table) -> Iterator[Ids]:
    palette = decode_palette(region.child("BlockStatePalette", list))
    ids = dict(enumerate(map(table.id_of, palette)))
    bits, count = max(2, (len(palette) - 1).bit_length()), math.prod(box.shape)
    words, expected = region.field("BlockStates", np.ndarray), -(-count * bits // 64)
    if words.itemsize != 8:
        raise FormatError("BlockStates must be an array of 8-byte numbers")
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
        raise UnsupportedError(f"it has {count:,} cells, over the limit of {_MOST_CELLS:,}")


def _look_up(ids: dict[int, int], indices: NDArray[np.integer]) -> Ids:
    """A Sponge palette may leave any gaps between its indices."""
    known = np.array(sorted(ids), np.int64)
    if len(strays := indices[~np.isin(indices, known)]):
        raise FormatError(f"a cell holds the index {strays[0]}, which is not in its palette")
    in_order = np.array([ids[index] for index in known.tolist()], np.uint16)
    return in_order[np.searchsorted(known, indices)]


def _as_array(box: Box, runs: Iterator[Ids]) -> CellArray:
    """Joins runs of cells that go by y, then z, then x."""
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
