"""Turns a cell's state, as regions and prefabs store it, into a block."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcore import Opacity
from pipelines.formats.hytale.chunk import EMPTY
from pipelines.formats.hytale.definitions import Definitions
from pipelines.support.errors import DefinitionError, FormatError
from pipelines.voxels.block import Block, Triple
from pipelines.voxels.contents import StateTable
from pipelines.voxels.shape import ROTATIONS

_AIR = Block(EMPTY, Opacity.TRANSPARENT, empty=True)


class _StateKey(NamedTuple):
    name: str
    fluid: str
    rotation: int
    filler: int


class Assets:
    """The definitions, which remember the blocks that they gave."""

    def __init__(self, sources: Sequence[Path]) -> None:
        definitions = Definitions(sources)
        self.migrate, self.version_after = definitions.migrate, definitions.version_after
        self.define = functools.cache(functools.partial(_define, definitions))


class HytaleTable(StateTable[_StateKey]):
    def __init__(self, assets: Assets) -> None:
        super().__init__(_AIR, assets.define)
        self._migrate = assets.migrate

    def id_of_stored(self, version: int, name: str, fluid: str, rotation: int, filler: int) -> int:
        """Takes the migration version at which the name was saved."""
        if name == EMPTY:
            rotation = filler = 0
        try:
            return self.id_of(_StateKey(self._migrate(name, version), fluid, rotation, filler))
        except FormatError as error:
            raise DefinitionError(str(error)) from error


def _define(definitions: Definitions, state: _StateKey) -> tuple[Block, str | None]:
    block = _AIR if state.name == EMPTY else definitions.block(state.name)
    fluid = _AIR if state.fluid == EMPTY else definitions.fluid(state.fluid)
    unknown = state.name if block is None else state.fluid if fluid is None else None
    block, fluid = block or Block(state.name), fluid or _AIR
    red, green, blue = map(max, block.light, fluid.light)
    merged = dataclasses.replace(
        block,
        name=state.name,
        light=(red, green, blue),
        colour=fluid.colour if block.empty else block.colour,
        fluid=None if state.fluid == EMPTY else state.fluid,
        rotation=state.rotation % ROTATIONS,
        filler=_unpack_filler(state.filler),
    )
    return merged, unknown


def pack_filler(filler: Triple) -> int:
    x, y, z = (int(part) & 31 for part in filler)
    return x | z << 5 | y << 10


def _unpack_filler(filler: int) -> Triple:
    x, z, y = ((filler >> shift & 31 ^ 16) - 16 for shift in (0, 5, 10))  # five signed bits each
    return x, y, z
