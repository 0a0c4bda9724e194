"""What belongs to a cell beside its state: a chest's items, a sign's lines, a block's components.

Readers hand payloads over unparsed. A column of them is parsed when something first asks for it.
"""

from __future__ import annotations

import abc
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np

from jaxcore.sections import SIDE
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import EVERYWHERE, Cell, CellBox, Column, Key
from pipelines.voxels.format import Game
from pipelines.voxels.turning import Turn


class Move(NamedTuple):
    """What a paste does to coordinates: a turn about 0, and then a shift."""

    turn: Turn
    shift: Cell

    def between(self, source_offset: Cell, offset: Cell) -> Move:
        """Turns a move of cells into one of the game's coordinates, given where each 0 lies."""
        shift = np.add(self.shift, offset) - self.turn.matrix @ source_offset
        return Move(self.turn, tuple(shift.tolist()))

    def cell(self, cell: Cell) -> Cell:
        return tuple((self.turn.cells(cell) + self.shift).tolist())

    def point(self, point: tuple[float, ...]) -> tuple[float, ...]:
        return tuple((self.turn.matrix @ np.array(point) + self.shift).tolist())


@dataclasses.dataclass(frozen=True)
class Payload(abc.ABC):
    """One cell's payload, in the form in which its game stored it.

    Attributes:
        type: The kind of block entity.
        version: That of the data which it came from.
        encoded: All of it but its type and position.
    """

    game: ClassVar[Game]

    type: str
    version: int
    encoded: bytes

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    @abc.abstractmethod
    def decode(self) -> dict[str, object]:
        """Returns a new tree of its values."""

    @abc.abstractmethod
    def after_edit(self, old: Block, new: Block) -> Self | None:
        """Returns what is left of it when its cell gets another state."""

    def leaves_block(self) -> bool:
        """Returns whether it says that a paste of its cell must not replace a block."""
        return False

    def moved(self, move: Move) -> tuple[Self, bool]:
        """Returns it as it must be after a paste, and whether that is sure to be right."""
        return self, True


Parsed = Mapping[Cell, Payload]


def column_of(cell: Cell) -> Column:
    return cell[0] // SIDE, cell[2] // SIDE


class Unparsed:
    """Payloads as they lay in a file.

    Args:
        parse: Returns them by cell. It can be pickled.
        may_hold: Returns whether a block may have one of them. An edit of others leaves them be.
    """

    def __init__(self, parse: Callable[[], Parsed], may_hold: Callable[[Block], bool]) -> None:
        self._parse, self.may_hold = parse, may_hold

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    @functools.cached_property
    def by_column(self) -> dict[Column, dict[Cell, Payload]]:
        columns: dict[Column, dict[Cell, Payload]] = {}
        for cell, payload in self._parse().items():
            columns.setdefault(column_of(cell), {})[cell] = payload
        return columns


class _Waiting(NamedTuple):
    unparsed: Unparsed
    loaded: CellBox


class Payloads:
    """A world's payloads, by columns of sections. A column is replaced, and never changed."""

    def __init__(self) -> None:
        self._columns: dict[Column, dict[Cell, Payload] | tuple[_Waiting, ...]] = {}

    def __contains__(self, column: Column) -> bool:
        return column in self._columns

    def __bool__(self) -> bool:
        return bool(self._columns)

    def add(self, unparsed: Unparsed, loaded: CellBox) -> None:
        """Takes those of a file's payloads that lie in a box, before any is asked for."""
        xs, _, zs = loaded.in_units_of(SIDE)
        for column in () if loaded.is_empty else itertools.product(xs, zs):
            former = self._columns.get(column, ())
            assert isinstance(former, tuple)
            self._columns[column] = (*former, _Waiting(unparsed, loaded))

    def of_column(self, column: Column) -> Parsed:
        found = self._columns.get(column, {})
        if isinstance(found, tuple):
            found = self._columns[column] = {
                cell: payload
                for unparsed, loaded in found
                for cell, payload in unparsed.by_column.get(column, {}).items()
                if loaded.has_cell(cell)
            }
        return found

    def in_section(self, key: Key) -> Parsed:
        in_column = self.of_column((key[0], key[2]))
        return {cell: payload for cell, payload in in_column.items() if cell[1] // SIDE == key[1]}

    def within(self, box: CellBox = EVERYWHERE) -> dict[Cell, Payload]:
        xs, _, zs = box.in_units_of(SIDE)
        columns = [(x, z) for x, z in self._columns if x in xs and z in zs]
        pairs = (pair for column in columns for pair in self.of_column(column).items())
        return {cell: payload for cell, payload in pairs if box.has_cell(cell)}

    def may_lie_in(self, column: Column, blocks: Callable[[], list[Block]]) -> bool:
        """Returns whether any of some blocks of a column may have a payload. It parses none."""
        found = self._columns.get(column, {})
        if not isinstance(found, tuple):
            return bool(found)
        tests = {waiting.unparsed.may_hold for waiting in found}
        return any(may_hold(block) for block in blocks() for may_hold in tests)

    def replace(self, columns: Mapping[Column, dict[Cell, Payload]]) -> None:
        """Gives some columns other payloads. It can run twice."""
        for column, payloads in columns.items():
            if payloads:
                self._columns[column] = payloads
            else:
                self._columns.pop(column, None)


class BlockEntity(NamedTuple):
    """What a cell holds beside its state, such as a chest's items or a sign's lines.

    Attributes:
        type: Minecraft's type of block entity without its `minecraft:`, or `"hytale"`.
        data: A copy of its tags, as plain values. In Hytale these are whichever of `components`,
            `support`, `chance` and the fluid's `level` the cell has.
        version: The `DataVersion` that it was read at, or Hytale's `blockIdVersion`.
    """

    type: str
    data: dict[str, object]
    version: int


class BlockEntities(Mapping[Cell, BlockEntity]):
    """A live, read-only view of a world's payloads.

    Args:
        locked: Runs a function of the payloads under the world's lock.
    """

    def __init__(self, locked: Callable[[Callable[[Payloads], Parsed]], Parsed]) -> None:
        self._locked = locked

    def __getitem__(self, cell: Cell) -> BlockEntity:
        if np.shape(cell) != (3,):
            raise KeyError(cell)
        key = tuple(np.asarray(cell).tolist())
        payload = self._locked(lambda payloads: payloads.of_column(column_of(key)))[key]
        return BlockEntity(payload.type, payload.decode(), payload.version)

    def __iter__(self) -> Iterator[Cell]:
        return iter(sorted(self._locked(Payloads.within)))

    def __len__(self) -> int:
        return len(self._locked(Payloads.within))

    def __repr__(self) -> str:
        return f"<{len(self):,} block entities>"
