"""Gives the blocks of regions that were loaded apart one table."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pipelines.voxels.block import Block
from pipelines.voxels.contents import MergedTable

_MOST_READ_FOR_IDS = 64  # regions; about the largest world that `World.open` can hold

_TOO_LARGE = (
    "the world is too large to number its blocks as World.open would; the hits' ids are places in "
    "`names`, which is in an .npz file and in the output of --json"
)


class Numbering:
    """Ids are provisional until the end, since workers answer in any order.

    Attributes:
        regions_read: How many regions that no ray came to were read for their ids.
    """

    def __init__(self, known: list[Block]) -> None:
        self.regions_read = 0
        self._table = MergedTable()
        self._known = self._table.add(known).tolist()
        self._own: dict[int, list[int]] = {}
        self._hit: set[int] = set()

    def add(self, region: int, blocks: list[Block], own_blocks: int) -> NDArray[np.uint16]:
        """Returns the provisional id of each block. The first ones are the region's own."""
        ids = self._table.add(blocks)
        self._own[region] = ids[:own_blocks].tolist()
        return ids

    def note_hits(self, ids: NDArray[np.int32]) -> None:
        self._hit.update(np.flatnonzero(np.bincount(ids)).tolist())

    def finish(
        self, regions: int, blocks_of: Callable[[int], list[Block]]
    ) -> tuple[list[Block], NDArray[np.int32]]:
        """Returns the table, and each provisional id's place in it.

        A block that was hit has the id that `World.open` gives it. That follows the order in which
        blocks are first met, so regions are gone through until every such block has been.
        """
        order = dict.fromkeys(self._known)
        for region in range(regions):
            if self._hit <= order.keys():
                break
            if region not in self._own:
                if self.regions_read == _MOST_READ_FOR_IDS:
                    warnings.warn(_TOO_LARGE, stacklevel=2)
                    break
                self._own[region] = self._table.add(blocks_of(region)).tolist()
                self.regions_read += 1
            order |= dict.fromkeys(self._own[region])
        blocks = self._table.blocks
        order |= dict.fromkeys(sorted(self._hit - order.keys(), key=lambda n: repr(blocks[n])))
        final_ids = np.zeros(len(blocks), np.int32)
        final_ids[list(order)] = range(len(order))
        return [blocks[block_id] for block_id in order], final_ids
