"""Decodes a Minecraft chunk of any version."""

import enum
import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.binary import split_nibbles, to_xyz
from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.dimensions import (
    CLASSIC_SECTIONS,
    DEEP_SECTIONS,
    SIDE,
    Dimension,
)
from pipelines.formats.minecraft.nbt import Tag, named, read_tags, read_tree
from pipelines.formats.minecraft.numbered import Codes, block_codes
from pipelines.formats.minecraft.outline import COMPOUND, INT_ARRAY, LIST
from pipelines.formats.minecraft.spelling import State, make_state
from pipelines.formats.trees import field
from pipelines.support.errors import FormatError, placed
from pipelines.voxels.block import AIR_NAMES
from pipelines.voxels.boxes import CellBox, Column

CELLS = SIDE**3

LIGHT_FLAG, SKY_LIGHT, BLOCK_LIGHT = "isLightOn", "SkyLight", "BlockLight"
PAPER_VERSION = "starlight.light_version"
PAPER_SKY_STATE, PAPER_BLOCK_STATE = "starlight.skylight_state", "starlight.blocklight_state"

ENTITY_LISTS = ("block_entities", "TileEntities")

_WANTED = (
    *("Y", "block_states", "palette", "data", "Palette", "BlockStates", SKY_LIGHT, BLOCK_LIGHT),
    *("DataVersion", "Level", "Status", "xPos", "yPos", "zPos", "sections", "Sections"),
    *(LIGHT_FLAG, PAPER_VERSION, PAPER_SKY_STATE, PAPER_BLOCK_STATE),
    *("below_zero_retrogen", "target_status", "Blocks", "Data", "Add", "TerrainPopulated"),
)
_WANTED_FOR_LIGHT = tuple(name for name in _WANTED if name not in ("block_states", "Palette"))
_FINISHED = {"full", "fullchunk", "postprocessed"}
_FINISHED_ABOVE_ZERO = {"heightmaps", "spawn"}


class Stage(enum.Enum):
    """How far the game has come with a chunk whose blocks can be read."""

    FINISHED = enum.auto()
    UNPOPULATED = enum.auto()  # from before 1.13, and still without trees and ores
    AWAITING_DEPTH = enum.auto()  # upgraded to 1.18 or later, and still empty below y = 0


class Engine(enum.Enum):
    """The servers whose light a chunk can hold."""

    VANILLA = enum.auto()
    PAPER = enum.auto()


class Listing(NamedTuple):
    """What a chunk tells of its height.

    Attributes:
        floor: Its `yPos`, if it has one.
        lowest: The y of the lowest section that it lists with blocks, or 0.
        sections: The number of those sections.
    """

    floor: int | None
    lowest: int
    highest: int
    sections: int


class NamedBlocks(NamedTuple):
    """A section's blocks, from 1.13 on."""

    palette: list[State]
    words: NDArray[np.uint64] | None  # None if all cells hold the first entry


class Chunk(NamedTuple):
    """A chunk's blocks, and where its tags lie.

    Attributes:
        span: The y of the sections within the world's height.
        blocks: By section; an absent one is air. Before 1.13 they are arrays of `block_codes`.
        lit_by: The server that takes its stored light as final, if one does.
        level: The compound that holds the list of sections.
        sections: The compounds in that list, each with its y.
    """

    x: int
    z: int
    version: int
    stage: Stage
    span: range
    blocks: dict[int, NamedBlocks] | dict[int, Codes]
    lit_by: Engine | None
    level: Tag
    sections: list[tuple[int, Tag]]

    @property
    def data(self) -> bytes:
        return self.level.data

    @property
    def box(self) -> CellBox:
        x, z, span = self.x * SIDE, self.z * SIDE, self.span
        return CellBox((x, span.start * SIDE, z), (x + SIDE, span.stop * SIDE, z + SIDE))

    @property
    def is_finished(self) -> bool:
        return self.stage is Stage.FINISHED

    @property
    def entities(self) -> bytes:
        """The whole list of its block entities, unparsed, or nothing if it has none."""
        listed = self.level.children.get(entities_name(self.version))
        return listed.encoded if listed and listed.kind == LIST and listed.length else b""

    @property
    def stores_sky(self) -> bool:
        return any(SKY_LIGHT in section.children for _, section in self.sections)

    @property
    def names_a_block(self) -> bool:
        """Whether a palette has anything but air."""
        palettes = (each.palette for each in self.blocks.values() if isinstance(each, NamedBlocks))
        return any(state.name not in AIR_NAMES for palette in palettes for state in palette)


def sections_name(version: int) -> str:
    return "sections" if version >= versions.NO_LEVEL else "Sections"


def entities_name(version: int) -> str:
    return ENTITY_LISTS[version < versions.NO_LEVEL]


def decode_chunk(data: bytes, dimension: Dimension, with_blocks: bool = True) -> Chunk | None:
    """Decodes a chunk's NBT. Returns None if the game has not generated its terrain yet.

    Without its blocks it is quicker, and its span may fall short.
    """
    if data[:1] != bytes([COMPOUND]):
        raise FormatError("its NBT does not start with a compound")
    wanted = _WANTED if with_blocks else _WANTED_FOR_LIGHT
    root = read_tags(data, wanted, undecoded=("palette", "Palette"), opaque=ENTITY_LISTS)
    version = root.field("DataVersion", int, 0)
    level = root if version >= versions.NO_LEVEL else root.find("Level", dict)
    if level is None:
        raise FormatError("Level is missing")
    stage = _stage(level, version)
    if stage is None:
        return None
    listed = level.find(sections_name(version), list)
    sections = [(_section_number(tag, "Y"), tag) for tag in (listed.items if listed else ())]
    blocks = _decode_sections(sections, version)
    floor = _section_number(level, "yPos") if "yPos" in level.children else None
    listing = Listing(floor, min(blocks, default=0), max(blocks, default=0), len(blocks))
    span = span_of(listing, stage, dimension.sections_at(version))
    flag, paper_version = (level.field(name, int, None) for name in (LIGHT_FLAG, PAPER_VERSION))
    lit_by = engine_of(stage, version, flag, paper_version)
    return Chunk(*_position(level), version, stage, span, blocks, lit_by, level, sections)


def _stage(level: Tag, version: int) -> Stage | None:
    if version < versions.STATUS and "Status" not in level.children:
        return Stage.FINISHED if level.field("TerrainPopulated", int, 1) else Stage.UNPOPULATED
    if level.field("Status", str).removeprefix("minecraft:") in _FINISHED:
        return Stage.FINISHED
    upgrade = level.find("below_zero_retrogen", dict)
    target = upgrade.field("target_status", str, "") if upgrade else ""
    is_whole = target.removeprefix("minecraft:") in _FINISHED_ABOVE_ZERO
    return Stage.AWAITING_DEPTH if is_whole else None


def _position(level: Tag) -> Column:
    return level.field("xPos", int), level.field("zPos", int)


def _section_number(tag: Tag, name: str) -> int:
    number = tag.field(name, int)
    if not -128 <= number < 128:
        raise FormatError(f"{name} is {number}, beyond the height of any world")
    return number


def engine_of(
    stage: Stage, version: int, flag: int | None, paper_version: int | None
) -> Engine | None:
    """Returns the server that takes a chunk's stored light as final, if one does."""
    if stage is not Stage.FINISHED or flag is None or version < versions.MODERN_LIGHT:
        return None
    if flag:
        return Engine.VANILLA
    # An upgrade leaves the number of an older Paper behind.
    is_papers = paper_version is not None and paper_version == versions.paper_light_version(version)
    return Engine.PAPER if is_papers else None


def span_of(listing: Listing, stage: Stage, of_type: range | None) -> range:
    """Returns the sections of the dimension's height, and any beyond it that hold blocks."""
    span = _span_by_listing(listing) if of_type is None else of_type
    if listing.sections:
        span = range(min(span.start, listing.lowest), max(span.stop, listing.highest + 1))
    return (
        range(span.stop) if stage is Stage.AWAITING_DEPTH and span.start < 0 < span.stop else span
    )


def _span_by_listing(listing: Listing) -> range:
    """Returns the sections that a chunk spans, by those that it lists.

    From 1.18 the game lists every section. Older games and other tools leave out empty ones.
    """
    floor = min(0, listing.lowest) if listing.floor is None else listing.floor
    unbroken = range(floor, floor + listing.sections)
    is_unbroken = listing.lowest in unbroken and listing.highest in unbroken
    if listing.floor is not None and listing.sections > 1 and is_unbroken:
        return unbroken
    usual = {span.start: span for span in (CLASSIC_SECTIONS, DEEP_SECTIONS)}
    return usual.get(floor, range(floor, floor + 1))


def _decode_sections(
    sections: list[tuple[int, Tag]], version: int
) -> dict[int, NamedBlocks] | dict[int, Codes]:
    named_blocks, codes = {}, {}
    for y, section in sections:
        try:
            if version < versions.PALETTES:
                if "Blocks" in section.children:
                    codes[y] = _decode_numbered(section)
            elif found := _decode_named(section, version):
                named_blocks[y] = found
        except FormatError as error:
            raise placed(f"section {y}", error) from None
    return codes or named_blocks


def _decode_numbered(section: Tag) -> Codes:
    def nibbles(name: str) -> NDArray[np.uint8]:
        return split_nibbles(section.byte_array(name, CELLS // 2), high_first=False)

    high_bits = nibbles("Add") if "Add" in section.children else None
    codes = block_codes(section.byte_array("Blocks", CELLS), nibbles("Data"), high_bits)
    listed = section.children.get("Palette")
    if listed and listed.kind == INT_ARRAY:  # JustEnoughIDs stores places in a list of codes
        palette = section.field("Palette", np.ndarray)
        if codes.max() >= len(palette):
            raise FormatError(
                f"a cell holds id {codes.max()}, outside its palette of {len(palette)}"
            )
        codes = palette.astype(np.uint32)[codes]
    return to_xyz(codes, SIDE)


def _decode_named(section: Tag, version: int) -> NamedBlocks | None:
    if version >= versions.NO_LEVEL:
        holder, palette_name, data_name = section.find("block_states", dict), "palette", "data"
    else:
        holder, palette_name, data_name = section, "Palette", "BlockStates"
    entries = holder.find(palette_name, list) if holder else None
    if not (holder and entries and entries.undecoded_items):
        return None
    palette = decode_palette(entries)
    entries.undecoded_items = []  # the chunk is kept until its light is written
    return NamedBlocks(palette, holder.field(data_name, np.ndarray) if len(palette) > 1 else None)


def decode_palette(entries: Tag) -> list[State]:
    """Returns the states in a list that was read as `undecoded`."""
    return list(map(decode_state, itertools.repeat(entries.item_kind), entries.undecoded_items))


@functools.lru_cache(maxsize=1 << 15)
def decode_state(kind: int, value: bytes) -> State:
    """Decodes a palette entry into a block state.

    A world spells the same few states again and again, so each spelling is decoded once.
    """
    entry = read_tree(named(kind, "", value))
    if isinstance(entry, dict) and "" in entry:  # how a list holds a bare name among compounds
        entry = entry[""]
    if isinstance(entry, str):
        return make_state(entry, {})
    name = field(entry, "id", str, None) or field(entry, "Name", str)
    properties = field(entry, "Properties", dict, None) or field(entry, "properties", dict, {})
    return make_state(name, {key: field(properties, key, str) for key in properties})
