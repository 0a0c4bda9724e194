"""Builds the device snapshot that rays march through. See `jaxcore.rays.grid` for the terms."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Grid, Sections
from jaxcore.rays.grid import OCTANTS
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device.arrays import capacity, padded
from pipelines.device.mirror import TreeMirror
from pipelines.rays.islands import find_islands
from pipelines.rays.pages import PAGE_SHAPE, SOLID_PAGE, build_pages, pack_octets
from pipelines.rays.reach import find_reaches
from pipelines.rays.stops import stop_mask
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Box, Key
from pipelines.voxels.index import SectionIndex
from pipelines.voxels.pool import Pool
from pipelines.voxels.shape_table import pack_shapes
from pipelines.voxels.store import BlockStore

_LAYERS = 2
_SOLID, _CLEAR = 0, -1  # the page of sections that are all candidates, and the mark of none
_SECTIONS_AT_ONCE = 128  # few enough to stay in the cache


class _Layout(NamedTuple):
    """What depends on the sections that are there and on which are clear, and on nothing else."""

    bounds: Box
    islands: NDArray[np.int32]
    entries: NDArray[np.intp]  # of each section
    directory: NDArray[np.int32]  # as if every section with a candidate had the solid page


class GridBuilder:
    """Builds grids. It keeps the pages between them, so an edit costs only what it changed."""

    def __init__(self) -> None:
        self._bricks = Pool(PAGE_SHAPE, np.uint8)
        self._bricks.rows[self._bricks.claim()] = SOLID_PAGE
        self._index: SectionIndex | None = None
        self._pages = np.zeros((0, _LAYERS), np.int32)  # of each section of the index
        self._layout: _Layout | None = None
        self._stops = np.zeros(0, bool)
        self._mirror = TreeMirror()

    def build(
        self, store: BlockStore, bounds: Box, blocks: Sequence[Block], changed: Iterable[Key] = ()
    ) -> Grid:
        """Returns a store's grid, given the sections that have changed or come since the last."""
        self._store, index = store, store.index
        if len(blocks) != len(self._stops):  # a table only ever grows
            self._stops = stop_mask(blocks, "blocks")
            self._shapes = pack_shapes(blocks, _room_for(blocks))
            self._bits = _layer_bits(self._stops, stop_mask(blocks, lambda _: True))
        self._bricks.collect()
        is_same_index = index is self._index
        places = self._follow(index, changed)
        if self._layout is not None and self._layout.bounds != bounds:
            places = np.union1d(places, _uncovered(index, self._layout.bounds, bounds))
        was_clear = self._pages[places] == _CLEAR
        self._release(self._pages[places])
        self._pages[places] = self._assign_pages(index.keys[places], index.slots[places], bounds)
        layout = self._layout
        is_the_same = is_same_index and np.array_equal(was_clear, self._pages[places] == _CLEAR)
        if layout is None or layout.bounds != bounds or not is_the_same:
            layout = self._layout = _lay_out(index, bounds, self._pages == _CLEAR, layout)

        slots = np.full(layout.directory.shape[1], ~UNLOADED, np.int32)
        slots[layout.entries] = index.slots
        directory = layout.directory.copy()
        sections, layers = np.nonzero(self._pages > _SOLID)
        directory[layers, layout.entries[sections]] = self._pages[sections, layers, None]
        fields: list[Any] = [
            slots,
            self._store.pool.snapshot(len(index.keys)),
            directory,
            self._bricks.snapshot(_LAYERS * len(index.keys)),
            layout.islands,
            np.array(bounds, np.int32),
            padded(self._stops, _room_for(blocks)),
            self._shapes,
        ]
        return self._mirror.follow(Grid(Sections(*fields[:2]), *fields[2:]))

    def _follow(self, index: SectionIndex, changed: Iterable[Key]) -> NDArray[np.intp]:
        """Lines the pages up with the index, and returns the places of those out of date."""
        former, self._index = self._index, index
        if former is not index:
            pages, kept = self._pages, index.positions_in(former)
            self._pages = np.r_[pages, [[_CLEAR] * _LAYERS]].astype(np.int32)[kept]
            self._release(np.delete(pages, kept[kept >= 0], axis=0))
        if former is None:
            return np.arange(len(index.keys))
        return np.array(
            [index.positions[key] for key in changed if key in index.positions], np.intp
        )

    def _release(self, pages: NDArray[np.int32]) -> None:
        for page in np.unique(pages[pages > _SOLID]).tolist():
            self._bricks.release(page)

    def _assign_pages(
        self, keys: NDArray[np.int32], slots: NDArray[np.int32], bounds: Box
    ) -> NDArray[np.int32]:
        """Returns each section's page in each layer, or `_CLEAR`."""
        pages, layer_bits = np.empty((len(slots), _LAYERS), np.int32), self._bits
        uniform_bits = layer_bits[~slots[slots < 0], None] >> np.arange(_LAYERS) & 1
        pages[slots < 0] = np.where(uniform_bits, _SOLID, _CLEAR)
        dense, cells = np.flatnonzero(slots >= 0), self._store.cells
        for start in range(0, len(dense), _SECTIONS_AT_ONCE):
            sections = dense[start : start + _SECTIONS_AT_ONCE]
            bits = np.stack([layer_bits.take(cells[slot], mode="wrap") for slot in slots[sections]])
            _clear_beyond(bounds, keys[sections], bits)
            lower, upper = pack_octets(bits & 1), pack_octets(bits >> 1)
            pages[sections] = self._add_pages(lower)[:, None]
            differs = np.any(lower != upper, axis=(1, 2, 3))
            pages[sections[differs], 1] = self._add_pages(upper[differs])
        return pages

    def _add_pages(self, octets: NDArray[np.uint8]) -> NDArray[np.int32]:
        """Makes pages for the sections that need one, and returns the page of each section."""
        clear, solid = octets.max(axis=(1, 2, 3)) == 0, octets.min(axis=(1, 2, 3)) == 0xFF
        pages, mixed = np.where(clear, _CLEAR, _SOLID).astype(np.int32), ~clear & ~solid
        if mixed.any():
            pages[mixed] = [self._bricks.claim() for _ in range(mixed.sum())]
            self._bricks.rows[pages[mixed]] = build_pages(octets[mixed])
        return pages


def _clear_beyond(bounds: Box, keys: NDArray[np.int32], bits: NDArray[np.uint8]) -> None:
    """The march ends at the bounds by itself, so the cells beyond need not shorten its leaps."""
    lows, highs = ((np.array(corner) - keys * SIDE).clip(0, SIDE) for corner in bounds)
    for section, axis in np.argwhere((lows > 0) | (highs < SIDE)).tolist():
        layers = np.moveaxis(bits[section], axis, 0)
        layers[: lows[section, axis]] = layers[highs[section, axis] :] = 0


def _uncovered(index: SectionIndex, former: Box, bounds: Box) -> NDArray[np.intp]:
    """Returns the places of the sections that were cut by a side which has since moved out."""
    sides, grown = np.array(former), np.array([[-1], [1]]) * np.subtract(bounds, former) > 0
    cuts = (index.keys[:, None] == sides // SIDE) & (sides % SIDE != 0) & grown
    return np.flatnonzero(cuts.any(axis=(1, 2)))


def _room_for(blocks: Sequence[Block]) -> int:
    return capacity(len(blocks), 256)


def _lay_out(
    index: SectionIndex, bounds: Box, clear: NDArray[np.bool_], former: _Layout | None
) -> _Layout:
    """Its arrays are no smaller than the former ones, so that unloads change no shape."""
    least_entries, least_islands = (
        (former.directory.shape[1], len(former.islands)) if former else (64, 1)
    )
    islands, directories = [], [np.zeros((0, _LAYERS, OCTANTS), np.int32)]
    entries, first_entry = np.empty(len(index.keys), np.intp), 0
    for members in find_islands(index.keys) if len(index.keys) else ():
        keys = index.keys[members]
        corner, shape = keys.min(axis=0), tuple(np.ptp(keys, axis=0) + 1)
        places = tuple((keys - corner).T)
        box = Box(tuple(corner * SIDE), tuple((corner + shape) * SIDE)).overlap(bounds)
        islands.append((*box.low, *box.high, first_entry))
        entries[members] = first_entry + np.ravel_multi_index(places, shape)
        is_clear = np.zeros((*shape, _LAYERS), bool)
        is_clear[places] = clear[members]
        directories.append(_directory(is_clear))
        first_entry += len(directories[-1])
    directory = padded(np.concatenate(directories), capacity(first_entry, least_entries)).swapaxes(
        0, 1
    )
    rows = padded(
        np.array(islands, np.int32).reshape(-1, 7), capacity(len(islands) or 1, least_islands)
    )
    return _Layout(bounds, rows, entries, np.ascontiguousarray(directory))


def _layer_bits(*layers: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Returns for every 16-bit id a bit for each layer in which it is a candidate."""
    bits = np.full(UNLOADED + 1, (1 << len(layers)) - 1, np.uint8)
    bits[: len(layers[0])] = np.packbits(layers, axis=0, bitorder="little")[0]
    return bits


def _directory(is_clear: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Turns an island's `[x, y, z, layer]` flags into `[entry, layer, octant]`."""
    reaches = np.moveaxis(find_reaches(is_clear), 0, -1).astype(np.int32)
    return np.where(is_clear[..., None], ~reaches, _SOLID).reshape(-1, _LAYERS, OCTANTS)
