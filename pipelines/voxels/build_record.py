"""What a build's file holds that belongs to no cell."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pipelines.voxels.boxes import NOWHERE, Cell, CellBox
from pipelines.voxels.format import Game


class FreeEntity(NamedTuple):
    """A mob, a picture frame or the like: its place among the cells, and its game's own bytes."""

    position: tuple[float, ...]
    encoded: bytes

    @property
    def cell(self) -> Cell:
        return tuple(map(math.floor, self.position))


class BuildRecord(NamedTuple):
    """It comes through a store, and through an export for the same game. A paste leaves it.

    Attributes:
        version: Of the game's data, if the file states one.
        offset: Where the cell (0, 0, 0) lay in the game.
        paste_offset: Where that cell goes, seen from the point at which a player pastes.
        entities: Parses the free entities. It can be pickled.
        metadata: Its name, its author and the like, in the game's own bytes.
        biomes: In the game's own bytes. They fit only `box`.
    """

    game: Game
    version: int | None = None
    offset: Cell = (0, 0, 0)
    paste_offset: Cell = (0, 0, 0)
    entities: Callable[[], Sequence[FreeEntity]] = tuple
    metadata: bytes = b""
    biomes: bytes = b""
    box: CellBox = NOWHERE
