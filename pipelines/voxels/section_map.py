"""Gives a world's sections their entries. See `jaxcore.grid.section_map` for the terms."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore.grid.section_map import CHILDREN, ROOT, MapForm, SectionMap
from jaxcore.sections import COORDINATE_LIMIT, SIDE
from pipelines.device.leases import SharedArray
from pipelines.voxels.boxes import CellBox, Key

Keys = NDArray[np.int64]
Entries = NDArray[np.intp]

# A dense map is the quicker to search, and takes 68 bytes for each section of its box. So it is
# used while the box is small, or a fair share of it is loaded.
_SMALL_BOX, _SPARSEST = 1 << 15, 8
_KEY_LIMIT = COORDINATE_LIMIT // SIDE
_NO_NODES, _NO_KEYS = np.zeros((0, CHILDREN), np.int32), np.zeros((0, 3), np.int32)


class MapBuilder:
    """Keeps a map, and the arrays that have a row for each entry, as sections come and go.

    That costs only those sections. The map is laid out anew when the world outgrows it, and then
    with room to spare, so that a world which keeps growing pays for that ever more seldom.

    Attributes:
        entries: Of each section.
        frame: The sections that the map has room for.
        depth: Of the tree, or 0 for a dense map.
        layouts: How often it was laid out.
    """

    def __init__(self, *columns: SharedArray) -> None:
        self.entries: dict[Key, int] = {}
        self.frame, self.depth, self.layouts = CellBox((0, 0, 0), (0, 0, 0)), 0, 0
        self._columns, self._tree = columns, _Tree()
        self._bounds, self._laid_out_for = self.frame, 0
        self._corners = list(np.zeros((2, 2, 3), np.int32))

    def lend(self) -> SectionMap:
        """Returns the map in NumPy, as it is now."""
        frame, bounds = self._corners
        return SectionMap(
            frame=frame,
            bounds=bounds,
            tree=self._tree.nodes.lend() if self.depth else _NO_NODES,
            tree_keys=self._tree.keys.lend() if self.depth else _NO_KEYS,
            form=MapForm(self.depth),
        )

    def add(self, keys: Sequence[Key], bounds: CellBox) -> None:
        """Gives entries to those of some sections that have none. All lie within the bounds."""
        new = [key for key in keys if key not in self.entries]
        if new or bounds != self._bounds or not self.layouts:
            self._make_room(bounds, len(self.entries) + len(new))
            self._place(new)

    def remove(self, keys: Collection[Key]) -> None:
        """Frees the entries of some sections, whose rows the caller has emptied."""
        for key in keys:
            del self.entries[key]
        if self.depth and keys:
            self._tree.remove(self.from_corner(keys), self.depth)

    def from_corner(self, keys: Collection[Key]) -> Keys:
        return np.array(list(keys), np.int64).reshape(-1, 3) - self.frame.low

    def _make_room(self, bounds: CellBox, sections: int) -> None:
        spans = bounds.in_units_of(SIDE)
        box = CellBox(tuple(s.start for s in spans), tuple(max(s.stop, s.start + 1) for s in spans))
        has_filled_up = self.depth and sections > 2 * self._laid_out_for
        if not self.frame.holds(box) or (has_filled_up and _suits_dense(box, sections)):
            self._lay_out(box, sections)
        self._bounds = bounds
        frame = np.multiply(self.frame.low, SIDE), self.frame.shape
        self._corners = list(np.array([frame, bounds], np.int32))

    def _lay_out(self, box: CellBox, sections: int) -> None:
        keys, former = list(self.entries), list(self.entries.values())
        rows = [column.rows[former] for column in self._columns]
        roomy = _with_room_to_grow(box, self.frame) if self.layouts else box
        if _suits_dense(box, sections):
            self.frame, self.depth = roomy, 0
        else:
            self.depth = max(self.depth, math.ceil(math.log2(max(roomy.shape)) / 2), 1)
            self.frame = _cube_around(roomy, 4**self.depth)
            self._tree.clear(self.depth)
        self.layouts, self._laid_out_for = self.layouts + 1, sections
        for column in self._columns:
            column.clear(ROOT + sections if self.depth else math.prod(self.frame.shape))
        entries = self._place(keys)
        for column, kept in zip(self._columns, rows, strict=True):
            column.writable()[entries] = kept

    def _place(self, keys: Sequence[Key]) -> Entries:
        places = self.from_corner(keys)
        if self.depth:
            entries = self._tree.insert(places, self.depth)
            size = max(self._tree.entry_numbers.used, len(self._columns[0].rows))
            for column in (*self._columns, self._tree.keys):
                column.writable(size)
            self._tree.keys.rows[entries] = places
        else:
            entries = np.asarray(np.ravel_multi_index(tuple(places.T), self.frame.shape))
        self.entries.update(zip(keys, entries.tolist(), strict=True))
        return entries


def _suits_dense(box: CellBox, sections: int) -> bool:
    return math.prod(box.shape) <= max(_SMALL_BOX, _SPARSEST * sections)


def _with_room_to_grow(box: CellBox, frame: CellBox) -> CellBox:
    """Adds half of its size on each side on which a box has left its frame."""
    (low, high), spare = np.array(box), (np.array(box.shape) + 1) // 2
    low = np.maximum(low - spare * (low < frame.low), -_KEY_LIMIT)
    high = np.minimum(high + spare * (high > frame.high), _KEY_LIMIT)
    return CellBox(tuple(low.tolist()), tuple(high.tolist()))


def _cube_around(box: CellBox, side: int) -> CellBox:
    low = tuple(max((low + high - side) // 2, -_KEY_LIMIT) for low, high in zip(*box, strict=True))
    return CellBox(low, tuple(start + side for start in low))


class _Numbers:
    """Hands out the numbers from some first one on, and those that come back before any other."""

    def __init__(self, first: int) -> None:
        self.used = first
        self.vacant: list[int] = []

    def claim(self, count: int) -> Entries:
        numbers = [self.vacant.pop() for _ in range(min(count, len(self.vacant)))]
        start, self.used = self.used, self.used + count - len(numbers)
        return np.array([*numbers, *range(start, self.used)], np.intp)


class _Tree:
    """A node of level k spans 4^k sections, and an entry is of level 0."""

    def __init__(self) -> None:
        self.nodes, self.keys = SharedArray((CHILDREN,), np.int32), SharedArray((3,), np.int32)
        self.entry_numbers, self._node_numbers = _Numbers(ROOT), _Numbers(ROOT + 1)

    def clear(self, depth: int) -> None:
        self.entry_numbers, self._node_numbers = _Numbers(ROOT), _Numbers(ROOT + 1)
        self.nodes.clear(ROOT + 1)
        self.nodes.write(0, np.array([*range(ROOT), depth - 1])[:, None])

    def insert(self, keys: Keys, depth: int) -> Entries:
        found = np.full(len(keys), ROOT, np.intp)
        for level in reversed(range(depth)):
            places = found * CHILDREN + _child_of(keys, level)
            missing = np.unique(places[self.nodes.rows.take(places) < ROOT])
            new = (self._node_numbers if level else self.entry_numbers).claim(len(missing))
            nodes = self.nodes.writable(self._node_numbers.used)
            if level:
                nodes[new] = level - 1
            nodes.put(missing, new)
            found = nodes.take(places).astype(np.intp)
        return found

    def remove(self, keys: Keys, depth: int) -> None:
        """Frees their entries, and the nodes that are left with nothing."""
        nodes, found, paths = self.nodes.writable(), np.full(len(keys), ROOT, np.intp), []
        for level in reversed(range(depth)):
            paths.append(found * CHILDREN + _child_of(keys, level))
            found = nodes.take(paths[-1]).astype(np.intp)
        for level, places in enumerate(map(np.unique, reversed(paths))):
            if level:
                places = places[nodes[nodes.take(places)].max(axis=1) < ROOT]
            numbers = self._node_numbers if level else self.entry_numbers
            numbers.vacant += nodes.take(places).tolist()
            nodes.put(places, level)


def _child_of(keys: Keys, level: int) -> Keys:
    return (keys >> 2 * level & 3) @ (16, 4, 1)
