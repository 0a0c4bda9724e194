"""Parses the block entities of a Minecraft build, once they are asked for."""

import dataclasses
import functools
import operator
from collections.abc import Sequence

from jaxcore.sections import UNLOADED
from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.payloads import (
    PLACEHOLDER,
    parse_build_entities,
    payload_of,
    text_of,
    type_by_block,
)
from pipelines.formats.whole import CellArray
from pipelines.voxels.boxes import Cell, box_at
from pipelines.voxels.payloads import Payload


@dataclasses.dataclass(frozen=True)
class BuildEntities:
    """A build's unparsed entities, with the blocks that tell their types where they have none.

    Attributes:
        arrays: Its parts. A later one covers an earlier one's blocks, and their entities too.
        listed: For each part its whole list, or as in a structure a compound for each cell.
        names: Of the blocks, by id.
    """

    arrays: Sequence[CellArray]
    listed: Sequence[bytes | dict[Cell, bytes]]
    names: Sequence[str]
    version: int

    def __call__(self) -> dict[Cell, Payload]:
        payloads: dict[Cell, Payload] = {}
        for array, listed in zip(self.arrays, self.listed, strict=True):
            for cell in [cell for cell in payloads if array.box.has_cell(cell)]:
                if self._name_at(array, tuple(map(operator.sub, cell, array.low))) is not None:
                    del payloads[cell]
            for cell, payload in self._parse(array, listed).items():
                payloads[tuple(map(operator.add, cell, array.low))] = payload
        return payloads

    def _parse(self, array: CellArray, listed: bytes | dict[Cell, bytes]) -> dict[Cell, Payload]:
        name_at = functools.partial(self._name_at, array)
        if isinstance(listed, bytes):
            return parse_build_entities(listed, self.version, name_at) if listed else {}
        payloads: dict[Cell, Payload] = {}
        for cell, value in listed.items():
            entry, name = nbt.read_compound(value, depth=1), name_at(cell)
            if name and (kind := text_of(entry, "id") or type_by_block(name)) != PLACEHOLDER:
                payloads[cell] = payload_of(entry, kind, self.version)
        return payloads

    def _name_at(self, array: CellArray, cell: Cell) -> str | None:
        """Returns the block at a cell from a part's low corner, or None if it has none there."""
        if not box_at((0, 0, 0), array.ids.shape).has_cell(cell) or array.ids[cell] == UNLOADED:
            return None
        return self.names[array.ids[cell]]
