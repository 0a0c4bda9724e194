"""Gathers a scene's blocks into a world, in which only the sections that hold some take memory."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.sections import COORDINATE_LIMIT, SECTION_SHAPE, SIDE, UNLOADED
from pipelines.scenes.frame import Floats, Frame, as_cells, as_points, axes_for
from pipelines.voxels.block import AIR, Block
from pipelines.voxels.boxes import CellBox, Key, ScatteredCells, Section, section_box
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Format
from pipelines.voxels.rules import HYTALE_RULES
from pipelines.voxels.store import BlockStore
from pipelines.world.world import World

MOST_MIXED, MOST_SECTIONS = 1 << 16, 1 << 20  # the first are 4 GiB

_SCENE = Format("scene", is_read_from_files=False)
_FREE_AIR = 1 << 15  # sections of air that any scene may have


class Lattice:
    """Numbers the cells around some points, from a corner or else from a multiple of their size.

    Attributes:
        frame: Of the world that has these cells.
    """

    def __init__(
        self, points: Floats, voxel_size: float, up: str, corner: ArrayLike | None = None
    ) -> None:
        self._size, self._axes = voxel_size, axes_for(up)
        self._corner = np.zeros(3) if corner is None else as_points(corner, "corner")
        if self._corner.shape != (3,) or not np.isfinite(self._corner).all():
            raise ValueError(f"corner must be one finite point, not {corner!r}")
        # NumPy is slow to reduce along a long first axis.
        low, high = np.transpose([(along.min(), along.max()) for along in points.T])
        self._first = np.floor(low / voxel_size) if corner is None else np.zeros(3)
        origin = self._corner + self._first * voxel_size
        span = np.abs([low - origin, high - origin]).max() / voxel_size
        if span >= COORDINATE_LIMIT:
            raise too_fine(voxel_size, f"it would be {span:.3g} cells across", span / 1e4)
        self.frame = Frame(origin, self._axes, voxel_size)
        self._extent = (high - low) / voxel_size

    def places_of(self, points: Floats) -> Floats:
        """Returns points in cells, along the source's own axes."""
        return (points - self._corner) / self._size - self._first

    def cells_of(self, points: Floats) -> NDArray[np.int32]:
        """Returns the world's cells that hold points, half open along the source's axes."""
        return as_cells((np.floor(self.places_of(points)) + 0.5) @ self._axes - 0.5)

    def check_room(self, cubes_met: Callable[[int], Iterable[np.ndarray]]) -> None:
        """Refuses cells that would not fit, before any is made, and names a size that does.

        `cubes_met(side)` yields batches of the cubes of so many cells that the source meets.
        """
        factor = 1
        while not self._fits(cubes_met, factor):
            factor *= 2
        if factor > 1:
            raise too_fine(self._size, "it needs over 4 GB", factor)

    def _fits(self, cubes_met: Callable[[int], Iterable[np.ndarray]], factor: int) -> bool:
        most, met = MOST_MIXED if factor == 1 else MOST_MIXED * 3 // 4, set[Key]()
        if np.prod(self._extent / (SIDE * factor) + 2) <= most:
            return True
        for cubes in cubes_met(SIDE * factor):
            met.update(ScatteredCells(cubes.astype(np.int64) * SIDE).keys)
            if len(met) > most:
                return False
        return True


def box_of_blocks(sections: Mapping[Key, Section]) -> CellBox:
    """Returns the smallest box around the blocks in some sections."""
    box = None
    for key, ids in sections.items():
        whole = section_box(key)
        if box is not None and box.holds(whole):
            continue
        is_block = np.broadcast_to((ids != 0) & (ids != UNLOADED), SECTION_SHAPE)
        used = [np.flatnonzero(is_block.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        if len(used[0]):
            ends = np.transpose([(along[0], along[-1] + 1) for along in used]) + whole.low
            own = CellBox(*map(tuple, ends.tolist()))
            box = own.hull(box or own)
    return box or CellBox((0, 0, 0), (0, 0, 0))


def too_fine(voxel_size: float, problem: str, factor: float) -> ValueError:
    advice = f"use {1.1 * factor * voxel_size:.2g} or more, or cut out a part of it"
    return ValueError(f"a voxel_size of {voxel_size:g} is too fine: {problem}; {advice}")


class SceneCells:
    """The blocks of a scene that is being built.

    Args:
        blocks: The table, without air.
        voxel_size: For the advice in an error.
    """

    def __init__(self, blocks: Sequence[Block], voxel_size: float) -> None:
        self._blocks, self._voxel_size = [AIR, *blocks], voxel_size
        self._store = BlockStore()

    def expect(self, mixed: float, uniform: float = 0) -> None:
        """Refuses so many more sections, if there is no room for them."""
        mixed, total = mixed + self._store.pool.used, mixed + uniform + len(self._store.slots)
        if mixed > MOST_MIXED:
            gigabytes = mixed * 2 * SIDE**3 / 2**30
            problem = f"it needs {gigabytes:,.1f} GB or more, and the limit is 4"
            raise too_fine(self._voxel_size, problem, math.sqrt(2 * mixed / MOST_MIXED))
        if total > MOST_SECTIONS:
            problem = f"it fills over {MOST_SECTIONS:,} sections of 32 x 32 x 32 cells"
            raise too_fine(self._voxel_size, problem, math.cbrt(2 * total / MOST_SECTIONS))

    def set_cells(self, cells: NDArray[np.integer], block_id: int) -> None:
        """Sets `[cell, 3]` cells, which may repeat."""
        scattered, store = ScatteredCells(cells), self._store
        new = [key for key in scattered.keys if key not in store.slots]
        store.pool.reserve(store.pool.used + len(new))
        for key in new:
            store.fill(section_box(key), 0)
        store.write_cells(scattered, np.full(len(cells), block_id, np.uint16))

    def set_section(self, key: Key, ids: ArrayLike) -> None:
        """Sets a whole section, from one id or from all of them."""
        self.expect(mixed=0, uniform=1)
        if np.ndim(ids):
            self._store.write(section_box(key).low, np.broadcast_to(ids, SECTION_SHAPE))
        else:
            self._store.fill(section_box(key), np.asarray(ids).item())

    def world(self) -> World:
        """Returns the world. Air fills its box, unless that would cost more than the blocks do."""
        store = self._store
        bounds: CellBox | None = store.bounds
        if bounds is None:
            raise ValueError(f"no cell of the size {self._voxel_size:g} is occupied")
        if bounds.section_count <= _FREE_AIR + 8 * len(store.slots):
            for key in set(itertools.product(*bounds.in_units_of(SIDE))).difference(store.slots):
                store.fill(section_box(key), 0)
        return World(Contents(store, self._blocks, HYTALE_RULES, _SCENE))
