"""The blocks that scenes are made of."""

import numpy as np
from numpy.typing import NDArray

from jaxcore import Opacity
from pipelines.voxels.block import Block

SOLID = Block("solid", colour=(196, 192, 184))
FOLIAGE = Block("foliage", Opacity.CUTOUT, colour=(72, 128, 56))

# LAS's classes. A cell with points of several gets the last of them in this list.
_BY_CLASS = {
    1: Block("unclassified", colour=(150, 150, 146)),
    3: Block("low_vegetation", Opacity.CUTOUT, colour=(136, 176, 84)),
    4: Block("medium_vegetation", Opacity.CUTOUT, colour=(100, 152, 68)),
    5: Block("high_vegetation", Opacity.CUTOUT, colour=(62, 122, 48)),
    9: Block("water", colour=(48, 104, 190)),
    2: Block("ground", colour=(150, 122, 84)),
    10: Block("rail", colour=(96, 84, 80)),
    11: Block("road", colour=(84, 84, 90)),
    17: Block("bridge", colour=(176, 160, 132)),
    6: Block("building", colour=(196, 112, 88)),
}
_LEAFY = {FOLIAGE.name, *(_BY_CLASS[kind].name for kind in (3, 4, 5))}


def is_foliage(block: Block) -> bool:
    return block.name in _LEAFY


def blocks_of_classes(classes: NDArray[np.uint8]) -> tuple[list[Block], NDArray[np.uint16]]:
    """Returns the blocks for some points' classes, and each point's id. The higher id is to win."""
    classes = np.maximum(classes, 1)  # 0 was never classified
    present, known = np.flatnonzero(np.bincount(classes)).tolist(), list(_BY_CLASS)
    present.sort(key=lambda kind: known.index(kind) if kind in known else 0.5)
    ids = np.zeros(256, np.uint16)
    ids[present] = np.arange(len(present)) + 1
    return [_BY_CLASS.get(kind) or Block(f"class_{kind}") for kind in present], ids[classes]
