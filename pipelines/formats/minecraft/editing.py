"""Puts other blocks into a Minecraft chunk. What does not depend on them stays byte for byte."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft import nbt, versions
from pipelines.formats.minecraft.chunk import SIDE, Chunk, NamedBlocks, sections_name
from pipelines.formats.minecraft.indices import pack_indices, unpack_ids
from pipelines.formats.minecraft.nbt import Edit, Tag
from pipelines.formats.minecraft.outline import COMPOUND, LIST, LONG_ARRAY
from pipelines.formats.minecraft.spelling import State, in_full, respelled
from pipelines.formats.minecraft.writable import AIR_STATE
from pipelines.voxels.boxes import Cell

KEEP = 0xFFFF

_CUBE = (SIDE,) * 3
_TAGS = (
    *("Level", "sections", "Sections", "Y", "biomes", "Heightmaps"),
    *("block_states", "palette", "Name", "Palette", "BlockStates"),
    *("block_entities", "TileEntities", "x", "y", "z"),
)
_HAS_ENTITY = re.compile(
    r"(\w+_)?(chest|barrel|shulker_box|furnace|smoker|hopper|dispenser|dropper|crafter|shelf|sign"
    r"|banner|skull|spawner|vault|campfire|beehive|command_block|golem_statue|sculk_sensor)"
    r"|(?!straw)\w+_bed|(?!piston)\w+_head|suspicious_\w+|test_(instance_)?block|structure_block"
    r"|chiseled_bookshelf|bee_nest|sculk_(shrieker|catalyst)|jigsaw|jukebox|lectern|bell|beacon"
    r"|conduit|comparator|daylight_detector|brewing_stand|enchanting_table|decorated_pot"
    r"|creaking_heart|end_portal|end_gateway|potent_sulfur"
)


class ChunkEdits(NamedTuple):
    """The new blocks of a chunk.

    Attributes:
        states: In any version's spelling.
        sections: By their y, `[x, y, z]` places in `states`, or `KEEP`.
    """

    states: Sequence[State]
    sections: dict[int, NDArray[np.uint16]]


class _Cube(NamedTuple):
    palette: list[State]
    indices: NDArray[np.uint16]


def has_block_entity(name: str) -> bool:
    """Returns whether the game keeps more of a block than its state, as a chest's items."""
    return bool(_HAS_ENTITY.fullmatch(name))


def edit_chunk(chunk: Chunk, edits: ChunkEdits) -> bytes:
    """Returns a chunk's NBT with other blocks. Its light is then out of date."""
    root = nbt.read_tags(chunk.data, _TAGS)
    level = root if chunk.version >= versions.NO_LEVEL else root.child("Level", dict)
    states = [respelled(state, chunk.version) for state in edits.states]
    before = {y: _unpacked(chunk, y) for y in edits.sections}
    after = {y: _edited(before[y], states, cells) for y, cells in edits.sections.items()}
    changes = [
        *_edit_sections(level, chunk.version, after),
        *_edit_block_entities(level, chunk, before, after),
        level.with_child("Heightmaps", b""),  # the game trusts stale ones, and makes absent ones
    ]
    return nbt.apply_edits(chunk.data, changes)


def _unpacked(chunk: Chunk, y: int) -> _Cube:
    blocks = chunk.blocks.get(y, NamedBlocks([AIR_STATE], None))
    assert isinstance(blocks, NamedBlocks)
    indices = np.zeros(_CUBE, np.uint16)
    if blocks.words is not None:
        places = list(range(len(blocks.palette)))
        unpack_ids(blocks.words, chunk.version >= versions.PADDED_WORDS, places, indices)
    return _Cube(blocks.palette, indices)


def _edited(cube: _Cube, states: Sequence[State], cells: NDArray[np.uint16]) -> _Cube:
    """The new palette has each state in use once, however many ways that was spelled."""
    listed = [*cube.palette, *states]
    places = np.where(cells == KEEP, cube.indices, cells.astype(np.int32) + len(cube.palette))
    numbers: dict[State, int] = {}
    palette: list[State] = []
    renumbered = np.zeros(len(listed), np.uint16)
    for place in np.unique(places).tolist():
        renumbered[place] = numbers.setdefault(in_full(listed[place]), len(numbers))
        if len(numbers) > len(palette):
            palette.append(listed[place])
    return _Cube(palette, renumbered[places])


def _edit_sections(level: Tag, version: int, cubes: Mapping[int, _Cube]) -> Iterator[Edit]:
    name = sections_name(version)
    listed = level.find(name, list)
    sections = {tag.field("Y", int): tag for tag in (listed.items if listed else ())}
    entry_keys, added = _entry_keys(sections), {}
    for y, cube in sorted(cubes.items()):
        tags = _block_tags(cube, version, entry_keys)
        if version >= versions.NO_LEVEL:
            tags["biomes"] = _nearest_biomes(sections, y)
        if y in sections:
            yield from (sections[y].with_child(key, tag) for key, tag in tags.items())
        else:
            added[y] = nbt.compound([nbt.byte_tag("Y", y), *tags.values()])
    if listed is None:
        yield level.with_child(
            name, nbt.named(LIST, name, nbt.list_of_compounds([*added.values()]))
        )
    elif added:
        yield listed.with_length(len(listed.items) + len(added))
        for y, section in added.items():
            place = next((tag.head for other, tag in sections.items() if other > y), listed.end)
            yield Edit(place, place, section)


def _entry_keys(sections: Mapping[int, Tag]) -> tuple[str, str]:
    """Returns what this chunk's palettes call a block's name and its properties."""
    holders = (section.find("block_states", dict) for section in sections.values())
    palettes = (holder.find("palette", list) for holder in holders if holder)
    entry = next((palette.items[0] for palette in palettes if palette and palette.items), None)
    is_classic = entry is None or (entry.kind == COMPOUND and "Name" in entry.children)
    return ("Name", "Properties") if is_classic else ("id", "properties")


def _block_tags(cube: _Cube, version: int, entry_keys: tuple[str, str]) -> dict[str, bytes]:
    palette = nbt.list_of_compounds([_palette_entry(state, *entry_keys) for state in cube.palette])
    words = pack_indices(cube.indices, len(cube.palette), version >= versions.PADDED_WORDS)
    data = struct.pack(">i", len(words)) + words.tobytes()
    if version < versions.NO_LEVEL:
        return {
            "Palette": nbt.named(LIST, "Palette", palette),
            "BlockStates": nbt.named(LONG_ARRAY, "BlockStates", data),
        }
    indices = nbt.named(LONG_ARRAY, "data", data) if len(cube.palette) > 1 else b""
    holder = nbt.compound([nbt.named(LIST, "palette", palette), indices])
    return {"block_states": nbt.named(COMPOUND, "block_states", holder)}


def _palette_entry(state: State, name_key: str, properties_key: str) -> bytes:
    properties = nbt.compound(nbt.string_tag(*pair) for pair in state.properties)
    listed = nbt.named(COMPOUND, properties_key, properties) if state.properties else b""
    return nbt.compound([listed, nbt.string_tag(name_key, state.full_name)])


def _nearest_biomes(sections: Mapping[int, Tag], y: int) -> bytes:
    """Returns a section's own if it has any. Without them it would be plains."""
    having = [other for other, section in sections.items() if "biomes" in section.children]
    if not having:
        return b""
    biomes = sections[min(having, key=lambda other: abs(other - y))].children["biomes"]
    return biomes.data[biomes.head : biomes.end]


def _edit_block_entities(
    level: Tag, chunk: Chunk, before: Mapping[int, _Cube], after: Mapping[int, _Cube]
) -> Iterator[Edit]:
    """Where a block's name has changed, its entity goes, and a new block gets an empty one."""
    renamed = {y: _names(before[y]) != _names(cube) for y, cube in after.items()}
    name = "block_entities" if chunk.version >= versions.NO_LEVEL else "TileEntities"
    listed = level.find(name, list)
    former = listed.items if listed else []

    def is_kept(entity: Tag) -> bool:
        x, y, z = (entity.field(axis, int, 0) for axis in "xyz")
        return y // SIDE not in renamed or not renamed[y // SIDE][x % SIDE, y % SIDE, z % SIDE]

    kept = [entity.data[entity.start : entity.end] for entity in filter(is_kept, former)]
    added: list[bytes] = []
    for y, (palette, indices) in after.items():
        needs_one = np.array([has_block_entity(state.name) for state in palette])[indices]
        cells = np.argwhere(needs_one & renamed[y]) + np.multiply((chunk.x, y, chunk.z), SIDE)
        added += map(_placeholder, cells.tolist())
    if added or len(kept) < len(former):
        yield level.with_child(name, nbt.named(LIST, name, nbt.list_of_compounds(kept + added)))


def _names(cube: _Cube) -> np.ndarray:
    return np.array([state.name for state in cube.palette], object)[cube.indices]


def _placeholder(cell: Cell) -> bytes:
    """The game makes the right empty entity of this when the chunk starts to tick."""
    position = map(nbt.int_tag, "xyz", cell)
    return nbt.compound([nbt.string_tag("id", "DUMMY"), *position, nbt.byte_tag("keepPacked", 1)])
