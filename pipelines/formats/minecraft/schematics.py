"""Reads Minecraft's builds: Sponge, MCEdit and Litematica schematics, and structure files.

All are gzipped NBT, and are told apart by their tags. Entities are set aside unparsed.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import UNLOADED
from pipelines.formats.binary import split_nibbles, unpack_bit_fields
from pipelines.formats.minecraft import nbt, numbered, versions
from pipelines.formats.minecraft.build_entities import BuildEntities
from pipelines.formats.minecraft.chunk import decode_palette
from pipelines.formats.minecraft.compression import GZIP, decompress
from pipelines.formats.minecraft.definitions import definer
from pipelines.formats.minecraft.entity_types import may_have_entity
from pipelines.formats.minecraft.free_entities import parse_free_entities
from pipelines.formats.minecraft.nbt import Tag, read_tags
from pipelines.formats.minecraft.outline import COMPOUND, INT_ARRAY, LIST
from pipelines.formats.minecraft.spelling import VOID_STATE, State, parse_state
from pipelines.formats.minecraft.structures import read_listed_blocks
from pipelines.formats.minecraft.upgrades import upgraded
from pipelines.formats.whole import CellArray, WholeSource, check_extent
from pipelines.support.errors import FormatError, UnsupportedError, reading
from pipelines.voxels.block import AIR
from pipelines.voxels.boxes import Cell, CellBox, box_at
from pipelines.voxels.build_record import BuildRecord, FreeEntity
from pipelines.voxels.contents import Contents, StateTable
from pipelines.voxels.format import Format, Game
from pipelines.voxels.payloads import Unparsed
from pipelines.voxels.rules import MINECRAFT_RULES
from pipelines.voxels.store import BlockStore

Ids = NDArray[np.uint16]

MOST_BYTES = 1 << 28
PASTE_OFFSET_TAGS = ("WEOffsetX", "WEOffsetY", "WEOffsetZ")

_MOST_CELLS = 1 << 28
_AT_ONCE = 1 << 18  # cells or bytes, so that working memory stays small
_LONGEST_VARINT = 5
_NEWEST_SPONGE = 3
_FIRST_FLATTENED_LITEMATIC = 5

_SIZE_TAGS = ("Width", "Height", "Length")
_ORIGIN_TAGS = ("WEOriginX", "WEOriginY", "WEOriginZ")
_ROOT_TAGS = (
    *("Schematic", "Version", *_SIZE_TAGS, "Palette", "BlockData", "Blocks", "Data"),
    *("Materials", "AddBlocks", "Regions", "size", "palette", "palettes", "DataVersion"),
    *("MinecraftDataVersion", "Add", "Offset", *PASTE_OFFSET_TAGS, *_ORIGIN_TAGS),
)
_BIOME_TAGS = ("Biomes", "BiomePaletteMax", "BiomePalette", "BiomeData")
_OPAQUE_TAGS = (
    *("BlockEntities", "TileEntities", "Entities", "entities"),
    *("Metadata", "SchematicaMapping", *_BIOME_TAGS),
)
_LITEMATIC_TAGS = ("Position", "Size", "x", "y", "z", "BlockStatePalette", "BlockStates")


class _StateNumbers(StateTable[State]):
    def ids_of(self, states: Mapping[int, State], version: int | None) -> dict[int, int]:
        """Gives each state of a palette its id.

        Numbers a palette. The void that stands for a gap in a build is no block of it.
        """
        return {
            index: UNLOADED if state == VOID_STATE else self.id_of(upgraded(state, version))
            for index, state in states.items()
        }


class _Schematic(NamedTuple):
    """Its arrays hold `UNLOADED` where it has gaps, and so does all the space between them."""

    format: str
    arrays: list[CellArray]
    entities: list[bytes | dict[Cell, bytes]]  # for each array, as `BuildEntities` takes them
    record: BuildRecord


def open_schematic(path: Path, tables: Sequence[Path]) -> WholeSource:
    """Reads a schematic or a structure, whatever its name ends in."""
    table = _StateNumbers(AIR, definer(tables))
    with reading(path):
        build = _read_build(_read_root(path.read_bytes()), table)
    bounds = functools.reduce(CellBox.hull, (array.box for array in build.arrays))
    contents = Contents(
        BlockStore(),
        table.blocks,
        MINECRAFT_RULES,
        Format(build.format, Game.MINECRAFT, is_build=True),
        unknown=table.unknown,
        build=build.record._replace(box=bounds),
    )
    payloads = None
    if any(build.entities):
        version, names = build.record.version or versions.UNSTATED, [b.name for b in table.blocks]
        payloads = Unparsed(
            BuildEntities(build.arrays, build.entities, names, version), may_have_entity
        )
    return WholeSource(path, contents, bounds, build.arrays, has_gaps=True, payloads=payloads)


def _read_root(stored: bytes) -> Tag:
    """Browsers and archive tools sometimes save these files inflated."""
    is_plain = stored[:1] == bytes([COMPOUND])
    data = stored if is_plain else decompress(stored, GZIP, MOST_BYTES)
    return read_tags(data, _ROOT_TAGS, undecoded=("palette", "palettes"), opaque=_OPAQUE_TAGS)


def _read_build(root: Tag, table: _StateNumbers) -> _Schematic:
    root = root.find("Schematic", dict) or root
    if "Regions" in root.children:
        return _read_litematic(root, table)
    if "size" in root.children:
        return _read_structure(root, table)
    if "Width" not in root.children:
        raise FormatError("it is NBT, but neither a schematic nor a structure")
    size = tuple(root.field(key, int) & 0xFFFF for key in _SIZE_TAGS)
    box = box_at((0, 0, 0), size)
    _check_boxes([box])
    if "Materials" in root.children and "Palette" not in root.children:
        return _read_mcedit(root, box, table)
    return _read_sponge(root, box, table)


def _read_sponge(root: Tag, box: CellBox, table: _StateNumbers) -> _Schematic:
    if (edition := root.field("Version", int, 1)) > _NEWEST_SPONGE:
        raise FormatError(f"its version is {edition}, and voxjax reads 1 to {_NEWEST_SPONGE}")
    blocks, key = (root.child("Blocks", dict), "Data") if edition == 3 else (root, "BlockData")
    palette = blocks.child("Palette", dict).with_every_child()
    record = _sponge_record(root, is_third_edition=edition == 3)
    states = {palette.field(text, int): _parse_state(text) for text in palette.children}
    ids = table.ids_of(states, record.version)
    array = _as_array(box, (_look_up(ids, run) for run in _varints(blocks.byte_array(key))))
    listed = _unparsed(blocks, "BlockEntities") or _unparsed(blocks, "TileEntities")
    return _Schematic("schem", [array], [listed], record)


def _sponge_record(root: Tag, is_third_edition: bool) -> BuildRecord:
    """Reads a Sponge schematic's offset, entities and other facts beside its blocks.

    In version 3 `Offset` and the entities count from the point of pasting and the low corner.
    """
    listed = root.find("Metadata", dict)
    metadata = listed.with_every_child(("Origin",)) if listed else nbt.read_compound(b"\0")
    offset, paste_offset = _int_array(root, "Offset"), _ints(metadata, PASTE_OFFSET_TAGS)
    if is_third_edition:
        editor = metadata.find("WorldEdit", dict)
        origin = _int_array(editor, "Origin") if editor else (0, 0, 0)
        offset, paste_offset = tuple(map(operator.add, origin, offset)), offset
    others = (tag for name, tag in metadata.children.items() if name not in PASTE_OFFSET_TAGS)
    return BuildRecord(
        Game.MINECRAFT,
        version=root.field("DataVersion", int, 0) or None,
        offset=offset,
        paste_offset=paste_offset,
        entities=_free_entities([(root, (0, 0, 0) if is_third_edition else _negated(offset))]),
        metadata=b"".join(tag.encoded for tag in others),
        biomes=b"".join(
            root.children[name].encoded for name in _BIOME_TAGS if name in root.children
        ),
    )


def _unparsed(holder: Tag, name: str) -> bytes:
    listed = holder.find(name, list)
    return listed.encoded if listed and listed.length else b""


def _free_entities(
    holders: Sequence[tuple[Tag, Cell]], name: str = "Entities"
) -> Callable[[], list[FreeEntity]]:
    """Takes the compounds that list entities, each with the cell that those count from."""
    lists = [(listed, origin) for tag, origin in holders if (listed := _unparsed(tag, name))]
    return functools.partial(parse_free_entities, lists)


def _ints(holder: Tag, names: Sequence[str]) -> Cell:
    return tuple(holder.field(name, int, 0) for name in names)


def _int_array(holder: Tag, name: str) -> Cell:
    """Reads a tag of three integers.

    Some tools write a list in place of the array.
    """
    tag = holder.children.get(name)
    values = np.asarray(tag.value() if tag and tag.kind in (INT_ARRAY, LIST) else ())
    return (
        tuple(values.tolist()) if values.shape == (3,) and values.dtype.kind == "i" else (0, 0, 0)
    )


def _negated(cell: Cell) -> Cell:
    return tuple(-part for part in cell)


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


def _read_mcedit(root: Tag, box: CellBox, table: _StateNumbers) -> _Schematic:
    if (materials := root.field("Materials", str)) != "Alpha":
        raise UnsupportedError(
            f"its blocks are those of the {materials} edition, and voxjax reads Java's (Alpha)"
        )
    count, mapping = math.prod(box.shape), root.find("SchematicaMapping", dict)
    numbers, data = root.byte_array("Blocks", count), root.byte_array("Data", count)
    codes = numbered.block_codes(numbers, data, _high_bits(root, count, mapping is not None))
    listed = mapping.with_every_child() if mapping else nbt.read_compound(b"\0")
    names = {listed.field(name, int) & 0xFFFF: name for name in listed.children}

    def id_of(state: State) -> int:
        return table.ids_of({0: state}, version=None)[0]

    array = _as_array(box, iter([codes.astype(np.uint16)]))
    array = array._replace(ids=numbered.ids_of_codes(array.ids, id_of, names))
    offset = _ints(root, _ORIGIN_TAGS)
    record = BuildRecord(
        Game.MINECRAFT,
        version=versions.NUMBERED,
        offset=offset,
        paste_offset=_ints(root, PASTE_OFFSET_TAGS),
        entities=_free_entities([(root, _negated(offset))]),
    )
    return _Schematic("schematic", [array], [_unparsed(root, "TileEntities")], record)


def _high_bits(root: Tag, count: int, is_schematicas: bool) -> NDArray[np.uint8] | None:
    """Reads the high bits of the block ids, if the file has any.

    Schematica has the even cell in the high nibble, and WorldEdit in the low one.
    """
    if "AddBlocks" in root.children:
        nibbles = split_nibbles(root.byte_array("AddBlocks"), high_first=is_schematicas)[:count]
        return np.pad(nibbles, (0, count - len(nibbles)))  # it may end with the last that needs it
    return root.byte_array("Add", count) if "Add" in root.children else None


def _read_structure(root: Tag, table: _StateNumbers) -> _Schematic:
    if (version := root.field("DataVersion", int, 0)) < versions.FLATTENED_STRUCTURES:
        raise UnsupportedError(
            "it is a structure from before 1.13, whose blocks had other names; load it with a "
            "structure block in a newer game, and save it again"
        )
    size = root.field("size", list)
    if len(size) != 3 or not all(isinstance(part, int) for part in size):
        raise FormatError("size must be a list of three whole numbers")
    box = box_at((0, 0, 0), tuple(size))
    _check_boxes([box])
    ids = table.ids_of(dict(enumerate(decode_palette(_first_palette(root)))), version)
    listed, array = read_listed_blocks(root.data, box), np.full(box.shape, UNLOADED, np.uint16)
    array[tuple(listed.cells.T)] = _look_up(ids, listed.indices)
    entities = _free_entities([(root, box.low)], "entities")
    record = BuildRecord(Game.MINECRAFT, version, entities=entities)
    return _Schematic("structure", [CellArray(box.low, array)], [listed.entities], record)


def _first_palette(root: Tag) -> Tag:
    """Shipwrecks have several palettes for the same blocks."""
    variants = root.find("palettes", list)
    if variants is None or not variants.undecoded_items:
        return root.child("palette", list)
    return variants.undecoded_list_at(0)


def _read_litematic(root: Tag, table: _StateNumbers) -> _Schematic:
    version = root.field("MinecraftDataVersion", int, 0) or None
    edition = root.field("Version", int, _FIRST_FLATTENED_LITEMATIC)
    if (
        edition < _FIRST_FLATTENED_LITEMATIC
        or (version or math.inf) < versions.FLATTENED_STRUCTURES
    ):
        raise UnsupportedError(
            "it is a litematic from before 1.13, whose blocks had other names; load it with "
            "Litematica in a newer game, and save it again"
        )
    listed = root.child("Regions", dict).with_every_child(
        _LITEMATIC_TAGS, undecoded=("BlockStatePalette",), opaque=("TileEntities", "Entities")
    )
    regions, boxes, arrays = listed.children, {}, []
    for name, region in regions.items():
        with reading(f"the region {name}"):
            boxes[name] = _box_of(region)
    _check_boxes(list(boxes.values()))
    for name, box in boxes.items():
        with reading(f"the region {name}"):
            arrays.append(_as_array(box, _unpack_region(regions[name], box, table, version)))
    holders = [(tag, _ints(tag.child("Position", dict), "xyz")) for tag in regions.values()]
    record = BuildRecord(Game.MINECRAFT, version, entities=_free_entities(holders))
    return _Schematic(
        "litematic", arrays, [_unparsed(tag, "TileEntities") for tag, _ in holders], record
    )


def _box_of(region: Tag) -> CellBox:
    """Returns the cells of a litematic's region.

    A negative size counts down from the position, but the cells always run upwards.
    """
    position, size = (
        [region.child(key, dict).field(axis, int) for axis in "xyz"] for key in ("Position", "Size")
    )
    low = tuple(at + min(count + 1, 0) for at, count in zip(position, size, strict=True))
    return box_at(low, tuple(map(abs, size)))


def _unpack_region(
    region: Tag, box: CellBox, table: _StateNumbers, version: int | None
) -> Iterator[Ids]:
    palette = decode_palette(region.child("BlockStatePalette", list))
    ids = table.ids_of(dict(enumerate(palette)), version)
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


def _check_boxes(boxes: Sequence[CellBox]) -> None:
    if not boxes:
        raise FormatError("it has no regions")
    for box in boxes:
        check_extent(box)
    if (count := sum(math.prod(box.shape) for box in boxes)) > _MOST_CELLS:
        raise UnsupportedError(f"it has {count:,} cells, over the limit of {_MOST_CELLS:,}")


def _look_up(ids: dict[int, int], indices: NDArray[np.integer]) -> Ids:
    """Turns a file's palette indices into ids.

    A Sponge palette may leave any gaps between its indices.
    """
    known = np.array(sorted(ids), np.int64)
    if len(strays := indices[~np.isin(indices, known)]):
        raise FormatError(f"a cell holds the index {strays[0]}, which is not in its palette")
    in_order = np.array([ids[index] for index in known.tolist()], np.uint16)
    return in_order[np.searchsorted(known, indices)]


def _as_array(box: CellBox, runs: Iterator[Ids]) -> CellArray:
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
