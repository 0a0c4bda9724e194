"""Decodes a Hytale chunk document into palettes, light fields and a heightmap."""

import functools
import struct
from typing import Any, NamedTuple

from jaxcore.sections import SIDE
from pipelines.errors import FormatError, placed
from pipelines.formats.binary import Cursor
from pipelines.formats.cells import Layer
from pipelines.formats.hytale.heights import Heightmap, decode_heights
from pipelines.formats.trees import field
from pipelines.world.boxes import Box, box_at

EMPTY = "Empty"
SECTIONS = 10
BLOCK_VERSION = 6

_CELL_BITS = {1: 4, 2: 8, 3: 16}  # by the type of palette
_TEXT = "H"  # a key that is text starts with its length
_SHORT_DATA = 128  # bytes


class Palette(NamedTuple):
    """A value for each cell of a section: the entry with the id that `layer` has for it."""

    entries: dict[int, Any]
    layer: Layer = Layer()


class StoredField(NamedTuple):
    """Local or global light. It is valid if its change id equals its section's counter."""

    change_id: int = 0
    counter: int = 0
    tree: bytes | None = None


_NO_NAMES, _NO_NUMBERS = Palette({0: EMPTY}), Palette({0: 0})


class BlockData(NamedTuple):
    """A section's `Block` component."""

    migration_version: int = 0
    blocks: Palette = _NO_NAMES
    filler: Palette = _NO_NUMBERS
    rotation: Palette = _NO_NUMBERS
    local_light: StoredField = StoredField()
    global_light: StoredField = StoredField()
    light_bytes: slice | None = None  # where both fields and their counters lie


class ChunkSection(NamedTuple):
    block: BlockData
    fluids: Palette


class Chunk(NamedTuple):
    x: int
    z: int
    sections: list[ChunkSection]  # bottom first
    heightmap: Heightmap
    document: dict[str, Any]  # in which only `BlockChunk` and `ChunkColumn` are decoded

    @property
    def box(self) -> Box:
        return box_at((self.x * SIDE, 0, self.z * SIDE), (SIDE, SECTIONS * SIDE, SIDE))


def decode_chunk(x: int, z: int, data: bytes) -> Chunk:
    document = _decode_document(data)
    components = document["Components"]
    heightmap = decode_heights(Cursor(_versioned_data(components, "BlockChunk", 3)))
    documents = field(field(components, "ChunkColumn", dict), "Sections", list)
    if len(documents) != SECTIONS:
        raise FormatError(f"it has {len(documents)} sections instead of {SECTIONS}")
    sections = []
    for y, section in enumerate(documents):
        try:
            sections.append(_decode_section(field(section, "Components", dict)))
        except FormatError as error:
            raise placed(f"section {y}", error) from None
    return Chunk(x, z, sections, heightmap, document)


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
        for name in ("BlockChunk", "ChunkColumn"):
            if isinstance(components.get(name), RawBSONDocument):
                components[name] = bson.decode(components[name].raw)
    except (bson.InvalidBSON, struct.error) as error:
        raise FormatError(f"its BSON is corrupt: {error}") from error
    return document


def _versioned_data(components: Any, name: str, supported: int) -> bytes:
    component = field(components, name, dict)
    version = field(component, "Version", int, 0)
    if version != supported:
        raise FormatError(f"{name} version {version} is not supported, only version {supported}")
    return field(component, "Data", bytes)


def _decode_section(components: dict[str, Any]) -> ChunkSection:
    block, fluids = BlockData(), _NO_NAMES
    if "Block" in components:
        data = _versioned_data(components, "Block", BLOCK_VERSION)
        block = _decode_short_block(data) if len(data) <= _SHORT_DATA else _decode_block(data)
    if "Fluid" in components:
        fluids = _decode_palette(Cursor(field(components["Fluid"], "Data", bytes)), None)
    return ChunkSection(block, fluids)


def _decode_block(raw: bytes) -> BlockData:
    data = Cursor(raw)
    migration_version = data.number(">i")
    blocks = _decode_palette(data, None)
    if blocks is not _NO_NAMES:  # the ticking cells
        data.take(2)
        data.take(8 * data.number(">H"))
    filler, rotation = _decode_palette(data, "H"), _decode_palette(data, "B")
    start = data.place
    fields = [(data.number(">h"), _take_tree(data)) for _ in ("local", "global")]
    local, whole = (StoredField(change_id, data.number(">h"), tree) for change_id, tree in fields)
    light_bytes = slice(start, data.place)
    return BlockData(migration_version, blocks, filler, rotation, local, whole, light_bytes)


# Most sections are empty, and alike to the byte.
_decode_short_block = functools.lru_cache(maxsize=1024)(_decode_block)


def _decode_palette(data: Cursor, key_layout: str | None) -> Palette:
    """Its keys are numbers of a `struct` layout, or else names."""
    kind = data.number("B")
    if kind == 0:
        return _NO_NUMBERS if key_layout else _NO_NAMES
    if kind not in _CELL_BITS:
        raise FormatError(f"palette type {kind} is not known")
    # An entry is its id, its key, and how many cells use it.
    head = struct.Struct(f">{'H' if kind == 3 else 'B'}{key_layout or _TEXT}")
    entries = {}
    for _ in range(data.number(">H")):
        entry_id, key = head.unpack(data.take(head.size))
        rest = data.take(2 if key_layout else key + 2)
        entries[entry_id] = key if key_layout else rest[:-2].decode(errors="replace")
    bits = _CELL_BITS[kind]
    return Palette(entries, Layer(data.take(SIDE**3 * bits // 8), bits))


def _take_tree(data: Cursor) -> bytes | None:
    return data.take(data.number(">i")) if data.number("B") else None
