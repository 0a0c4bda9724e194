"""Carries one world's cells over into another's sections and table."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, UNLOADED
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Box, Cell, Key, ScatteredCells, Section, pieces, section_box
from pipelines.voxels.contents import Contents
from pipelines.voxels.store import BlockStore
from pipelines.voxels.turning import Turn


class Clipping(NamedTuple):
    """A copy of a world, cut along the sections of the one that it is bound for."""

    bounds: Box
    sections: dict[Key, Section]  # of the source's ids
    blocks: dict[int, tuple[Block, str | None]]  # those in use, with their undefined names
    clears: bool | dict[Key, NDArray[np.int64]]  # whether air replaces blocks, or where it does


def clip(source: Contents, turn: Turn, shift: Cell, air: bool) -> Clipping:
    """Turns the cells about 0 and then moves them. The blocks in them are not turned yet."""
    store, back = source.store, tuple(-part for part in shift)
    assert store.bounds is not None
    boxes = (turn.box(section_box(own)).moved(shift) for own in store.slots)
    sections: dict[Key, Section] = {}
    for key in sorted({key for box in boxes for key, *_ in pieces(box)}):
        ids = turn.array(store.read(turn.inverse.box(section_box(key).moved(back))))
        if (lowest := int(ids.min())) != UNLOADED:
            sections[key] = lowest if lowest == ids.max() else np.ascontiguousarray(ids)
    used = np.flatnonzero(store.count_ids()[:UNLOADED]).tolist()
    blocks = {number: (source.blocks[number], source.unknown.get(number)) for number in used}
    listed = source.listed_air
    clears = _by_section(turn.cells(listed) + shift) if air and listed is not None else air
    return Clipping(turn.box(store.bounds).moved(shift), sections, blocks, clears)


def paste_into(store: BlockStore, clipping: Clipping, ids: Iterable[int]) -> None:
    """Writes a clipping into a store, given the store's id for each of its blocks."""
    translation = np.full(UNLOADED + 1, UNLOADED, np.uint16)
    translation[list(clipping.blocks)] = list(ids)
    for key, section in clipping.sections.items():
        new, old = np.broadcast_to(translation[section], SECTION_SHAPE), store.section(key)
        is_written = (new != UNLOADED) & ((new != 0) | (old == UNLOADED) | _clears(clipping, key))
        merged = np.where(is_written, new, np.asarray(old, np.uint16))
        store.write_sparse(section_box(key).low, merged)


def _by_section(cells: NDArray[np.int64]) -> dict[Key, NDArray[np.int64]]:
    grouped = ScatteredCells(cells)
    return dict(zip(grouped.keys, np.split(grouped.inner, grouped.starts[1:]), strict=False))


def _clears(clipping: Clipping, key: Key) -> bool | NDArray[np.bool_]:
    if isinstance(clipping.clears, bool):
        return clipping.clears
    flags = np.zeros(SECTION_SHAPE, bool)
    flags.put(clipping.clears.get(key, []), True)
    return flags
