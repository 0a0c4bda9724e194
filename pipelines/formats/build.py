"""A box of cells on its way into a file."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import UNLOADED
from pipelines.support.errors import some_of
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Box
from pipelines.voxels.contents import Contents

MOST_CELLS = 1 << 28  # as many as a schematic may have when it is read


class Build(NamedTuple):
    """A copy of some cells.

    Attributes:
        ids: `[x, y, z]`, with `UNLOADED` where nothing is known.
        blocks: Those in use, by id, without air.
        source: The world that they are from, for what it says of itself. Its cells may change.
    """

    box: Box
    ids: NDArray[np.uint16]
    blocks: dict[int, Block]
    source: Contents

    @classmethod
    def of(cls, contents: Contents, within: Box) -> "Build":
        bounds = contents.store.bounds
        if bounds is None or (box := bounds.overlap(within)).is_empty:
            raise ValueError("there is nothing to export: no loaded cell lies in the box")
        check_size(box, MOST_CELLS)
        ids, is_used = contents.store.read(box), np.zeros(UNLOADED + 1, bool)
        for sheet in ids:
            is_used[sheet] = True
        used = np.flatnonzero(is_used[1:UNLOADED]) + 1
        blocks = {block_id: contents.blocks[block_id] for block_id in used.tolist()}
        return cls(box, ids, blocks, contents)

    def numbered(self, numbers: dict[int, int], dtype: type) -> np.ndarray:
        """Returns the cells with a number for each id. Air and unloaded cells get 0."""
        table: np.ndarray = np.zeros(UNLOADED + 1, dtype)
        table[list(numbers)] = list(numbers.values())
        return table[self.ids]


def check_size(box: Box, most_cells: int) -> None:
    if math.prod(box.shape) > most_cells:
        size = " x ".join(f"{cells:,}" for cells in box.shape)
        raise ValueError(f"{size} cells are over its limit of {most_cells:,}; give a smaller box")


def refuse_blocks(names: set[str], why: str) -> None:
    if names:
        raise ValueError(f"it cannot hold {some_of(names)}: {why}")
