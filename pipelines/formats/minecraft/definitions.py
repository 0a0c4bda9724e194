"""Gives a state its block: the game's own, or as users' tables override it."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.formats.block_table import Row, read_block_table
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.facts import known_blocks
from pipelines.formats.minecraft.legal import check_state
from pipelines.formats.minecraft.spelling import State, parse_state
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.support.errors import DamageWarning, FormatError
from pipelines.support.typos import suggestion
from pipelines.voxels.block import Block


class _Override(NamedTuple):
    pattern: State
    like: State | None
    row: Row


def definer(sources: Sequence[Path]) -> Callable[[State], tuple[Block, str | None]]:
    """Returns a function like `states.define`, which follows these tables first."""
    return functools.cache(functools.partial(_define, _read_overrides(sources)))


def _read_overrides(sources: Sequence[Path]) -> dict[str, list[_Override]]:
    """Returns the rows of users' tables by block name, in order."""
    overrides: dict[str, list[_Override]] = {}
    for source in sources:
        if source.suffix.lower() != ".json":
            raise FormatError(f"{source}: a Minecraft world takes its blocks from a .json table")
        for text, row in read_block_table(source).blocks.items():
            try:
                override = _Override(_pattern(text), _known_state(row.like), row)
            except ValueError as error:
                raise FormatError(f"{source}: {text}: {error}") from error
            overrides.setdefault(override.pattern.name, []).append(override)
    return overrides


def _pattern(text: str) -> State:
    """Reads a row's state. A misspelt property would match nothing."""
    check_state(state := parse_state(text))
    return modernised(state)


def _known_state(text: str | None) -> State | None:
    if text is None:
        return None
    state = parse_state(text)
    if states.define(state)[1] is not None:
        hint = suggestion(parse_state(text).name, known_blocks())
        raise ValueError(f"it is like {text}, which is not one of the game's blocks{hint}")
    return state


def _define(overrides: dict[str, list[_Override]], state: State) -> tuple[Block, str | None]:
    block, unknown = _define_leniently(state)
    name, properties = modernised(state)
    for pattern, like, row in overrides.get(name, []):
        if set(pattern.properties) <= set(properties):
            if like:
                block = states.define_like(state, like)
                block = row.applied_to(block)
            else:
                own = row.block
                block = dataclasses.replace(
                    block, opacity=own.opacity, light=own.light, colour=own.colour
                )
            unknown = None
    return block, unknown


def _define_leniently(state: State) -> tuple[Block, str | None]:
    """Defines a state from a file, whose properties may have values that no game knows.

    The game gives a property its default if a file has a value that it does not know.
    """
    try:
        return states.define(state)
    except ValueError as error:
        warnings.warn(f"{error}; it gets the default, as in the game", DamageWarning, stacklevel=2)
        return states.define(states.without_invalid_values(state))
