"""Gives a state its block: the game's own, or as users' tables override it."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from pipelines.errors import FormatError
from pipelines.formats.block_table import read_block_table
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.states import State
from pipelines.world.block import Block


def definer(sources: Sequence[Path]) -> Callable[[State], tuple[Block, str | None]]:
    return functools.cache(functools.partial(_define, _read_overrides(sources)))


def _read_overrides(sources: Sequence[Path]) -> dict[str, list[tuple[State, Block]]]:
    """Returns the rows of users' tables by block name, in order."""
    overrides: dict[str, list[tuple[State, Block]]] = {}
    for source in sources:
        if source.suffix.lower() != ".json":
            raise FormatError(f"{source}: a Minecraft world takes its blocks from a .json table")
        for text, row in read_block_table(source).blocks.items():
            try:
                pattern = states.parse_state(text)
            except ValueError as error:
                raise FormatError(f"{source}: {error}") from error
            overrides.setdefault(pattern.name, []).append((pattern, row))
    return overrides


def _define(
    overrides: dict[str, list[tuple[State, Block]]], state: State
) -> tuple[Block, str | None]:
    try:
        block, unknown = states.define(state)
    except ValueError as error:
        raise FormatError(str(error)) from error
    for pattern, row in overrides.get(state.name, []):
        if set(pattern.properties) <= set(state.properties):
            block = dataclasses.replace(
                block, opacity=row.opacity, light=row.light, colour=row.colour
            )
            unknown = None
    return block, unknown
