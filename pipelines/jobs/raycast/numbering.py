"""Gives the blocks of regions that were loaded apart one table."""

import numpy as np
from numpy.typing import NDArray

from pipelines.world.block import Block
from pipelines.world.contents import MergedTable


class Numbering:
    """Ids are provisional until the end, since workers answer in any order."""

    def __init__(self, air: Block) -> None:
        self._table = MergedTable()
        self._own = {-1: self._table.add([air])}
        self._from_edges: set[int] = set()

    def add(self, region: int, blocks: list[Block], own_blocks: int) -> NDArray[np.uint16]:
        """Returns the provisional id of each block."""
        ids = self._table.add(blocks)
        self._own[region] = ids[:own_blocks]
        self._from_edges.update(ids[own_blocks:].tolist())
        return ids

    def finish(self) -> tuple[list[Block], NDArray[np.int32]]:
        """Returns the table, and each provisional id's place in it.

        It starts as that of a world that holds just the regions that were loaded.
        """
        blocks = self._table.blocks
        met = [block_id for region in sorted(self._own) for block_id in self._own[region].tolist()]
        met += sorted(self._from_edges, key=lambda block_id: repr(blocks[block_id]))
        order = list(dict.fromkeys(met))
        return [blocks[block_id] for block_id in order], np.argsort(order).astype(np.int32)
