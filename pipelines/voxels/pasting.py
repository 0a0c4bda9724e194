"""Carries one world's cells over into another's sections and table."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.voxels.block import VOID_NAME, Block
from pipelines.voxels.boxes import Box, Cell, Key, Section, as_section, pieces, section_box
from pipelines.voxels.carrying import Intent
from pipelines.voxels.contents import Contents
from pipelines.voxels.payloads import Parsed
from pipelines.voxels.store import BlockStore
from pipelines.voxels.turning import Turn
from pipelines.voxels.unread import Flags, UnreadCells


class Clipping(NamedTuple):
    """A copy of a world, cut along the sections of the one that it is bound for.

    Attributes:
        sections: Of the source's ids.
        blocks: Those in use, with their undefined names.
        unread: The source's unread cells, whose air is never pasted.
        with_air: Whether its other air replaces blocks.
        payloads: By section, and by the cells that they go to.
    """

    bounds: Box
    sections: dict[Key, Section]
    blocks: dict[int, tuple[Block, str | None]]
    unread: UnreadCells
    with_air: bool
    payloads: Mapping[Key, Parsed] = {}

    def written(self, key: Key) -> Flags:
        """Returns the cells of a section that the paste sets."""
        ids = self.sections[key]
        clears = np.logical_not(self.unread.of(key)) & self.with_air
        return (ids != UNLOADED) & ((ids != 0) | clears)

    def intent(self, key: Key, former: Section) -> Intent:
        """Returns what the paste means for a section. Cells that it skips become loaded too."""
        written = self.written(key)
        is_skipped = (self.sections[key] != UNLOADED) & np.logical_not(written)
        unread = (is_skipped & (former == UNLOADED)) | (written & self.unread.of(key))
        is_written = np.broadcast_to(written, SECTION_SHAPE)
        payloads = {
            cell: payload
            for cell, payload in self.payloads.get(key, {}).items()
            if is_written[tuple(part % SIDE for part in cell)]
        }
        return Intent(known=written, unread=unread, replaced=written, payloads=payloads)


def clip(source: Contents, turn: Turn, shift: Cell, air: bool) -> Clipping:
    """Turns the cells about 0 and then moves them. The blocks in them are not turned yet."""
    store, back = source.store, tuple(-part for part in shift)
    assert store.bounds is not None
    used = np.flatnonzero(store.count_ids()[:UNLOADED]).tolist()
    voids = [number for number in used if source.blocks[number].name == VOID_NAME]
    boxes = (turn.box(section_box(own)).moved(shift) for own in store.slots)
    sections, unread = dict[Key, Section](), UnreadCells()
    for key in sorted({key for box in boxes for key, *_ in pieces(box)}):
        box = turn.inverse.box(section_box(key).moved(back))
        ids = np.ascontiguousarray(turn.array(store.read(box)))
        if ids.min() == UNLOADED:
            continue
        if source.unread or voids:
            is_void = np.isin(ids, voids)
            ids[is_void] = 0
            unread.set(key, turn.array(source.unread.read(box)) | is_void)
        sections[key] = as_section(ids)
    blocks = {
        number: (source.blocks[number], source.unknown.get(number))
        for number in used
        if number not in voids
    }
    return Clipping(turn.box(store.bounds).moved(shift), sections, blocks, unread, air)


def paste_into(store: BlockStore, clipping: Clipping, ids: Iterable[int]) -> None:
    """Writes a clipping into a store, given the store's id for each of its blocks."""
    translation = np.full(UNLOADED + 1, UNLOADED, np.uint16)
    translation[0], translation[list(clipping.blocks)] = 0, list(ids)
    for key, section in clipping.sections.items():
        new, old = np.broadcast_to(translation[section], SECTION_SHAPE), store.section(key)
        merged = np.where(
            clipping.written(key) | (old == UNLOADED), new, np.asarray(old, np.uint16)
        )
        store.write_sparse(section_box(key).low, merged)
