"""The authoritative copy of a world's block ids."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.grid.storing import COUNT_IDS, CUT_SECTIONS, Cut
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED, Sections
from pipelines.device.arrays import capacity
from pipelines.voxels.boxes import (
    EVERYWHERE,
    Cell,
    CellBox,
    Column,
    Key,
    ScatteredCells,
    Section,
    box_at,
    copy_cells,
    pieces,
    read_box,
    section_box,
)
from pipelines.voxels.index import SectionIndex
from pipelines.voxels.pool import Pool

MOST_SECTIONS_AT_ONCE = 1 << 18
"""For a box that is given by its corners alone: each section costs time, even if it is uniform."""

_COUNTED_AT_ONCE = 1 << 15  # sections, whose cells fit an int32


class Transaction:
    """The record of an edit under way. No row that the store had before it is written to.

    Attributes:
        former_slots: For each section that was touched, what undoing the edit restores.
        is_committed: Setting this is the one step that makes the whole edit count.
    """

    def __init__(self) -> None:
        self.former_slots: dict[Key, int] = {}
        self.is_committed = False


class BlockStore:
    """Sparse sections of ids, in which a cell that is not loaded holds `UNLOADED`.

    Dense sections lie side by side in one pool, in the layout of `jaxcore.Sections`, so that a
    kernel on the CPU reads them where they are.
    """

    def __init__(self) -> None:
        self.pool = Pool(SECTION_SHAPE, np.uint16)
        self._slots: dict[Key, int] = {}
        self._columns: dict[Column, set[int]] = {}
        self._index: SectionIndex | None = None
        self._bounds: CellBox | None = None
        self._may_have_shrunk = False
        self._witnesses: dict[tuple[int, int], Key] = {}  # by side and axis
        self._transaction: Transaction | None = None

    @property
    def slots(self) -> Mapping[Key, int]:
        """Of the sections that have a loaded cell, as in `jaxcore.Sections`."""
        return self._slots

    @property
    def columns(self) -> Mapping[Column, AbstractSet[int]]:
        """The y of each chunk's sections."""
        return self._columns

    @property
    def bounds(self) -> CellBox | None:
        if self._may_have_shrunk:
            self._bounds, self._may_have_shrunk = self._find_bounds(), False
        return self._bounds

    @property
    def cells(self) -> NDArray[np.uint16]:
        """The pool of dense sections, padded to one of a few sizes. It is good until a write."""
        return self.pool.rows[: capacity(self.pool.used)]

    @property
    def index(self) -> SectionIndex:
        """It stays the same object, and is kept current, until a section comes or goes."""
        if self._index is None:
            keys = np.fromiter(itertools.chain.from_iterable(self._slots), np.int32).reshape(-1, 3)
            self._index = SectionIndex(keys, np.fromiter(self._slots.values(), np.int32))
        return self._index

    def begin(self, transaction: Transaction) -> None:
        """Records all writes from now until `end`, so that they can be undone."""
        self.pool.collect()
        self._transaction = transaction

    def end(self, transaction: Transaction) -> None:
        """Keeps the writes of a committed transaction, and undoes any other. It can run twice."""
        self._transaction = None
        former_slots = transaction.former_slots
        if former_slots and not transaction.is_committed:
            self._may_have_shrunk, self._index = True, None
        for key, former in list(former_slots.items()):
            written = self._slots.get(key, ~UNLOADED)
            if not transaction.is_committed:
                self._link(key, former)
            del former_slots[key]  # first, as a row must not be released twice
            unused = former if transaction.is_committed else written
            if unused >= 0 and written != former:
                self.pool.release(unused)

    def section(self, key: Key) -> Section:
        slot = self._slots.get(key, ~UNLOADED)
        return ~slot if slot < 0 else self.pool.rows[slot]

    def former_section(self, key: Key) -> Section:
        """Returns a section as it was before the edit that is under way."""
        assert self._transaction is not None
        slot = self._transaction.former_slots.get(key, self._slots.get(key, ~UNLOADED))
        return ~slot if slot < 0 else self.pool.rows[slot]

    def read(self, box: CellBox) -> NDArray[np.uint16]:
        return read_box(box, self.section)

    def read_cells(self, cells: ScatteredCells) -> NDArray[np.uint16]:
        """Returns their ids in the order of `cells.inner`."""
        slots = cells.spread([self._slots.get(key, ~UNLOADED) for key in cells.keys])
        dense = self.pool.rows.take(np.maximum(slots, 0) * SIDE**3 + cells.inner)
        return np.where(slots < 0, ~slots, dense).astype(np.uint16)

    def write_cells(self, cells: ScatteredCells, ids: NDArray[np.uint16]) -> None:
        """Sets loaded cells, each named once, to ids that are in the order of `cells.inner`."""
        slots = [self._open(key) for key in cells.keys]
        self.pool.rows.put(cells.spread(slots) * SIDE**3 + cells.inner, ids)
        for key, slot, some_id in zip(cells.keys, slots, ids[cells.starts].tolist(), strict=True):
            if self.pool.rows.item(slot, 0, 0, 0) == some_id:
                self._close(key, slot)

    def write_cell(self, key: Key, inner: int, block_id: int) -> None:
        slot = self._open(key)
        cells = self.pool.rows[slot].reshape(-1)
        cells[inner] = block_id
        if cells.item(0) == block_id:
            self._close(key, slot)

    def are_loaded(self, cells: ArrayLike) -> bool:
        return UNLOADED not in self.read_cells(ScatteredCells(cells))

    def sections_of(self, chunk: Column) -> list[Key]:
        return [(chunk[0], y, chunk[1]) for y in self._columns.get(chunk, ())]

    def sections_in(self, box: CellBox) -> list[Key]:
        xs, ys, zs = box.in_units_of(SIDE)
        is_small = len(xs) * len(zs) < len(self._columns)
        places = itertools.product(xs, zs) if is_small else self._columns
        return [
            (x, y, z)
            for x, z in (() if box.is_empty else places)
            for y in self._columns.get((x, z), ())
            if x in xs and y in ys and z in zs
        ]

    def erase(self, box: CellBox) -> None:
        for key in self.sections_in(box):
            self._may_have_shrunk = True
            whole = section_box(key)
            if box.holds(whole):
                self._set_slot(key, ~UNLOADED)
            else:
                slot = self._open(key)
                self.pool.rows[slot][box.overlap(whole).index_in(whole)] = UNLOADED
                self._close(key, slot)

    def fill(self, box: CellBox, block_id: int) -> None:
        """Loads a box with one id."""
        for key, in_section, _ in pieces(box):
            if all(part.stop - part.start == SIDE for part in in_section):
                self._set_slot(key, ~block_id)
            elif self._slots.get(key) != ~block_id:
                slot = self._open(key)
                self.pool.rows[slot][in_section] = block_id
                self._close(key, slot)
        self._grow_bounds(box)

    def fill_gaps(self, box: CellBox) -> dict[Key, bool | NDArray[np.bool_]]:
        """Loads air into the cells of a box that are not loaded, and returns which those were."""
        gaps: dict[Key, bool | NDArray[np.bool_]] = {}
        for key, in_section, _ in pieces(box):
            if key not in self._slots and box.holds(section_box(key)):
                self._set_slot(key, ~0)
                gaps[key] = True
            elif (
                is_gap := np.broadcast_to(self.section(key), SECTION_SHAPE)[in_section] == UNLOADED
            ).any():
                slot, gaps[key] = self._open(key), (flags := np.zeros(SECTION_SHAPE, bool))
                flags[in_section] = is_gap
                self.pool.rows[slot][flags] = 0
                self._close(key, slot)
        self._grow_bounds(box)
        return gaps

    def write(self, low: Cell, ids: np.ndarray, within: CellBox | None = None) -> None:
        """Loads a dense array of valid ids at `low`, or just the part of it that is in `within`."""
        whole = box_at(low, ids.shape)
        box = whole.overlap(within or whole)
        if box.is_empty:
            return
        ids = ids[box.index_in(whole)]
        for key, in_section, in_box in pieces(box):
            self._write_piece(key, in_section, ids[in_box])
        self._grow_bounds(box)

    def write_first(self, low: Cell, ids: NDArray[np.uint16]) -> int:
        """Does `write` for an empty store and a contiguous array, on all threads, in one pass.

        It needs the native kernels. It returns the highest id, which the caller has yet to check.
        """
        box = box_at(low, ids.shape)
        slots, highest_ids = np.empty((2, box.section_count), np.int32)
        self.pool.reserve(len(slots))
        cut = CUT_SECTIONS.bind("native", rows="ids", shape=ids.shape, low=low)
        cut(ids, Cut(slots=slots, highest_ids=highest_ids, cells=self.pool.rows))
        for _ in range(np.count_nonzero(slots >= 0)):
            self.pool.claim()
        for key, slot in zip(
            itertools.product(*box.in_units_of(SIDE)), slots.tolist(), strict=True
        ):
            self._link(key, slot)
        self._bounds = box
        return int(highest_ids.max())

    def write_sections(
        self,
        keys: Sequence[Key],
        fill: Callable[[NDArray[np.uint16]], NDArray[np.int32]],
        loaded: CellBox,
    ) -> None:
        """Loads whole sections, which native code writes straight into the pool.

        Args:
            keys: The sections. One that is there already keeps the cells that the new one lacks.
            fill: Takes rows enough for all, uses them from the first on, and returns the slots.
            loaded: The box around all the cells that it loads.
        """
        first = self.pool.used
        self.pool.reserve(first + len(keys))
        slots = fill(self.pool.rows[first : first + len(keys)])
        self.pool.claim_next(int(np.sum(slots >= 0)))
        for key, slot in zip(keys, np.where(slots < 0, slots, slots + first).tolist(), strict=True):
            if slot == ~UNLOADED:
                continue
            if key in self._slots:
                self._merge(key, slot)
            else:
                self._link(key, slot)
        self._grow_bounds(loaded)

    def _merge(self, key: Key, slot: int) -> None:
        if slot >= 0:
            cells = self.pool.rows[slot]
            np.copyto(cells, np.asarray(self.section(key), np.uint16), where=cells == UNLOADED)
        self._set_slot(key, slot)
        if slot >= 0:
            self._close(key, slot)

    def write_sparse(self, low: Cell, ids: NDArray[np.uint16]) -> None:
        """Loads an array in which some cells are `UNLOADED`, and so do not count for the bounds."""
        if loaded := _loaded_part(low, ids):
            self.write(low, ids, loaded)

    def write_column(self, box: CellBox, sections: Sequence[Section], within: CellBox) -> None:
        """Loads the part that is in `within` of the sections that fill `box`, bottom first."""
        x, bottom, z = box.low[0] // SIDE, box.low[1] // SIDE, box.low[2] // SIDE
        is_whole = within.holds(box)
        for y, section in enumerate(sections, bottom):
            key = (x, y, z)
            if not is_whole or key in self._slots:
                self.write(section_box(key).low, np.broadcast_to(section, SECTION_SHAPE), within)
            elif isinstance(section, int):
                self._set_slot(key, ~section)
            else:
                slot = self._open(key, keep=False)
                self.pool.rows[slot] = section
        if is_whole:
            self._grow_bounds(box)

    def count_ids(self, within: CellBox = EVERYWHERE) -> NDArray[np.int64]:
        """Returns how many cells hold each 16-bit id, in the sections that start `within`."""
        lows = self.index.keys * SIDE
        slots = self.index.slots[np.all((lows >= within.low) & (lows < within.high), axis=1)]
        counts = np.bincount(~slots[slots < 0], minlength=UNLOADED + 1) * SIDE**3
        dense = slots[slots >= 0]
        for start in range(0, len(dense), _COUNTED_AT_ONCE):
            counts += self._count_dense(dense[start : start + _COUNTED_AT_ONCE])
        return counts

    def find(
        self, is_wanted: NDArray[np.bool_], box: CellBox
    ) -> Iterator[tuple[Key, NDArray[np.bool_]]]:
        """Yields the sections that have a wanted id within a box, in order, with those cells.

        Args:
            is_wanted: A flag for each 16-bit id.
            box: Where to look.
        """
        for key in sorted(self.sections_in(box)):
            section, whole = self.section(key), section_box(key)
            found = is_wanted.take(section)
            if found.any():
                flags, inside = np.zeros(SECTION_SHAPE, bool), box.overlap(whole).index_in(whole)
                flags[inside] = np.broadcast_to(found, SECTION_SHAPE)[inside]
                yield key, flags

    def columns_with(self, ids: Collection[int], side: int) -> set[Column]:
        """Returns the columns that hold any of some ids. Their `side` divides a section's."""
        is_wanted, across, found = np.zeros(UNLOADED + 1, bool), SIDE // side, set[Column]()
        is_wanted[list(ids)] = True
        for (x, _, z), flags in self.find(is_wanted, EVERYWHERE) if ids else ():
            parts = flags.any(axis=1).reshape(across, side, across, side).any(axis=(1, 3))
            found.update(map(tuple, (np.argwhere(parts) + np.multiply((x, z), across)).tolist()))
        return found

    def _count_dense(self, slots: NDArray[np.int32]) -> NDArray[np.int32]:
        if COUNT_IDS.is_built:
            return COUNT_IDS("native", sections=Sections(slots=slots, cells=self.cells))
        counts = np.zeros(UNLOADED + 1, np.int32)
        for slot in slots:
            in_section = np.bincount(self.pool.rows[slot].ravel())
            counts[: len(in_section)] += in_section
        return counts

    def _write_piece(self, key: Key, where: tuple[slice, ...], ids: np.ndarray) -> None:
        slot = self._open(key, keep=ids.shape != SECTION_SHAPE)
        copy_cells(ids, into=self.pool.rows[slot][where])
        self._close(key, slot)

    def _open(self, key: Key, keep: bool = True) -> int:
        """Gives a section a slot that may be written, with its cells in it if `keep`."""
        former = self._slots.get(key, ~UNLOADED)
        if former >= 0 and self._is_own(key) and not self.pool.is_shared(former):
            return former
        slot = self.pool.claim()
        if keep:
            self.pool.rows[slot] = self.section(key)
        self._set_slot(key, slot)
        return slot

    def _close(self, key: Key, slot: int) -> None:
        """Frees the slot of a section that has become uniform."""
        cells = self.pool.rows[slot]
        first = cells.item(0)
        if cells.item(-1) == first and cells.max() == first and (not first or cells.min() == first):
            self._set_slot(key, ~first)

    def _is_own(self, key: Key) -> bool:
        """Returns whether a section's present row is one that no undo would need."""
        return self._transaction is None or key in self._transaction.former_slots

    def _set_slot(self, key: Key, slot: int) -> None:
        former, is_own = self._slots.get(key, ~UNLOADED), self._is_own(key)
        if self._transaction is not None:
            self._transaction.former_slots.setdefault(key, former)
        self._link(key, slot)
        if former >= 0 and is_own:
            self.pool.release(former)

    def _link(self, key: Key, slot: int) -> None:
        x, y, z = key
        if slot == ~UNLOADED:
            self._index = None
            self._slots.pop(key, None)
            self._columns.setdefault((x, z), set()).discard(y)
            if not self._columns[x, z]:
                del self._columns[x, z]
            return
        if key not in self._slots:
            self._index = None
        self._columns.setdefault((x, z), set()).add(y)
        self._slots[key] = slot
        if self._index is not None:
            self._index.slots[self._index.positions[key]] = slot

    def _grow_bounds(self, box: CellBox) -> None:
        if self._bounds is None or not self._bounds.holds(box):
            self._bounds = box.hull(self._bounds or box)

    def _find_bounds(self) -> CellBox | None:
        """Finds the smallest box around all loaded cells.

        Only the outermost sections count, and on each side the first that goes all the way.

        That one is remembered. While it stays as it is, no other need be looked at.
        """
        if not self._slots:
            return None
        corners = [[0, 0, 0], [0, 0, 0]]
        for side, axis in itertools.product((0, 1), range(3)):
            former = (self._bounds or EVERYWHERE)[side][axis]
            witness = self._witnesses.get((side, axis))
            if witness not in self._slots or self._loaded_box(witness)[side][axis] != former:
                witness = self._witnesses[side, axis] = self._outermost(side, axis, former)
            corners[side][axis] = self._loaded_box(witness)[side][axis]
        return CellBox(*map(tuple, corners))

    def _outermost(self, side: int, axis: int, former: int) -> Key:
        keys, further, ends = self.index.keys, (min, max)[side], {}
        layer = (np.min, np.max)[side](keys[:, axis])
        for key in map(tuple, keys[keys[:, axis] == layer].tolist()):
            end = self._loaded_box(key)[side][axis]
            if end in (former, section_box(key)[side][axis]):
                return key
            ends[end] = key
        return ends[further(ends)]

    def _loaded_box(self, key: Key) -> CellBox:
        whole, section = section_box(key), self.section(key)
        return (None if isinstance(section, int) else _loaded_part(whole.low, section)) or whole


def count_cut_sections(box: CellBox) -> int:
    """Returns how many sections a box covers only in part. Each of those is kept dense."""
    covered = (max(high // SIDE + low // -SIDE, 0) for low, high in zip(*box, strict=True))
    return box.section_count - math.prod(covered)


def _loaded_part(low: Cell, ids: NDArray[np.uint16]) -> CellBox | None:
    layers = (ids.min(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    used = [np.flatnonzero(lowest != UNLOADED) + at for lowest, at in zip(layers, low, strict=True)]
    if len(used[0]) == 0:
        return None
    return CellBox(
        tuple(int(along[0]) for along in used), tuple(int(along[-1]) + 1 for along in used)
    )
