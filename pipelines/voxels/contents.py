"""What every source of worlds hands over, and how readers build their table of states."""

import collections
import dataclasses
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightRules
from jaxcore.sections import UNLOADED
from pipelines.support.errors import DamageWarning, DefinitionError, UnknownBlocksWarning
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import EVERYWHERE, Cell, CellBox, Column, Key, section_box
from pipelines.voxels.build_record import BuildRecord
from pipelines.voxels.format import Format, Game
from pipelines.voxels.payloads import Payloads
from pipelines.voxels.store import BlockStore
from pipelines.voxels.stored_light import StoredLight
from pipelines.voxels.unread import UnreadCells

State = TypeVar("State", bound=Hashable)

MOST_STATES = UNLOADED

_MOST_NAMED = 8


class LightRecord(NamedTuple):
    """Says that the stored light is a calculation's, but for some sections."""

    calculation: str
    outdated: list[Key]


@dataclasses.dataclass
class Contents:
    """Everything that a `World` is made from."""

    store: BlockStore
    blocks: list[Block]
    rules: LightRules
    format: Format
    calculation: str = "seamless"
    stored: StoredLight | None = None
    unknown: dict[int, str] = dataclasses.field(default_factory=dict)  # id to the undefined name
    light: LightRecord | None = None
    lacks: dict[str, str] = dataclasses.field(default_factory=dict)  # why a name is undefined
    payloads: Payloads = dataclasses.field(default_factory=Payloads)
    unread: UnreadCells = dataclasses.field(default_factory=UnreadCells)
    build: BuildRecord | None = None
    states_read: int = 0  # the first so many blocks were read from Minecraft's files
    data_version: int = 0  # the newest of the Minecraft save that was read
    # By chunk, the `[x, z]` heights of blocks above the loaded cells that shade them from the sky.
    roof: dict[Column, NDArray[np.int32]] = dataclasses.field(default_factory=dict)
    warnings: dict[str, None] = dataclasses.field(default_factory=dict)  # in order, each once

    @property
    def offset(self) -> Cell:
        """Where the cell (0, 0, 0) lies in the coordinates that its payloads name."""
        return self.build.offset if self.build else (0, 0, 0)

    def note_states_read(self) -> None:
        """Marks the table so far as the game's own word, which counts for more than our list."""
        if self.format.game is Game.MINECRAFT:
            self.states_read = len(self.blocks)

    def add_warning(self, message: str) -> None:
        """Notes damage that the reader went past, for `warn_of_damage`."""
        self.warnings[message] = None

    def find(
        self, is_wanted: NDArray[np.bool_], box: CellBox
    ) -> Iterator[tuple[Key, NDArray[np.bool_]]]:
        """Does `BlockStore.find`, but passes over the air in unread cells, which is not known."""
        for key, flags in self.store.find(is_wanted, box):
            if is_wanted[0] and key in self.unread.sections:
                flags &= ~(self.unread.of(key) & np.equal(self.store.section(key), 0))
            yield key, flags

    def find_cells(
        self, is_wanted: NDArray[np.bool_], box: CellBox
    ) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
        """Returns the `[cell, 3]` cells that `find` flags, and their ids."""
        cells, ids = [np.empty((0, 3), np.int32)], [np.empty(0, np.uint16)]
        for key, flags in self.find(is_wanted, box):
            cells.append((np.argwhere(flags) + section_box(key).low).astype(np.int32))
            section = np.asarray(self.store.section(key), np.uint16)
            ids.append(np.broadcast_to(section, flags.shape)[flags])
        return np.concatenate(cells), np.concatenate(ids)

    def count_unknown(self, within: CellBox = EVERYWHERE) -> collections.Counter[str]:
        """Returns the number of cells of each name that has no definition."""
        by_name = collections.Counter[str]()
        if self.unknown:
            counts = self.store.count_ids(within)
            for block_id, name in self.unknown.items():
                by_name[name] += int(counts[block_id])
        return +by_name


def describe_unknown(
    counts: Mapping[str, int], most: int = _MOST_NAMED, lacks: Mapping[str, str] = {}
) -> str:
    commonest = collections.Counter(counts).most_common(most)
    causes = {name: f"; {lack}" for name, lack in lacks.items()}
    listed = ", ".join(
        f"{name} ({n:,} cell{'s' * (n != 1)}{causes.get(name, '')})" for name, n in commonest
    )
    others = f" and {len(counts) - most:,} more" if len(counts) > most else ""
    return f"no definition for {listed}{others}"


def warn_of_damage(messages: Iterable[str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, DamageWarning, stacklevel=stacklevel + 1)


def warn_of_unknown(
    counts: Mapping[str, int], stacklevel: int, lacks: Mapping[str, str] = {}
) -> None:
    if counts:
        # A name with a cause of its own is a fault to mend, so none of those is left out.
        listed = describe_unknown(counts, max(_MOST_NAMED, len(lacks)), lacks)
        message = f"{listed}; an unknown block is solid and dark, and an unknown fluid is dark"
        warnings.warn(message, UnknownBlocksWarning, stacklevel=stacklevel + 1)


class StateTable(Generic[State]):
    """Numbers states in the order that a reader meets them. Every kind of air is id 0.

    Args:
        air: The block of id 0.
        define: Returns a state's block, and the name in it that has no definition, if any.
    """

    def __init__(self, air: Block, define: Callable[[State], tuple[Block, str | None]]) -> None:
        self.blocks = [air]
        self.unknown: dict[int, str] = {}
        self._define = define
        self._ids: dict[State, int] = {}

    def id_of(self, state: State) -> int:
        if state not in self._ids:
            self._ids[state] = self._add(*self._define(state))
        return self._ids[state]

    def _add(self, block: Block, unknown_name: str | None) -> int:
        if block.is_air:
            return 0
        check_room(len(self.blocks))
        if unknown_name is not None:
            self.unknown[len(self.blocks)] = unknown_name
        self.blocks.append(block)
        return len(self.blocks) - 1


class MergedTable:
    """Joins the tables of a world's parts into the one that reading them in turn would give."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._ids: dict[tuple[Block, int], int] = {}

    def add(self, blocks: Sequence[Block]) -> NDArray[np.uint16]:
        """Returns the merged id of each block. Equal rows within one table stay apart."""
        ids, earlier = [], collections.Counter[Block]()
        for block in blocks:
            ids.append(self._ids.setdefault((block, earlier[block]), len(self.blocks)))
            earlier[block] += 1
            if ids[-1] == len(self.blocks):
                check_room(len(self.blocks))
                self.blocks.append(block)
        return np.array(ids, np.uint16)


def check_room(new_id: int) -> None:
    if new_id >= MOST_STATES:
        raise DefinitionError(f"more than {MOST_STATES:,} block states; open a smaller box")
