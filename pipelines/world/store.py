"""The authoritative copy of a world's block ids."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.device import aligned_zeros, capacity
from pipelines.world.boxes import (
    EVERYWHERE,
    Box,
    Cell,
    Key,
    Section,
    box_at,
    pieces,
    read_box,
    section_box,
)
from pipelines.world.index import SectionIndex


class BlockStore:
    """Sparse sections of ids, in which a cell that is not loaded holds `UNLOADED`.

    Dense sections lie side by side in one pool, in the layout of `jaxcore.Sections`, so that a
    kernel on the CPU reads them where they are.
    """

    def __init__(self) -> None:
        self.bounds: Box | None = None
        self._slots: dict[Key, int] = {}
        self._pool = aligned_zeros((capacity(0), *SECTION_SHAPE), np.uint16)
        self._used = 0
        self._vacant: list[int] = []
        self._index: SectionIndex | None = None

    @property
    def cells(self) -> NDArray[np.uint16]:
        """The pool of dense sections, padded to one of a few sizes."""
        return self._pool[: capacity(self._used)]

    @property
    def index(self) -> SectionIndex:
        if self._index is None:
            keys = np.fromiter(itertools.chain.from_iterable(self._slots), np.int32).reshape(-1, 3)
            self._index = SectionIndex(keys, np.fromiter(self._slots.values(), np.int32))
        return self._index

    def section(self, key: Key) -> Section:
        slot = self._slots.get(key, ~UNLOADED)
        return ~slot if slot < 0 else self._pool[slot]

    def read(self, box: Box) -> NDArray[np.uint16]:
        return read_box(box, self.section)

    def reserve(self, sections: int) -> None:
        """Makes room for this many dense sections. Room that stays unused takes no memory."""
        if sections > len(self._pool):
            pool = aligned_zeros((capacity(sections), *SECTION_SHAPE), np.uint16)
            pool[: self._used] = self._pool[: self._used]
            self._pool = pool

    def recycle(self, former: "BlockStore") -> None:
        """Takes the pool of a store that is done with, since fresh memory is slow to touch."""
        assert self._used == 0
        self._pool = former._pool

    def write(self, low: Cell, ids: NDArray[Any], within: Box | None = None) -> None:
        """Loads a dense array of valid ids at `low`, or just the part of it that is in `within`."""
        whole = box_at(low, ids.shape)
        box = whole.overlap(within or whole)
        if box.is_empty:
            return
        ids = ids[box.index_in(whole)]
        for key, in_section, in_box in pieces(box):
            self._write_piece(key, in_section, ids[in_box])
        self._grow_bounds(box)

    def write_sparse(self, low: Cell, ids: NDArray[np.uint16]) -> None:
        """Loads an array in which some cells are `UNLOADED`, and so do not count for the bounds."""
        layers = (ids.min(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        used = [np.flatnonzero(lowest != UNLOADED) for lowest in layers]
        if len(used[0]):
            spans = [
                (int(at[0]) + start, int(at[-1]) + start + 1)
                for at, start in zip(used, low, strict=True)
            ]
            self.write(low, ids, Box(*zip(*spans, strict=True)))

    def write_column(self, box: Box, sections: Sequence[Section], within: Box) -> None:
        """Loads the part that is in `within` of the sections that fill `box`, bottom first."""
        x, bottom, z = box.low[0] // SIDE, box.low[1] // SIDE, box.low[2] // SIDE
        is_whole = within.holds(box)
        for y, section in enumerate(sections, bottom):
            key = (x, y, z)
            if not is_whole or key in self._slots:
                self.write(section_box(key).low, np.broadcast_to(section, SECTION_SHAPE), within)
            elif isinstance(section, int):
                self._slots[key] = ~section
            else:
                self._slots[key] = slot = self._claim_slot()
                self._pool[slot] = section
        if is_whole:
            self._grow_bounds(box)

    def count_ids(self, within: Box = EVERYWHERE) -> NDArray[np.int64]:
        """Returns how many cells hold each 16-bit id, in the sections that start `within`."""
        lows = self.index.keys * SIDE
        slots = self.index.slots[np.all((lows >= within.low) & (lows < within.high), axis=1)]
        counts = np.bincount(~slots[slots < 0], minlength=UNLOADED + 1) * self._pool[0].size
        for slot in slots[slots >= 0]:
            in_section = np.bincount(self._pool[slot].ravel())
            counts[: len(in_section)] += in_section
        return counts

    def _write_piece(self, key: Key, where: tuple[slice, ...], ids: NDArray[Any]) -> None:
        slot = self._slots.get(key, ~UNLOADED)
        if slot < 0:
            former, slot = ~slot, self._claim_slot()
            if ids.shape != SECTION_SHAPE:
                self._pool[slot] = former
        cells = self._pool[slot]
        cells[where] = ids
        first = cells.item(0)
        if cells.item(-1) == first and cells.max() == first and (not first or cells.min() == first):
            self._vacant.append(slot)
            slot = ~first
        self._slots[key] = slot
        if slot == ~UNLOADED:
            del self._slots[key]

    def _claim_slot(self) -> int:
        if self._vacant:
            return self._vacant.pop()
        if self._used == len(self._pool):
            self.reserve(4 * self._used)  # a copy doubles the memory in use, so make few of them
        self._used += 1
        return self._used - 1

    def _grow_bounds(self, box: Box) -> None:
        if self.bounds is None or not self.bounds.holds(box):
            self.bounds = box.hull(self.bounds or box)
        self._index = None
