"""Says which blocks a picture shows, and which it sees through."""

from jaxcore import Opacity
from pipelines.voxels.block import Block
from pipelines.voxels.colours import words_of

BARRIER = "SPECIAL.barrier."  # how the names of LegacyShell's invisible walls begin

_INVISIBLE = {"barrier", "light", "structure_void"}


def is_visible(block: Block) -> bool:
    is_barrier = block.name in _INVISIBLE or block.name.startswith(BARRIER)
    return not is_barrier and block.shape.kind != "none"


def is_glass(block: Block) -> bool:
    return block.opacity != Opacity.SOLID and "glass" in words_of(block.name)


def is_clear(block: Block) -> bool:
    return is_glass(block) or (block.empty and not any(block.light))
