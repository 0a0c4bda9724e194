"""Says which blocks a camera shows, and how."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import Opacity
from jaxcore.shading import GLOW_SHIFT, LookFlag, pack_colours
from pipelines.voxels.block import Block
from pipelines.voxels.colours import srgb_colours, words_of

BARRIER = "SPECIAL.barrier."  # how the names of LegacyShell's invisible walls begin

_INVISIBLE = {"barrier", "light", "structure_void"}


def is_visible(block: Block) -> bool:
    is_barrier = block.name in _INVISIBLE or block.name.startswith(BARRIER)
    return not is_barrier and block.shape.kind != "none"


def is_glass(block: Block) -> bool:
    return block.opacity != Opacity.SOLID and "glass" in words_of(block.name)


def is_clear(block: Block) -> bool:
    return is_glass(block) or (block.empty and not any(block.light))


def looks_of(blocks: Sequence[Block]) -> NDArray[np.int32]:
    """Packs how each block is drawn, as `jaxcore.shading` sets out."""
    colours = pack_colours(srgb_colours(blocks).reshape(-1, 3))
    return colours | np.array(list(map(_traits_of_look, blocks)), np.int32)


def _traits_of_look(block: Block) -> int:
    clearness = LookFlag.GLASS if is_glass(block) else LookFlag.CLEAR_FLUID * is_clear(block)
    keeps_light_out = LookFlag.KEEPS_LIGHT_OUT * (block.opacity == Opacity.SOLID)
    return max(block.light) << GLOW_SHIFT | clearness | keeps_light_out
