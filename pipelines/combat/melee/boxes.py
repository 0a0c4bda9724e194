"""The detail boxes of blocks, which volumes of attack are tested against."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import Box
from pipelines.combat.melee.bodies import Floats, Places, counted
from pipelines.voxels.block import Block, Triple
from pipelines.voxels.convex import corners_of
from pipelines.voxels.shape import Shape, rotation_matrix

_NONE, _CUBE = np.zeros((0, 2, 3)), np.array([[(0.0, 0, 0), (1, 1, 1)]])


def detail_boxes(blocks: Sequence[Block], ids: NDArray[np.int32]) -> tuple[Places, Box]:
    """Returns the boxes of some cells' blocks, within their cells, and the cell that each is of."""
    used, places = np.unique(ids, return_inverse=True)
    listed = [_boxes_of(blocks[block_id]) for block_id in used.tolist()]
    counts = np.array(list(map(len, listed)), np.intp)
    owners, steps = counted(counts[places])
    boxes = np.concatenate([_NONE, *listed])[(np.cumsum(counts) - counts)[places[owners]] + steps]
    return owners, Box(boxes[:, 0], boxes[:, 1])


def _boxes_of(block: Block) -> Floats:
    if block.empty or block.shape.kind == "none":
        return _NONE
    return _part_boxes(block.shape, block.rotation, block.filler) if block.shape.parts else _CUBE


@functools.lru_cache(maxsize=1 << 12)
def _part_boxes(shape: Shape, rotation: int, filler: Triple) -> Floats:
    corners = np.array(list(map(corners_of, shape.parts)))
    corners = (corners - 0.5) @ rotation_matrix(rotation).T + 0.5 - filler
    low, high = corners.min(axis=1), corners.max(axis=1)
    reaches_in = np.all(
        ((low < 1) & (high > 0)) | ((low == high) & (abs(low - 0.5) == 0.5)), axis=1
    )
    return np.stack([low, high], axis=1)[reaches_in].clip(0, 1)
