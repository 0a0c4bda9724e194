"""Builds the device snapshot in which `jaxcore.light_at` looks light up."""

from collections.abc import Callable, Collection

import numpy as np

from jaxcore import LightGrid, Sections
from jaxcore.sections import SECTION_SHAPE
from pipelines.device.leases import SharedArray
from pipelines.device.mirror import TreeMirror
from pipelines.voxels.boxes import NOWHERE, Key, Section
from pipelines.voxels.pool import Pool
from pipelines.voxels.section_map import MapBuilder
from pipelines.voxels.store import BlockStore

_DARK = ~0


class LightGridBuilder:
    """Builds light grids. It keeps its pool between them, and copies only changed sections."""

    def __init__(self) -> None:
        self._pool = Pool(SECTION_SHAPE, np.uint16)
        self._slots = SharedArray((), np.int32, fill=_DARK)
        self._map, self._mirror = MapBuilder(self._slots), TreeMirror()

    def build(
        self, store: BlockStore, light_of: Callable[[Key], Section], changed: Collection[Key]
    ) -> LightGrid:
        self._pool.collect()
        keys = changed if self._map.layouts else store.slots.keys()
        self._empty([key for key in keys if key in self._map.entries])
        self._map.remove(
            [key for key in keys if key in self._map.entries and key not in store.slots]
        )
        loaded = [key for key in keys if key in store.slots]
        self._map.add(loaded, store.bounds or NOWHERE)
        entries = [self._map.entries[key] for key in loaded]
        self._slots.writable()[entries] = [self._keep(light_of(key)) for key in loaded]
        light = Sections(slots=self._slots.lend(), cells=self._pool.snapshot(len(store.slots)))
        return self._mirror.follow(LightGrid(self._map.lend(), light))

    def knows(self, key: Key) -> bool:
        return key in self._map.entries

    def _empty(self, keys: Collection[Key]) -> None:
        entries, slots = [self._map.entries[key] for key in keys], self._slots.writable()
        for slot in slots[entries].tolist():
            if slot >= 0:
                self._pool.release(slot)
        slots[entries] = _DARK

    def _keep(self, light: Section) -> int:
        if isinstance(light, int):
            return ~light
        slot = self._pool.claim()
        self._pool.rows[slot] = light
        return slot
