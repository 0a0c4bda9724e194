"""Puts new light into a Minecraft chunk. Every other byte of its NBT stays as it is."""

import functools
import struct
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxcore.light.types import FULL_LEVEL, SKY_SHIFT
from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.chunk import (
    BLOCK_LIGHT,
    CELLS,
    LIGHT_FLAG,
    SIDE,
    SKY_LIGHT,
    STARLIGHT_STATES,
    STARLIGHT_VERSION,
    Chunk,
)
from pipelines.formats.minecraft.outline import BYTE, BYTE_ARRAY, LIST
from pipelines.world.boxes import Section

LightTags = dict[str, bytes]
"""A section's whole named tags. An empty one is left out."""

_LENGTH = struct.pack(">i", CELLS // 2)


def encode_with_light(
    chunk: Chunk, light_at: Callable[[int], Section], span: range, has_sky: bool, is_final: bool
) -> bytes:
    """Returns the chunk's NBT with light arrays in every section, so that none is inferred.

    Args:
        chunk: The chunk as it was read.
        light_at: The light of the section at each y.
        span: The sections that must be there. Those that the chunk lacks are added.
        has_sky: Whether to write sky light.
        is_final: If not, the game is asked to light the chunk again.
    """
    present = {y for y, _ in chunk.sections}
    heights = sorted({*present, *span})
    light = dict(zip(heights, _light_tags(list(map(light_at, heights)), has_sky), strict=True))
    added = {
        y: nbt.compound([nbt.named(BYTE, "Y", struct.pack("b", y)), *light[y].values()])
        for y in span
        if y not in present
    }
    edits = [
        *_add_sections(chunk, added),
        chunk.level.with_child(LIGHT_FLAG, nbt.named(BYTE, LIGHT_FLAG, bytes([is_final]))),
        chunk.level.with_child(STARLIGHT_VERSION, b""),
    ]
    for y, section in chunk.sections:
        edits += [section.with_child(name, tag) for name, tag in light[y].items()]
        edits += [section.with_child(n, b"") for n in STARLIGHT_STATES if n in section.children]
    return nbt.apply_edits(chunk.data, edits)


def _add_sections(chunk: Chunk, added: dict[int, bytes]) -> Iterator[nbt.Edit]:
    listed = chunk.level.children.get(chunk.sections_name)
    if listed is None:
        tag = nbt.named(LIST, chunk.sections_name, nbt.list_of_compounds(list(added.values())))
        yield chunk.level.with_child(chunk.sections_name, tag)
        return
    yield listed.with_length(len(chunk.sections) + len(added))
    for y, section in added.items():
        place = next((tag.head for other, tag in chunk.sections if other > y), listed.end)
        yield nbt.Edit(place, place, section)


def _light_tags(sections: Sequence[Section], has_sky: bool) -> list[LightTags]:
    dense = [section for section in sections if not isinstance(section, int)]
    packed = _pack(np.array([section.transpose(1, 2, 0) for section in dense]), has_sky)
    return [
        _uniform_tags(section, has_sky) if isinstance(section, int) else next(packed)
        for section in sections
    ]


@functools.lru_cache(maxsize=64)
def _uniform_tags(light: int, has_sky: bool) -> LightTags:
    return next(_pack(np.full(CELLS, light, np.uint16), has_sky))


def _pack(light: np.ndarray, has_sky: bool) -> Iterator[LightTags]:
    """Packs sections that are in the game's order of cells, all at once."""
    green_and_red = light.astype(np.uint8)
    sky_and_blue = (light >> 8).astype(np.uint8)
    # A table may give lamps colours. The game has one channel, which takes the brightest.
    block = np.maximum(green_and_red & FULL_LEVEL, green_and_red >> 4)
    np.maximum(block, sky_and_blue & FULL_LEVEL, out=block)
    sky = sky_and_blue >> SKY_SHIFT - 8
    for block_nibbles, sky_nibbles in zip(_nibbles(block), _nibbles(sky), strict=True):
        yield {
            BLOCK_LIGHT: nbt.named(BYTE_ARRAY, BLOCK_LIGHT, _LENGTH + block_nibbles),
            SKY_LIGHT: nbt.named(BYTE_ARRAY, SKY_LIGHT, _LENGTH + sky_nibbles) if has_sky else b"",
        }


def _nibbles(levels: np.ndarray) -> list[bytes]:
    pairs = levels.reshape(-1, SIDE**3).view("<u2")
    return [row.tobytes() for row in (pairs | pairs >> 4).astype(np.uint8)]
