"""Gives blocks colours: their own, or else one that suits their name."""

import colorsys
import functools
import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.voxels.block import Block, Triple

# The first row that has one of a name's words decides.
_BY_WORD: dict[str, Triple] = {
    "water": (48, 104, 190),
    "cooled": (62, 54, 56),
    "lava magma fire": (240, 110, 24),
    "leaves vine vines bush cactus": (62, 122, 48),
    "snow white quartz marble calcite chalk diorite": (232, 235, 238),
    "black obsidian blackstone coal": (44, 42, 50),
    "ice glass": (170, 206, 236),
    "red redstone poppy": (170, 56, 46),
    "orange copper": (208, 120, 52),
    "yellow gold dandelion hay glowstone torch lantern lamp": (222, 190, 62),
    "green lime emerald slime": (92, 150, 58),
    "blue cyan prismarine lapis diamond": (66, 118, 186),
    "purple magenta pink amethyst": (164, 98, 182),
    "path pathway farmland": (148, 122, 74),
    "grass moss fern seagrass kelp plant": (104, 160, 68),
    "sand sandstone": (218, 204, 152),
    "dirt soil mud podzol brown terracotta": (128, 92, 62),
    "log trunk branch roots stem": (100, 76, 46),
    "planks wood oak spruce birch acacia jungle furniture chest barrel": (166, 130, 80),
    "netherrack nether": (112, 50, 50),
    "deepslate basalt volcanic bedrock slate shale tuff": (76, 76, 84),
    "stone rock cobblestone andesite gravel ore clay gray iron": (130, 130, 134),
    "granite brick bricks": (152, 100, 82),
}


def shown_name(block: Block) -> str:
    return block.fluid if block.empty and block.fluid else block.name


def srgb_colours(blocks: Sequence[Block]) -> NDArray[np.uint8]:
    return np.array([block.colour or _guess(block) for block in blocks], np.uint8)


def words_of(name: str) -> set[str]:
    return set(re.split(r"[^a-z]+", name.lower()))


def _guess(block: Block) -> tuple[float, ...]:
    if len(set(block.light)) > 1:
        return tuple(255 * (0.25 + 0.75 * level / max(block.light)) for level in block.light)
    return _colour_of_name(shown_name(block))


@functools.lru_cache(maxsize=1 << 12)
def _colour_of_name(name: str) -> tuple[float, ...]:
    words = words_of(name)
    for listed, colour in _BY_WORD.items():
        if words.intersection(listed.split()):
            return colour
    hue = zlib.crc32(name.encode(errors="replace")) / 2**32
    return tuple(255 * part for part in colorsys.hsv_to_rgb(hue, 0.3, 0.65))
