"""Keeps a world's payloads and unread cells in step with an edit of its ids."""

import functools
from collections.abc import Callable, Iterable, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, CellBox, Column, Key, ScatteredCells, Section, section_box
from pipelines.voxels.contents import Contents
from pipelines.voxels.payloads import Parsed, Payload
from pipelines.voxels.unread import Flags

Ids = NDArray[np.uint16]


class Intent(NamedTuple):
    """What an edit means for a section's cells, beyond their new ids.

    Attributes:
        known: The cells that it sets outright, so that they are no longer unread.
        unread: The cells that it loads without knowing what the source has there.
        replaced: The cells whose payloads go, even if they would fit the new blocks.
        payloads: Those that it brings.
    """

    known: Flags = False
    unread: Flags = False
    replaced: Flags = False
    payloads: Parsed = MappingProxyType({})


IntentOf = Callable[[Key, Section], Intent]
"""Takes a section's key and its former ids."""


def no_intent(key: Key, former: Section) -> Intent:
    return Intent()


def loading_blind(key: Key, former: Section) -> Intent:
    """Marks unloaded cells as unread, since the files may hold anything there."""
    return Intent(unread=former == UNLOADED) if np.max(former) == UNLOADED else Intent()


def clearing(box: CellBox) -> IntentOf:
    """Returns the intent of an edit that fills a box with air, or unloads it."""

    def intent_of(key: Key, former: Section) -> Intent:
        whole = section_box(key)
        if box.holds(whole):
            return Intent(known=True)
        flags = np.zeros(SECTION_SHAPE, bool)
        flags[box.overlap(whole).index_in(whole)] = True
        return Intent(known=flags)

    return intent_of


def setting_air(cells: ScatteredCells, ids: Ids) -> IntentOf:
    """Returns the intent of an edit that gives cells ids, in the order of `cells.inner`."""
    parts = (np.split(values, cells.starts[1:]) for values in (cells.inner, ids))
    cleared = {key: inner[new == 0] for key, inner, new in zip(cells.keys, *parts, strict=True)}

    def intent_of(key: Key, former: Section) -> Intent:
        flags = np.zeros(SECTION_SHAPE, bool)
        flags.put(cleared[key], True)
        return Intent(known=flags)

    return intent_of


class Carrier:
    """Works out the changes while an edit can still be undone, and makes them once it cannot.

    Args:
        contents: The world, with the edit's ids written.
        blocks: Its table, with the blocks that the edit adds.
    """

    def __init__(self, contents: Contents, blocks: Sequence[Block]) -> None:
        self._contents, self._blocks = contents, blocks
        self._unread: dict[Key, Flags] = {}
        self._payloads: dict[Column, dict[Cell, Payload]] = {}

    def plan(self, keys: Iterable[Key], intent_of: IntentOf) -> None:
        store = self._contents.store
        for key in keys:
            former = store.former_section(key)
            intent, now = intent_of(key, former), store.section(key)
            is_learnt = intent.known is not False and key in self._contents.unread.sections
            if is_learnt or intent.unread is not False:
                self._plan_unread(key, now, intent)
            if intent.payloads or (key[0], key[2]) in self._contents.payloads:
                old, new = (np.broadcast_to(np.uint16(ids), SECTION_SHAPE) for ids in (former, now))
                self._plan_payloads(key, old, new, intent)

    def apply(self) -> None:
        """Makes the changes. It can run twice."""
        self._contents.payloads.replace(self._payloads)
        for key, flags in self._unread.items():
            self._contents.unread.set(key, flags)

    def _plan_unread(self, key: Key, new: Section, intent: Intent) -> None:
        stays = self._contents.unread.of(key) & np.logical_not(intent.known)
        self._unread[key] = (stays | intent.unread) & (new != UNLOADED)

    def _plan_payloads(self, key: Key, old: Ids, new: Ids, intent: Intent) -> None:
        column, payloads = (key[0], key[2]), self._contents.payloads
        if column not in self._contents.store.columns:  # all of it was unloaded
            self._payloads[column] = {}
            return
        is_touched = (old != new) | intent.replaced
        touched_blocks = functools.partial(self._blocks_at, is_touched, old, new)
        if not (intent.payloads or payloads.may_lie_in(column, touched_blocks)):
            return
        if column not in self._payloads:
            self._payloads[column] = dict(payloads.of_column(column))
        kept, is_replaced = self._payloads[column], np.broadcast_to(intent.replaced, SECTION_SHAPE)
        for cell in [cell for cell in kept if cell[1] // SIDE == key[1]]:
            inner = tuple(part % SIDE for part in cell)
            if is_touched[inner]:
                payload = kept.pop(cell)
                if not is_replaced[inner] and (
                    left := self._left_of(payload, old[inner], new[inner])
                ):
                    kept[cell] = left
        kept.update(intent.payloads)

    def _left_of(self, payload: Payload, old_id: int, new_id: int) -> Payload | None:
        if UNLOADED in (old_id, new_id):
            return None
        return payload.after_edit(self._blocks[old_id], self._blocks[new_id])

    def _blocks_at(self, where: NDArray[np.bool_], old: Ids, new: Ids) -> list[Block]:
        ids = np.union1d(old[where], new[where]).tolist()
        return [self._blocks[block_id] for block_id in ids if block_id != UNLOADED]
