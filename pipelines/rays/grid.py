"""Builds the device snapshot that rays march through. See `jaxcore.rays.grid` for the terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import Grid, Sections
from jaxcore.rays.grid import OCTANTS
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device import capacity, padded, upload
from pipelines.rays.islands import find_islands
from pipelines.rays.pages import SOLID_PAGE, build_pages, pack_octets
from pipelines.rays.reach import find_reaches
from pipelines.rays.stops import stop_mask
from pipelines.world.block import Block
from pipelines.world.boxes import Box
from pipelines.world.store import BlockStore

_LAYERS = 2
_SOLID, _CLEAR = 0, -1  # the page of sections that are all candidates, and the mark of none
_SECTIONS_AT_ONCE = 128  # few enough to stay in the cache


def build_grid(store: BlockStore, bounds: Box, blocks: Sequence[Block]) -> Grid:
    index = store.index
    stops = stop_mask(blocks, "blocks")
    pages, bricks = _assign_pages(store, _layer_bits(stops, stop_mask(blocks, lambda _: True)))

    islands, slots, directories = [], [], []
    first_entry = 0
    for members in find_islands(index.keys):
        keys = index.keys[members]
        corner, shape = keys.min(axis=0), tuple(np.ptp(keys, axis=0) + 1)
        places = tuple((keys - corner).T)
        box = Box(tuple(corner * SIDE), tuple((corner + shape) * SIDE)).overlap(bounds)
        islands.append((*box.low, *box.high, first_entry))
        slots.append(_scatter(index.slots[members], places, shape, ~UNLOADED).ravel())
        directories.append(_directory(_scatter(pages[members], places, shape, _SOLID)))
        first_entry += len(slots[-1])

    entries = capacity(first_entry, 64)
    fields: list[Any] = [
        padded(np.concatenate(slots), entries, ~UNLOADED),
        store.cells,
        np.ascontiguousarray(padded(np.concatenate(directories), entries).swapaxes(0, 1)),
        padded(bricks, capacity(len(bricks))),
        padded(np.array(islands, np.int32), capacity(len(islands), 1)),
        np.array(bounds, np.int32),
        padded(stops, capacity(len(stops), 256)),
    ]
    return upload(Grid(Sections(*fields[:2]), *fields[2:]))


def _layer_bits(*layers: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Returns for every 16-bit id a bit for each layer in which it is a candidate."""
    bits = np.full(UNLOADED + 1, (1 << len(layers)) - 1, np.uint8)
    bits[: len(layers[0])] = np.packbits(layers, axis=0, bitorder="little")[0]
    return bits


def _assign_pages(
    store: BlockStore, layer_bits: NDArray[np.uint8]
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Returns each section's page in each layer, or `_CLEAR`, and the pages themselves."""
    slots = store.index.slots
    pages = np.empty((len(slots), _LAYERS), np.int32)
    uniform_bits = layer_bits[~slots[slots < 0], None] >> np.arange(_LAYERS) & 1
    pages[slots < 0] = np.where(uniform_bits, _SOLID, _CLEAR)

    bricks = [SOLID_PAGE[None]]
    dense = np.flatnonzero(slots >= 0)
    for start in range(0, len(dense), _SECTIONS_AT_ONCE):
        sections = dense[start : start + _SECTIONS_AT_ONCE]
        bits = np.stack(
            [layer_bits.take(store.cells[slot], mode="wrap") for slot in slots[sections]]
        )
        lower, upper = pack_octets(bits & 1), pack_octets(bits >> 1)
        pages[sections] = _add_pages(lower, bricks)[:, None]
        differs = np.any(lower != upper, axis=(1, 2, 3))
        pages[sections[differs], 1] = _add_pages(upper[differs], bricks)
    return pages, np.concatenate(bricks)


def _add_pages(octets: NDArray[np.uint8], bricks: list[NDArray[np.uint8]]) -> NDArray[np.int32]:
    """Appends pages for the sections that need one, and returns the page of each section."""
    clear, solid = octets.max(axis=(1, 2, 3)) == 0, octets.min(axis=(1, 2, 3)) == 0xFF
    mixed = ~clear & ~solid
    numbers = sum(map(len, bricks)) + np.cumsum(mixed) - 1
    bricks.append(build_pages(octets[mixed]))
    return np.select([clear, solid], [_CLEAR, _SOLID], numbers).astype(np.int32)


def _scatter(
    values: NDArray[np.int32], places: tuple[NDArray[Any], ...], shape: tuple[int, ...], fill: int
) -> NDArray[np.int32]:
    dense = np.full(shape + values.shape[1:], fill, np.int32)
    dense[places] = values
    return dense


def _directory(pages: NDArray[np.int32]) -> NDArray[np.int32]:
    """Turns an island's `[x, y, z, layer]` pages into `[entry, layer, octant]`."""
    reaches = np.moveaxis(find_reaches(pages == _CLEAR), 0, -1).astype(np.int32)
    directory = np.where(pages[..., None] == _CLEAR, ~reaches, pages[..., None])
    return directory.reshape(-1, _LAYERS, OCTANTS)
