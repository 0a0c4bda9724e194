"""Carries one world's cells over into another's sections and table."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.voxels.block import VOID_NAME, Block
from pipelines.voxels.boxes import Cell, CellBox, Key, Section, as_section, pieces, section_box
from pipelines.voxels.carrying import Intent
from pipelines.voxels.contents import Contents
from pipelines.voxels.format import Game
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
        tells_contents: Whether a cell without a payload is known to hold nothing. In a plain array
            it is not, so a chest that is pasted over itself keeps its items.
        payloads: By section, and by the cells that they go to.
    """

    bounds: CellBox
    sections: dict[Key, Section]
    blocks: dict[int, tuple[Block, str | None]]
    unread: UnreadCells
    with_air: bool
    tells_contents: bool
    payloads: Mapping[Key, Parsed] = {}

    def around_blocks_of(self, target: Contents) -> "Clipping":
        """Returns it with gaps where a cell that lists only a fluid would replace a block."""
        sections, unread = dict(self.sections), UnreadCells()
        unread.sections.update(self.unread.sections)
        for key in sections.keys() & self.payloads.keys():
            cells = [cell for cell, payload in self.payloads[key].items() if payload.leaves_block()]
            if cells:
                is_gap = np.zeros(SECTION_SHAPE, bool)
                is_gap[*np.mod(cells, SIDE).T] = True
                old = np.broadcast_to(target.store.section(key), SECTION_SHAPE)
                used = np.unique(old[is_gap & (old != UNLOADED)]).tolist()
                is_gap &= np.isin(old, [n for n in used if not target.blocks[n].empty])
                sections[key] = np.where(is_gap, 0, sections[key]).astype(np.uint16)
                unread.set(key, unread.of(key) | is_gap)
        return self._replace(sections=sections, unread=unread)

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
        replaced = written if self.tells_contents else False
        return Intent(known=written, unread=unread, replaced=replaced, payloads=payloads)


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
    is_of_a_game = source.format.is_read_from_files and source.format.game is not Game.OTHER
    bounds, tells_contents = (
        turn.box(store.bounds).moved(shift),
        is_of_a_game or bool(source.payloads),
    )
    return Clipping(bounds, sections, blocks, unread, air, tells_contents)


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
