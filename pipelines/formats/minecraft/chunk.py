"""Decodes a Minecraft chunk of any version from 1.13 on."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import COORDINATE_LIMIT
from pipelines.errors import FormatError, placed
from pipelines.formats.minecraft.nbt import Tag, named, read_tags, read_tree
from pipelines.formats.minecraft.outline import COMPOUND
from pipelines.formats.minecraft.states import State, make_state
from pipelines.formats.trees import field
from pipelines.lighting.stored import Validity
from pipelines.world.boxes import Box, box_at

SIDE = 16
CELLS = SIDE**3

LIGHT_FLAG, SKY_LIGHT, BLOCK_LIGHT = "isLightOn", "SkyLight", "BlockLight"
STARLIGHT_VERSION = "starlight.light_version"
STARLIGHT_STATES = ("starlight.skylight_state", "starlight.blocklight_state")

_WANTED = (
    *("Y", "block_states", "palette", "data", "Palette", "BlockStates", SKY_LIGHT, BLOCK_LIGHT),
    *("DataVersion", "Level", "Status", "xPos", "yPos", "zPos", "sections", "Sections"),
    *(LIGHT_FLAG, STARLIGHT_VERSION, *STARLIGHT_STATES),
)
_FINISHED = {"full", "fullchunk", "postprocessed"}
_FARTHEST_CHUNK = COORDINATE_LIMIT // SIDE - 1

# Values of `DataVersion` from which on something holds.
_HAS_PALETTES, _HAS_MODERN_LIGHT, _PADS_WORDS, _HAS_NO_LEVEL = 1519, 1901, 2529, 2844


class Blocks(NamedTuple):
    palette: list[State]
    words: NDArray[Any] | None  # None if all cells hold the first entry


class Chunk(NamedTuple):
    x: int
    z: int
    span: range  # of the sections within the world's height
    blocks: dict[int, Blocks]  # by section; an absent one is air
    pads_words: bool
    validity: Validity  # of its stored light
    level: Tag  # the compound with its sections
    sections_name: str
    sections: list[tuple[int, Tag]]  # with their y

    @property
    def data(self) -> bytes:
        return self.level.data

    @property
    def box(self) -> Box:
        low = (self.x * SIDE, self.span.start * SIDE, self.z * SIDE)
        return box_at(low, (SIDE, len(self.span) * SIDE, SIDE))


def decode_chunk(data: bytes) -> Chunk | None:
    """Returns None for a chunk that the game has not finished generating."""
    if data[:1] != bytes([COMPOUND]):
        raise FormatError("its NBT does not start with a compound")
    root = read_tags(data, _WANTED, undecoded=("palette", "Palette"))
    version = root.field("DataVersion", int, 0)
    if version < _HAS_PALETTES:
        raise FormatError(f"DataVersion {version} is older than 1.13, which is not supported")
    level = root if version >= _HAS_NO_LEVEL else root.find("Level", dict)
    if level is None:
        raise FormatError("Level is missing")
    if level.field("Status", str, "full").removeprefix("minecraft:") not in _FINISHED:
        return None
    x, z = level.field("xPos", int), level.field("zPos", int)
    if max(abs(x), abs(z)) > _FARTHEST_CHUNK:
        raise FormatError(f"it claims the position ({x}, {z}), more than a billion blocks from 0")

    name = "sections" if level is root else "Sections"
    listed = level.find(name, list)
    sections = [(_section_number(tag, "Y"), tag) for tag in (listed.children if listed else ())]
    blocks = {}
    for y, section in sections:
        try:
            if found := _decode_blocks(section, version):
                blocks[y] = found
        except FormatError as error:
            raise placed(f"section {y}", error) from None
    return Chunk(
        x,
        z,
        _span(level, blocks),
        blocks,
        version >= _PADS_WORDS,
        _validity(level, version),
        level,
        name,
        sections,
    )


def _section_number(tag: Tag, name: str) -> int:
    number: int = tag.field(name, int)
    if not -128 <= number < 128:
        raise FormatError(f"{name} is {number}, beyond the height of any world")
    return number


def _validity(level: Tag, version: int) -> Validity:
    if version < _HAS_MODERN_LIGHT:  # the game relights these when it upgrades them
        return Validity.OUTDATED
    is_lit = level.field(LIGHT_FLAG, int, 0) or STARLIGHT_VERSION in level.children
    return Validity.VALID if is_lit else Validity.NEVER_LIT


def _span(level: Tag, blocks: dict[int, Blocks]) -> range:
    """The height is not stored as such: it is the dimension's usual one, or what the data needs."""
    lowest = _section_number(level, "yPos") if "yPos" in level.children else min([0, *blocks])
    usual_end = {0: 16, -4: 20}.get(lowest, lowest + 1)
    return range(min([lowest, *blocks]), max([usual_end - 1, *blocks]) + 1)


def _decode_blocks(section: Tag, version: int) -> Blocks | None:
    if version >= _HAS_NO_LEVEL:
        holder, palette_name, data_name = section.find("block_states", dict), "palette", "data"
    else:
        holder, palette_name, data_name = section, "Palette", "BlockStates"
    entries = holder.find(palette_name, list) if holder else None
    if not (holder and entries and entries.children):
        return None
    palette = list(map(_decode_state, itertools.repeat(entries.item_kind), entries.children))
    entries.children = []  # the chunk is kept until its light is written
    return Blocks(palette, holder.field(data_name, np.ndarray) if len(palette) > 1 else None)


@functools.lru_cache(maxsize=1 << 15)
def _decode_state(kind: int, value: bytes) -> State:
    """A world spells the same few states again and again, so each spelling is decoded once."""
    return state_of(read_tree(named(kind, "", value)))


def state_of(entry: Any) -> State:
    """Takes an entry of a palette."""
    if isinstance(entry, dict) and "" in entry:  # how a list holds a bare name among compounds
        entry = entry[""]
    if isinstance(entry, str):
        return make_state(entry, {})
    name = field(entry, "id", str, None) or field(entry, "Name", str)
    properties = field(entry, "Properties", dict, None) or field(entry, "properties", dict, {})
    return make_state(name, {key: field(properties, key, str) for key in properties})
