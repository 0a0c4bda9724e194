"""Turns the blocks and payloads of a build that is being pasted, each as its own game would."""

import warnings

import numpy as np

from jaxcore import LightRules
from jaxcore.sections import SIDE
from pipelines.formats.minecraft.turning import turn_state
from pipelines.support.errors import LossWarning, some_of
from pipelines.voxels.boxes import Cell, Key
from pipelines.voxels.format import Game
from pipelines.voxels.pasting import Clipping
from pipelines.voxels.payloads import Move, Parsed, Payload
from pipelines.voxels.turning import Turn, turn_by_rotation


def with_turned_blocks(
    clipping: Clipping, turn: Turn, rules: LightRules, game: Game | None, stacklevel: int
) -> Clipping:
    """Warns once of all the blocks that have no state with the turned shape."""
    if turn == Turn():
        return clipping
    blocks, inexact, guessed = {}, set(), set()
    for block_id, (block, unknown_name) in clipping.blocks.items():
        is_state = rules.reads_block_states or bool(block.properties)
        turned = (turn_state if is_state else turn_by_rotation)(block, turn)
        blocks[block_id] = turned.block, unknown_name
        if not turned.is_exact:
            inexact.add(block.name)
        if turn.is_mirrored and unknown_name == block.name and not is_state:
            guessed.add(block.name)
    if inexact:
        done = "mirrored" if turn.is_mirrored else "turned"
        message = f"no state of {some_of(inexact)} has the {done} shape, so the nearest is pasted"
        warnings.warn(message, LossWarning, stacklevel=stacklevel + 1)
    if guessed and game is Game.HYTALE:
        message = f"without assets, {some_of(guessed)} are mirrored as if none were a corner"
        warnings.warn(message, LossWarning, stacklevel=stacklevel + 1)
    return clipping._replace(blocks=blocks)


def with_payloads(
    clipping: Clipping, payloads: Parsed, cells: Move, in_game: Move, stacklevel: int
) -> Clipping:
    """Adds the source's payloads, and warns once of those that may still name the old place.

    Args:
        clipping: The cells.
        payloads: By the source's cells.
        cells: Takes those to the destination's.
        in_game: Does the same for the coordinates that payloads name.
        stacklevel: Of the warning.
    """
    by_section, doubtful = dict[Key, dict[Cell, Payload]](), set()
    targets = cells.turn.cells(np.reshape(list(payloads), (-1, 3))) + cells.shift
    is_moved = in_game != Move(Turn(), (0, 0, 0))
    for cell, payload in zip(map(tuple, targets.tolist()), payloads.values(), strict=True):
        moved, is_exact = payload.moved(in_game) if is_moved else (payload, True)
        by_section.setdefault(tuple(part // SIDE for part in cell), {})[cell] = moved
        if not is_exact:
            doubtful.add(payload.type or "a mod's block")
    if doubtful:
        message = f"{some_of(doubtful)} may name positions or directions, which stay as they were"
        warnings.warn(message, LossWarning, stacklevel=stacklevel + 1)
    return clipping._replace(payloads=by_section)
