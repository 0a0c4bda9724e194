"""Picks block states by name, and swaps them for others."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightRules
from jaxcore.sections import UNLOADED
from pipelines.formats.arrays import define_block
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.facts import known_blocks
from pipelines.formats.minecraft.legal import check_state, in_full
from pipelines.formats.minecraft.spelling import make_state, parse_state
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.support.typos import is_one_slip_from, nearest, suggestion
from pipelines.voxels.block import Block
from pipelines.voxels.colours import shown_name
from pipelines.voxels.format import Game
from pipelines.voxels.palette import Definition

Wanted = str | Block | Callable[[Block], bool] | Sequence[str | Block]
"""A name, with properties to narrow it; one exact state; a list of those; or any test."""


def flags_of(wanted: Wanted, blocks: Sequence[Block], rules: LightRules) -> NDArray[np.bool_]:
    """Returns for each 16-bit id whether it is a wanted block of a table."""
    flags = np.zeros(UNLOADED + 1, bool)
    for part in _parts_of(wanted):
        flags[: len(blocks)] |= np.array(list(map(_test_for(part, rules), blocks)), bool)
    return flags


def refuse_misspelt(
    wanted: Wanted, names: Iterable[str], rules: LightRules, game: Game | None = None
) -> None:
    """Refuses a misspelt name, which would quietly match nothing.

    Under Minecraft's rules that is any name that neither the game nor the world has. Elsewhere it
    is one that is a slip away from a name of the world, unless the world is Hytale's: that game has
    many such pairs, and no list of its names.
    """
    known = {*names, *(known_blocks() if rules.reads_block_states else ())}
    for part in (part for part in _parts_of(wanted) if isinstance(part, str)):
        if rules.reads_block_states:
            name = modernised(parse_state(part)).name
            if name not in known and ":" not in name:
                hint = suggestion(name, known)
                raise ValueError(f"neither the game nor this world has a block {name}{hint}")
        elif part not in known and game is not Game.HYTALE:
            close = nearest(part, known, likeness=0.5)
            if close and is_one_slip_from(part, close) and _digits(part) == _digits(close):
                raise ValueError(f"this world has no block {part}; did you mean {close}?")


def _digits(name: str) -> list[str]:
    return [letter for letter in name if letter.isdigit()]


def replacements(
    swaps: Mapping[str | Block, str | Block],
    blocks: Sequence[Block],
    rules: LightRules,
    game: Game | None,
) -> dict[int, Definition]:
    """Returns the new block for each id that matches. The first swap that fits a state decides."""
    new: dict[int, Definition] = {}
    by_name = {shown_name(block): block for block in reversed(blocks)}
    # Only Minecraft has a list that tells a new name from a misspelt one.
    refuse_misspelt(
        [*swaps, *swaps.values()] if rules.reads_block_states else [*swaps], by_name, rules, game
    )
    for old, given in swaps.items():
        for block_id in np.flatnonzero(flags_of(old, blocks, rules)).tolist():
            if block_id not in new:
                new[block_id] = _swapped(blocks[block_id], given, by_name, rules)
    return new


def _swapped(
    old: Block, given: str | Block, by_name: Mapping[str, Block], rules: LightRules
) -> Definition:
    if isinstance(given, Block):
        return given, None
    if rules.reads_block_states:
        return _swapped_state(old, given, by_name)
    block, unknown = (by_name[given], None) if given in by_name else define_block(given, rules)
    if block.empty or block.is_air:
        return block, unknown
    fluid = None if old.empty else old.fluid
    kept = dataclasses.replace(block, rotation=old.rotation, filler=old.filler, fluid=fluid)
    return kept, unknown


def _swapped_state(old: Block, given: str, by_name: Mapping[str, Block]) -> Definition:
    """Keeps the old state's properties that the new block can have."""
    check_state(state := modernised(parse_state(given)))
    if facts := known_blocks().get(state.name):
        shared = {k: v for k, v in old.properties.items() if v in facts.values.get(k, ())}
    else:  # a mod's block shows its properties only in the states that the world has
        model = by_name[state.name].properties if state.name in by_name else {}
        shared = {key: old.properties.get(key, value) for key, value in model.items()}
    return states.define(in_full(make_state(state.name, shared | dict(state.properties))))


def _parts_of(wanted: Wanted) -> Sequence[str | Block | Callable[[Block], bool]]:
    return [wanted] if isinstance(wanted, str | Block) or callable(wanted) else _listed(wanted)


def _listed(wanted: Sequence[str | Block]) -> list[str | Block]:
    if not isinstance(wanted, Iterable) or not all(isinstance(e, str | Block) for e in wanted):
        raise TypeError(f"give a name, a Block, a list of those or a function, not {wanted!r}")
    return list(wanted)


def _test_for(
    wanted: str | Block | Callable[[Block], bool], rules: LightRules
) -> Callable[[Block], bool]:
    if isinstance(wanted, Block):
        return lambda block: block == wanted
    if not isinstance(wanted, str):
        return wanted
    if not rules.reads_block_states:
        bare = wanted.removeprefix("minecraft:")
        return lambda block: not {wanted, bare}.isdisjoint((shown_name(block), str(block)))
    check_state(pattern := parse_state(wanted))
    name, properties = modernised(pattern)

    def fits(block: Block) -> bool:
        state = in_full(make_state(block.name, block.properties))
        return state.name == name and set(properties) <= set(state.properties)

    return fits
