"""Small worlds in memory, each with the dense arrays that the references take."""

import numpy as np

from pipelines import HYTALE_RULES, Block, Opacity, World
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import ARRAY
from pipelines.voxels.store import BlockStore

BLOCKS = [
    Block("air", Opacity.TRANSPARENT),
    Block("stone"),
    Block("glass", Opacity.TRANSPARENT),
    Block("water", Opacity.TRANSPARENT, fluid="water", empty=True),
    Block("leaves", Opacity.CUTOUT),
    Block("ice", Opacity.SEMITRANSPARENT),
    Block("lamp", Opacity.TRANSPARENT, (15, 9, 2)),
    Block("ember", Opacity.SOLID, (12, 3, 0)),
    Block("glowing_leaves", Opacity.CUTOUT, (0, 14, 15)),
]
AIR, STONE, GLASS, WATER, LEAVES, ICE, LAMP, EMBER, GLOWING_LEAVES = range(len(BLOCKS))
UNLOADED = -1


def world_with_holes(cells, low=(0, 0, 0), blocks=BLOCKS, rules=HYTALE_RULES):
    """Makes a world in which the cells that hold -1 are not loaded."""
    return world_of_parts({tuple(low): cells}, blocks, rules)


def world_of_parts(parts, blocks=BLOCKS, rules=HYTALE_RULES):
    store = BlockStore()
    for low, cells in parts.items():
        store.write(tuple(map(int, low)), np.asarray(cells).astype(np.uint16))
    return World(Contents(store, list(blocks), rules, ARRAY))


def random_cells(seed, shape, kinds=None, holes=False):
    """Boxes of all sizes and single blocks, so that there is both empty space and detail."""
    random = np.random.default_rng(seed)
    kinds = np.arange(len(BLOCKS)) if kinds is None else np.asarray(kinds)
    cells = np.zeros(shape, int)

    def some_box(largest):
        low = random.integers(0, shape)
        return tuple(map(slice, low, low + random.integers(1, largest, 3)))

    for largest in [40] * 4 + [14] * 25 + [4] * 60:
        cells[some_box(largest)] = random.choice([0, 1, 1, random.choice(kinds)])
    cluttered = cells[some_box(30)]
    cluttered[...] = random.choice(kinds, cluttered.shape) * (random.random(cluttered.shape) < 0.4)
    single = random.random(shape) < 0.002
    cells[single] = random.choice(kinds, single.sum())
    for _ in range(5 * holes):
        cells[some_box(36)] = UNLOADED
    return cells
