"""A world's table of block states, which only ever grows."""

import functools
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import BlockTable, LightRules, LightTable
from jaxcore.light.types import IMPASSABLE
from pipelines.device.snapshot import Snapshot
from pipelines.support.errors import DarkLampWarning
from pipelines.support.interrupts import run_whole
from pipelines.voxels.block import Block
from pipelines.voxels.block_table import TablePacker
from pipelines.voxels.contents import MOST_STATES, check_room
from pipelines.voxels.light_table import LightPacker, check_faces, covered_parts
from pipelines.voxels.names import BlockNames

Definition = tuple[Block, str | None]
"""A block, and the name in it that has no definition, if any."""


class Additions:
    """Blocks that have been given ids, and are not yet in the palette."""

    def __init__(self, first_id: int) -> None:
        self.first_id = first_id
        self.ids: dict[Block, int] = {}
        self.unknown: dict[int, str] = {}


class Palette:
    """Finds and adds states in constant time, and packs them for the kernels when those ask.

    The world's lock guards it, but for `blocks`, `names` and `stored_ids`.

    Args:
        blocks: The states by id. The palette appends to this list.
        unknown: The undefined name of each id that has one. The palette adds to this too.
        rules: How light spreads.
    """

    def __init__(self, blocks: list[Block], unknown: dict[int, str], rules: LightRules) -> None:
        self.unknown, self.rules = unknown, rules
        self._blocks = blocks
        self._ids: dict[Block, int] = {}
        self._ids_by_name: dict[str, int] = {}
        self._indexed = 0
        self._covered_parts = {0}
        self._frozen: tuple[Block, ...] = ()
        self._names = BlockNames()
        self._stored_ids, self._stored_count = np.zeros(MOST_STATES, np.uint16), 0
        new_packer = functools.partial(LightPacker, rules)
        self._light_table = Snapshot[LightPacker, int, LightTable](new_packer)
        self._table = Snapshot[TablePacker, int, BlockTable](TablePacker)

    def __len__(self) -> int:
        return len(self._blocks)

    @property
    def blocks(self) -> tuple[Block, ...]:
        if len(frozen := self._frozen) != len(self._blocks):
            frozen = self._frozen = tuple(self._blocks)
        return frozen

    @property
    def names(self) -> Sequence[str]:
        """The name of each id, as from `block_names`, in one list that grows with the table."""
        return self._names.of(self._blocks)

    @property
    def stored_ids(self) -> NDArray[np.uint16]:
        start, end = self._stored_count, len(self._blocks)
        if start < end:
            self._stored_ids[start:end] = stored_ids(self._blocks[start:end], start)
            self._stored_count = end
        return self._stored_ids[:end]

    @property
    def light_table(self) -> LightTable:
        return self._light_table.get(lambda packer, _: packer.pack(self._blocks))

    @property
    def table(self) -> BlockTable:
        return self._table.get(lambda packer, _: packer.pack(self._blocks, self.light_table))

    def find_named(self, names: Iterable[str]) -> Block | None:
        """Returns the first state that has one of these names with its properties, if any has."""
        self._update_index()
        ids = (self._ids_by_name[name] for name in names if name in self._ids_by_name)
        return next((self._blocks[block_id] for block_id in ids), None)

    def id_named(self, name: str) -> int | None:
        """Returns the stored id of the state that has this one of `names`, if any has."""
        self._names.of(self._blocks)
        block_id = self._names.ids.get(name)
        return None if block_id is None else int(self.stored_ids[block_id])

    def plan(self, definitions: Iterable[Definition]) -> tuple[list[int], Additions]:
        """Returns each block's id, and what `add` must be given for all of those ids to hold.

        It changes nothing, and raises if the table could not take the new blocks.
        """
        self._update_index()
        ids, new = [], Additions(len(self))
        for block, unknown_name in definitions:
            block_id = 0 if block.is_air else self._ids.get(block, new.ids.get(block))
            if block_id is None:
                block_id = new.ids[block] = new.first_id + len(new.ids)
                check_room(block_id)
                if unknown_name is not None:
                    new.unknown[block_id] = unknown_name
            ids.append(block_id)
        if new.ids:
            check_faces(self._covered_parts | covered_parts(new.ids))
        return ids, new

    def add(self, new: Additions) -> None:
        """Adds all of the planned blocks, even if it is interrupted. It can run twice."""

        def append() -> None:
            self._table.invalidate()
            self._light_table.invalidate()
            self.unknown.update(new.unknown)
            self._blocks[new.first_id :] = new.ids

        run_whole(append)

    def _update_index(self) -> None:
        for block_id in range(self._indexed, len(self._blocks)):
            self._ids.setdefault(self._blocks[block_id], block_id)
            self._ids_by_name.setdefault(str(self._blocks[block_id]), block_id)
        self._covered_parts |= covered_parts(self._blocks[self._indexed :])
        self._indexed = len(self._blocks)


def stored_ids(blocks: Iterable[Block], first_id: int = 0) -> NDArray[np.uint16]:
    """Returns the id under which each block is kept: its own, or 0 for every kind of air."""
    return np.array(
        [0 if block.is_air else n for n, block in enumerate(blocks, first_id)], np.uint16
    )


def warn_of_dark_lamps(blocks: Iterable[object], rules: LightRules, stacklevel: int) -> None:
    """Warns of the `Block` objects among these whose light cannot leave their own cell."""
    lamps = [block for block in blocks if isinstance(block, Block) and any(block.light)]
    if dark := [lamp.name for lamp in lamps if rules.leave[lamp.opacity] == IMPASSABLE]:
        warnings.warn(
            f"{', '.join(list(dict.fromkeys(dark))[:8])} will light nothing: under these rules no "
            "light leaves a block of that opacity; give a lamp opacity=Opacity.TRANSPARENT",
            DarkLampWarning,
            stacklevel=stacklevel + 1,
        )
