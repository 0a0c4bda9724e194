"""Says which blocks can go into Minecraft's files, and as which states."""

import re
from collections.abc import Iterable, Mapping

from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.facts import known_blocks
from pipelines.formats.minecraft.legal import check_state, foreign_keys, in_full
from pipelines.formats.minecraft.numbered import UNNAMED_PREFIX
from pipelines.formats.minecraft.spelling import AIR_STATE, State, make_state
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.support.errors import some_of
from pipelines.support.typos import nearest
from pipelines.voxels.block import Block

_MODDED = re.compile(r"[a-z0-9_.-]+:[a-z0-9_./-]+")
_WORD = re.compile(r"[a-z0-9_]+")


class Precedents:
    """What the game's own files were seen to hold. A newer game or a mod has it, if we do not."""

    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        self.states, self._names, self._keys = set[State](), set[str](), set[tuple[str, str]]()
        self.add(blocks)

    def add(self, blocks: Iterable[Block]) -> None:
        for state in {in_full(state_of(block)) for block in blocks} - self.states:
            self.states.add(state)
            self._names.add(state.name)
            self._keys.update((state.name, key) for key, _ in state.properties)

    def has_name(self, name: str) -> bool:
        return name in self._names

    def unseen_keys(self, state: State) -> set[str]:
        """Returns the properties that a mod gave one of the game's blocks in other files."""
        return {key for key in foreign_keys(state) if (state.name, key) not in self._keys}


def state_of(block: Block) -> State:
    """Returns a block's name and properties, as they are spelled today."""
    if block.is_air:
        return AIR_STATE
    return modernised(make_state(block.name, {k: str(v) for k, v in block.properties.items()}))


def checked_states(
    blocks: Mapping[int, Block], precedents: Precedents, *, trusts_states: bool
) -> dict[int, State]:
    """Returns the states of some blocks, and refuses any that the game would not load as they are.

    Args:
        blocks: By id.
        precedents: What the game's files hold.
        trusts_states: Whether a state of a known block is real just because it has a precedent.
    """
    found = {block_id: state_of(block) for block_id, block in blocks.items()}
    strays = {str(blocks[n]) for n, state in found.items() if not _is_real(blocks[n], precedents)}
    if strays:
        numbered = any(name.startswith(UNNAMED_PREFIX) for name in strays)
        advice = "; a mod's block that has only a number must be replaced" if numbered else ""
        raise ValueError(
            f"the game has no {some_of(strays)}{_suggestion(strays)}; use the game's own names, or "
            f"a mod's with its namespace{advice}"
        )
    for state in found.values():
        if not (trusts_states and in_full(state) in precedents.states):
            check_state(state)
    return found


def without_keys(state: State, keys: set[str]) -> State:
    return state._replace(
        properties=tuple(pair for pair in state.properties if pair[0] not in keys)
    )


def _is_real(block: Block, precedents: Precedents) -> bool:
    state = state_of(block)
    if block.is_air:
        return True
    if not all(_WORD.fullmatch(word) for pair in state.properties for word in pair):
        return False
    if not states.is_known(state):
        is_newer = _WORD.fullmatch(state.name) and precedents.has_name(state.name)
        is_modded = _MODDED.fullmatch(state.name) and not state.name.startswith(UNNAMED_PREFIX)
        return bool(is_newer or is_modded)
    games, _ = states.define(states.without_invalid_values(state))
    is_as_the_games = block.rotation in (0, games.rotation) and block.fluid in (None, games.fluid)
    return is_as_the_games and not any(block.filler)


def _suggestion(strays: set[str]) -> str:
    name = min(strays).partition("[")[0]
    meant = nearest(name, known_blocks())
    return f" (did you mean {meant}?)" if meant and meant != name else ""
