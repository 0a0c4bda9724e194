"""Puts new light into a Minecraft chunk. Every other byte of its NBT stays as it is.

`native/src/minecraft/splicing.h` does the same for the chunks that it takes.
"""

import functools
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxcore.light.types import SKY_SHIFT
from pipelines.formats.minecraft import nbt, versions
from pipelines.formats.minecraft.chunk import (
    BLOCK_LIGHT,
    CELLS,
    LIGHT_FLAG,
    PAPER_BLOCK_STATE,
    PAPER_SKY_STATE,
    PAPER_VERSION,
    SIDE,
    SKY_LIGHT,
    Chunk,
    sections_name,
)
from pipelines.formats.minecraft.light import PAPER_ALL_ZERO, PAPER_HAS_ARRAY, block_level
from pipelines.formats.minecraft.outline import BYTE_ARRAY, COMPOUND, LIST
from pipelines.voxels.boxes import Section

_LIGHT_TAGS = (BLOCK_LIGHT, SKY_LIGHT, PAPER_BLOCK_STATE, PAPER_SKY_STATE)
_NO_LIGHT = dict.fromkeys(_LIGHT_TAGS, b"")
_LENGTH = struct.pack(">i", CELLS // 2)
_BLOCK_HEAD, _SKY_HEAD = (nbt.named(BYTE_ARRAY, name, _LENGTH) for name in (BLOCK_LIGHT, SKY_LIGHT))
_ZEROS = bytes(CELLS // 2)


class PackedLight(NamedTuple):
    """The two light arrays of one of the game's sections."""

    block: bytes
    sky: bytes


def pack_light(cube: Section) -> PackedLight:
    """Packs the light of one of the game's sections."""
    light = np.broadcast_to(np.uint16(cube), (SIDE,) * 3)
    return PackedLight(_nibbles(block_level(light)), _nibbles(light >> SKY_SHIFT))


def _nibbles(levels: np.ndarray) -> bytes:
    """Packs a section's levels of light into nibbles.

    The game runs through a section by y, then z, then x, with the even x in the low nibble.
    """
    return (levels[0::2] | levels[1::2] << 4).astype(np.uint8).transpose(1, 2, 0).tobytes()


def encode_with_light(
    chunk: Chunk, light: Mapping[int, PackedLight], *, has_sky: bool, is_final: bool
) -> bytes:
    """Returns the chunk's NBT with new light, in the form that both vanilla and Paper load.

    Args:
        chunk: The chunk as it was read.
        light: For the sections near blocks, by y. All others lose their light.
        has_sky: Whether to write sky light.
        is_final: If not, the game is asked to light the chunk again.
    """
    paper_version = versions.paper_light_version(chunk.version) if is_final else None
    tags = {
        y: _section_tags(arrays, has_sky=has_sky, with_states=paper_version is not None)
        for y, arrays in light.items()
    }
    edits = [
        *_edit_sections(chunk, tags),
        chunk.level.with_child(LIGHT_FLAG, nbt.byte_tag(LIGHT_FLAG, is_final)),
        chunk.level.with_child(PAPER_VERSION, _int_tag(PAPER_VERSION, paper_version)),
    ]
    return nbt.apply_edits(chunk.data, edits)


def _section_tags(light: PackedLight, *, has_sky: bool, with_states: bool) -> dict[str, bytes]:
    """Returns each light tag whole, or b"" for one that is left out."""
    is_dark = light.block == _ZEROS
    block_state = PAPER_ALL_ZERO if is_dark else PAPER_HAS_ARRAY
    return {
        BLOCK_LIGHT: b"" if is_dark else _BLOCK_HEAD + light.block,
        SKY_LIGHT: _SKY_HEAD + light.sky if has_sky else b"",
        PAPER_BLOCK_STATE: _int_tag(PAPER_BLOCK_STATE, block_state if with_states else None),
        PAPER_SKY_STATE: _int_tag(
            PAPER_SKY_STATE, PAPER_HAS_ARRAY if with_states and has_sky else None
        ),
    }


@functools.cache
def _int_tag(name: str, value: int | None) -> bytes:
    return b"" if value is None else nbt.int_tag(name, value)


def _edit_sections(chunk: Chunk, tags: dict[int, dict[str, bytes]]) -> Iterator[nbt.Splice]:
    """Changes the sections' light, and adds or removes those that are there for light alone."""
    present = {y for y, _ in chunk.sections}
    added = {
        y: nbt.compound([nbt.byte_tag("Y", y), *tags[y].values()])
        for y in sorted(tags.keys() - present)
        if any(tags[y].values())
    }
    name = sections_name(chunk.version)
    listed = chunk.level.children.get(name)
    if listed is None:
        whole_list = nbt.named(LIST, name, nbt.list_of(COMPOUND, list(added.values())))
        yield chunk.level.with_child(name, whole_list if added else b"")
        return
    for y, section_bytes in added.items():
        place = next((tag.head for other, tag in chunk.sections if other > y), listed.end)
        yield nbt.Splice(place, place, section_bytes)
    count = len(chunk.sections) + len(added)
    for y, section in chunk.sections:
        new = tags.get(y, _NO_LIGHT)
        if not any(new.values()) and _holds_light_alone(section):
            count -= 1
            yield nbt.Splice(section.head, section.end, b"")
        else:
            changed = (key for key, tag in new.items() if tag or key in section.children)
            yield from (section.with_child(key, new[key]) for key in changed)
    if count != len(chunk.sections):
        yield listed.with_length(count)


def _holds_light_alone(section: nbt.Tag) -> bool:
    """Goes by the bytes, since tags that are not ours are not among the children."""
    light = [section.children[name] for name in _LIGHT_TAGS if name in section.children]
    accounted = sum(tag.end - tag.head for tag in (*light, section.children["Y"]))
    return bool(light) and accounted == section.end - section.start - 1
