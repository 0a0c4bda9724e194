"""Decodes a Hytale chunk document into palettes, light fields and a heightmap."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxcore.sections import SIDE
from pipelines.formats.binary import Cursor, split_nibbles
from pipelines.formats.hytale.heights import decode_heights
from pipelines.formats.trees import field
from pipelines.support.errors import FormatError, NewerVersionError, reading
from pipelines.voxels.boxes import CellBox

EMPTY = "Empty"
SECTIONS = 10
BLOCK_VERSION = 6
NEWEST_MIGRATION = 11

_CELLS = SIDE**3
_CHUNK_VERSION = 3
_ABSENT_BLOCK = struct.pack(">i13x", NEWEST_MIGRATION)  # no palettes, and never lit


class SectionPalette(NamedTuple):
    """A value for each cell of a section: `entries[cells[i]]`, or the one entry if no cells."""

    entries: dict[int, Any]
    cells: np.ndarray | None


class StoredField(NamedTuple):
    """Local or global light. It is valid if its change id equals its section's counter."""

    change_id: int = 0
    counter: int = 0
    tree: bytes | None = None


class BlockData(NamedTuple):
    """A section's `Block` component."""

    migration_version: int
    blocks: SectionPalette
    filler: SectionPalette
    rotation: SectionPalette
    before_light: bytes
    light: bytes  # both fields, then both counters
    after_light: bytes


class ChunkSection(NamedTuple):
    block: BlockData
    fluids: SectionPalette


class DecodedChunk(NamedTuple):
    sections: list[ChunkSection]  # bottom first
    heightmap: bytes  # empty if it has none
    document: dict[str, Any]  # in which only the blocks and the heights are decoded
    is_update_7: bool  # which we read, but cannot write


class HytaleChunk(NamedTuple):
    """A chunk that was read without fault."""

    box: CellBox
    data: bytes
    is_update_7: bool = False


def decode_chunk(data: bytes) -> DecodedChunk:
    document = _decode_document(data)
    components = document["Components"]
    is_update_7 = _is_update_7(components, "BlockChunk", _CHUNK_VERSION)
    heightmap = _heightmap(components, is_update_7)
    documents = field(field(components, "ChunkColumn", dict), "Sections", list)
    if len(documents) != SECTIONS:
        raise FormatError(f"it has {len(documents)} sections instead of {SECTIONS}")
    sections = []
    for y, section in enumerate(documents):
        with reading(f"section {y}"):
            own = {} if section is None else field(section, "Components", dict)
            is_update_7 |= section is None or (
                "Block" in own and _is_update_7(own, "Block", BLOCK_VERSION)
            )
            sections.append(_decode_section(own))
    return DecodedChunk(sections, heightmap, document, is_update_7)


def _heightmap(components: dict[str, Any], is_update_7: bool) -> bytes:
    """Returns a chunk's packed heights. Update 7 keeps them apart, and may have a tree instead."""
    if is_update_7:
        listed = field(field(components, "HeightmapColumn", dict, {}), "Heightmap", dict, {})
        if field(listed, "Id", str, None) != "Legacy":
            return b""
        data = field(listed, "Height", bytes)
    else:
        data = field(components["BlockChunk"], "Data", bytes)[1:]  # after its flag
    decode_heights(cursor := Cursor(data))
    return data[: cursor.place]


def decode_fields(data: Cursor) -> list[StoredField]:
    """Returns a section's local and global light."""
    fields = [(data.number(">H"), _take_tree(data)) for _ in ("local", "global")]
    return [StoredField(change_id, data.number(">H"), tree) for change_id, tree in fields]


def _decode_document(data: bytes) -> dict[str, Any]:
    """Leaves entities and the like as raw BSON, which is then written back byte for byte."""
    import bson
    from bson.raw_bson import RawBSONDocument

    def opened(value: Any) -> Any:
        return dict(value.items()) if isinstance(value, RawBSONDocument) else value

    try:
        document = opened(RawBSONDocument(data))
        document["Components"] = opened(document.get("Components"))
        components = field(document, "Components", dict)
        for name in ("BlockChunk", "ChunkColumn", "HeightmapColumn"):
            if isinstance(components.get(name), RawBSONDocument):
                components[name] = bson.decode(components[name].raw)
    except (bson.InvalidBSON, IndexError, struct.error) as error:
        raise FormatError(f"its BSON is corrupt: {error}") from error
    return document


def _is_update_7(components: dict[str, Any], name: str, written: int) -> bool:
    """Checks a component's version. Update 7 has the one after that which we write."""
    version = field(field(components, name, dict), "Version", int, 0)
    if version > written + 1:
        raise NewerVersionError(
            f"{name} version {version} is newer than this voxjax, which reads {written} and "
            f"{written + 1}; upgrade voxjax"
        )
    if version < written:
        raise FormatError(
            f"{name} version {version} is not supported, only {written} and {written + 1}"
        )
    return version > written


def _decode_section(components: dict[str, Any]) -> ChunkSection:
    block, fluids = _ABSENT_BLOCK, Cursor(b"\0")
    if "Block" in components:
        block = field(components["Block"], "Data", bytes)
    if "Fluid" in components:
        fluids = Cursor(field(components["Fluid"], "Data", bytes))
    return ChunkSection(_decode_block(block), _decode_palette(fluids, fluids.text, EMPTY))


def _decode_block(raw: bytes) -> BlockData:
    data = Cursor(raw)
    migration_version = data.number(">i")
    blocks = _decode_palette(data, data.text, EMPTY)
    if blocks.cells is not None:  # the ticking cells
        data.take(2)
        data.take(8 * data.number(">H"))
    filler = _decode_palette(data, lambda: data.number(">H"), 0)
    rotation = _decode_palette(data, lambda: data.number("B"), 0)
    start = data.place
    decode_fields(data)
    parts = raw[:start], raw[start : data.place], raw[data.place :]
    return BlockData(migration_version, blocks, filler, rotation, *parts)


def _decode_palette(data: Cursor, take_key: Callable[[], Any], default: Any) -> SectionPalette:
    kind = data.number("B")
    if kind == 0:
        return SectionPalette({0: default}, None)
    if kind > 3:
        raise FormatError(f"palette type {kind} is not known")
    id_layout = ">H" if kind == 3 else "B"
    entries = {}
    for _ in range(data.number(">H")):
        entry_id = data.number(id_layout)
        entries[entry_id] = take_key()
        data.take(2)  # how many cells use it
    if kind == 1:
        return SectionPalette(
            entries, split_nibbles(data.array(np.uint8, _CELLS // 2), high_first=True)
        )
    return SectionPalette(entries, data.array(id_layout, _CELLS))


def _take_tree(data: Cursor) -> bytes | None:
    return data.take(data.number(">i")) if data.number("B") else None
