"""Turns the blocks of a build that is being pasted, each by the means of its own game."""

import warnings

from jaxcore import LightRules
from pipelines.formats.minecraft.turning import turn_state
from pipelines.support.errors import LossWarning, some_of
from pipelines.voxels.pasting import Clipping
from pipelines.voxels.turning import Turn, turn_by_rotation


def with_turned_blocks(
    clipping: Clipping, turn: Turn, rules: LightRules, stacklevel: int
) -> Clipping:
    """Warns once of all the blocks that have no state with the turned shape."""
    if turn == Turn():
        return clipping
    blocks, inexact = {}, set()
    for block_id, (block, unknown_name) in clipping.blocks.items():
        is_state = rules.reads_block_states or bool(block.properties)
        turned = (turn_state if is_state else turn_by_rotation)(block, turn)
        blocks[block_id] = turned.block, unknown_name
        if not turned.is_exact:
            inexact.add(block.name)
    if inexact:
        done = "mirrored" if turn.is_mirrored else "turned"
        message = f"no state of {some_of(inexact)} has the {done} shape, so the nearest is pasted"
        warnings.warn(message, LossWarning, stacklevel=stacklevel + 1)
    return clipping._replace(blocks=blocks)
