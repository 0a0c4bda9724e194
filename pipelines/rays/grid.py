"""Builds the snapshot that rays and movers read. See `jaxcore.grid` for the terms."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from jaxcore import BlockTable, Grid, Sections
from jaxcore.grid.pages import (
    BUILD_PAGES,
    FIND_REACHES,
    LAYERS,
    OCTANTS,
    PAGE_SHAPE,
    REACH_IS_EMPTY,
    UNITS,
    PageKind,
)
from jaxcore.rays.types import MarchOptions
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device.arrays import was_donated
from pipelines.device.executor import Executor, run_for_host
from pipelines.device.leases import SharedArray
from pipelines.device.mirror import TreeMirror
from pipelines.rays.caster import Caster
from pipelines.voxels.boxes import CellBox, Key
from pipelines.voxels.pool import Pool
from pipelines.voxels.section_map import MapBuilder
from pipelines.voxels.store import BlockStore

_SOLID = 0  # the page of sections that are all candidates
_CLEAR = ~REACH_IS_EMPTY  # in place of a page: a reach of just the section itself
_SECTIONS_AT_ONCE = 256  # few enough for their pages to stay in the cache
_GROUP = np.moveaxis(np.indices((UNITS,) * 3), 0, -1)
_PAGE_OF_KIND = {PageKind.CLEAR: _CLEAR, PageKind.SOLID: _SOLID}
_PAGES_OF_CANDIDATES = [(_CLEAR, _CLEAR), (_SOLID, _CLEAR), (_CLEAR, _SOLID), (_SOLID, _SOLID)]

Pages = tuple[int, ...]
"""A section's page in each layer."""


class Grids:
    """One state of a world: in NumPy, as the CPU's kernels read it, and on the device."""

    def __init__(self, host: Grid, upload: Callable[[Grid], Grid]) -> None:
        self.host, self._upload = host, upload
        self._device: Grid | None = None
        self.casters: dict[tuple[Executor, MarchOptions], Caster] = {}  # with the default stops

    def for_executor(self, executor: Executor) -> Grid:
        return executor.select(self.host, lambda: self.device)

    @property
    def device(self) -> Grid:
        """The grid on the device. It is uploaded on first use, which must precede the next edit."""
        if self._device is None or was_donated(self._device):
            self._device = self._upload(self.host)
        return self._device


def _most_pages(sections: int) -> int:
    """Counts a page for each layer of each section, and the solid one that they share."""
    return LAYERS * sections + 1


class GridBuilder:
    """Builds grids. It keeps all their arrays, so that a change costs only its own sections."""

    def __init__(self) -> None:
        self._bricks = Pool(PAGE_SHAPE, np.uint8)
        self._bricks.rows[self._bricks.claim(), :, :8] = 0xFF
        self._slots = SharedArray((), np.int32, fill=~UNLOADED)
        self._directory = SharedArray((LAYERS, OCTANTS), np.int32, fill=_SOLID)
        self._map = MapBuilder(self._slots, self._directory)
        self._bounds: CellBox | None = None
        self._cut: defaultdict[tuple[int, int], set[Key]] = defaultdict(set)  # by side and axis
        self._mirror = TreeMirror()

    def build(
        self, store: BlockStore, bounds: CellBox, table: BlockTable, changed: Collection[Key] = ()
    ) -> Grids:
        """Returns a store's grid, given the sections that have changed, come or gone."""
        self._store, self._candidates = store, np.asarray(table.candidates)
        self._bricks.collect()
        keys = store.slots.keys() if self._bounds is None else {*changed, *self._uncovered(bounds)}
        self._bounds, layouts = bounds, self._map.layouts
        gone = [key for key in keys if key not in store.slots and key in self._map.entries]
        self._remove(gone)
        turned = self._update([key for key in keys if key in store.slots], bounds)
        if not self._map.depth:
            is_new = self._map.layouts != layouts
            self._find_reaches(self._map.entries if is_new else [*gone, *turned])
        elif self._map.layouts != layouts:  # a tree has no groups
            directory = self._directory.writable()
            directory[directory < 0] = _CLEAR

        sections = len(store.slots)
        blocks = Sections(slots=self._slots.lend(), cells=store.pool.lend(sections))
        bricks = self._bricks.lend(_most_pages(sections))
        host = Grid(
            map=self._map.lend(),
            blocks=blocks,
            directory=self._directory.lend(),
            bricks=bricks,
            table=table,
        )
        return Grids(host, self._upload)

    def knows(self, key: Key) -> bool:
        return key in self._map.entries

    def _upload(self, host: Grid) -> Grid:
        sections = len(self._store.slots)
        blocks = host.blocks._replace(cells=self._store.pool.snapshot(sections))
        bricks = self._bricks.snapshot(_most_pages(sections))
        return self._mirror.follow(host._replace(blocks=blocks, bricks=bricks))

    def _uncovered(self, bounds: CellBox) -> list[Key]:
        """Returns the sections that were cut by a side of the world which has since moved out."""
        former = self._bounds or bounds
        moved = [
            (side, axis)
            for side, axis in self._cut
            if (bounds[side][axis] - former[side][axis]) * (2 * side - 1) > 0
        ]
        return [key for place in moved for key in self._cut.pop(place)]

    def _remove(self, gone: Sequence[Key]) -> None:
        for key in gone:
            self._replace(key, ~UNLOADED, (_SOLID, _SOLID))
            for cut in self._cut.values():
                cut.discard(key)
        self._map.remove(gone)

    def _update(self, keys: Sequence[Key], bounds: CellBox) -> list[Key]:
        """Returns those of the sections that have become clear in a layer, or have ceased to be."""
        self._map.add(keys, bounds)
        slots = self._store.slots
        pages = {key: self._uniform_pages(~slots[key]) for key in keys if slots[key] < 0}
        dense = [key for key in keys if key not in pages]
        for start in range(0, len(dense), _SECTIONS_AT_ONCE):
            some = dense[start : start + _SECTIONS_AT_ONCE]
            pages.update(zip(some, self._dense_pages(some, bounds), strict=True))
        return [key for key in keys if self._replace(key, slots[key], pages[key])]

    def _replace(self, key: Key, slot: int, pages: Pages) -> bool:
        """Returns whether the section's reaches, and so its group's, have changed."""
        entry, directory, has_turned = self._map.entries[key], self._directory.writable(), False
        self._slots.writable()[entry] = slot
        former = [directory.item(entry, layer, 0) for layer in range(LAYERS)]
        for page in set(former):
            if page > _SOLID:
                self._bricks.release(page)
        for layer, page in enumerate(pages):
            if page >= 0 or former[layer] >= 0:
                directory[entry, layer] = page
                has_turned |= page < 0 or former[layer] < 0
        return has_turned

    def _uniform_pages(self, block: int) -> Pages:
        return _PAGES_OF_CANDIDATES[self._candidates.item(block)]

    def _dense_pages(self, keys: Sequence[Key], bounds: CellBox) -> Iterator[Pages]:
        slots = np.array([self._store.slots[key] for key in keys], np.int32)
        insides = np.array([self._inside(key, bounds) for key in keys], np.int32)
        sections = Sections(slots=slots, cells=self._store.pool.rows)
        rows = {"sections": sections, "insides": insides}
        built, kinds = run_for_host(BUILD_PAGES, rows, candidates=self._candidates)
        built = np.asarray(built)
        for place, (lower_kind, upper_kind) in enumerate(kinds.tolist()):
            lower = self._keep(lower_kind, built[place, 0])
            is_same = upper_kind == PageKind.SAME_AS_LOWER
            yield lower, lower if is_same else self._keep(upper_kind, built[place, 1])

    def _keep(self, kind: PageKind, bricks: np.ndarray) -> int:
        if kind in _PAGE_OF_KIND:
            return _PAGE_OF_KIND[kind]
        page = self._bricks.claim()
        self._bricks.rows[page] = bricks
        return page

    def _inside(self, key: Key, bounds: CellBox) -> list[list[int]]:
        """Returns the part of a section that is within the bounds, and notes if they cut it."""
        low, high = [0, 0, 0], [SIDE] * 3
        for axis, part in enumerate(key):
            if (start := bounds.low[axis] - part * SIDE) > 0:
                low[axis] = start
                self._cut[0, axis].add(key)
            if (end := bounds.high[axis] - part * SIDE) < SIDE:
                high[axis] = end
                self._cut[1, axis].add(key)
        return [low, high]

    def _find_reaches(self, keys: Collection[Key]) -> None:
        """Renews the reaches in the groups of these sections of a dense map."""
        if not keys:
            return
        shape, places = self._map.frame.shape, self._map.from_corner(keys)
        places = places[np.all((places >= 0) & (places < shape), axis=1)] // UNITS
        groups = np.unique(np.ravel_multi_index(tuple(places.T), shape))
        corners = np.stack(np.unravel_index(groups, shape), axis=1) * UNITS
        x, y, z = (corners[:, axis, None, None, None] + _GROUP[..., axis] for axis in range(3))
        is_inside = (x < shape[0]) & (y < shape[1]) & (z < shape[2])
        entries, directory = (
            ((x * shape[1] + y) * shape[2] + z)[is_inside],
            self._directory.writable(),
        )
        for layer in range(LAYERS):
            empty = np.ones(is_inside.shape, bool)  # no ray goes beyond the frame
            empty[is_inside] = is_clear = directory[entries, layer, 0] < 0
            if is_clear.any():
                reaches = run_for_host(FIND_REACHES, {"empty": empty})[empty & is_inside]
                directory[entries[is_clear], layer] = ~reaches.astype(np.int32)
