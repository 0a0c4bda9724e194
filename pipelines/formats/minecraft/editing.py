"""Puts other blocks into a Minecraft chunk. What does not depend on them stays byte for byte."""

import re
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft import nbt, versions
from pipelines.formats.minecraft.chunk import (
    ENTITY_LISTS,
    SIDE,
    Chunk,
    NamedBlocks,
    entities_name,
    sections_name,
)
from pipelines.formats.minecraft.indices import pack_indices, unpack_ids
from pipelines.formats.minecraft.legal import in_full
from pipelines.formats.minecraft.nbt import Splice, Tag
from pipelines.formats.minecraft.outline import COMPOUND, END, LIST, LONG_ARRAY, SHORT
from pipelines.formats.minecraft.payloads import (
    PLACEHOLDER,
    MinecraftPayload,
    cell_in_chunk,
    entries_of,
)
from pipelines.formats.minecraft.spelling import AIR_STATE, State
from pipelines.voxels.boxes import Cell

KEEP = 0xFFFF

_CUBE = (SIDE,) * 3
_TO_FIT = "PostProcessing"
_TAGS = (
    *("Level", "sections", "Sections", "Y", "biomes", "Heightmaps"),
    *("block_states", "palette", "Name", "Palette", "BlockStates"),
    _TO_FIT,
)
_FITTED = re.compile(r"\w+_(fence|pane|bars|wall|stairs)|redstone_wire|tripwire")


class ChunkEdits(NamedTuple):
    """What changes in a chunk.

    Attributes:
        states: In the chunk's own spelling.
        sections: By their y, `[x, y, z]` places in `states`, or `KEEP`.
        entities: The cells whose block entity goes, each with the one that takes its place.
        to_fit: Cells that the game is to fit to their neighbours, if their blocks are of that kind.
    """

    states: Sequence[State]
    sections: Mapping[int, NDArray[np.uint16]]
    entities: Mapping[Cell, MinecraftPayload | None]
    to_fit: Collection[Cell]


class _Cube(NamedTuple):
    palette: list[State]
    indices: NDArray[np.uint16]

    def state_at(self, x: int, y: int, z: int) -> State:
        return self.palette[self.indices[x, y, z]]


def fits_to_neighbours(name: str) -> bool:
    """Returns whether a block's state says which of its neighbours it joins, as a fence's does."""
    return bool(_FITTED.fullmatch(name.rpartition(":")[2]))


def edit_chunk(chunk: Chunk, edits: ChunkEdits) -> bytes:
    """Returns a chunk's NBT with other blocks. Its light is then out of date."""
    root = nbt.read_tags(chunk.data, _TAGS, opaque=ENTITY_LISTS)
    level = root if chunk.version >= versions.NO_LEVEL else root.child("Level", dict)
    cubes = {
        y: _edited(_unpacked(chunk, y), edits.states, new) for y, new in edits.sections.items()
    }
    changes = [
        *_edit_block_entities(level, chunk, edits),
        *_list_to_fit(level, chunk, cubes, edits),
    ]
    if cubes:
        changes += _edit_sections(level, chunk.version, cubes)
        changes.append(level.with_child("Heightmaps", b""))  # the game would trust stale ones
    return nbt.apply_edits(chunk.data, changes)


def _unpacked(chunk: Chunk, y: int) -> _Cube:
    blocks = chunk.blocks.get(y, NamedBlocks([AIR_STATE], None))
    assert isinstance(blocks, NamedBlocks)
    if blocks.words is None:
        return _Cube(blocks.palette, np.zeros(_CUBE, np.uint16))
    is_padded = chunk.version >= versions.PADDED_WORDS
    return _Cube(blocks.palette, unpack_ids(blocks.words, is_padded, range(len(blocks.palette))))


def _edited(cube: _Cube, states: Sequence[State], cells: NDArray[np.uint16]) -> _Cube:
    """Returns a section with some of its cells changed.

    The new palette has each state in use once, however many ways that was spelled.
    """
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


def _edit_sections(level: Tag, version: int, cubes: Mapping[int, _Cube]) -> Iterator[Splice]:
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
            name, nbt.named(LIST, name, nbt.list_of(COMPOUND, [*added.values()]))
        )
    elif added:
        yield listed.with_length(len(listed.items) + len(added))
        for y, section in added.items():
            place = next((tag.head for other, tag in sections.items() if other > y), listed.end)
            yield Splice(place, place, section)


def _entry_keys(sections: Mapping[int, Tag]) -> tuple[str, str]:
    """Returns what this chunk's palettes call a block's name and its properties."""
    holders = (section.find("block_states", dict) for section in sections.values())
    palettes = (holder.find("palette", list) for holder in holders if holder)
    entry = next((palette.items[0] for palette in palettes if palette and palette.items), None)
    is_classic = entry is None or (entry.kind == COMPOUND and "Name" in entry.children)
    return ("Name", "Properties") if is_classic else ("id", "properties")


def _block_tags(cube: _Cube, version: int, entry_keys: tuple[str, str]) -> dict[str, bytes]:
    palette = nbt.list_of(COMPOUND, [_palette_entry(state, *entry_keys) for state in cube.palette])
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
    return biomes.encoded


def _edit_block_entities(level: Tag, chunk: Chunk, edits: ChunkEdits) -> Iterator[Splice]:
    if edits.entities:
        name, place = entities_name(chunk.version), (chunk.x, chunk.z)
        former = entries_of(chunk.entities) if chunk.entities else ()
        kept = [
            e.data[e.start : e.end] for e in former if cell_in_chunk(e, place) not in edits.entities
        ]
        added = [_entry(cell, new) for cell, new in sorted(edits.entities.items()) if new]
        yield level.with_child(name, nbt.named(LIST, name, nbt.list_of(COMPOUND, kept + added)))


def _entry(cell: Cell, payload: MinecraftPayload) -> bytes:
    is_placeholder = payload.type == PLACEHOLDER
    kind = nbt.string_tag("id", PLACEHOLDER if is_placeholder else payload.full_type)
    position, packed = map(nbt.int_tag, "xyz", cell), nbt.byte_tag("keepPacked", is_placeholder)
    return nbt.compound([kind, *position, packed, payload.children])


def _list_to_fit(
    level: Tag, chunk: Chunk, edited: Mapping[int, _Cube], edits: ChunkEdits
) -> Iterator[Splice]:
    """Adds to the cells that the game fits to their neighbours when it loads the chunk."""
    heights = {cell[1] // SIDE for cell in edits.to_fit}.intersection(chunk.span)
    cubes = {y: edited.get(y) or _unpacked(chunk, y) for y in heights}
    former = listed.items if (listed := level.find(_TO_FIT, list)) else []
    lists = [_shorts_in(each) for each in former]
    lists += [{} for _ in range(len(chunk.span) - len(lists))]
    count = sum(map(len, lists))
    for cell in sorted(edits.to_fit):
        (x, y, z), height = (part % SIDE for part in cell), cell[1] // SIDE
        if height in cubes and fits_to_neighbours(cubes[height].state_at(x, y, z).name):
            lists[height - chunk.span.start][x | y << 4 | z << 8] = None
    if sum(map(len, lists)) > count:
        encoded = [_list_of_shorts(each) for each in lists]
        yield level.with_child(_TO_FIT, nbt.named(LIST, _TO_FIT, nbt.list_of(LIST, encoded)))


def _shorts_in(tag: Tag) -> dict[int, None]:
    """Returns a list's values as an ordered set."""
    is_of_shorts = tag.kind == LIST and tag.item_kind == SHORT
    items = tag.items if is_of_shorts else []
    return dict.fromkeys(int.from_bytes(item.encoded, signed=True) for item in items)


def _list_of_shorts(values: Collection[int]) -> bytes:
    return nbt.list_of(SHORT if values else END, [struct.pack(">h", value) for value in values])
