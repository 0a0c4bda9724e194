"""Decodes a Hytale chunk document into palettes, light fields and a heightmap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.errors import FormatError, reading
from pipelines.formats.binary import Cursor, split_nibbles, unpack_bit_fields
from pipelines.formats.trees import field

EMPTY = "Empty"
SECTIONS = 10

_CELLS = SIDE**3
_HEIGHT_BITS = 10


class Palette(NamedTuple):
    """A value for each cell of a section: `entries[cells[i]]`, or the one entry if no cells."""

    entries: dict[int, Any]
    cells: NDArray[Any] | None


class StoredField(NamedTuple):
    """Local or global light. It is valid if its change id equals its section's counter."""

    change_id: int = 0
    counter: int = 0
    tree: bytes | None = None


class ChunkSection(NamedTuple):
    migration_version: int = 0
    blocks: Palette = Palette({0: EMPTY}, None)
    filler: Palette = Palette({0: 0}, None)
    rotation: Palette = Palette({0: 0}, None)
    local_light: StoredField = StoredField()
    global_light: StoredField = StoredField()
    fluids: Palette = Palette({0: EMPTY}, None)


class Chunk(NamedTuple):
    sections: list[ChunkSection]  # bottom first
    heights: NDArray[np.int16]  # [x, z]


def decode_chunk(data: bytes) -> Chunk:
    import bson

    try:
        components = field(bson.decode(data), "Components", dict)
    except bson.InvalidBSON as error:
        raise FormatError(f"its BSON is corrupt: {error}") from error
    heights = _decode_heights(_versioned_data(components, "BlockChunk", 3))
    documents = field(field(components, "ChunkColumn", dict), "Sections", list)
    if len(documents) != SECTIONS:
        raise FormatError(f"it has {len(documents)} sections instead of {SECTIONS}")
    sections = []
    for y, document in enumerate(documents):
        with reading(f"section {y}"):
            sections.append(_decode_section(field(document, "Components", dict)))
    return Chunk(sections, heights)


def _versioned_data(components: Any, name: str, supported: int) -> Cursor:
    component = field(components, name, dict)
    version = field(component, "Version", int, 0)
    if version != supported:
        raise FormatError(f"{name} version {version} is not supported, only version {supported}")
    return Cursor(field(component, "Data", bytes))


def _decode_heights(data: Cursor) -> NDArray[np.int16]:
    data.take(1)
    values = data.array("<i2", data.number("<H"))
    packed = data.array(np.uint8, data.number("<i"))
    if len(packed) * 8 != SIDE**2 * _HEIGHT_BITS:
        raise FormatError(f"its heightmap has {len(packed):,} bytes")
    places = unpack_bit_fields(packed, _HEIGHT_BITS, SIDE**2)
    if places.max() >= len(values):
        raise FormatError(f"its heightmap refers to entry {places.max()} of {len(values)}")
    return values[places].reshape(SIDE, SIDE).T


def _decode_section(components: dict[str, Any]) -> ChunkSection:
    section = ChunkSection()
    if "Block" in components:
        section = _decode_blocks(_versioned_data(components, "Block", 6))
    if "Fluid" in components:
        data = Cursor(field(components["Fluid"], "Data", bytes))
        section = section._replace(fluids=_decode_palette(data, data.text, EMPTY))
    return section


def _decode_blocks(data: Cursor) -> ChunkSection:
    migration_version = data.number(">i")
    blocks = _decode_palette(data, data.text, EMPTY)
    if blocks.cells is not None:  # the ticking cells
        data.take(2)
        data.take(8 * data.number(">H"))
    filler = _decode_palette(data, lambda: data.number(">H"), 0)
    rotation = _decode_palette(data, lambda: data.number("B"), 0)
    fields = [_decode_field(data) for _ in ("local", "global")]
    local_light, global_light = (light._replace(counter=data.number(">h")) for light in fields)
    return ChunkSection(migration_version, blocks, filler, rotation, local_light, global_light)


def _decode_palette(data: Cursor, take_key: Callable[[], Any], default: Any) -> Palette:
    kind = data.number("B")
    if kind == 0:
        return Palette({0: default}, None)
    if kind > 3:
        raise FormatError(f"palette type {kind} is not known")
    id_layout = ">H" if kind == 3 else "B"
    entries = {}
    for _ in range(data.number(">H")):
        entry_id = data.number(id_layout)
        entries[entry_id] = take_key()
        data.take(2)  # how many cells use it
    if kind == 1:
        return Palette(entries, split_nibbles(data.array(np.uint8, _CELLS // 2), high_first=True))
    return Palette(entries, data.array(id_layout, _CELLS))


def _decode_field(data: Cursor) -> StoredField:
    change_id = data.number(">h")
    return StoredField(change_id, tree=data.take(data.number(">i")) if data.number("B") else None)
