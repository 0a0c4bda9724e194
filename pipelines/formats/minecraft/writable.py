"""Says which blocks can go into Minecraft's files, and as which states."""

import re

from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.spelling import State, make_state
from pipelines.voxels.block import Block

AIR_STATE = State("air", ())
ADVICE = "use the game's own names, or a mod's with its namespace"

_MODDED = re.compile(r"[a-z0-9_.-]+:[a-z0-9_./-]+")
_WORD = re.compile(r"[a-z0-9_]+")


def state_of(block: Block, is_from_the_game: bool = False) -> State | None:
    """Returns a block's state, or None if the game would make air or another block of it.

    Args:
        block: Any block.
        is_from_the_game: Whether a name that we do not know was read from the game's own files.
    """
    if block.is_air:
        return AIR_STATE
    if not all(_WORD.fullmatch(str(word)) for pair in block.properties.items() for word in pair):
        return None
    state = make_state(block.name, {key: str(value) for key, value in block.properties.items()})
    if not states.is_known(state):
        is_named = _MODDED.fullmatch(state.name) or (
            is_from_the_game and _WORD.fullmatch(state.name)
        )
        return state if is_named else None
    games, _ = states.define(states.without_invalid_values(state))
    is_as_the_games = block.rotation in (0, games.rotation) and block.fluid in (None, games.fluid)
    return state if is_as_the_games and not any(block.filler) else None
